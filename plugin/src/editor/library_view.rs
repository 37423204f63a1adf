//! The library: choose, rename, delete, import and export.

use super::desk::Desk;
use super::dialog::Purpose;
use super::theme::{self, caption};
use crate::voice::{Kept, Status};
use dsp_core::Profile;
use egui::{Align, Button, Key, Label, Layout, RichText, ScrollArea, TextEdit, Ui, vec2};

/// How soon a change by another instance or by the command shows.
const REFRESH_SECONDS: f64 = 0.5;

enum Editing {
    Name(String),
    Deletion,
}

#[derive(Default)]
pub struct LibraryView {
    names: Vec<String>,
    default_name: Option<String>,
    error: Option<String>,
    read_at: Option<f64>,
    selected: Option<String>,
    editing: Option<Editing>,
}

impl LibraryView {
    fn refresh(&mut self, now: f64, desk: &Desk) {
        if self.read_at.is_none_or(|then| (now - then).abs() > REFRESH_SECONDS) {
            let listed = desk.library().and_then(|library| Ok((library.names()?, library.default_name())));
            self.error = listed.as_ref().err().map(ToString::to_string);
            ((self.names, self.default_name), self.read_at) = (listed.unwrap_or_default(), Some(now));
            self.selected.take_if(|name| !self.names.contains(name));
        }
    }

    pub fn show(&mut self, ui: &mut Ui, status: &Status, desk: &mut Desk) {
        self.refresh(ui.input(|input| input.time), desk);
        ui.horizontal(|ui| {
            ui.heading("Your voices");
            if ui.with_layout(Layout::right_to_left(Align::Center), |ui| ui.button("Import…")).inner.clicked() {
                desk.ask_for_file(Purpose::Import);
            }
        });
        ScrollArea::vertical()
            .auto_shrink(false)
            .max_height(ui.available_height() - 34.0)
            .show(ui, |ui| self.list(ui, status, desk));
        ui.horizontal(|ui| match (self.selected.clone(), self.editing.take()) {
            (Some(name), Some(editing)) => self.edit(ui, name, editing, desk),
            (selected, _) => {
                _ = ui.add_enabled_ui(selected.is_some(), |ui| self.actions(ui, selected.unwrap_or_default(), desk))
            }
        });
    }

    fn list(&mut self, ui: &mut Ui, status: &Status, desk: &mut Desk) {
        match &self.error {
            Some(error) => _ = ui.colored_label(theme::ERROR, error),
            None if self.names.is_empty() => {
                _ = ui.label(caption("Every voice that you learn or load is kept here, for all your projects."))
            }
            None => {}
        }
        ui.spacing_mut().item_spacing.y = 2.0;
        for name in &self.names {
            let in_use = matches!(&status.kept, Kept::Voice(kept) if kept.name() == name);
            let marks = [(in_use, "in use"), (self.default_name.as_ref() == Some(name), "default")];
            let marks: Vec<_> = marks.into_iter().filter_map(|(applies, mark)| applies.then_some(mark)).collect();
            let row = Button::selectable(self.selected.as_ref() == Some(name), name.as_str())
                .right_text(caption(marks.join(", ")));
            let row = ui.add(row.truncate().min_size(vec2(ui.available_width(), 28.0)));
            if row.double_clicked() {
                desk.choose(name.clone());
            } else if row.clicked() {
                (self.selected, self.editing) = (Some(name.clone()), None);
            }
        }
    }

    fn actions(&mut self, ui: &mut Ui, name: String, desk: &mut Desk) {
        if ui.add(theme::primary_button("Use")).clicked() {
            desk.choose(name.clone());
        }
        if ui.button("Rename").clicked() {
            self.editing = Some(Editing::Name(name.clone()));
        }
        if ui.button("Export…").clicked() {
            desk.ask_for_file(Purpose::Export(name.clone()));
        }
        if ui
            .button("Make default")
            .on_hover_text("The voice that the standalone application and the LADSPA plugin start with")
            .clicked()
        {
            desk.in_library(|library| library.set_default(&name));
            self.read_at = None;
        }
        if ui.button("Delete").clicked() {
            self.editing = Some(Editing::Deletion);
        }
    }

    fn edit(&mut self, ui: &mut Ui, name: String, mut editing: Editing, desk: &mut Desk) {
        let done = match &mut editing {
            Editing::Name(new_name) => {
                let label = ui.label(caption("New name"));
                let field = TextEdit::singleline(new_name)
                    .char_limit(Profile::LONGEST_NAME)
                    .margin(5)
                    .desired_width(ui.available_width() - 150.0);
                let entered =
                    ui.add(field).labelled_by(label.id).lost_focus() && ui.input(|input| input.key_pressed(Key::Enter));
                let renamed =
                    (ui.add(theme::primary_button("Save")).clicked() || entered) && desk.rename(&name, new_name);
                self.selected = Some(if renamed { new_name.trim().into() } else { name });
                renamed
            }
            Editing::Deletion => {
                let question =
                    Label::new(RichText::new(format!("Delete {name} for good?")).color(theme::WARNING)).truncate();
                ui.allocate_ui(vec2(ui.available_width() - 190.0, 26.0), |ui| ui.add(question));
                ui.button("Yes, delete").clicked() && desk.in_library(|library| library.delete(&name)).is_some()
            }
        };
        if ui.button("Cancel").clicked() || done {
            self.read_at = None;
        } else {
            self.editing = Some(editing);
        }
    }
}
