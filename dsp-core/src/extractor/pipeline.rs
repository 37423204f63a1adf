//! The work of one hop, in stages: analyse and hear the newest frame, then finish and synthesise the one that is due.

use super::lull::Lull;
use super::{Mode, Voice};
use crate::Model;
use crate::model::{Network, STUDIO_CHUNK};
use crate::signal::{BINS, ComplexBins, MODEL_HOP, MODEL_RATE, Observation, Observer, Offset, Spectrum, Stft};
use std::sync::Arc;

/// The power per bin at -6 dBFS RMS, which no speech that fits a file reaches for long.
const OVERLOAD_POWER: f32 = 0.25 * MODEL_HOP as f32;
/// A DC offset that jumps by this much in a hop counts as an overload too.
const OVERLOAD_OFFSET_STEP: f32 = 0.05;
/// This many frames after an overload the level starts anew, as it would take seconds to come down.
const OVERLOAD_HOLD: u32 = 16;

/// One 16 ms frame, for displays and labels.
pub struct Frame<'a> {
    /// The probability that the enrolled voice is speaking.
    pub activity: f32,
    observation: &'a Observation,
    mask: &'a ComplexBins,
    mean_power: f32,
}

impl Frame<'_> {
    /// The number of bins, which are [`Self::BIN_HZ`] apart from zero up.
    pub const BINS: usize = BINS;
    /// The spacing of the bins.
    pub const BIN_HZ: f32 = 31.25;

    /// The step from one frame to the next at `rate` Hz.
    pub fn samples(rate: f64) -> usize {
        (rate * MODEL_HOP as f64 / f64::from(MODEL_RATE)).round() as usize
    }

    /// Each bin's power, where white noise at full scale has one, and the gain that it was given.
    pub fn bins(&self) -> impl Iterator<Item = (f32, f32)> {
        let scale =
            self.mean_power * BINS as f32 / MODEL_HOP as f32 / (self.observation.power.iter().sum::<f32>() + 1e-20);
        (0..BINS).map(move |bin| (self.observation.power[bin] * scale, self.mask.get(bin).norm_sqr().sqrt()))
    }
}

/// Rings of [`Pipeline::ring_hops`] hops, in which a sample's place is its time.
pub struct Channel {
    pub dry: Vec<f32>,
    pub voice: Vec<f32>,
    offset: Offset,
}

/// A frame between analysis and synthesis.
struct Pending {
    spectra: Vec<Spectrum>,
    observation: Observation,
    mean_power: f32,
}

pub struct Pipeline {
    hop: usize,
    /// More than the longest latency.
    pub ring_hops: usize,
    pub channels: Vec<Channel>,
    stft: Stft,
    observer: Observer,
    pub network: Network,
    /// Per place in the chunk.
    pending: Vec<Pending>,
    overload_hold: u32,
    lull: Lull,
}

impl Pipeline {
    pub fn new(model: Arc<Model>, hop: usize, channels: usize) -> Self {
        let ring_hops = model.chunk().max(STUDIO_CHUNK) + 4;
        let (stft, ring) = (Stft::new(hop), || vec![0.0; ring_hops * hop]);
        let pending = |_| Pending {
            spectra: vec![stft.empty_spectrum(); channels],
            observation: Observation::SILENT,
            mean_power: 0.0,
        };
        Self {
            hop,
            ring_hops,
            channels: (0..channels)
                .map(|_| Channel { dry: ring(), voice: ring(), offset: Offset::default() })
                .collect(),
            pending: (0..model.chunk()).map(pending).collect(),
            stft,
            observer: Observer::new(model.cpu(), channels),
            network: Network::new(model, channels),
            overload_hold: 0,
            lull: Lull::default(),
        }
    }

    pub fn reset(&mut self) {
        for channel in &mut self.channels {
            channel.dry.fill(0.0);
            channel.voice.fill(0.0);
            channel.offset = Offset::default();
        }
        self.observer.reset();
        self.network.forget();
        (self.overload_hold, self.lull) = (0, Lull::default());
    }

    /// The frames that the lookahead sees together.
    pub fn chunk(&self) -> usize {
        self.pending.len()
    }

    fn slot(&self, frame: u64) -> usize {
        (frame % self.chunk() as u64) as usize
    }

    pub fn stages(&self) -> usize {
        self.network.steps().iter().sum::<usize>() + 3
    }

    /// Runs one stage of the work that is due once hop number `newest` has arrived.
    pub fn run(&mut self, stage: usize, newest: u64, mode: Mode, voice: &Voice, report: &mut dyn FnMut(&Frame)) {
        let (looks_ahead, slot, lookahead_stage) =
            (mode == Mode::Studio, self.slot(newest), 1 + self.network.steps()[0]);
        let due = if looks_ahead { newest.checked_sub(self.chunk() as u64 - 1) } else { Some(newest) };
        match (due, voice) {
            _ if stage == 0 => self.analyse(newest),
            (Some(frame), _) if stage + 1 == self.stages() => self.synthesise(frame, voice, report),
            (_, Voice::Enrolled(speaker)) if stage < lookahead_stage => {
                let Pending { spectra, observation, .. } = &self.pending[slot];
                self.network.hear(stage - 1, spectra, observation, slot, speaker);
            }
            (Some(frame), Voice::Enrolled(speaker)) if stage > lookahead_stage => {
                self.network.finish(stage - lookahead_stage - 1, self.slot(frame), looks_ahead, speaker);
            }
            (Some(_), Voice::Enrolled(_)) if looks_ahead && slot + 1 == self.chunk() => self.network.look_ahead(),
            _ => {}
        }
    }

    /// Where the two hops of a frame lie in the rings.
    fn places(&self, frame: u64) -> [std::ops::Range<usize>; 2] {
        [frame + self.ring_hops as u64 - 1, frame]
            .map(|hop| (hop % self.ring_hops as u64) as usize * self.hop)
            .map(|at| at..at + self.hop)
    }

    fn analyse(&mut self, frame: u64) {
        let (places, slot) = (self.places(frame), self.slot(frame));
        let pending = &mut self.pending[slot];
        let mut overloaded = false;
        for (channel, spectrum) in self.channels.iter_mut().zip(&mut pending.spectra) {
            self.stft.analyse(places.clone().map(|place| &channel.dry[place]), spectrum);
            overloaded |= self.stft.remove_offset(spectrum, &mut channel.offset) > OVERLOAD_OFFSET_STEP;
        }
        if self.overload_hold == 1 {
            self.observer.reset();
        }
        pending.mean_power = self.observer.observe(&pending.spectra, &mut pending.observation);
        if self.lull.ends_with(pending.mean_power, self.network.activity > 0.5) {
            self.network.restart(slot);
            self.observer.reset();
            self.observer.observe(&pending.spectra, &mut pending.observation);
        }
        overloaded |= pending.mean_power > OVERLOAD_POWER;
        self.overload_hold = if overloaded { OVERLOAD_HOLD } else { self.overload_hold.saturating_sub(1) };
    }

    fn synthesise(&mut self, frame: u64, voice: &Voice, report: &mut dyn FnMut(&Frame)) {
        let (places, slot) = (self.places(frame), self.slot(frame));
        let pending = &mut self.pending[slot];
        let mask = match voice {
            Voice::Everyone => &ComplexBins::ONE,
            Voice::Nobody => &ComplexBins::ZERO,
            Voice::Enrolled(_) => &self.network.mask,
        };
        let air_gain = pending.observation.air_gain(mask);
        for (channel, spectrum) in self.channels.iter_mut().zip(&mut pending.spectra) {
            let [completed, started] = channel.voice.get_disjoint_mut(places.clone()).expect("two different hops");
            self.stft.synthesise(spectrum, mask, air_gain, [completed, started]);
            if frame == 0 {
                // That hop lies before the stream, and the mask may have smeared sound into it.
                completed.fill(0.0);
            }
        }
        report(&Frame {
            activity: self.network.activity,
            observation: &pending.observation,
            mask,
            mean_power: pending.mean_power,
        });
    }
}
