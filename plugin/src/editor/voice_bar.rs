//! The bottom of the panel: the Learn ring, what state the voice is in, and the ways to another.

use super::desk::{Desk, View};
use super::theme::{self, caption};
use crate::voice::{Activity, Kept, LEARN_SECONDS, Notice, Status};
use egui::{Align, Align2, Button, Color32, FontId, Label, Layout, RichText, Sense, Stroke, Ui, WidgetInfo, vec2};

const RING_SIZE: f32 = 68.0;
const BUTTON_SIZE: egui::Vec2 = vec2(112.0, 30.0);

pub fn show(ui: &mut Ui, status: &Status, desk: &mut Desk) {
    theme::card(ui, |ui| {
        ui.horizontal_top(|ui| {
            if ring(ui, &status.activity).clicked() {
                if matches!(status.activity, Activity::Learning(_)) {
                    desk.finish_learning()
                } else {
                    desk.start_learning()
                }
            }
            ui.add_space(8.0);
            let text_size = vec2(ui.available_width() - BUTTON_SIZE.x - 12.0, RING_SIZE);
            ui.allocate_ui_with_layout(text_size, Layout::top_down(Align::Min), |ui| {
                ui.set_min_size(text_size);
                ui.spacing_mut().item_spacing.y = 3.0;
                ui.add_space(8.0);
                let (headline, colour, detail) = wording(status);
                ui.add(Label::new(RichText::new(headline).heading().color(colour)).truncate());
                egui::ScrollArea::vertical().min_scrolled_height(0.0).show(ui, |ui| ui.label(detail));
            });
            ui.vertical(|ui| buttons(ui, status, desk));
        });
    });
}

fn buttons(ui: &mut Ui, status: &Status, desk: &mut Desk) {
    if status.activity != Activity::Idle && desk.view != View::Clip {
        if ui.add_sized(BUTTON_SIZE, Button::new("Cancel")).clicked() {
            desk.cancel();
        }
        return;
    }
    for (view, text) in [(View::Clip, "From a file"), (View::Library, "Library")] {
        if ui.add_sized(BUTTON_SIZE, Button::new(text).selected(desk.view == view)).clicked() {
            desk.view = if desk.view == view { View::Display } else { view };
        }
    }
}

fn sentence(text: &str, colour: Color32) -> RichText {
    // A message that starts with a file's path keeps its case.
    let starts_with_word =
        text.split([' ', ':']).next().is_some_and(|word| word.chars().all(|letter| letter.is_ascii_lowercase()));
    let mut text = format!("{}.", text.trim_end_matches('.'));
    if starts_with_word && let Some(first) = text.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    RichText::new(text).color(colour)
}

fn wording(status: &Status) -> (String, Color32, RichText) {
    let meanwhile = match &status.kept {
        Kept::Everyone => "The audio passes unchanged until a voice is ready".into(),
        Kept::Voice(profile) => format!("Still keeping {}", profile.name()),
        Kept::Nobody(_) => "The output stays silent".to_owned(),
    };
    match (&status.activity, &status.notice, &status.kept) {
        (Activity::Learning(learning), ..) => {
            let detail = match learning {
                _ if learning.clipped => {
                    sentence("The input is clipping. Turn the microphone down and start again", theme::WARNING)
                }
                _ if learning.speech_seconds == 0.0 => caption(
                    "Speak, or play a passage where this voice is alone. The track must be playing or monitored.",
                ),
                _ => caption("Keep talking, with nobody else speaking. It stops by itself when the ring is full."),
            };
            (
                format!("Listening: {:.0} of {LEARN_SECONDS} s of speech", learning.speech_seconds.floor()),
                theme::REMOVED,
                detail,
            )
        }
        (Activity::Working(doing), ..) => {
            (format!("Working: {}…", doing.to_lowercase()), theme::TEXT, sentence(&meanwhile, theme::MUTED))
        }
        (_, Some(Notice::Error(cause)), _) => {
            (format!("That did not work. {meanwhile}"), theme::TEXT, sentence(cause, theme::ERROR))
        }
        (_, notice, kept) => {
            let (headline, colour, detail) = match kept {
                Kept::Everyone => (
                    "No voice yet: the audio passes unchanged".into(),
                    theme::TEXT,
                    caption("Press Learn and speak for ten seconds, or take a voice from a file or the library."),
                ),
                Kept::Voice(profile) => (
                    format!("Ready: keeping {}", profile.name()),
                    theme::KEPT,
                    caption(format!(
                        "Learned from {:.0} s of speech, which is saved with the project.",
                        profile.seconds()
                    )),
                ),
                Kept::Nobody(cause) => {
                    ("Silent: the voice cannot be loaded".into(), theme::ERROR, sentence(cause, theme::ERROR))
                }
            };
            (
                headline,
                colour,
                if let Some(Notice::Warning(text)) = notice { sentence(text, theme::WARNING) } else { detail },
            )
        }
    }
}

/// The Learn button, whose ring fills with the speech heard and turns while a job runs.
fn ring(ui: &mut Ui, activity: &Activity) -> egui::Response {
    let (rect, response) = ui.allocate_exact_size(vec2(RING_SIZE, RING_SIZE), Sense::click());
    let (text, colour, turns) = match activity {
        Activity::Idle => ("Learn", theme::KEPT, 0.0..1.0),
        Activity::Learning(learning) => {
            ("Done", theme::REMOVED, 0.0..(learning.speech_seconds / LEARN_SECONDS).min(1.0))
        }
        Activity::Working(_) => {
            let start = ui.input(|input| input.time).fract() as f32;
            ("Learn", theme::KEPT, start..start + 0.25)
        }
    };
    response.widget_info(|| WidgetInfo::labeled(egui::Role::Button, true, text));
    let (painter, radius) = (ui.painter(), RING_SIZE / 2.0 - 2.5);
    let fill = if response.hovered() || response.has_focus() { theme::CONTROL } else { theme::BACKGROUND };
    painter.circle(rect.center(), radius - 2.5, fill, Stroke::new(5.0, theme::CONTROL));
    painter.add(theme::arc(rect.center(), radius, turns, Stroke::new(5.0, colour)));
    painter.text(rect.center(), Align2::CENTER_CENTER, text, FontId::proportional(15.0), theme::TEXT);
    response
}
