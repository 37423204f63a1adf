//! A small speaker encoder, and how much what it hears is like an enrolled voice.

use super::speaker::study;
use crate::kernels::{Dense, Floats, LANES, Matrix, sigmoid, zeros};
use crate::layers::{Norm, Scratch, Weights};
use crate::signal::{BINS, FEATURES, MODEL_HOP, Plane};
use crate::{Error, Result};

const DELAYS: [usize; 3] = [1, 2, 4];
/// The voice print is followed over 1, 2, 4, ... frames.
const SPANS: usize = 8;
const IMPRESSION_SPAN: usize = 6;
pub const EVIDENCE: usize = 2 * SPANS;
/// Added to every likeness, since muting the owner is worse than letting a stranger through.
const LENIENCE: f32 = 0.3;

/// Each span's likeness to the enrolled voice, then each one's strength.
pub type Evidence = [f32; EVIDENCE];

/// What the last second or so has sounded like.
pub struct Impression {
    /// To the enrolled voice, without the lenience.
    pub likeness: f32,
    /// About one in speech, and zero in silence.
    pub strength: f32,
}

pub struct Recogniser {
    encoder: Matrix,
    /// Each reads the frame and one earlier frame.
    layers: Vec<(Norm, Matrix)>,
    expand: Matrix,
    speech: Matrix,
    project: Matrix,
}

pub struct RecogniserState {
    x: Floats,
    /// Each layer's normalised input, from the newest frame back to its delay.
    inputs: [Floats; DELAYS.len()],
    print: Floats,
    followed: Floats,
}

impl RecogniserState {
    pub fn clear(&mut self) {
        self.inputs.iter_mut().chain([&mut self.followed]).for_each(|values| values.fill(0.0));
    }
}

impl Recogniser {
    pub fn load(weights: &Weights) -> Result<Self> {
        if !weights.has("recogniser.norm.weight") {
            return Err(Error::Weights(
                "they have no recogniser; resume a 0.1.0 checkpoint in the trainer to add one".into(),
            ));
        }
        let (width, print) =
            (weights.size("recogniser.norm.weight", 0)?, weights.size("recogniser.project.weight", 0)?);
        let layers = (0..DELAYS.len()).map(|n| {
            let name = format!("recogniser.layers.{n}");
            Ok((
                weights.norm(&format!("{name}.norm"), width)?,
                weights.matrix(&format!("{name}.mix"), 2 * width, width)?,
            ))
        });
        let norm = weights.norm("recogniser.norm", width)?;
        let normed =
            |name, outputs| weights.dense(name, width, outputs).map(|dense| weights.pack(&norm.folded_into(dense)));
        let project = Dense::unbiased(weights.tensor("recogniser.project.weight", &[print, 2 * width])?, 2 * width);
        Ok(Self {
            encoder: weights.matrix("recogniser.encoder", 2 * BINS, width)?,
            layers: layers.collect::<Result<_>>()?,
            expand: normed("recogniser.expand", 2 * width)?,
            speech: normed("recogniser.speech", 1)?,
            project: weights.pack(&project),
        })
    }

    pub fn print_width(&self) -> usize {
        self.project.outputs()
    }

    pub fn new_state(&self) -> RecogniserState {
        let (width, print) = (self.encoder.outputs(), self.print_width());
        let inputs = DELAYS.map(|delay| zeros((1 + delay) * width));
        RecogniserState { x: zeros(width), inputs, print: zeros(print), followed: zeros(SPANS * print) }
    }

    /// Leaves the frame's print in `state`, and returns the weight that it has as speech.
    fn listen(&self, features: &[Plane; FEATURES], state: &mut RecogniserState, scratch: &mut Scratch) -> f32 {
        let (cpu, x, width) = (scratch.cpu, &mut state.x, self.encoder.outputs());
        self.encoder.apply(scratch.input.of(features[..2].as_flattened(), 2 * BINS), x);
        for ((norm, mix), inputs) in self.layers.iter().zip(&mut state.inputs) {
            let oldest = inputs.len() - width;
            inputs.copy_within(..oldest, width);
            inputs[..width].copy_from_slice(x);
            norm.apply(cpu, &mut inputs[..width]);
            let (both, out) = scratch.hidden.split_at_mut(2 * width);
            both[..width].copy_from_slice(&inputs[..width]);
            both[width..].copy_from_slice(&inputs[oldest..]);
            let mixed = mix.apply(scratch.input.of(both, 2 * width), out);
            cpu.silu(mixed);
            cpu.add_scaled(x, mixed, 1.0);
        }
        let normalised = scratch.input.normalised(x, width);
        let weight = sigmoid(self.speech.apply(normalised, &mut [0.0; LANES])[0]);
        let hidden = self.expand.apply(normalised, &mut scratch.hidden);
        cpu.silu(hidden);
        self.project.apply(scratch.input.of(hidden, 2 * width), &mut state.print);
        weight
    }

    /// The mean print of levelled speech.
    pub fn enroll(&self, speech: &[f32], scratch: &mut Scratch) -> Vec<f32> {
        let (cpu, frames) = (scratch.cpu, (speech.len() / MODEL_HOP) as f32);
        let (mut state, mut mean) = (self.new_state(), vec![0.0; self.print_width()]);
        study(cpu, speech, |_, features, _| {
            let weight = self.listen(features, &mut state, scratch);
            cpu.add_scaled(&mut mean, &state.print, weight / frames);
        });
        mean
    }

    pub fn compare(
        &self,
        features: &[Plane; FEATURES],
        enrolled: &[f32],
        state: &mut RecogniserState,
        scratch: &mut Scratch,
    ) -> (Evidence, Impression) {
        let (cpu, weight) = (scratch.cpu, self.listen(features, state, scratch));
        let enrolled_power = cpu.dot(enrolled, enrolled) + 1e-20;
        let (mut likenesses, mut strengths) = ([0.0; SPANS], [0.0; SPANS]);
        for (span, followed) in state.followed.chunks_exact_mut(enrolled.len()).enumerate() {
            let rate = 1.0 / (1 << span) as f32;
            followed
                .iter_mut()
                .zip(state.print.iter())
                .for_each(|(mean, print)| *mean += rate * (weight * print - *mean));
            strengths[span] = (cpu.dot(followed, followed) / enrolled_power).sqrt() + 1e-3;
            likenesses[span] = cpu.dot(followed, enrolled) / enrolled_power / strengths[span];
        }
        let evidence = [
            likenesses.map(|likeness| 4.0 * (likeness + LENIENCE) - 2.0),
            strengths.map(|strength| 2.0 * strength.sqrt() - 1.5),
        ];
        let impression = Impression { likeness: likenesses[IMPRESSION_SPAN], strength: strengths[IMPRESSION_SPAN] };
        (std::array::from_fn(|n| evidence.as_flattened()[n]), impression)
    }
}
