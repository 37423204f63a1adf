//! `earmark split`: a track per voice and one for the rest, which sum to the input.

use crate::arguments::Split;
use crate::contest::Contest;
use crate::destination::{check_writable, distinct_names};
use crate::labels::{Turns, audacity_labels};
use crate::stream::{Block, Stream, Track};
use crate::voices::{Source, load_model};
use crate::writer::{Writer, as_stored, stored_depth};
use anyhow::{Context, Result};
use dsp_core::{Controls, NewFile, Profile};
use std::io::Write;
use std::path::Path;

pub fn run(Split { input, voices, output: folder, common }: &Split) -> Result<()> {
    let (model, mut stream) = (load_model(common)?, Stream::open(input)?);
    let profiles: Vec<Profile> =
        voices.iter().map(|voice| Source::find(voice)?.profile(input)).collect::<Result<_>>()?;
    for profile in &profiles {
        stream.add_voice(&model, profile, Controls { mode: common.mode.into(), ..Controls::default() })?;
    }
    stream.keep_input();

    std::fs::create_dir_all(folder).with_context(|| folder.display().to_string())?;
    let stems = ["rest".into()].into_iter().chain(profiles.iter().map(|profile| file_stem(profile.name()).into()));
    let mut files = Vec::new();
    for name in distinct_names(stems, common.format).into_iter().chain(["labels.txt".into()]) {
        let path = folder.join(name);
        check_writable(&path, voices.iter().map(Path::new).chain([input.as_path()]), common.force)?;
        files.push(NewFile::create(&path)?);
    }
    let (labels, tracks) = files.split_last_mut().expect("the labels were added");
    let (format, progress) = (stream.format(), stream.progress_bar(input));
    let mut writers: Vec<_> =
        tracks.iter_mut().map(|track| Writer::new(Some(track.file()), common.format, format)).collect::<Result<_>>()?;
    let (mut turns, mut samples) = (Vec::from_iter(profiles.iter().map(|_| Turns::default())), 0);
    let depth = stored_depth(format.depth, common.format);
    let mut write = |block: Block| {
        let mut rest = block.input;
        samples += rest.len();
        for ((Track { audio, activity }, writer), turns) in block.tracks.iter().zip(&mut writers[1..]).zip(&mut turns) {
            // The rest takes up the tracks' rounding too, so that the files sum exactly.
            rest.iter_mut().zip(audio).for_each(|(rest, &sample)| *rest -= as_stored(sample, depth));
            writer.write(audio)?;
            turns.hear(activity);
        }
        writers[0].write(&rest)
    };
    let mut contest = Contest::new(format, profiles.len());
    let result = stream.run(input, &progress, |block| write(contest.settle(block)));
    progress.finish_and_clear();
    result?;
    write(contest.finish())?;
    writers.into_iter().try_for_each(Writer::finish)?;
    let seconds = (samples / format.channels) as f64 / f64::from(format.rate);
    labels
        .file()
        .write_all(audacity_labels(profiles.iter().map(Profile::name).zip(&turns), format.rate, seconds).as_bytes())?;
    Ok(files.into_iter().try_for_each(|file| file.commit(common.force))?)
}

/// A voice's name as something that every system takes as a file's name.
fn file_stem(name: &str) -> String {
    let options = sanitize_filename::Options { windows: true, truncate: false, replacement: "_" };
    sanitize_filename::sanitize_with_options(
        name.strip_prefix('.').map_or(name.into(), |hidden| format!("_{hidden}")),
        options,
    )
    .chars()
    .take(60)
    .collect::<String>()
}
