//! The plugin as an application between a microphone and a virtual cable.

use dsp_core::{Library, VOICE_VARIABLE};
use std::process::ExitCode;

fn main() -> ExitCode {
    // There is no project to remember the voice, so the library's default stands in.
    if std::env::var_os(VOICE_VARIABLE).is_none_or(|source| source.is_empty())
        && let Ok(library) = Library::of_user()
        && let Some(name) = library.default_name()
    {
        // SAFETY: no other thread exists yet.
        unsafe { std::env::set_var(VOICE_VARIABLE, library.path_of(&name).unwrap_or(name.into())) };
    }
    if nice_plug::nice_export_standalone::<earmark_plugin::Earmark>() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
