//! The streaming extractor: the sample clock that decides when each piece of work runs.

mod controls;
mod lull;
mod pipeline;

pub use controls::{Controls, Mode, Output};
pub use pipeline::Frame;

use crate::model::STUDIO_CHUNK;
use crate::{Error, Model, Result, Speaker};
use controls::Ramp;
use pipeline::Pipeline;
use std::ops::RangeInclusive;
use std::sync::Arc;

/// The sample rates that an [`Extractor`] takes, in Hz.
pub const RATES: RangeInclusive<f64> = 8_000.0..=192_000.0;
/// The most channels that an [`Extractor`] takes.
pub const MOST_CHANNELS: usize = 8;
const RAMP_SECONDS: f64 = 0.02;

/// Whom an [`Extractor`] lets through.
#[derive(Clone, Default)]
pub enum Voice {
    /// The input passes, delayed.
    #[default]
    Everyone,
    /// Silence whatever the controls say, bypass aside: for a saved voice that could not be loaded.
    Nobody,
    /// One voice.
    Enrolled(Arc<Speaker>),
}

/// Keeps one voice of a stream.
///
/// Only [`Extractor::new`] allocates. All work is tied to the sample clock, so the output is the same
/// however the stream is split into blocks.
pub struct Extractor {
    rate: f64,
    hop: usize,
    pipeline: Pipeline,
    voice: Voice,
    controls: Controls,
    /// The mode that is running, which lags the controls while the output fades.
    mode: Mode,
    ramp: Ramp,
    /// The samples taken in since the stream began.
    clock: u64,
    /// After a change of mode, the output stays faded out until the clock is here.
    silent_until: u64,
    /// The first stage of the latest hop's work that has not run.
    next_stage: usize,
}

pub(crate) fn check_format(rate: f64, channels: usize) -> Result<()> {
    match () {
        () if !RATES.contains(&rate) => Err(Error::Rate(rate)),
        () if !(1..=MOST_CHANNELS).contains(&channels) => Err(Error::Channels(channels)),
        () => Ok(()),
    }
}

impl Extractor {
    /// An extractor with the default controls that lets everyone through.
    pub fn new(model: Arc<Model>, rate: f64, channels: usize) -> Result<Self> {
        check_format(rate, channels)?;
        let hop = Frame::samples(rate);
        let mut extractor = Self {
            rate,
            hop,
            pipeline: Pipeline::new(model, hop, channels),
            voice: Voice::Everyone,
            controls: Controls::default(),
            mode: Mode::default(),
            ramp: Ramp::new((rate * RAMP_SECONDS) as usize),
            clock: 0,
            silent_until: 0,
            next_stage: 0,
        };
        extractor.reset();
        Ok(extractor)
    }

    /// The delay from input to output in samples, in the mode that was last set.
    ///
    /// It is [`Mode::latency`], unless the model was loaded from weights with a longer lookahead than the shipped ones.
    pub fn latency(&self) -> usize {
        self.latency_in(self.controls.mode)
    }

    fn latency_in(&self, mode: Mode) -> usize {
        let further_hops = if mode == Mode::Studio { self.pipeline.chunk().saturating_sub(STUDIO_CHUNK) } else { 0 };
        mode.latency(self.rate) + further_hops * self.hop
    }

    /// How many channels it was made for.
    pub fn channels(&self) -> usize {
        self.pipeline.channels.len()
    }

    /// Starts a new stream with the same voice and controls.
    pub fn reset(&mut self) {
        self.pipeline.reset();
        (self.clock, self.silent_until, self.next_stage) = (0, 0, self.pipeline.stages());
        self.steer();
    }

    /// Applies at once before a stream's first sample, and smoothly after it.
    pub fn set_controls(&mut self, controls: Controls) {
        if controls != self.controls {
            self.controls = controls;
            self.steer();
        }
    }

    /// Exchanges the voice for `voice`, so that the caller decides which thread frees the old one.
    ///
    /// A speaker that was pooled for another model gives silence.
    pub fn swap_voice(&mut self, voice: &mut Voice) {
        self.run_stages(usize::MAX, &mut |_| {});
        std::mem::swap(&mut self.voice, voice);
        self.pipeline.network.forget();
        self.steer();
    }

    /// Replaces the samples of each channel by the output.
    ///
    /// # Panics
    /// If the channels are not as many as the extractor was made for, or differ in length.
    pub fn process(&mut self, channels: &mut [impl AsMut<[f32]>]) {
        self.process_and_report(channels, |_| {});
    }

    /// As [`Self::process`], calling `report` with each frame that is finished.
    pub fn process_and_report(&mut self, channels: &mut [impl AsMut<[f32]>], mut report: impl FnMut(&Frame)) {
        assert_eq!(channels.len(), self.channels());
        let (length, mut done) = (channels[0].as_mut().len(), 0);
        while done < length {
            let count = self.samples_to_next_event().min(length - done);
            for (index, channel) in channels.iter_mut().enumerate() {
                self.exchange(index, &mut channel.as_mut()[done..done + count]);
            }
            done += count;
            self.advance(count, &mut report);
        }
    }

    fn phase(&self) -> usize {
        (self.clock % self.hop as u64) as usize
    }

    /// The samples between a hop's arrival and the first output that needs its work.
    fn slack(&self) -> usize {
        let hops_waited = if self.mode == Mode::Studio { self.pipeline.chunk() + 1 } else { 2 };
        (self.latency_in(self.mode) - hops_waited * self.hop).min(self.hop - 1)
    }

    /// The ring positions of the next input sample and of the next output sample.
    fn positions(&self) -> (usize, usize) {
        let ring = self.pipeline.ring_hops * self.hop;
        let write = (self.clock % ring as u64) as usize;
        (write, (write + ring - self.latency_in(self.mode)) % ring)
    }

    fn samples_to_next_event(&self) -> usize {
        let (phase, read) = (self.phase(), self.positions().1);
        // Ending at each hop of the output also ends where its work falls due, and where the rings wrap.
        let count = (self.hop - phase).min(self.hop - read % self.hop);
        if self.mode == self.controls.mode { count } else { count.min(self.ramp.remaining) }
    }

    fn exchange(&mut self, channel: usize, samples: &mut [f32]) {
        let ((write, read), cpu) = (self.positions(), self.pipeline.network.model().cpu());
        let channel = &mut self.pipeline.channels[channel];
        cpu.copy_sane(samples, &mut channel.dry[write..]);
        self.ramp.mix(&channel.voice[read..], &channel.dry[read..], samples);
    }

    fn advance(&mut self, count: usize, report: &mut dyn FnMut(&Frame)) {
        if count > 0 && self.phase() + count == self.hop {
            self.run_stages(usize::MAX, report);
            self.next_stage = 0;
        }
        self.clock += count as u64;
        self.ramp.remaining = self.ramp.remaining.saturating_sub(count);
        // Evenly over the slack, so that no small callback carries a whole frame.
        self.run_stages(1 + self.phase() * (self.pipeline.stages() - 1) / self.slack(), report);

        if self.mode != self.controls.mode && self.ramp.remaining == 0 {
            self.reset();
            self.silent_until = self.latency() as u64;
            self.ramp.jump_to([0.0; 2]);
        } else if count > 0 && self.clock == self.silent_until {
            self.steer();
        }
    }

    fn run_stages(&mut self, until: usize, report: &mut dyn FnMut(&Frame)) {
        let voice = if self.is_muted() { &Voice::Nobody } else { &self.voice };
        while self.next_stage < until.min(self.pipeline.stages()) {
            self.pipeline.run(self.next_stage, self.clock / self.hop as u64 - 1, self.mode, voice, report);
            self.next_stage += 1;
        }
    }

    fn is_muted(&self) -> bool {
        match &self.voice {
            Voice::Everyone => false,
            Voice::Nobody => true,
            Voice::Enrolled(speaker) => !speaker.is_for(self.pipeline.network.model()),
        }
    }

    /// Points the gains at where the controls and the voice want them.
    fn steer(&mut self) {
        let gains = self.controls.gains(self.is_muted());
        if self.clock == 0 && self.silent_until == 0 {
            self.mode = self.controls.mode;
            self.ramp.jump_to(gains);
        } else if self.mode != self.controls.mode || self.clock < self.silent_until {
            self.ramp.head_for([0.0; 2]);
        } else {
            self.ramp.head_for(gains);
        }
    }
}
