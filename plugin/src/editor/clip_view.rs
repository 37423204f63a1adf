//! Enrolling from files: a path or a dialog, and a waveform on which to select where the voice is alone.

use super::desk::{Desk, Draft};
use super::dialog::Purpose;
use super::theme::{self, caption};
use crate::voice::{Activity, Status};
use dsp_core::{Clip, Profile};
use egui::{
    Align, Align2, Button, DragValue, FontId, Key, Layout, Rect, Sense, Stroke, TextEdit, Ui, WidgetInfo, remap_clamp,
    vec2,
};

/// The height of the two rows under the waveform.
const FOOTER: f32 = 68.0;
const LEAST_VISIBLE_SECONDS: f64 = 5.0;

pub fn show(ui: &mut Ui, status: &Status, desk: &mut Desk) {
    ui.horizontal(|ui| {
        let label = ui.label(caption("File"));
        let field = TextEdit::singleline(&mut desk.draft.typed_path)
            .hint_text("Type or paste a path")
            .margin(5)
            .desired_width(ui.available_width() - 162.0);
        let entered =
            ui.add(field).labelled_by(label.id).lost_focus() && ui.input(|input| input.key_pressed(Key::Enter));
        if (ui.button("Open").clicked() || entered) && !desk.draft.typed_path.trim().is_empty() {
            desk.open_typed_path();
        }
        if ui.button("Browse…").clicked() {
            desk.ask_for_file(Purpose::Enroll);
        }
    });
    if waveform(ui, &mut desk.draft) | ui.horizontal(|ui| selection_fields(ui, &mut desk.draft)).inner {
        desk.check_selection();
    }
    ui.horizontal(|ui| {
        let label = ui.label(caption("Name"));
        let field = TextEdit::singleline(&mut desk.draft.name).char_limit(Profile::LONGEST_NAME).margin(5);
        ui.add(field.desired_width(ui.available_width() - 322.0)).labelled_by(label.id);
        let (has_selection, is_idle) = (desk.draft.selected.is_some(), status.activity == Activity::Idle);
        let add = ui.add_enabled(has_selection, Button::new("Add another"));
        if add.on_hover_text("Keep this passage, then select one more here or in another file").clicked() {
            desk.set_selection_aside();
        }
        if ui
            .add_enabled(
                is_idle && (has_selection || !desk.draft.clips.is_empty()),
                theme::primary_button("Use this voice"),
            )
            .clicked()
        {
            desk.use_draft();
        }
        if ui.button("Cancel").clicked() {
            desk.cancel();
        }
    });
}

fn clock(seconds: f64) -> String {
    let tenths = (seconds * 10.0).round() as u64;
    format!("{}:{:02}.{}", tenths / 600, tenths / 10 % 60, tenths % 10)
}

/// Returns whether the selection has settled somewhere new.
fn selection_fields(ui: &mut Ui, draft: &mut Draft) -> bool {
    let length = draft.recording.as_ref().map_or(0.0, |recording| recording.seconds);
    let mut settled = false;
    for (text, time) in [("From", &mut draft.selection.start), ("To", &mut draft.selection.end)] {
        let label = ui.label(caption(text));
        let field = DragValue::new(time)
            .range(0.0..=length)
            .speed(0.1)
            .update_while_editing(false)
            .custom_formatter(|seconds, _| clock(seconds));
        let response = ui.add_enabled(length > 0.0, field.custom_parser(dsp_core::parse_time)).labelled_by(label.id);
        settled |= response.drag_stopped() || response.changed() && !response.dragged();
    }
    let seconds: f32 = draft.clips.iter().chain(&draft.selected).map(Clip::seconds).sum();
    let summary = match draft.clips.len() + usize::from(draft.selected.is_some()) {
        0 => String::new(),
        1 => format!("{seconds:.1} s of speech"),
        clips => format!("{seconds:.1} s of speech in {clips} clips"),
    };
    ui.with_layout(Layout::right_to_left(Align::Center), |ui| ui.label(caption(summary)));
    settled
}

/// Returns whether a drag has ended.
fn waveform(ui: &mut Ui, draft: &mut Draft) -> bool {
    let (rect, response) = ui.allocate_exact_size(ui.available_size() - vec2(0.0, FOOTER), Sense::DRAG);
    response.widget_info(|| WidgetInfo::labeled(egui::Role::Image, true, "Waveform"));
    let painter = ui.painter_at(rect);
    painter.rect_filled(rect, 6, theme::WELL);
    let Some(recording) = &draft.recording else {
        let hint = "Open a recording in which the voice speaks alone for a while,\nor an .earmark voice.";
        painter.text(rect.center(), Align2::CENTER_CENTER, hint, FontId::proportional(14.0), theme::MUTED);
        return false;
    };
    let across = f64::from(rect.left())..=f64::from(rect.right());
    if let Some(pointer) = response.hover_pos() {
        let (scroll, span) = (ui.input(|input| input.smooth_scroll_delta()), draft.visible.end - draft.visible.start);
        let anchor = remap_clamp(pointer.x.into(), across.clone(), 0.0..=1.0);
        let zoomed = (span * f64::from(-scroll.y / 150.0).exp()).max(LEAST_VISIBLE_SECONDS).min(recording.seconds);
        let start = draft.visible.start + anchor * (span - zoomed) - f64::from(scroll.x / rect.width()) * span;
        let start = start.clamp(0.0, recording.seconds - zoomed);
        draft.visible = start..start + zoomed;
    }
    let visible = draft.visible.start..=draft.visible.end;
    let time_at = |x: f32| remap_clamp(x.into(), across.clone(), visible.clone());
    if let (Some(from), Some(to)) = (ui.input(|input| input.pointer.press_origin()), response.interact_pointer_pos())
        && (from.x - to.x).abs() > 2.0
    {
        (draft.selection, draft.selected) = (time_at(from.x.min(to.x))..time_at(from.x.max(to.x)), None);
    }

    let [left, right] = [draft.selection.start, draft.selection.end]
        .map(|time| remap_clamp(time, visible.clone(), across.clone()) as f32);
    painter.rect_filled(Rect::from_x_y_ranges(left..=right, rect.y_range()), 0, theme::KEPT.gamma_multiply(0.1));
    for x in (rect.left() as i32..rect.right() as i32).step_by(2).map(|x| x as f32) {
        let reach = 0.5 + recording.peak(time_at(x), time_at(x + 2.0)) * (rect.height() / 2.0 - 22.0);
        let colour = if (left..=right).contains(&x) { theme::KEPT } else { theme::MUTED.gamma_multiply(0.6) };
        painter.vline(x, rect.center().y - reach..=rect.center().y + reach, Stroke::new(1.4, colour));
    }
    let note = |align: Align2, text: String| {
        painter.text(align.pos_in_rect(&rect.shrink(6.0)), align, text, FontId::proportional(11.5), theme::MUTED)
    };
    note(Align2::CENTER_TOP, "Drag over a passage where the voice is alone. Scroll to zoom.".into());
    note(Align2::LEFT_BOTTOM, clock(draft.visible.start));
    note(Align2::RIGHT_BOTTOM, clock(draft.visible.end));
    response.drag_stopped()
}
