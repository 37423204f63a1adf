//! The rules for where output may go.

use crate::arguments::Container;
use anyhow::{Result, bail, ensure};
use clap::ValueEnum;
use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

pub fn is_pipe(path: &Path) -> bool {
    path == "-"
}

/// The format that a file's name asks for.
pub fn container_of(path: &Path) -> Result<Container> {
    match path.extension().map(|extension| Container::from_str(&extension.to_string_lossy(), true)) {
        None => Ok(Container::Wav),
        Some(Ok(container)) => Ok(container),
        Some(Err(_)) => {
            bail!("{}: Earmark writes .wav and .flac; for other formats, pipe `-o -` into ffmpeg", path.display())
        }
    }
}

/// Refuses a path that is one of `inputs` under any name, or that exists unless `force` is set.
pub fn check_writable<'a>(path: &Path, inputs: impl IntoIterator<Item = &'a Path>, force: bool) -> Result<()> {
    let shown = path.display();
    if let Some(folder) = path.parent().filter(|folder| !folder.as_os_str().is_empty()) {
        ensure!(folder.is_dir(), "{shown}: the folder {} does not exist", folder.display());
    }
    if path.symlink_metadata().is_ok() {
        ensure!(path.is_file() || !path.exists(), "{shown} is not an ordinary file; for a stream, use `-o -`");
        let is_input =
            inputs.into_iter().any(|input| input.is_file() && same_file::is_same_file(input, path).unwrap_or(false));
        ensure!(!is_input, "{shown} is an input, and Earmark never overwrites one");
        ensure!(force, "{shown} already exists; add --force to replace it");
    }
    Ok(())
}

/// File names from `stems`, numbered where they would collide, also on a file system that ignores case.
pub fn distinct_names(stems: impl Iterator<Item = OsString>, container: Container) -> Vec<PathBuf> {
    let mut uses: HashMap<String, usize> = HashMap::new();
    let name = |mut name: OsString| {
        loop {
            let count = uses.entry(name.to_string_lossy().to_lowercase()).or_default();
            *count += 1;
            if *count == 1 {
                name.push(format!(".{}", container.extension()));
                return name.into();
            }
            name.push(format!(" {count}"));
        }
    };
    stems.map(name).collect()
}
