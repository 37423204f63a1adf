//! The panel: its frame and layout here, each part in a file beside this.

mod clip_view;
mod controls;
mod desk;
mod dialog;
mod display;
#[cfg(target_os = "linux")]
mod graphics;
mod library_view;
mod recording;
mod theme;
mod voice_bar;

#[cfg(test)]
mod tests;

use crate::monitor::Monitor;
use crate::params::EarmarkParams;
use desk::{Desk, View};
use display::Display;
use dsp_core::Library;
use egui::{Align, CentralPanel, Frame, Layout, Margin, RichText, Ui, vec2};
use library_view::LibraryView;
use nice_plug::context::gui::GuiContext;
use nice_plug::editor::dpi::LogicalSize;
use nice_plug::prelude::*;
use nice_plug_egui::resizable_window::ResizableWindow;
use nice_plug_egui::{EguiEditor, EguiEditorState, EguiNiceSettings, NiceEguiApp, RepaintNotifier, baseview};
use std::sync::Arc;
use std::time::Duration;

const SIZE: LogicalSize<f32> = LogicalSize::new(820.0, 520.0);
const SMALLEST: LogicalSize<f32> = LogicalSize::new(720.0, 500.0);
const FRAME_TIME: Duration = Duration::from_millis(25);

pub fn default_state() -> Arc<EguiEditorState> {
    EguiEditorState::from_size(SIZE, 1.0)
}

pub fn create(state: Arc<EguiEditorState>, panel: Panel) -> Option<EguiEditor<Panel>> {
    let settings = EguiNiceSettings::new()
        .with_tile("Earmark")
        .with_resize_hint(ResizeHint::resizable().with_min_logical_size(SMALLEST));
    nice_plug_egui::create_egui_editor(state, RepaintNotifier::new(), settings, panel)
}

pub struct Panel {
    params: Arc<EarmarkParams>,
    host: Option<GuiContext>,
    desk: Desk,
    display: Display,
    library: LibraryView,
    /// The voice edits that the host has been told of.
    edits_announced: u64,
    /// The last value sent for that, since a stopped host may not have echoed it.
    edit_mark: i32,
}

impl Panel {
    pub fn new(params: Arc<EarmarkParams>, monitor: Monitor, library: Option<Library>) -> Self {
        let desk = Desk::new(params.voice.clone(), library);
        Self {
            params,
            host: None,
            desk,
            display: Display::new(monitor),
            library: LibraryView::default(),
            edits_announced: 0,
            edit_mark: 0,
        }
    }

    fn show(&mut self, ui: &mut Ui, setter: &ParamSetter) {
        let status = self.params.voice.status();
        self.desk.collect_results();
        self.display.update(ui);
        let around = |x, y| Frame::NONE.fill(theme::BACKGROUND).inner_margin(Margin::symmetric(x, y));

        egui::Panel::top("header").frame(around(18, 12)).show_separator_line(false).show(ui, |ui| {
            ui.horizontal(|ui| {
                ui.label(RichText::new("Earmark").size(22.0).color(theme::TEXT));
                ui.add_space(112.0);
                self.display.show_speaker(ui, &status.kept);
                ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
                    ui.label(
                        RichText::new(format!("Latency {} ms", self.params.controls().mode.milliseconds()))
                            .color(theme::MUTED),
                    );
                });
            });
        });
        egui::Panel::bottom("voice")
            .frame(around(18, 14))
            .exact_size(124.0)
            .resizable(false)
            .show_separator_line(false)
            .show(ui, |ui| {
                voice_bar::show(ui, &status, &mut self.desk);
            });
        egui::Panel::left("controls")
            .frame(around(18, 0))
            .exact_size(216.0)
            .resizable(false)
            .show_separator_line(false)
            .show(ui, |ui| {
                controls::show(ui, &self.params, setter);
            });
        CentralPanel::default().frame(around(0, 0).inner_margin(Margin { right: 18, ..Margin::ZERO })).show(ui, |ui| {
            match self.desk.view {
                View::Display => self.display.show(ui),
                View::Clip => theme::card(ui, |ui| clip_view::show(ui, &status, &mut self.desk)),
                View::Library => theme::card(ui, |ui| self.library.show(ui, &status, &mut self.desk)),
            }
        });

        // Also when a change starts, since the editor may be closed by the time it ends.
        if std::mem::take(&mut self.desk.change_started)
            | (std::mem::replace(&mut self.edits_announced, status.edits) != status.edits)
        {
            let step = if (self.edit_mark + 1) % 100 == self.params.voice_edits.value() { 2 } else { 1 };
            self.edit_mark = (self.edit_mark + step) % 100;
            controls::set(setter, &self.params.voice_edits, self.edit_mark);
        }
        ui.request_repaint_after(FRAME_TIME);
    }
}

impl NiceEguiApp for Panel {
    fn build(
        &mut self,
        context: egui::Context,
        host: GuiContext,
        _frame: &mut nice_plug_egui::Frame,
    ) -> Result<(), baseview::HandlerError> {
        #[cfg(target_os = "linux")]
        graphics::pin_libraries();
        theme::apply(&context);
        self.display.restart();
        self.host = Some(host);
        Ok(())
    }

    fn ui(&mut self, ui: &mut Ui, frame: &mut nice_plug_egui::Frame) {
        let Some(host) = self.host.clone() else { return };
        ResizableWindow::new("panel")
            .min_size(vec2(SMALLEST.width, SMALLEST.height))
            .show(ui, |ui| self.show(ui, &host.param_setter()));
        // Until something here has the focus, the space bar and the other keys stay the host's.
        let has_focus = ui.memory(|memory| memory.focused().is_some());
        frame.set_key_capture(if has_focus {
            nice_plug_egui::KeyCapture::CaptureAll
        } else {
            nice_plug_egui::KeyCapture::IgnoreAll
        });
    }
}
