//! One full-band LSTM that follows both voices' pitch and tells every band whose frame this is.

use super::Owner;
use crate::kernels::{Dense, Floats, Matrix, zeros};
use crate::layers::{BANDS, LOW_BAND_BINS, LOW_BANDS, LOW_BINS, Lstm, LstmState, Scratch, Weights};
use crate::signal::Plane;
use crate::{Cpu, Result};

pub const PITCHES: usize = 128;
/// The bins at which the evidence for a pitch is split: 0.5, 1 and 2 kHz.
const RANGE_EDGES: [usize; RANGES + 1] = [0, 16, 32, 64, LOW_BINS];
const RANGES: usize = 4;
const CLEAN_VOICE_SHARPNESS: f32 = 40.0;

/// How well each pitch explains each range of a frame.
pub type Salience = [[f32; PITCHES]; RANGES];

pub struct Guide {
    comb_ranges: [Matrix; RANGES],
    expected_comb: Matrix,
    squeeze: Matrix,
    frame: Matrix,
    speaker: Dense,
    lstm: Lstm,
    pitch: Matrix,
    context: Matrix,
    harmonics: Matrix,
    salience_trust: f32,
    enrollment_trust: f32,
    comb_trust: f32,
}

pub struct GuideState {
    lstm: LstmState,
    input: Floats,
    projected: Floats,
}

impl GuideState {
    pub fn clear(&mut self) {
        self.lstm.clear();
    }
}

impl Guide {
    pub fn load(weights: &Weights, width: usize, timbre_width: usize) -> Result<Self> {
        let combs = Dense::unbiased(weights.tensor("guide.combs", &[PITCHES, LOW_BINS])?, LOW_BINS);
        let (squeezed, inner) = (weights.size("guide.squeeze.weight", 0)?, weights.size("guide.norm.weight", 0)?);
        let squeeze =
            weights.norm("guide.band_norm", width)?.folded_into(weights.dense("guide.squeeze", width, squeezed)?);
        let (lstm, trust) = (Lstm::load(weights, "guide", "", inner)?, weights.tensor("guide.trust", &[3])?);
        Ok(Self {
            comb_ranges: std::array::from_fn(|n| weights.pack(&combs.with_inputs(RANGE_EDGES[n]..RANGE_EDGES[n + 1]))),
            expected_comb: weights.pack(&combs.transposed()),
            squeeze: weights.pack(&squeeze),
            frame: weights.matrix("guide.frame", RANGES * PITCHES + BANDS * squeezed + 2 * timbre_width, inner)?,
            speaker: weights.dense("guide.speaker", PITCHES + timbre_width, inner)?,
            pitch: weights.matrix("guide.pitch", lstm.hidden(), 2 * PITCHES)?,
            context: weights.matrix("guide.context", lstm.hidden(), width)?,
            harmonics: weights.matrix("guide.harmonics", 2 * LOW_BAND_BINS, width)?,
            lstm,
            salience_trust: 20.0 * trust[0],
            enrollment_trust: trust[1],
            comb_trust: trust[2],
        })
    }

    pub fn new_state(&self, cpu: Cpu) -> GuideState {
        let (input, projected) = (zeros(self.frame.inputs()), zeros(self.frame.outputs()));
        GuideState { lstm: self.lstm.new_state(cpu, 1), input, projected }
    }

    fn salience(&self, shape: &Plane, scratch: &mut Scratch) -> Salience {
        let mut low = *shape.first_chunk::<LOW_BINS>().expect("the low bins are bins");
        scratch.cpu.unit_length(&mut low);
        let mut salience = [[0.0; PITCHES]; RANGES];
        for ((combs, out), first) in self.comb_ranges.iter().zip(&mut salience).zip(RANGE_EDGES) {
            combs.apply(scratch.input.of(&low[first..][..combs.inputs()], combs.inputs()), out);
        }
        salience
    }

    /// The probability of each pitch in a frame of one clean voice.
    pub fn pitch_distribution(&self, shape: &Plane, scratch: &mut Scratch) -> [f32; PITCHES] {
        let mut total = [0.0; PITCHES];
        self.salience(shape, scratch).iter().for_each(|range| scratch.cpu.add_scaled(&mut total, range, 1.0));
        scratch.cpu.softmax(&mut total, CLEAN_VOICE_SHARPNESS);
        total
    }

    /// What an enrollment adds to the LSTM's input in every frame.
    pub fn enrolled_input(&self, log_pitches: &[f32; PITCHES], timbre: &[f32]) -> Vec<f32> {
        self.speaker.apply(&[&log_pitches.map(|x| 0.5 * x), timbre].concat())
    }

    /// Guides the band states `x`, and returns the bias of the low bins' gain.
    pub fn apply(
        &self,
        x: &mut [f32],
        shape: &Plane,
        timbre: &[f32],
        owner: &Owner,
        state: &mut GuideState,
        scratch: &mut Scratch,
    ) -> [f32; LOW_BINS] {
        let (cpu, salience) = (scratch.cpu, self.salience(shape, scratch));
        let (pitch_input, rest) = state.input.split_at_mut(RANGES * PITCHES);
        let (band_input, timbre_input) = rest.split_at_mut(BANDS * self.squeeze.outputs());
        let (heard, matched) = timbre_input.split_at_mut(timbre.len());
        pitch_input.iter_mut().zip(salience.as_flattened()).for_each(|(input, salience)| *input = 10.0 * salience);
        self.squeeze.apply(scratch.input.normalised(x, self.squeeze.inputs()), band_input);
        heard.copy_from_slice(timbre);
        matched.iter_mut().zip(timbre).zip(&owner.timbre).for_each(|((out, heard), enrolled)| *out = heard * enrolled);
        state.projected.copy_from_slice(&owner.guide_input);
        self.frame.add_to(scratch.input.of(&state.input, self.frame.inputs()), &mut state.projected);
        let hidden = self.lstm.step(&state.projected, &mut state.lstm, scratch);
        cpu.add_scaled(x, self.context.apply(hidden, &mut scratch.hidden), 1.0);

        let mut logits = [0.0; 2 * PITCHES];
        cpu.add_scaled(&mut logits, self.pitch.apply(hidden, &mut scratch.hidden), 3.0);
        salience.iter().for_each(|range| cpu.add_scaled(&mut logits, range, self.salience_trust));
        cpu.add_scaled(&mut logits[..PITCHES], &owner.log_pitches, self.enrollment_trust);
        logits.as_chunks_mut::<PITCHES>().0.iter_mut().for_each(|voice| cpu.softmax(voice, 1.0));
        let combs = self.expected_comb.apply(scratch.input.of(&logits, PITCHES), &mut scratch.hidden);

        let (mut per_band, mut gain_bias) = ([[[0.0; LOW_BAND_BINS]; 2]; LOW_BANDS], [0.0; LOW_BINS]);
        for bin in 0..LOW_BINS {
            let (own, other) = (8.0 * combs[bin], 8.0 * combs[LOW_BINS + bin]);
            let [own_band, other_band] = &mut per_band[bin / LOW_BAND_BINS];
            (own_band[bin % LOW_BAND_BINS], other_band[bin % LOW_BAND_BINS]) = (own, other);
            gain_bias[bin] = self.comb_trust * (own - other);
        }
        self.harmonics.add_to(scratch.input.of(per_band.as_flattened().as_flattened(), 2 * LOW_BAND_BINS), x);
        gain_bias
    }
}
