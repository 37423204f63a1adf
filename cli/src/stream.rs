//! Runs a recording through extractors, aligned with itself, while other threads decode and encode.

use crate::destination::is_pipe;
use crate::printable;
use anyhow::{Result, ensure};
use dsp_core::{AudioReader, Controls, Extractor, Format, Model, Profile, Speaker, Voice};
use indicatif::{ProgressBar, ProgressStyle};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, LazyLock};
use std::thread;

/// Long enough to make the hand-overs cheap, and short enough to stay in cache.
const BLOCK_SECONDS: f64 = 0.25;
const BLOCKS_QUEUED: usize = 8;

/// Set by the first Ctrl-C, so that unfinished files are removed. A second one ends the process.
static INTERRUPTED: LazyLock<AtomicBool> = LazyLock::new(|| {
    _ = ctrlc::set_handler(|| {
        if INTERRUPTED.swap(true, Ordering::Relaxed) {
            std::process::exit(130);
        }
    });
    AtomicBool::new(false)
});

pub fn check_not_interrupted() -> Result<()> {
    ensure!(!INTERRUPTED.load(Ordering::Relaxed), "interrupted");
    Ok(())
}

type Planar = Vec<Vec<f32>>;

/// A stretch of the recording, interleaved.
pub struct Block {
    /// The input, if it was asked for.
    pub input: Vec<f32>,
    /// One for each extractor.
    pub tracks: Vec<Track>,
}

#[derive(Clone, Default)]
pub struct Track {
    pub audio: Vec<f32>,
    /// The voice's activity in the frames that were finished meanwhile, which are ahead of the audio.
    pub activity: Vec<f32>,
}

pub struct Stream {
    reader: AudioReader,
    extractors: Vec<Extractor>,
    keeps_input: bool,
}

impl Stream {
    pub fn open(input: &Path) -> Result<Self> {
        let reader = if is_pipe(input) { AudioReader::from_stream(std::io::stdin()) } else { AudioReader::open(input) };
        Ok(Self { reader: reader.map_err(|error| error.in_file(input))?, extractors: Vec::new(), keeps_input: false })
    }

    pub fn format(&self) -> Format {
        self.reader.format()
    }

    pub fn add_voice(&mut self, model: &Arc<Model>, profile: &Profile, controls: Controls) -> Result<()> {
        let mut extractor = Extractor::new(model.clone(), self.format().rate.into(), self.format().channels)?;
        extractor.set_controls(controls);
        extractor.swap_voice(&mut Voice::Enrolled(Speaker::new(model, profile)));
        self.extractors.push(extractor);
        Ok(())
    }

    pub fn keep_input(&mut self) {
        self.keeps_input = true;
    }

    /// A bar that draws only on a terminal.
    pub fn progress_bar(&self, input: &Path) -> ProgressBar {
        let (bar, template) = match self.format().frames {
            Some(frames) => (ProgressBar::new(frames), "{msg:32!} {wide_bar} {percent:>3}% {eta:>4}"),
            None => (ProgressBar::no_length(), "{msg:32!} {spinner} {elapsed}"),
        };
        let name = printable(&input.file_name().unwrap_or_default().to_string_lossy());
        bar.with_style(ProgressStyle::with_template(template).expect("a fixed template")).with_message(name)
    }

    /// Hands `consume` the blocks in order.
    pub fn run(self, input: &Path, progress: &ProgressBar, mut consume: impl FnMut(Block) -> Result<()>) -> Result<()> {
        let (mut reader, latency) = (self.reader, self.extractors[0].latency());
        let (to_engine, decoded) = sync_channel(BLOCKS_QUEUED);
        let (to_consumer, extracted) = sync_channel(BLOCKS_QUEUED);
        thread::scope(|scope| {
            let decoding = scope.spawn(move || decode(&mut reader, latency, &to_engine));
            scope.spawn(move || extract(self.extractors, self.keeps_input, &decoded, &to_consumer));
            let (mut to_skip, mut delayed_input) = (latency, Vec::new());
            for (input, tracks) in extracted {
                check_not_interrupted()?;
                let (frames, channels) = (tracks[0].0[0].len(), tracks[0].0.len());
                let skipped = to_skip.min(frames);
                to_skip -= skipped;
                delayed_input.extend(interleave(&input, 0));
                let input = delayed_input.drain(..delayed_input.len().min((frames - skipped) * channels)).collect();
                consume(Block {
                    input,
                    tracks: tracks
                        .into_iter()
                        .map(|(audio, activity)| Track { audio: interleave(&audio, skipped), activity })
                        .collect(),
                })?;
                progress.inc((frames - skipped) as u64);
            }
            check_not_interrupted()?;
            Ok(decoding
                .join()
                .expect("the reader catches its decoders' panics")
                .map_err(|error| error.in_file(input))?)
        })
    }
}

/// Sends the recording, and then the silence that pushes its end through the extractors.
fn decode(reader: &mut AudioReader, latency: usize, blocks: &SyncSender<Planar>) -> dsp_core::Result<()> {
    let Format { rate, channels, .. } = reader.format();
    let block_frames = (f64::from(rate) * BLOCK_SECONDS) as usize;
    let empty = || -> Planar { (0..channels).map(|_| Vec::with_capacity(2 * block_frames)).collect() };
    let mut block = empty();
    while let Some(samples) = reader.next_samples()? {
        block
            .iter_mut()
            .enumerate()
            .for_each(|(n, channel)| channel.extend(samples.chunks_exact(channels).map(|frame| frame[n])));
        if block[0].len() >= block_frames && blocks.send(std::mem::replace(&mut block, empty())).is_err() {
            return Ok(());
        }
    }
    block.iter_mut().for_each(|channel| channel.resize(channel.len() + latency, 0.0));
    _ = blocks.send(block);
    Ok(())
}

type Extracted = (Planar, Vec<(Planar, Vec<f32>)>);

fn extract(
    mut extractors: Vec<Extractor>,
    keeps_input: bool,
    decoded: &Receiver<Planar>,
    extracted: &SyncSender<Extracted>,
) {
    let run = |extractor: &mut Extractor, mut audio: Planar| {
        let mut activity = Vec::new();
        extractor.process_and_report(&mut audio, |frame| activity.push(frame.activity));
        (audio, activity)
    };
    let (first, others) = extractors.split_first_mut().expect("a voice was added");
    for block in decoded {
        let input = if keeps_input { block.clone() } else { Vec::new() };
        let tracks = thread::scope(|scope| {
            let running: Vec<_> = others
                .iter_mut()
                .zip(std::iter::repeat_with(|| block.clone()))
                .map(|(other, audio)| scope.spawn(move || run(other, audio)))
                .collect();
            let first = run(first, block);
            std::iter::once(first)
                .chain(running.into_iter().map(|thread| thread.join().expect("extractors do not panic")))
                .collect()
        });
        if extracted.send((input, tracks)).is_err() {
            return;
        }
    }
}

fn interleave(channels: &Planar, skipped: usize) -> Vec<f32> {
    let mut samples = vec![0.0; channels.iter().map(|channel| channel.len() - skipped).sum()];
    for (n, channel) in channels.iter().enumerate() {
        samples
            .chunks_exact_mut(channels.len())
            .zip(&channel[skipped..])
            .for_each(|(frame, &sample)| frame[n] = sample);
    }
    samples
}
