//! Colours, sizes, and the few shapes that several parts draw.

use egui::{
    Button, Color32, Context, CornerRadius, FontId, Frame, Pos2, RichText, Shape, Stroke, TextStyle, Theme, Ui, Vec2,
    vec2,
};
use std::ops::Range;

pub const BACKGROUND: Color32 = Color32::from_rgb(20, 23, 29);
pub const WELL: Color32 = Color32::from_rgb(11, 13, 17);
pub const CARD: Color32 = Color32::from_rgb(29, 33, 41);
pub const CONTROL: Color32 = Color32::from_rgb(47, 53, 65);
pub const TEXT: Color32 = Color32::from_rgb(236, 239, 244);
pub const MUTED: Color32 = Color32::from_rgb(163, 172, 187);
/// Blue-green and orange stay apart for colour-blind eyes too.
pub const KEPT: Color32 = Color32::from_rgb(64, 214, 204);
pub const REMOVED: Color32 = Color32::from_rgb(255, 138, 61);
pub const WARNING: Color32 = Color32::from_rgb(255, 204, 92);
pub const ERROR: Color32 = Color32::from_rgb(255, 122, 122);

pub fn apply(context: &Context) {
    context.set_theme(Theme::Dark);
    context.all_styles_mut(|style| {
        for (text, size) in
            [(TextStyle::Body, 14.0), (TextStyle::Button, 14.0), (TextStyle::Small, 11.5), (TextStyle::Heading, 17.0)]
        {
            style.text_styles.insert(text, FontId::proportional(size));
        }
        (style.spacing.item_spacing, style.spacing.button_padding) = (vec2(8.0, 7.0), vec2(11.0, 5.0));
        style.spacing.interact_size.y = 26.0;
        style.interaction.selectable_labels = false;
        let visuals = &mut style.visuals;
        (visuals.panel_fill, visuals.window_fill, visuals.extreme_bg_color) = (BACKGROUND, CARD, WELL);
        (visuals.selection.bg_fill, visuals.selection.stroke) =
            (KEPT.lerp_to_gamma(BACKGROUND, 0.62), Stroke::new(1.0, TEXT));
        let widgets = &mut visuals.widgets;
        widgets.noninteractive.fg_stroke.color = TEXT;
        for (widget, lift) in [(&mut widgets.inactive, 0.0), (&mut widgets.hovered, 0.1), (&mut widgets.active, 0.18)] {
            let fill = CONTROL.lerp_to_gamma(TEXT, lift);
            (widget.bg_fill, widget.weak_bg_fill, widget.fg_stroke.color) = (fill, fill, TEXT);
            (widget.corner_radius, widget.expansion) = (CornerRadius::same(6), 0.0);
        }
    });
}

/// A raised area that fills the space left.
pub fn card(ui: &mut Ui, contents: impl FnOnce(&mut Ui)) {
    Frame::NONE.fill(CARD).corner_radius(10).inner_margin(14).show(ui, |ui| {
        ui.set_min_size(ui.available_size());
        contents(ui);
    });
}

pub fn primary_button(text: &str) -> Button<'static> {
    Button::new(RichText::new(text).color(TEXT)).selected(true)
}

pub fn caption(text: impl Into<String>) -> RichText {
    RichText::new(text).color(MUTED)
}

/// A stretch of a circle, in turns clockwise from the top.
pub fn arc(centre: Pos2, radius: f32, turns: Range<f32>, stroke: Stroke) -> Shape {
    let steps = ((turns.end - turns.start) * 96.0).ceil().max(1.0);
    let points = (0..=steps as usize)
        .map(|step| on_circle(centre, radius, egui::lerp(turns.start..=turns.end, step as f32 / steps)));
    Shape::line(points.collect(), stroke)
}

pub fn on_circle(centre: Pos2, radius: f32, turns: f32) -> Pos2 {
    centre + radius * Vec2::angled((turns - 0.25) * std::f32::consts::TAU)
}
