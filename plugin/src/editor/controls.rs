//! The parameters: one large knob, two switches and the gain.

use super::theme::{self, caption};
use crate::params::{EarmarkParams, Mode, Output};
use egui::{Align2, Button, DragValue, EventFilter, FontId, Key, Sense, Stroke, Ui, WidgetInfo, vec2};
use nice_plug::prelude::*;

const KNOB_SIZE: f32 = 168.0;
/// Of the knob and the rows under it.
const HEIGHT: f32 = 300.0;
/// Half of the knob's travel, in turns.
const SWEEP: f32 = 0.375;
const DRAG_POINTS: f32 = 220.0;

/// One whole edit.
pub fn set<P: Param>(setter: &ParamSetter, param: &P, value: P::Plain) {
    setter.begin_set_parameter(param);
    setter.set_parameter(param, value);
    setter.end_set_parameter(param);
}

pub fn show(ui: &mut Ui, params: &EarmarkParams, setter: &ParamSetter) {
    ui.add_space((ui.available_height() - HEIGHT).max(0.0) / 2.0);
    ui.vertical_centered(|ui| knob(ui, &params.reduction, setter));
    switch(
        ui,
        &params.output,
        setter,
        [(Output::Voice, "Hear the enrolled voice"), (Output::Removed, "Hear what is taken out")],
    );
    switch(
        ui,
        &params.mode,
        setter,
        [(Mode::Studio, "Best sound, 96 ms of latency"), (Mode::Live, "40 ms of latency")],
    );
    ui.horizontal(|ui| {
        let label = row_label(ui, params.gain.name());
        let mut gain = params.gain.value();
        let field = DragValue::new(&mut gain).range(-24.0..=24.0).speed(0.1).fixed_decimals(1).suffix(" dB");
        let response = ui.add_sized(vec2(ui.available_width(), 26.0), field).labelled_by(label.id);
        edit(setter, &params.gain, &response, response.changed().then_some(gain));
    });
    if params.bypass.value()
        && ui
            .add_sized(
                vec2(ui.available_width(), 24.0),
                Button::new(egui::RichText::new("Bypassed: turn on").color(theme::WARNING)),
            )
            .clicked()
    {
        set(setter, &params.bypass, false);
    }
}

fn row_label(ui: &mut Ui, text: &str) -> egui::Response {
    let response = ui.label(caption(text));
    ui.add_space(44.0 - response.rect.width());
    response
}

/// Reports a drag to the host as one gesture, and any other change as its own.
fn edit(setter: &ParamSetter, param: &FloatParam, response: &egui::Response, value: Option<f32>) {
    if response.drag_started() {
        setter.begin_set_parameter(param);
    }
    match value {
        Some(value) if response.dragged() => setter.set_parameter(param, value),
        Some(value) if !response.drag_stopped() => set(setter, param, value),
        _ => {}
    }
    if response.drag_stopped() {
        setter.end_set_parameter(param);
    }
}

fn switch<T: Enum + PartialEq + Copy + 'static>(
    ui: &mut Ui,
    param: &EnumParam<T>,
    setter: &ParamSetter,
    choices: [(T, &str); 2],
) {
    ui.horizontal(|ui| {
        row_label(ui, param.name());
        ui.spacing_mut().item_spacing.x = 2.0;
        ui.spacing_mut().button_padding.x = 4.0;
        let width = ui.available_width() - 2.0;
        for ((choice, hint), share) in choices.into_iter().zip([0.44, 0.56]) {
            let button = Button::new(T::variants()[choice.to_index()]).selected(param.value() == choice);
            if ui.add_sized(vec2(width * share, 26.0), button).on_hover_text(hint).clicked() {
                set(setter, param, choice);
            }
        }
    });
}

fn knob(ui: &mut Ui, param: &FloatParam, setter: &ParamSetter) {
    let (rect, response) = ui.allocate_exact_size(vec2(KNOB_SIZE, KNOB_SIZE), Sense::click_and_drag());
    response.widget_info(|| WidgetInfo::slider(true, param.value().into(), param.name()));
    let position = param.unmodulated_normalized_value();
    let mut wanted = None;
    if response.dragged() {
        // The position is kept here, since a host may take a while to echo it and the parameter moves in steps.
        let fine = if ui.input(|input| input.modifiers.shift) { 0.15 } else { 1.0 };
        let moved = fine * (response.drag_delta().x - response.drag_delta().y) / DRAG_POINTS;
        let held = ui.data(|data| data.get_temp(response.id)).filter(|_| !response.drag_started()).unwrap_or(position);
        let held = (held + moved).clamp(0.0, 1.0);
        ui.data_mut(|data| data.insert_temp(response.id, held));
        wanted = Some(param.preview_plain(held));
    } else if response.double_clicked() {
        wanted = Some(param.default_plain_value());
    } else if response.has_focus() {
        let arrows = EventFilter { horizontal_arrows: true, vertical_arrows: true, ..EventFilter::default() };
        ui.memory_mut(|memory| memory.set_focus_lock_filter(response.id, arrows));
        let keys = [
            (Key::ArrowUp, 1.0),
            (Key::ArrowRight, 1.0),
            (Key::ArrowDown, -1.0),
            (Key::ArrowLeft, -1.0),
            (Key::End, 99.0),
            (Key::Home, -99.0),
        ];
        let change: f32 = ui.input(|input| keys.iter().map(|&(key, step)| step * input.num_presses(key) as f32).sum());
        wanted = (change != 0.0).then(|| param.value() + change);
    }
    edit(setter, param, &response, wanted);

    let (painter, centre, radius) = (ui.painter(), rect.center(), KNOB_SIZE / 2.0 - 8.0);
    let turns = egui::lerp(-SWEEP..=SWEEP, position);
    painter.add(theme::arc(centre, radius, -SWEEP..SWEEP, Stroke::new(8.0, theme::CONTROL)));
    painter.add(theme::arc(centre, radius, -SWEEP..turns, Stroke::new(8.0, theme::KEPT)));
    painter.circle_filled(theme::on_circle(centre, radius, turns), 8.0, theme::TEXT);
    let rim = if response.has_focus() || response.hovered() { theme::TEXT } else { theme::CONTROL };
    painter.circle(centre, radius - 16.0, theme::CARD, Stroke::new(1.0, rim));
    painter.text(
        centre - vec2(0.0, 8.0),
        Align2::CENTER_CENTER,
        param.to_string(),
        FontId::proportional(26.0),
        theme::TEXT,
    );
    painter.text(
        centre + vec2(0.0, 20.0),
        Align2::CENTER_CENTER,
        param.name(),
        FontId::proportional(14.0),
        theme::MUTED,
    );
    response.on_hover_text("How far everything else is turned down. Double-click for Full.");
}
