//! What is happening to the sound: the spectrogram, the meters and the speaking light.

use super::theme;
use crate::monitor::{Column, Monitor};
use crate::voice::Kept;
use dsp_core::Frame;
use egui::{
    Align2, Color32, ColorImage, FontId, Label, Rect, RichText, Sense, TextureHandle, TextureOptions, Ui, WidgetInfo,
    pos2, vec2,
};

/// Six seconds.
const COLUMNS: usize = 375;
const ROWS: usize = 256;
/// Frequency is drawn on a power law, between linear and logarithmic.
const WARP: f32 = 2.0;
const SHOWN_DB: f32 = 55.0;
const METER_FLOOR_DB: f32 = -60.0;
const METER_FALL_DB_PER_SECOND: f32 = 30.0;
const METERS_WIDTH: f32 = 60.0;

pub struct Display {
    monitor: Monitor,
    /// Empty until the editor is first opened.
    pixels: Vec<Color32>,
    texture: Option<TextureHandle>,
    /// The level that is drawn brightest, which follows the track's.
    top_db: f32,
    meters_db: [f32; 2],
    speaking: f32,
}

impl Display {
    pub fn new(monitor: Monitor) -> Self {
        Self {
            monitor,
            pixels: Vec::new(),
            texture: None,
            top_db: -30.0,
            meters_db: [METER_FLOOR_DB; 2],
            speaking: 0.0,
        }
    }

    /// A new window has none of the last one's textures.
    pub fn restart(&mut self) {
        (self.pixels, self.texture) = (Vec::new(), None);
    }

    pub fn update(&mut self, ui: &Ui) {
        let elapsed = ui.input(|input| input.unstable_dt).min(0.5);
        for (meter, peak) in self.meters_db.iter_mut().zip(self.monitor.take_peaks()) {
            *meter = (20.0 * peak.log10()).max(*meter - METER_FALL_DB_PER_SECOND * elapsed).clamp(METER_FLOOR_DB, 0.0);
        }
        self.speaking = (self.speaking - 3.0 * elapsed).max(0.0);

        let columns: Vec<_> = std::iter::from_fn(|| self.monitor.columns.pop().ok()).take(COLUMNS).collect();
        if columns.is_empty() && self.texture.is_some() {
            return;
        }
        self.pixels.resize(ROWS * COLUMNS, theme::WELL);
        self.pixels.as_chunks_mut::<COLUMNS>().0.iter_mut().for_each(|row| row.rotate_left(columns.len()));
        for (x, column) in (COLUMNS - columns.len()..).zip(&columns) {
            self.paint_column(x, column);
            self.speaking = self.speaking.max(if column.activity > 0.5 { 1.0 } else { 0.0 });
        }
        let image = ColorImage::new([COLUMNS, ROWS], self.pixels.clone());
        match &mut self.texture {
            Some(texture) => texture.set(image, TextureOptions::LINEAR),
            None => self.texture = Some(ui.load_texture("spectrogram", image, TextureOptions::LINEAR)),
        }
    }

    fn paint_column(&mut self, x: usize, column: &Column) {
        // The tilt makes up for the fall of speech towards the treble.
        let levels: [f32; Frame::BINS] =
            std::array::from_fn(|bin| 10.0 * (column.bins[bin].0 * (1.0 + bin as f32 / 8.0) + 1e-12).log10());
        self.top_db = levels.iter().fold(self.top_db - 0.02, |top, &level| top.max(level)).clamp(-30.0, 25.0);
        for y in 0..ROWS {
            let place = (1.0 - (y as f32 + 0.5) / ROWS as f32).powf(WARP) * (Frame::BINS - 1) as f32;
            let (bin, between) = (place as usize, place.fract());
            let level = egui::lerp(levels[bin]..=levels[bin + 1], between);
            let gain = egui::lerp(column.bins[bin].1..=column.bins[bin + 1].1, between);
            let brightness = (1.0 + (level - self.top_db) / SHOWN_DB).clamp(0.0, 1.0).powf(1.4);
            let colour = theme::REMOVED.lerp_to_gamma(theme::KEPT, (2.5 * gain - 0.75).clamp(0.0, 1.0));
            self.pixels[y * COLUMNS + x] = theme::WELL.lerp_to_gamma(colour, brightness);
        }
    }

    /// The voice's name, and a light that is on while it speaks.
    pub fn show_speaker(&self, ui: &mut Ui, kept: &Kept) {
        let (rect, light) = ui.allocate_exact_size(vec2(16.0, 16.0), Sense::hover());
        let state = if self.speaking > 0.5 { "This voice is speaking" } else { "This voice is not speaking" };
        light.widget_info(|| WidgetInfo::labeled(egui::Role::Label, true, state));
        light.on_hover_text(state);
        ui.painter().circle_filled(rect.center(), 10.0, theme::KEPT.gamma_multiply(0.2 * self.speaking));
        ui.painter().circle_filled(rect.center(), 6.0, theme::CONTROL.lerp_to_gamma(theme::KEPT, self.speaking));
        let name = match kept {
            Kept::Voice(profile) => RichText::new(profile.name()),
            Kept::Everyone | Kept::Nobody(_) => theme::caption("No voice"),
        };
        ui.allocate_ui(vec2(ui.available_width() - 120.0, 26.0), |ui| ui.add(Label::new(name.size(17.0)).truncate()));
    }

    pub fn show(&self, ui: &mut Ui) {
        let (plot, meters) = ui.max_rect().split_left_right_at_x(ui.max_rect().right() - METERS_WIDTH);
        if let Some(texture) = &self.texture {
            egui::Image::new(texture).corner_radius(10).paint_at(ui, plot);
        }
        let (painter, small) = (ui.painter(), FontId::proportional(11.5));
        for (hertz, text) in [(250.0, "250 Hz"), (1_000.0, "1 kHz"), (4_000.0, "4 kHz")] {
            let height = (hertz / Frame::BIN_HZ / Frame::BINS as f32).powf(WARP.recip());
            let tag = Rect::from_center_size(
                pos2(plot.left() + 30.0, plot.bottom() - height * plot.height()),
                vec2(46.0, 17.0),
            );
            painter.rect_filled(tag, 8, theme::WELL.gamma_multiply(0.85));
            painter.text(tag.center(), Align2::CENTER_CENTER, text, small.clone(), theme::MUTED);
        }
        let legend = Rect::from_min_size(plot.right_top() + vec2(-156.0, 8.0), vec2(148.0, 24.0));
        painter.rect_filled(legend, 12, theme::WELL.gamma_multiply(0.85));
        for (x, colour, text) in [(14.0, theme::KEPT, "Kept"), (72.0, theme::REMOVED, "Removed")] {
            painter.circle_filled(legend.left_center() + vec2(x, 0.0), 4.0, colour);
            painter.text(
                legend.left_center() + vec2(x + 9.0, 0.0),
                Align2::LEFT_CENTER,
                text,
                FontId::proportional(13.0),
                theme::TEXT,
            );
        }
        for ((x, text, colour), level) in
            [(19.0, "In", theme::MUTED), (47.0, "Out", theme::KEPT)].into_iter().zip(self.meters_db)
        {
            let bar = Rect::from_x_y_ranges(
                meters.left() + x - 5.0..=meters.left() + x + 5.0,
                meters.top()..=meters.bottom() - 20.0,
            );
            painter.rect_filled(bar, 4, theme::WELL);
            if level > METER_FLOOR_DB {
                let lit = bar.with_min_y(bar.top() + bar.height() * level / METER_FLOOR_DB);
                painter.rect_filled(lit, 4, if level > -0.5 { theme::ERROR } else { colour });
            }
            painter.text(
                pos2(bar.center().x, meters.bottom()),
                Align2::CENTER_BOTTOM,
                text,
                small.clone(),
                theme::MUTED,
            );
        }
    }
}
