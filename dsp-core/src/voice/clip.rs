//! Enrollment audio at the model's rate, from a file or from a track as it plays.

use super::speech;
use crate::extractor::check_format;
use crate::signal::MODEL_RATE;
use crate::{AudioReader, Error, Result};
use rubato::audioadapter_buffers::direct::InterleavedSlice;
use rubato::{Fft, FixedSync, Resampler};
use std::ops::Range;
use std::path::Path;

/// The share of samples at full scale from which a clip counts as clipped.
const CLIPPED_SHARE: f32 = 0.001;

/// The speech in one recording of a voice.
#[derive(Clone)]
pub struct Clip {
    pub(super) speech: Vec<f32>,
    clipped: bool,
}

impl Clip {
    /// The longest recording or passage that is taken as a clip.
    pub const LONGEST_SECONDS: u32 = 600;
    /// What to tell the user when [`Self::is_clipped`].
    pub const CLIPPING_ADVICE: &str =
        "the recording is clipped. It will work, but one made with less gain works better";

    /// Reads a file, or the `passage` of it in seconds, and refuses it if nobody speaks.
    ///
    /// It gives up as soon as `cancelled` returns true.
    pub fn open(path: &Path, passage: Option<Range<f64>>, cancelled: &dyn Fn() -> bool) -> Result<Self> {
        AudioReader::open(path)
            .and_then(|reader| Self::read(reader, passage, cancelled))
            .map_err(|error| error.in_file(path))
    }

    fn read(mut reader: AudioReader, passage: Option<Range<f64>>, cancelled: &dyn Fn() -> bool) -> Result<Self> {
        let format = reader.format();
        let frame_at = |seconds: f64| (seconds * f64::from(format.rate)) as u64;
        let wanted = passage.map_or(0..u64::MAX, |passage| frame_at(passage.start)..frame_at(passage.end));
        let too_long =
            |end: u64| end.min(wanted.end).saturating_sub(wanted.start) > frame_at(Self::LONGEST_SECONDS.into());
        if too_long(format.frames.unwrap_or(0)) {
            return Err(Error::TooLong);
        }
        let (mut recorder, mut position) = (Recorder::new(format.rate, format.channels)?, 0);
        while position < wanted.end
            && let Some(samples) = reader.next_samples()?
        {
            let end = position + (samples.len() / format.channels) as u64;
            let index = |frame: u64| (frame.clamp(position, end) - position) as usize * format.channels;
            recorder.push(&samples[index(wanted.start)..index(wanted.end.max(wanted.start))]);
            position = end;
            if too_long(end) {
                return Err(Error::TooLong);
            } else if cancelled() {
                return Err(Error::Cancelled);
            }
        }
        if position <= wanted.start && wanted.start > 0 {
            return Err(Error::PastTheEnd);
        }
        recorder.finish()
    }

    /// How much speech there is.
    pub fn seconds(&self) -> f32 {
        self.speech.len() as f32 / MODEL_RATE as f32
    }

    /// Whether the recording hit full scale often.
    pub fn is_clipped(&self) -> bool {
        self.clipped
    }
}

/// Gathers a [`Clip`] from a stream.
pub struct Recorder {
    rate: u32,
    resampler: Option<Fft<f32>>,
    /// Interleaved samples that wait for the resampler.
    waiting: Vec<f32>,
    channels: Vec<Vec<f32>>,
    samples_heard: usize,
    samples_at_full_scale: usize,
}

impl Recorder {
    /// A recorder for a stream of this format.
    pub fn new(rate: u32, channels: usize) -> Result<Self> {
        check_format(rate.into(), channels)?;
        let resampler = (rate != MODEL_RATE).then(|| {
            let window = rubato::WindowFunction::BlackmanHarris2;
            Fft::new_custom(
                rate as usize,
                MODEL_RATE as usize,
                rate as usize / 10,
                1,
                channels,
                window,
                FixedSync::Both,
            )
        });
        let resampler = resampler.transpose().map_err(|_| Error::Rate(rate.into()))?;
        Ok(Self {
            rate,
            resampler,
            waiting: Vec::new(),
            channels: vec![Vec::new(); channels],
            samples_heard: 0,
            samples_at_full_scale: 0,
        })
    }

    /// Adds interleaved samples.
    pub fn push(&mut self, samples: &[f32]) {
        self.samples_heard += samples.len();
        self.samples_at_full_scale += samples.iter().filter(|x| (0.999..=1.0).contains(&x.abs())).count();
        self.waiting.extend(samples.iter().map(|&x| if x.abs() < 1e6 { x } else { 0.0 }));
        self.convert();
    }

    fn convert(&mut self) {
        let count = self.channels.len();
        let chunk = self.resampler.as_ref().map_or(1, Resampler::input_frames_next);
        let ready = self.waiting.len() / (chunk * count) * chunk * count;
        let mut store = |samples: &[f32]| {
            self.channels
                .iter_mut()
                .enumerate()
                .for_each(|(n, channel)| channel.extend(samples.iter().skip(n).step_by(count)));
        };
        match &mut self.resampler {
            None => store(&self.waiting[..ready]),
            Some(resampler) => {
                for samples in self.waiting[..ready].chunks(chunk * count) {
                    let input = InterleavedSlice::new(samples, count, chunk).expect("a whole chunk");
                    store(&resampler.process(&input, None).expect("a whole chunk").take_data());
                }
            }
        }
        self.waiting.drain(..ready);
    }

    /// The loudest channel, since a sum would cancel an inverted side.
    fn loudest(&self) -> &[f32] {
        let levels = self.channels.iter().map(|channel| (speech::variance(channel), channel));
        levels.reduce(|best, next| if next.0 > best.0 { next } else { best }).map_or(&[], |(_, channel)| channel)
    }

    /// The length of all that has been pushed.
    pub fn seconds(&self) -> f32 {
        (self.samples_heard / self.channels.len()) as f32 / self.rate as f32
    }

    /// How much of it is speech.
    pub fn speech_seconds(&self) -> f32 {
        speech::without_pauses(self.loudest()).len() as f32 / MODEL_RATE as f32
    }

    /// Whether it hit full scale often.
    pub fn is_clipped(&self) -> bool {
        self.samples_at_full_scale as f32 > CLIPPED_SHARE * self.samples_heard as f32
    }

    /// The speech that was heard, or [`Error::Silent`].
    pub fn finish(mut self) -> Result<Clip> {
        let length = (self.samples_heard / self.channels.len()) as u64 * u64::from(MODEL_RATE) / u64::from(self.rate);
        let (chunk, delay) = self
            .resampler
            .as_ref()
            .map_or((0, 0), |resampler| (resampler.input_frames_next(), resampler.output_delay()));
        self.waiting.resize(self.waiting.len() + 2 * chunk * self.channels.len(), 0.0);
        self.convert();
        let speech = speech::without_pauses(&self.loudest()[delay..][..length as usize]);
        if speech.is_empty() { Err(Error::Silent) } else { Ok(Clip { speech, clipped: self.is_clipped() }) }
    }
}

/// Reads a time written as seconds, `MM:SS` or `HH:MM:SS`.
pub fn parse_time(text: &str) -> Option<f64> {
    text.split(':')
        .try_fold(0.0, |sum, part| Some(60.0 * sum + part.trim().parse::<f64>().ok()?))
        .filter(|time| time.is_finite())
}
