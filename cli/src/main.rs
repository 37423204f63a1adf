//! The `earmark` command.

mod arguments;
mod contest;
mod destination;
mod extract;
mod labels;
mod pipewire;
mod split;
mod stream;
mod voices;
mod writer;

use arguments::{Arguments, Command};
use clap::{CommandFactory, Parser};
use std::io::Write;
use std::process::ExitCode;

fn main() -> ExitCode {
    let result = match Arguments::parse().command {
        Command::Extract(arguments) => extract::run(&arguments),
        Command::Split(arguments) => split::run(&arguments),
        Command::Enroll(arguments) => voices::enroll(&arguments),
        Command::Voices { action } => voices::manage(action),
        Command::Pipewire(arguments) => pipewire::run(&arguments),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "earmark", &mut script);
            std::io::stdout().write_all(&script).map_err(Into::into)
        }
    };
    result.map_or_else(
        |error| {
            eprintln!("error: {}", printable(&format!("{error:#}")));
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

/// Users' text on one line, with nothing that a terminal or a label file would act on.
fn printable(text: &str) -> String {
    text.chars().map(|letter| if letter.is_control() { ' ' } else { letter }).collect()
}
