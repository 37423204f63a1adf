//! Corrects the mask below 1 kHz by mixing each bin with its neighbours in time and frequency.

use crate::Result;
use crate::kernels::{Floats, LANES, Matrix, zeros};
use crate::layers::{LOW_BAND_BINS, Scratch, Weights};
use crate::model::STUDIO_CHUNK;
use crate::signal::{ComplexBins, Plane, Spectrum};
use realfft::num_complex::Complex32;
use std::array::from_fn;

const REFINED_BINS: usize = 32;
/// A neighbour lies at most this many steps away, in time and frequency together.
const REACH: usize = 2;
const TAPS: usize = 2 * REACH * (REACH + 1) + 1;
const OWN: usize = TAPS / 2;
const LAYERS: usize = 2;
/// What a band's state tells each of its bins.
const NOTE: usize = 14;
const INPUTS: usize = 5 * TAPS + 1 + NOTE;
/// An offset, then a complex weight for each tap.
const OUTPUTS: usize = 2 + 2 * TAPS;
const OUTPUT_SCALE: f32 = 0.3;
const LARGEST_GAIN: f32 = 2.0;

type Bins = [f32; REFINED_BINS];
/// The refined bins and their neighbours on either side.
type Span = [f32; REFINED_BINS + 2 * REACH];

/// The steps in time and in frequency of each tap, both counted from `-REACH`.
fn taps() -> impl Iterator<Item = (usize, usize)> {
    (0..=2 * REACH)
        .flat_map(|time| (time.abs_diff(REACH)..=2 * REACH - time.abs_diff(REACH)).map(move |bin| (time, bin)))
}

#[derive(Clone)]
struct Frame {
    /// Each channel's real and imaginary parts.
    channels: Vec<[Span; 2]>,
    /// Of the mask without the lookahead.
    gains: Span,
    level: f32,
}

/// Each bin's neighbours, with its own phase turned to zero.
struct Neighbours {
    re: [Bins; TAPS],
    im: [Bins; TAPS],
    gains: [Bins; TAPS],
    /// The mean over all taps, and the bin's own.
    power: [Bins; 2],
}

pub struct RefinerState {
    /// From the oldest to the newest.
    frames: Vec<Frame>,
    inputs: Floats,
    hidden: Floats,
}

impl RefinerState {
    pub fn clear(&mut self) {
        for frame in &mut self.frames {
            frame.channels.as_flattened_mut().as_flattened_mut().fill(0.0);
            frame.gains.fill(0.0);
        }
    }

    pub fn remember(&mut self, spectra: &[Spectrum], level: f32, gains: &Plane) {
        self.frames.rotate_left(1);
        let Some(frame) = self.frames.last_mut() else { return };
        for ([re, im], spectrum) in frame.channels.iter_mut().zip(spectra) {
            for ((re, im), value) in re[REACH..].iter_mut().zip(&mut im[REACH..]).zip(spectrum) {
                (*re, *im) = (value.re, value.im);
            }
        }
        frame.gains[REACH..].copy_from_slice(&gains[..REFINED_BINS + REACH]);
        frame.level = level;
    }

    /// Of the frame that came `age` before the newest. Only products within a channel are averaged.
    fn neighbours(&self, age: usize) -> Neighbours {
        let frames = &self.frames[self.frames.len() - 1 - age - REACH..];
        let (own, empty) = (&frames[REACH], [[0.0; REFINED_BINS]; TAPS]);
        let mut found = Neighbours { re: empty, im: empty, gains: empty, power: [[1e-7; REFINED_BINS], empty[0]] };
        let share = (own.level * own.channels.len() as f32).recip();
        for (tap, (time, first)) in taps().enumerate() {
            let Some(frame) = frames.get(time) else { break };
            found.gains[tap].copy_from_slice(&frame.gains[first..][..REFINED_BINS]);
            // Summed by itself, so that two equal channels give exactly what one does.
            let mut power = [0.0; REFINED_BINS];
            for (parts, [own_re, own_im]) in frame.channels.iter().zip(&own.channels) {
                let [re, im] = parts.each_ref().map(|span| &span[first..][..REFINED_BINS]);
                for bin in 0..REFINED_BINS {
                    let (a, b) = (share * own_re[REACH + bin], share * own_im[REACH + bin]);
                    found.re[tap][bin] += re[bin] * a + im[bin] * b;
                    found.im[tap][bin] += im[bin] * a - re[bin] * b;
                    power[bin] += (re[bin] * re[bin] + im[bin] * im[bin]) * share;
                }
            }
            found.power[0] = from_fn(|bin| found.power[0][bin] + power[bin] / TAPS as f32);
        }
        found.power[1] = found.re[OWN];
        let [around, own] = &found.power;
        let scales: Bins = from_fn(|bin| (around[bin] * (own[bin] + 1e-3 * around[bin])).sqrt().recip());
        for (tap, (time, first)) in taps().enumerate() {
            // A steady tone at the centre of an odd bin turns by half a circle in one hop.
            let signs = [0, 1].map(|odd| if time % 2 == 1 && (odd + first) % 2 == 1 { -1.0 } else { 1.0 });
            for part in [&mut found.re[tap], &mut found.im[tap]] {
                *part = from_fn(|bin| part[bin] * scales[bin] * signs[bin % 2]);
            }
        }
        found
    }
}

pub struct Refiner {
    notes: Matrix,
    encoder: Matrix,
    layers: Vec<Matrix>,
    filter: Matrix,
}

impl Refiner {
    pub fn load(weights: &Weights, width: usize) -> Result<Self> {
        let hidden = weights.size("refiner.filter.weight", 1)?;
        let notes = weights.dense("refiner.notes", width, LOW_BAND_BINS * NOTE)?;
        let layers = (0..LAYERS).map(|n| weights.matrix(&format!("refiner.layers.{n}"), hidden, 2 * hidden));
        Ok(Self {
            notes: weights.pack(&weights.norm("refiner.norm", width)?.folded_into(notes)),
            encoder: weights.matrix("refiner.encoder", INPUTS, 2 * hidden)?,
            layers: layers.collect::<Result<_>>()?,
            filter: weights.matrix("refiner.filter", hidden, OUTPUTS)?,
        })
    }

    pub fn new_state(&self, channels: usize) -> RefinerState {
        let silent = [0.0; REFINED_BINS + 2 * REACH];
        let frame = Frame { channels: vec![[silent; 2]; channels], gains: silent, level: 1.0 };
        RefinerState {
            frames: vec![frame; STUDIO_CHUNK + REACH],
            inputs: zeros(REFINED_BINS * INPUTS),
            hidden: zeros(REFINED_BINS * self.filter.inputs()),
        }
    }

    /// Corrects the `mask` of the frame whose band states are `x`, which came `age` before the newest.
    pub fn apply(
        &self,
        x: &[f32],
        age: usize,
        mask: &mut ComplexBins,
        state: &mut RefinerState,
        scratch: &mut Scratch,
    ) {
        let mut around = state.neighbours(age);
        around.gains[OWN].copy_from_slice(&mask.re[..REFINED_BINS]);
        let (cpu, width, hidden) = (scratch.cpu, self.notes.inputs(), self.filter.inputs());
        let bands = scratch.input.normalised(&x[..REFINED_BINS / LOW_BAND_BINS * width], width);
        let notes = self.notes.apply(bands, &mut scratch.hidden).as_chunks::<NOTE>().0;
        for (bin, (row, note)) in state.inputs.as_chunks_mut::<INPUTS>().0.iter_mut().zip(notes).enumerate() {
            for tap in 0..TAPS {
                let (re, im, gain) = (around.re[tap][bin], around.im[tap][bin], around.gains[tap][bin]);
                for (plane, value) in [re, im, re * gain, im * gain, 2.0 * gain - 1.0].into_iter().enumerate() {
                    row[plane * TAPS + tap] = value;
                }
            }
            row[5 * TAPS] = 0.2 * around.power[0][bin].ln();
            row[INPUTS - NOTE..].copy_from_slice(note);
        }

        state.hidden.fill(0.0);
        let encoded = self.encoder.apply(scratch.input.of(&state.inputs, INPUTS), &mut scratch.hidden);
        cpu.add_gated(&mut state.hidden, encoded, hidden);
        for layer in &self.layers {
            let mixed = layer.apply(scratch.input.of(&state.hidden, hidden), &mut scratch.hidden);
            cpu.add_gated(&mut state.hidden, mixed, hidden);
        }
        let filters = self.filter.apply(scratch.input.of(&state.hidden, hidden), &mut scratch.hidden);
        for (bin, row) in filters.as_chunks::<{ OUTPUTS.next_multiple_of(LANES) }>().0.iter().enumerate() {
            let weighted = |tap: usize| {
                Complex32::new(row[2 + tap], -row[2 + TAPS + tap])
                    * Complex32::new(around.re[tap][bin], around.im[tap][bin])
            };
            let [mean, own] = [0, 1].map(|n| around.power[n][bin]);
            let to_ratio = (own * mean).sqrt() / (own + 0.1 * mean);
            let change = Complex32::new(row[0], row[1]) + to_ratio * (0..TAPS).map(weighted).sum::<Complex32>();
            let refined = mask.get(bin) + OUTPUT_SCALE * change;
            mask.set(bin, refined / (refined.norm_sqr().sqrt() / LARGEST_GAIN).max(1.0));
        }
    }
}
