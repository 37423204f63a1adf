//! Attention over a window of past frames, in which a token is a whole frame.

use super::{Norm, Scratch, Weights};
use crate::Result;
use crate::kernels::{Floats, Matrix, zeros};

const HEADS: usize = 4;

/// Projects every band, and gathers each head's share of them into one normalised token.
struct Heads {
    project: Matrix,
    /// A head's values per band.
    width: usize,
    /// Each head's slope below zero, and its norm.
    heads: Vec<(f32, Norm)>,
}

impl Heads {
    fn load(weights: &Weights, name: &str, inputs: usize, [heads, width]: [usize; 2], bands: usize) -> Result<Self> {
        let (token, slopes) = (bands * width, weights.tensor(&format!("{name}.activation.weight"), &[heads])?);
        let gain = weights.tensor(&format!("{name}.gain"), &[heads, 1, token])?;
        let bias = weights.tensor(&format!("{name}.bias"), &[heads, 1, token])?;
        let norms = gain
            .chunks(token)
            .zip(bias.chunks(token))
            .map(|(gain, bias)| Norm { gain: gain.into(), bias: bias.into() });
        let project = weights.matrix(&format!("{name}.project"), inputs, heads * width)?;
        Ok(Self { project, width, heads: slopes.into_iter().zip(norms).collect() })
    }

    fn apply(&self, x: &[f32], tokens: &mut [f32], scratch: &mut Scratch) {
        let projected = self.project.apply(scratch.input.of(x, self.project.inputs()), &mut scratch.hidden);
        let size = tokens.len() / self.heads.len();
        for (head, (token, (slope, norm))) in tokens.chunks_exact_mut(size).zip(&self.heads).enumerate() {
            for (part, band) in token.chunks_exact_mut(self.width).zip(projected.chunks_exact(self.project.outputs())) {
                part.copy_from_slice(&band[head * self.width..][..self.width]);
            }
            scratch.cpu.prelu(token, *slope);
            norm.apply(scratch.cpu, token);
        }
    }
}

pub struct Attention {
    query: Heads,
    key: Heads,
    value: Heads,
    output: Heads,
}

pub struct AttentionState {
    /// Rings of the keys and of the values in the window.
    keys: Floats,
    values: Floats,
    frames_seen: u64,
    query: Floats,
    scores: Floats,
    attended: Floats,
    output: Floats,
}

impl AttentionState {
    pub fn clear(&mut self) {
        self.frames_seen = 0;
    }
}

impl Attention {
    pub fn load(weights: &Weights, name: &str, width: usize, bands: usize) -> Result<Self> {
        let heads = |part: &str, shape| Heads::load(weights, &format!("{name}.{part}"), width, shape, bands);
        Ok(Self {
            query: heads("query", [HEADS, width / HEADS / 4])?,
            key: heads("key", [HEADS, width / HEADS / 4])?,
            value: heads("value", [HEADS, width / HEADS])?,
            output: heads("output", [1, width])?,
        })
    }

    pub fn new_state(&self, bands: usize, window: usize) -> AttentionState {
        let [key, value] = [&self.key, &self.value].map(|heads| bands * HEADS * heads.width);
        let [keys, values, query, scores, attended, output] =
            [window * key, window * value, key, window, value, value].map(zeros);
        AttentionState { keys, values, frames_seen: 0, query, scores, attended, output }
    }

    /// Adds its result to `x`.
    pub fn apply(&self, x: &mut [f32], state: &mut AttentionState, scratch: &mut Scratch) {
        let (cpu, window) = (scratch.cpu, state.scores.len() as u64);
        let (key_size, value_size, newest) = (state.query.len(), x.len(), (state.frames_seen % window) as usize);
        state.frames_seen += 1;
        let filled = state.frames_seen.min(window) as usize;
        self.query.apply(x, &mut state.query, scratch);
        self.key.apply(x, &mut state.keys[newest * key_size..][..key_size], scratch);
        self.value.apply(x, &mut state.values[newest * value_size..][..value_size], scratch);

        for (head, query) in state.query.chunks_exact(key_size / HEADS).enumerate() {
            state.scores.fill(f32::MIN);
            for (score, keys) in state.scores[..filled].iter_mut().zip(state.keys.chunks_exact(key_size)) {
                *score = cpu.dot(query, &keys[head * query.len()..]);
            }
            cpu.softmax(&mut state.scores, (query.len() as f32).sqrt().recip());
            let token = &mut scratch.hidden[..value_size / HEADS];
            token.fill(0.0);
            for (&score, values) in state.scores[..filled].iter().zip(state.values.chunks_exact(value_size)) {
                cpu.add_scaled(token, &values[head * token.len()..][..token.len()], score);
            }
            let width = self.value.width;
            for (band, part) in state.attended.chunks_exact_mut(HEADS * width).zip(token.chunks_exact(width)) {
                band[head * width..][..width].copy_from_slice(part);
            }
        }
        self.output.apply(&state.attended, &mut state.output, scratch);
        cpu.add_scaled(x, &state.output, 1.0);
    }
}
