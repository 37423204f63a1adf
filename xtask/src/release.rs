//! Installing, and the release archive.

use crate::bundle::{self, ladspa_name, program};
use crate::{cargo, run};
use anyhow::{Context, Result};
use earmark_tests::{bundled, target};
use std::env::consts::{ARCH, OS};
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Copies a file or a bundle's folder. The old one is removed first, so that a host that has it loaded keeps running.
fn replace(from: &Path, folder: &Path) -> Result<PathBuf> {
    let to = folder.join(from.file_name().context("a named file")?);
    fs::create_dir_all(folder).with_context(|| folder.display().to_string())?;
    if to.symlink_metadata().is_ok() {
        if to.is_dir() { fs::remove_dir_all(&to) } else { fs::remove_file(&to) }
            .with_context(|| to.display().to_string())?;
    }
    if from.is_dir() {
        from.read_dir()?.try_for_each(|entry| replace(&entry?.path(), &to).map(drop))?;
    } else {
        fs::copy(from, &to).with_context(|| from.display().to_string())?;
    }
    Ok(to)
}

pub fn install() -> Result<()> {
    let user = directories::BaseDirs::new().context("this user has no home folder")?;
    let [vst3, clap] = match OS {
        "windows" => ["VST3", "CLAP"].map(|format| user.data_local_dir().join("Programs/Common").join(format)),
        "macos" => ["VST3", "CLAP"].map(|format| user.home_dir().join("Library/Audio/Plug-Ins").join(format)),
        _ => [".vst3", ".clap"].map(|format| user.home_dir().join(format)),
    };
    let ladspa = (OS == "linux").then(|| (ladspa_name(), user.home_dir().join(".ladspa")));
    for (name, folder) in [("Earmark.vst3".into(), vst3), ("Earmark.clap".into(), clap)].into_iter().chain(ladspa) {
        println!("Installed {}", replace(&bundled(&name), &folder)?.display());
    }
    Ok(())
}

pub fn package() -> Result<()> {
    let (name, parent) = (format!("earmark-{}-{OS}-{ARCH}", env!("CARGO_PKG_VERSION")), target().join("package"));
    let folder = parent.join(&name);
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    let mut contents =
        vec![bundled("Earmark.vst3"), bundled("Earmark.clap"), bundled(&ladspa_name()), program("earmark")];
    if bundle::can_build_standalone() {
        bundle::standalone()?;
        contents.push(program("earmark-standalone"));
    } else {
        eprintln!("warning: the standalone application is left out, since the ALSA and JACK headers are missing");
    }
    contents.extend(["README.md", "CHANGELOG.md", "LICENSE", "docs"].map(PathBuf::from));
    contents.iter().try_for_each(|path| replace(path, &folder).map(drop))?;
    replace(Path::new("assets/MODEL_CARD.md"), &folder.join("assets"))?;
    fs::write(folder.join("THIRD_PARTY_LICENSES.txt"), third_party_licences()?)?;

    let archive = format!("{name}.{}", if cfg!(windows) { "zip" } else { "tar.gz" });
    run(Command::new("tar").args(["-a", "-c", "-f", &archive, &name]).current_dir(&parent))?;
    println!("Packed {}", parent.join(archive).display());
    Ok(())
}

/// The licence of every crate in the products, with the texts that the crate ships.
fn third_party_licences() -> Result<String> {
    let output = |arguments: &str| -> Result<String> {
        let output = cargo().args(arguments.split(' ')).output()?;
        anyhow::ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?)
    };
    let used = output(
        "tree -p earmark -p earmark-plugin -p earmark-ladspa --all-features --edges normal,no-proc-macro --prefix none",
    )?;
    let metadata: serde_json::Value = serde_json::from_str(&output("metadata --format-version 1 --all-features")?)?;
    let mut text = String::from("Earmark contains these libraries. Their source is at the addresses given.\n");
    for package in metadata["packages"].as_array().context("cargo lists packages")? {
        let field = |name: &str| package[name].as_str().unwrap_or_default();
        let title = format!("{} v{}", field("name"), field("version"));
        if package["source"].is_string() && used.lines().any(|line| line.trim_end_matches(" (*)") == title) {
            writeln!(text, "\n===== {title} ({}) {}", field("license"), field("repository"))?;
            let source = Path::new(field("manifest_path")).parent().context("a manifest is in a folder")?;
            // The fonts of egui have licences of their own.
            for entry in [source.to_owned(), source.join("fonts")].iter().flat_map(fs::read_dir).flatten().flatten() {
                let name = entry.file_name().to_string_lossy().to_uppercase();
                let is_font_licence = name.ends_with(".TXT") && !source.join(entry.file_name()).exists();
                if is_font_licence || ["LICEN", "COPYING", "NOTICE"].iter().any(|start| name.starts_with(start)) {
                    writeln!(text, "\n{}", fs::read_to_string(entry.path()).unwrap_or_default())?;
                }
            }
        }
    }
    Ok(text)
}
