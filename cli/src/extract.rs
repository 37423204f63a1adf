//! `earmark extract`: one voice out of one recording or many.

use crate::arguments::{Container, Extract};
use crate::destination::{check_writable, container_of, distinct_names, is_pipe};
use crate::printable;
use crate::stream::{Stream, check_not_interrupted};
use crate::voices::{Source, load_model};
use crate::writer::Writer;
use anyhow::{Context, Result, ensure};
use dsp_core::{Controls, Model, NewFile, Output};
use indicatif::MultiProgress;
use std::fs::File;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

struct Job<'a> {
    arguments: &'a Extract,
    model: Arc<Model>,
    voice: Source,
    bars: MultiProgress,
}

pub fn run(arguments: &Extract) -> Result<()> {
    let Extract { inputs, output, .. } = arguments;
    let job = Job {
        arguments,
        model: load_model(&arguments.common)?,
        voice: Source::find(&arguments.voice)?,
        bars: MultiProgress::new(),
    };
    let names_folder = output.is_dir() || output.to_string_lossy().ends_with(std::path::is_separator);
    match &inputs[..] {
        [input] if is_pipe(output) || !names_folder => job.extract(input, output, container_of(output)?),
        _ => job.extract_into_folder(),
    }
}

impl Job<'_> {
    fn extract_into_folder(&self) -> Result<()> {
        let Extract { inputs, output: folder, common, .. } = self.arguments;
        let names_file = is_pipe(folder)
            || folder.is_file()
            || !folder.exists() && folder.extension().is_some() && container_of(folder).is_ok();
        ensure!(!names_file, "several inputs need a folder as output, not {}", folder.display());
        ensure!(
            !inputs.iter().any(|input| is_pipe(input)),
            "standard input has no name to use in a folder; give -o a file"
        );
        std::fs::create_dir_all(folder).with_context(|| folder.display().to_string())?;

        let outputs =
            distinct_names(inputs.iter().map(|input| input.file_stem().unwrap_or_default().to_owned()), common.format);
        let (next, failures) = (AtomicUsize::new(0), AtomicUsize::new(0));
        let work = || {
            while let Some((input, name)) = inputs.iter().zip(&outputs).nth(next.fetch_add(1, Ordering::Relaxed)) {
                if let Err(error) = self.extract(input, &folder.join(name), common.format) {
                    failures.fetch_add(1, Ordering::Relaxed);
                    if check_not_interrupted().is_err() {
                        return;
                    }
                    self.bars.suspend(|| eprintln!("error: {}", printable(&format!("{error:#}"))));
                }
            }
        };
        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(inputs.len());
        std::thread::scope(|scope| (0..threads).for_each(|_| _ = scope.spawn(work)));
        check_not_interrupted()?;
        let failures = failures.into_inner();
        ensure!(failures == 0, "{failures} of {} files failed", inputs.len());
        Ok(())
    }

    fn extract(&self, input: &Path, output: &Path, container: Container) -> Result<()> {
        let Extract { inputs, voice, common, reduction, removed, .. } = self.arguments;
        check_not_interrupted()?;
        if is_pipe(output) {
            ensure!(
                !std::io::stdout().is_terminal(),
                "standard output is a terminal; pipe it into a program or a file"
            );
        } else {
            let read = inputs.iter().chain(&common.weights).map(PathBuf::as_path).chain([Path::new(voice)]);
            check_writable(output, read, common.force)?;
        }
        let mut stream = Stream::open(input)?;
        let controls = Controls {
            reduction_db: *reduction,
            output: if *removed { Output::Removed } else { Output::Voice },
            mode: common.mode.into(),
            ..Controls::default()
        };
        stream.add_voice(&self.model, &self.voice.profile(input)?, controls)?;
        let mut file = (!is_pipe(output)).then(|| NewFile::create(output)).transpose()?;
        let progress = self.bars.add(stream.progress_bar(input));
        let write = |file: Option<&mut File>| {
            let shown = || output.display().to_string();
            let mut writer = Writer::new(file, container, stream.format()).with_context(shown)?;
            stream.run(input, &progress, |block| writer.write(&block.tracks[0].audio).with_context(shown))?;
            if writer.clipped > 0 {
                self.bars.suspend(|| {
                    eprintln!("warning: {}: {} samples were held at full scale", printable(&shown()), writer.clipped)
                });
            }
            writer.finish().with_context(shown)
        };
        let result = write(file.as_mut().map(NewFile::file));
        progress.finish_and_clear();
        result?;
        Ok(file.map_or(Ok(()), |file| file.commit(common.force))?)
    }
}
