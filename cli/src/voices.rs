//! Finding, enrolling and managing voices.

use crate::arguments::{Common, Enroll, VoicesAction};
use crate::destination::{check_writable, is_pipe};
use crate::printable;
use anyhow::{Context, Result, bail, ensure};
use dsp_core::{Clip, Cpu, Error, Library, Model, Profile, parse_time};
use std::ffi::OsStr;
use std::io::{IsTerminal, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// What `--voice` stands for.
pub enum Source {
    Known(Profile),
    /// A stretch of each input, in seconds.
    Passage(String, Range<f64>),
}

impl Source {
    /// A file comes before a library voice of the same name, and that before a time range.
    pub fn find(voice: &OsStr) -> Result<Self> {
        let (path, text) = (Path::new(voice), voice.to_string_lossy());
        if path.exists() && !path.is_dir() && !Profile::is_profile(path) {
            return Ok(Self::Known(from_clips(&Profile::name_for(path), &[path.into()], None)?));
        }
        match Library::resolve(voice) {
            Err(Error::UnknownVoice(_))
                if text.contains('-') && text.chars().all(|c| c.is_ascii_digit() || ":.-".contains(c)) =>
            {
                Ok(Self::Passage(text.to_string(), time_range(&text).map_err(anyhow::Error::msg)?))
            }
            found => Ok(Self::Known(found?)),
        }
    }

    pub fn profile(&self, input: &Path) -> Result<Profile> {
        match self {
            Self::Known(profile) => Ok(profile.clone()),
            Self::Passage(..) if is_pipe(input) || input.exists() && !input.is_file() => {
                bail!("a time range needs a file as input, since a pipe can be read only once")
            }
            Self::Passage(name, passage) => from_clips(name, &[input.into()], Some(passage.clone())),
        }
    }
}

pub fn load_model(common: &Common) -> Result<Arc<Model>> {
    let Some(path) = &common.weights else { return Ok(Model::shipped()) };
    let model = std::fs::read(path).map_err(Error::from).and_then(|bytes| Model::from_safetensors(&bytes, Cpu::best()));
    Ok(model.map_err(|error| error.in_file(path))?)
}

/// `FROM-TO`, each as seconds, `MM:SS` or `HH:MM:SS`.
pub fn time_range(text: &str) -> Result<Range<f64>, &'static str> {
    let range = text.split_once('-').and_then(|(from, to)| Some(parse_time(from)?..parse_time(to)?));
    range
        .filter(|range| range.start < range.end)
        .ok_or("a time range goes from an earlier time to a later one, as in 1:05-1:20")
}

fn from_clips(name: &str, paths: &[PathBuf], passage: Option<Range<f64>>) -> Result<Profile> {
    let mut clips = Vec::new();
    for path in paths {
        let clip = Clip::open(path, passage.clone(), &|| false)?;
        if clip.is_clipped() {
            eprintln!("warning: {}: {}", printable(&path.to_string_lossy()), Clip::CLIPPING_ADVICE);
        }
        clips.push(clip);
    }
    Ok(Profile::from_clips(name, &clips).map_err(|error| match (&error, paths) {
        (Error::TooShort(_), [only]) => error.in_file(only),
        _ => error,
    })?)
}

pub fn enroll(arguments: &Enroll) -> Result<()> {
    if let Some(output) = &arguments.output {
        check_writable(output, arguments.clips.iter().map(PathBuf::as_path), arguments.force)?;
    }
    let name =
        arguments.name.clone().or(arguments.output.as_deref().map(Profile::name_for)).context("give --name or -o")?;
    let profile = from_clips(&name, &arguments.clips, arguments.passage.clone())?;
    match &arguments.output {
        Some(output) => profile.save(output, arguments.force)?,
        None => Library::of_user()?.add(&profile)?,
    }
    eprintln!("Enrolled {} from {:.1} s of speech.", printable(profile.name()), profile.seconds());
    Ok(())
}

pub fn manage(action: Option<VoicesAction>) -> Result<()> {
    let library = Library::of_user()?;
    match action.unwrap_or(VoicesAction::List) {
        VoicesAction::List => {
            let (names, default) = (library.names()?, library.default_name());
            if names.is_empty() {
                eprintln!(
                    "No voices in {} yet. Add one with `earmark enroll CLIP --name NAME`.",
                    library.folder().display()
                );
            }
            for name in names {
                writeln!(
                    std::io::stdout(),
                    "{}{}",
                    printable(&name),
                    if default.as_ref() == Some(&name) { "\t(default)" } else { "" }
                )?;
            }
        }
        VoicesAction::Import { file } => {
            eprintln!("Imported {}.", printable(library.add_numbered(Profile::open(&file)?)?.name()))
        }
        VoicesAction::Export { name, output, force } => {
            check_writable(&output, [], force)?;
            library.get(&name)?.save(&output, force)?;
        }
        VoicesAction::Rename { name, new_name } => _ = library.rename(&name, &new_name)?,
        VoicesAction::Delete { name, yes } => {
            ensure!(library.names()?.contains(&name), Error::UnknownVoice(name));
            if !yes {
                ensure!(std::io::stdin().is_terminal(), "deleting a voice cannot be undone; add --yes to confirm");
                eprint!("Delete {} for good? [y/N] ", printable(&name));
                let answer = std::io::stdin().lines().next().transpose()?.unwrap_or_default();
                ensure!(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"), "nothing was deleted");
            }
            library.delete(&name)?;
        }
        VoicesAction::Default { name } => library.set_default(&name)?,
    }
    Ok(())
}
