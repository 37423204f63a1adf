//! Rows of 16-bit integers, the input of every matrix product.
//!
//! A row is scaled to a Euclidean length of at most [`FULL_LENGTH`], and so is each row of weights.
//! By Cauchy-Schwarz their product then fits 32 bits whatever the values are.

use super::math::{self, ROUNDER, Vector};
use super::{Cpu, LANES};
use aligned_vec::{AVec, avec};
use fearless_simd::{Simd, i32x16, prelude::*};
use std::ops::Range;

pub const FULL_LENGTH: f32 = 32_760.0;
pub const NORM_EPSILON: f32 = 1e-5;

pub struct Quantised {
    cpu: Cpu,
    width: usize,
    values: AVec<i16>,
    /// What one step of each row's integers is worth.
    steps: Vec<f32>,
}

/// Some consecutive rows of a [`Quantised`].
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub(super) pairs: &'a [i32],
    pub(super) steps: &'a [f32],
}

#[inline(always)]
fn store_rounded<S: Simd>(vector: Vector<S>, scale: f32, out: &mut [i16]) {
    let (low, high) = vector.mul_add(scale, ROUNDER).bitcast::<i32x16<S>>().split();
    low.narrow(high).store_slice(&mut out[..LANES]);
}

impl Quantised {
    pub fn new(cpu: Cpu, rows: usize, width: usize) -> Self {
        assert!(width.is_multiple_of(LANES));
        Self { cpu, width, values: avec![0; rows * width], steps: vec![0.0; rows] }
    }

    pub fn clear(&mut self) {
        self.values.fill(0);
    }

    pub fn rows(&self, rows: Range<usize>) -> Rows<'_> {
        let values = &self.values[rows.start * self.width..rows.end * self.width];
        Rows { pairs: bytemuck::cast_slice(values), steps: &self.steps[rows] }
    }

    /// Takes over `source` as rows of `width`, which any scratch buffer that is large enough can do.
    pub fn of(&mut self, source: &[f32], width: usize) -> Rows<'_> {
        self.fill(source, width, false)
    }

    /// As [`Self::of`], with each row at zero mean and unit variance.
    pub fn normalised(&mut self, source: &[f32], width: usize) -> Rows<'_> {
        self.fill(source, width, true)
    }

    fn fill(&mut self, source: &[f32], width: usize, normalise: bool) -> Rows<'_> {
        let count = source.len() / width;
        let (values, steps) = (&mut self.values[..source.len()], &mut self.steps[..count]);
        vectorised!(self.cpu, simd => {
            for ((row, out), step) in source.chunks_exact(width).zip(values.chunks_exact_mut(width)).zip(steps.iter_mut()) {
                let mean = if normalise { math::sum(simd, row) / width as f32 } else { 0.0 };
                let floor = if normalise { NORM_EPSILON * width as f32 } else { 1e-20 };
                let length = (math::spread(simd, row, mean) + floor).sqrt();
                *step = if normalise { (width as f32).sqrt() } else { length } * (1.0 / FULL_LENGTH);
                for (chunk, out) in math::lanes(row).zip(math::lanes_mut(out)) {
                    store_rounded(math::load(simd, chunk) - mean, FULL_LENGTH / length, out);
                }
            }
        });
        Rows { pairs: bytemuck::cast_slice(values), steps }
    }

    /// One LSTM step: updates `cells` from `gates` (per row: input, forget, candidate, output) and
    /// writes the new states from row `first` on.
    pub fn advance_lstm(&mut self, first: usize, gates: &[f32], cells: &mut [f32]) {
        let hidden = self.width;
        // No state exceeds one, which bounds the row's length.
        let scale = FULL_LENGTH / (hidden as f32).sqrt();
        self.steps[first..first + cells.len() / hidden].fill(1.0 / scale);
        let states = self.values[first * hidden..].chunks_exact_mut(hidden);
        vectorised!(self.cpu, simd => {
            for ((gates, cells), states) in gates.chunks_exact(4 * hidden).zip(cells.chunks_exact_mut(hidden)).zip(states) {
                for unit in (0..hidden).step_by(LANES) {
                    let kept = math::gated(math::load(simd, &cells[unit..]), math::load(simd, &gates[hidden + unit..]));
                    let added = math::gated_tanh(math::load(simd, &gates[2 * hidden + unit..]), math::load(simd, &gates[unit..]));
                    math::store(kept + added, &mut cells[unit..]);
                    let state = math::gated_tanh(kept + added, math::load(simd, &gates[3 * hidden + unit..]));
                    store_rounded(state, scale, &mut states[unit..]);
                }
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernels::testing::{assert_close, scattered};

    fn restored(rows: Rows) -> Vec<f32> {
        let values: &[i16] = bytemuck::cast_slice(rows.pairs);
        let width = values.len() / rows.steps.len();
        values.iter().enumerate().map(|(n, &value)| f32::from(value) * rows.steps[n / width]).collect()
    }

    #[test]
    fn rows_keep_their_values_or_are_normalised() {
        let source = scattered(3 * 48, 5.0);
        let normalised = source.chunks(48).flat_map(|row| {
            let mean = row.iter().sum::<f32>() / 48.0;
            let deviation = (row.iter().map(|x| (x - mean).powi(2)).sum::<f32>() / 48.0).sqrt();
            row.iter().map(move |x| (x - mean) / deviation)
        });
        for cpu in Cpu::available() {
            let mut rows = Quantised::new(cpu, 3, 48);
            assert_close(&restored(rows.of(&source, 48)), source.clone(), 5e-4);
            assert_close(&restored(rows.normalised(&source, 48)), normalised.clone(), 2e-4);
        }
    }

    #[test]
    fn lstm_step_matches_the_definition() {
        let sigmoid = |x: f32| 1.0 / (1.0 + (-x).exp());
        for (cpu, range) in Cpu::available().into_iter().flat_map(|cpu| [(cpu, 3.0), (cpu, 200.0)]) {
            let (gates, before) = (scattered(4 * 32, range), scattered(32, 2.0));
            let (mut states, mut cells) = (Quantised::new(cpu, 1, 32), before.clone());
            states.advance_lstm(0, &gates, &mut cells);
            let expected = |n: usize| sigmoid(gates[32 + n]) * before[n] + sigmoid(gates[n]) * gates[64 + n].tanh();
            assert_close(&cells, (0..32).map(expected), 2e-5);
            assert_close(
                &restored(states.rows(0..1)),
                (0..32).map(|n| sigmoid(gates[96 + n]) * expected(n).tanh()),
                2e-4,
            );
        }
    }
}
