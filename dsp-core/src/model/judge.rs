//! Mutes frames without the owner, and passes those with one voice alone untouched.

use super::recogniser::{EVIDENCE, Evidence};
use crate::kernels::{Floats, LANES, Matrix, sigmoid, zeros};
use crate::layers::{Lstm, LstmState, Scratch, Weights, load_mlp};
use crate::signal::ComplexBins;
use crate::{Cpu, Result};

/// Added to the logit of passing a frame untouched, which spares an owner who sounds unusual.
const BOLDNESS: f32 = 1.5;

pub struct Judge {
    state: Matrix,
    evidence: [Matrix; 2],
    lstm: Lstm,
    logits: Matrix,
}

pub struct JudgeState {
    input: Floats,
    lstm: LstmState,
}

impl JudgeState {
    pub fn clear(&mut self) {
        self.lstm.clear();
    }
}

impl Judge {
    pub fn load(weights: &Weights, width: usize) -> Result<Self> {
        let inner = weights.size("judge.norm.weight", 0)?;
        let lstm = Lstm::load(weights, "judge", "", inner)?;
        let state = weights.norm("judge.state_norm", width)?.folded_into(weights.dense("judge.state", width, inner)?);
        Ok(Self {
            state: weights.pack(&state),
            evidence: load_mlp(weights, "judge.evidence", None, EVIDENCE, inner)?,
            logits: weights.matrix("judge.logits", lstm.hidden(), 4)?,
            lstm,
        })
    }

    pub fn new_state(&self, cpu: Cpu) -> JudgeState {
        JudgeState { input: zeros(self.state.outputs()), lstm: self.lstm.new_state(cpu, 1) }
    }

    /// Corrects the `mask` of the frame whose state is `x`, and returns the probability that the owner speaks.
    pub fn apply(
        &self,
        x: &[f32],
        evidence: &Evidence,
        mask: &mut ComplexBins,
        state: &mut JudgeState,
        scratch: &mut Scratch,
    ) -> f32 {
        scratch.mlp(&self.evidence, |input| input.of(evidence, EVIDENCE), &mut state.input);
        let mean = &mut scratch.hidden[..self.state.inputs()];
        let share = mean.len() as f32 / x.len() as f32;
        mean.fill(0.0);
        x.chunks_exact(mean.len()).for_each(|band| scratch.cpu.add_scaled(mean, band, share));
        self.state.add_to(scratch.input.normalised(mean, mean.len()), &mut state.input);

        let mut logits = [0.0; LANES];
        self.logits.apply(self.lstm.step(&state.input, &mut state.lstm, scratch), &mut logits);
        let [speaks, alone, lean_to_keep, lean_to_pass, ..] = logits.map(|logit| 4.0 * logit);
        let (kept, untouched) = (sigmoid(speaks + lean_to_keep), sigmoid(alone + lean_to_pass + BOLDNESS));
        let scale = kept * (1.0 - untouched);
        mask.re.iter_mut().for_each(|re| *re = kept * untouched + scale * *re);
        mask.im.iter_mut().for_each(|im| *im *= scale);
        sigmoid(speaks)
    }
}
