//! `cargo xtask`: builds, tests, measures and packages Earmark.

mod bench;
mod bundle;
mod demo;
mod release;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use std::path::PathBuf;
use std::process::Command;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Build the plugins into target/bundled, and the command
    Bundle,
    /// Build the standalone application; on Linux it needs the ALSA and JACK headers
    Standalone,
    /// Play two synthetic voices through the CLAP bundle and keep each in turn
    Demo,
    /// Run every test
    Test,
    /// Measure speed and memory beside the peers; run it on an idle machine
    Bench {
        /// Only these parts
        parts: Vec<bench::Part>,
    },
    /// Put the bundles in this user's plugin folders
    Install,
    /// Make a release archive in target/package
    Package,
}

fn main() -> Result<()> {
    std::env::set_current_dir(earmark_tests::repository())?;
    match Task::parse() {
        Task::Bundle => bundle::plugins(),
        Task::Standalone => bundle::standalone(),
        Task::Demo => bundle::plugins().and_then(|()| demo::run()),
        Task::Test => test(),
        Task::Bench { parts } => bundle::plugins().and_then(|()| bench::run(&parts)),
        Task::Install => bundle::plugins().and_then(|()| release::install()),
        Task::Package => bundle::plugins().and_then(|()| release::package()),
    }
}

fn test() -> Result<()> {
    if bundle::can_build_standalone() {
        bundle::standalone()?;
    }
    bundle::plugins()?;
    run(cargo().args(["test", "--release", "--workspace"]))?;
    run(Command::new(python("test")?).args(["-m", "pytest", "-ra"]).env("EARMARK_TARGET", earmark_tests::target()))
}

fn cargo() -> Command {
    Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()))
}

fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("could not start {}", command.get_program().display()))?;
    ensure!(status.success(), "{command:?} failed");
    Ok(())
}

/// The Python of `.venv`, with the trainer and one group of its optional packages installed.
fn python(extra: &str) -> Result<PathBuf> {
    let python =
        earmark_tests::repository().join(if cfg!(windows) { ".venv/Scripts/python.exe" } else { ".venv/bin/python" });
    if !python.exists() {
        run(Command::new(if cfg!(windows) { "python" } else { "python3" }).args(["-m", "venv", ".venv"]))?;
    }
    run(Command::new(&python).args([
        "-m",
        "pip",
        "install",
        "--quiet",
        "--editable",
        &format!("./training[{extra}]"),
    ]))?;
    Ok(python)
}
