//! LSTMs that run several sequences as the rows of one product. Each has a layer norm before it.

use super::{Scratch, Weights};
use crate::kernels::{Dense, Floats, Matrix, Quantised, Rows, zeros};
use crate::{Cpu, Result};

/// One direction of one layer.
pub struct Lstm {
    input: Matrix,
    recurrent: Matrix,
}

/// What an [`Lstm`] carries from frame to frame.
pub struct LstmState {
    states: Quantised,
    cells: Floats,
}

impl LstmState {
    pub fn clear(&mut self) {
        self.states.clear();
        self.cells.fill(0.0);
    }
}

impl Lstm {
    /// Loads `name.norm` and `name.lstm`; `suffix` picks the direction.
    pub fn load(weights: &Weights, name: &str, suffix: &str, width: usize) -> Result<Self> {
        let named = |part: &str| format!("{name}.lstm.{part}_l0{suffix}");
        let hidden = weights.size(&named("weight_hh"), 1)?;
        let layer = |part: &str, inputs: usize| -> Result<Dense> {
            let bias = weights.tensor(&named(&format!("bias_{part}")), &[4 * hidden])?;
            Ok(Dense {
                inputs,
                bias,
                weights: weights.tensor(&named(&format!("weight_{part}")), &[4 * hidden, inputs])?,
            })
        };
        let (mut input, mut recurrent) = (layer("ih", width)?, layer("hh", hidden)?);
        // With both biases on the input's side, a step from zero state needs no recurrent product.
        input.bias.iter_mut().zip(&mut recurrent.bias).for_each(|(sum, bias)| *sum += std::mem::take(bias));
        let input = weights.norm(&format!("{name}.norm"), width)?.folded_into(input);
        Ok(Self { input: weights.pack(&input), recurrent: weights.pack(&recurrent) })
    }

    pub fn hidden(&self) -> usize {
        self.recurrent.inputs()
    }

    pub fn new_state(&self, cpu: Cpu, rows: usize) -> LstmState {
        LstmState { states: Quantised::new(cpu, rows, self.hidden()), cells: zeros(rows * self.hidden()) }
    }

    /// Advances every row by one step, and returns the new states.
    pub fn step<'a>(&self, x: &[f32], state: &'a mut LstmState, scratch: &mut Scratch) -> Rows<'a> {
        let rows = 0..x.len() / self.input.inputs();
        let gates = self.input.apply(scratch.input.normalised(x, self.input.inputs()), &mut scratch.hidden);
        self.recurrent.add_to(state.states.rows(rows.clone()), gates);
        state.states.advance_lstm(0, gates, &mut state.cells);
        state.states.rows(rows)
    }
}

/// A residual LSTM along time, with a row per band.
pub struct TimeLstm {
    pub lstm: Lstm,
    project: Matrix,
}

impl TimeLstm {
    pub fn load(weights: &Weights, name: &str, width: usize) -> Result<Self> {
        let lstm = Lstm::load(weights, name, "", width)?;
        Ok(Self { project: weights.matrix(&format!("{name}.project"), lstm.hidden(), width)?, lstm })
    }

    pub fn apply(&self, x: &mut [f32], state: &mut LstmState, scratch: &mut Scratch) {
        self.project.add_to(self.lstm.step(x, state, scratch), x);
    }
}

/// A residual bidirectional LSTM that starts from zero state: across bands, or within a chunk of frames.
pub struct BiLstm {
    directions: [(Lstm, Matrix); 2],
}

pub struct BiLstmScratch {
    sequences: usize,
    directions: [(Floats, LstmState); 2],
}

impl BiLstm {
    pub fn load(weights: &Weights, name: &str, width: usize) -> Result<Self> {
        let (forward, backward) =
            (Lstm::load(weights, name, "", width)?, Lstm::load(weights, name, "_reverse", width)?);
        let (split, all) = (forward.hidden(), forward.hidden() + backward.hidden());
        let project = weights.dense(&format!("{name}.project"), all, width)?;
        let unbiased = Dense::unbiased(project.with_inputs(split..all).weights, all - split);
        Ok(Self {
            directions: [(forward, weights.pack(&project.with_inputs(0..split))), (backward, weights.pack(&unbiased))],
        })
    }

    pub fn new_scratch(&self, cpu: Cpu, steps: usize, sequences: usize) -> BiLstmScratch {
        let directions = self.directions.each_ref().map(|(lstm, _)| {
            let states = Quantised::new(cpu, steps * sequences, lstm.hidden());
            (
                zeros(steps * sequences * 4 * lstm.hidden()),
                LstmState { states, cells: zeros(sequences * lstm.hidden()) },
            )
        });
        BiLstmScratch { sequences, directions }
    }

    /// `x` is `[steps, sequences, width]`.
    pub fn apply(&self, x: &mut [f32], own: &mut BiLstmScratch, scratch: &mut Scratch) {
        let (width, sequences) = (self.directions[0].0.input.inputs(), own.sequences);
        let steps = x.len() / width / sequences;
        let input = scratch.input.normalised(x, width);
        for ((lstm, _), (gates, state)) in self.directions.iter().zip(&mut own.directions) {
            lstm.input.apply(input, gates);
            state.cells.fill(0.0);
        }
        // The directions take turns, so that one's product overlaps the other's activations.
        for turn in 0..steps {
            let order = [(turn, turn.wrapping_sub(1)), (steps - 1 - turn, steps - turn)];
            for (((lstm, _), (gates, state)), (step, earlier)) in
                self.directions.iter().zip(&mut own.directions).zip(order)
            {
                let size = sequences * 4 * lstm.hidden();
                if turn > 0 {
                    lstm.recurrent.add_to(
                        state.states.rows(earlier * sequences..(earlier + 1) * sequences),
                        &mut gates[step * size..][..size],
                    );
                }
            }
            for (((lstm, _), (gates, state)), (step, _)) in self.directions.iter().zip(&mut own.directions).zip(order) {
                let size = sequences * 4 * lstm.hidden();
                state.states.advance_lstm(step * sequences, &gates[step * size..][..size], &mut state.cells);
            }
        }
        for ((_, project), (_, state)) in self.directions.iter().zip(&own.directions) {
            project.add_to(state.states.rows(0..steps * sequences), x);
        }
    }
}
