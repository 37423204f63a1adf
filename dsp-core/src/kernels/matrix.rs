//! The matrix product: 16-bit integers multiplied in pairs, at twice the rate of 32-bit floats.

use super::math::{self, ROUNDER, Vector};
use super::quantised::{FULL_LENGTH, Rows};
use super::{Cpu, Floats, LANES, zeros};
use fearless_simd::{Simd, i16x32, i32x16, prelude::*};

/// A linear layer as it is stored: one row of `inputs` weights and one bias per output.
#[derive(Clone)]
pub struct Dense {
    pub inputs: usize,
    pub weights: Vec<f32>,
    pub bias: Vec<f32>,
}

impl Dense {
    pub fn unbiased(weights: Vec<f32>, inputs: usize) -> Self {
        Self { inputs, bias: vec![0.0; weights.len() / inputs], weights }
    }

    /// The layer whose input `n` is this one's input `picks[n]`.
    pub fn with_inputs(&self, picks: impl IntoIterator<Item = usize>) -> Self {
        let picks: Vec<_> = picks.into_iter().collect();
        let weights = self.weights.chunks_exact(self.inputs).flat_map(|row| picks.iter().map(|&n| row[n])).collect();
        Self { inputs: picks.len(), weights, bias: self.bias.clone() }
    }

    /// With inputs of no weight added, up to a multiple of [`LANES`].
    pub fn padded(&self) -> Self {
        let inputs = self.inputs.next_multiple_of(LANES);
        let rows = self.weights.chunks_exact(self.inputs).flat_map(|row| row.iter().chain(&[0.0; LANES]).take(inputs));
        Self { inputs, weights: rows.copied().collect(), bias: self.bias.clone() }
    }

    pub fn transposed(&self) -> Self {
        let columns = (0..self.inputs).flat_map(|n| self.weights[n..].iter().step_by(self.inputs).copied());
        Self::unbiased(columns.collect(), self.bias.len())
    }

    /// In full precision, for work that is done once.
    pub fn apply(&self, input: &[f32]) -> Vec<f32> {
        let rows = self.weights.chunks_exact(self.inputs).zip(&self.bias);
        rows.map(|(row, bias)| bias + row.iter().zip(input).map(|(weight, x)| weight * x).sum::<f32>()).collect()
    }
}

/// The weights of [`LANES`] outputs for one pair of inputs: one cache line.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Line([i16; 2 * LANES]);

/// A [`Dense`] layer packed for the product, its outputs padded to a multiple of [`LANES`].
pub struct Matrix {
    cpu: Cpu,
    pairs: usize,
    lines: Vec<Line>,
    steps: Floats,
    bias: Floats,
}

impl Matrix {
    pub fn new(cpu: Cpu, dense: &Dense) -> Self {
        let (pairs, outputs) = (dense.inputs / 2, dense.bias.len().next_multiple_of(LANES));
        let lines = vec![Line([0; 2 * LANES]); outputs / LANES * pairs];
        let mut matrix = Self { cpu, pairs, lines, steps: zeros(outputs), bias: zeros(outputs) };
        matrix.bias[..dense.bias.len()].copy_from_slice(&dense.bias);
        for (output, row) in dense.weights.chunks_exact(dense.inputs).enumerate() {
            let length = (vectorised!(cpu, simd => math::spread(simd, row, 0.0)) + 1e-20).sqrt();
            matrix.steps[output] = length / FULL_LENGTH;
            let scale = FULL_LENGTH / length;
            for (line, pair) in matrix.lines[output / LANES * pairs..].iter_mut().zip(row.as_chunks::<2>().0) {
                line.0[output % LANES * 2..][..2]
                    .copy_from_slice(&pair.map(|x| (x * scale + ROUNDER).to_bits() as i16));
            }
        }
        matrix
    }

    pub fn inputs(&self) -> usize {
        2 * self.pairs
    }

    pub fn outputs(&self) -> usize {
        self.bias.len()
    }

    /// Writes the layer's result for each row of `input` to the start of `out`, and returns that part.
    pub fn apply<'a>(&self, input: Rows, out: &'a mut [f32]) -> &'a mut [f32] {
        let out = &mut out[..input.steps.len() * self.outputs()];
        self.multiply(input, out, false);
        out
    }

    /// Adds the layer's result to `out`.
    pub fn add_to(&self, input: Rows, out: &mut [f32]) {
        self.multiply(input, out, true);
    }

    fn multiply(&self, input: Rows, out: &mut [f32], add: bool) {
        assert_eq!(input.pairs.len(), input.steps.len() * self.pairs);
        vectorised!(self.cpu, simd => self.all_blocks(simd, input, out, add));
    }

    #[inline(always)]
    fn all_blocks<S: Simd>(&self, simd: S, input: Rows, out: &mut [f32], add: bool) {
        let blocks = self.outputs() / LANES;
        // Only AVX-512 has the registers for four blocks of outputs at once.
        let wide = if S::f32s::LEN == LANES { blocks / 4 * 4 } else { 0 };
        for block in (0..wide).step_by(4) {
            self.all_rows::<S, 4>(simd, block, input, out, add);
        }
        for block in wide..blocks {
            self.all_rows::<S, 1>(simd, block, input, out, add);
        }
    }

    #[inline(always)]
    fn all_rows<S: Simd, const BLOCKS: usize>(&self, simd: S, block: usize, input: Rows, out: &mut [f32], add: bool) {
        let (rows, mut row) = (input.steps.len(), 0);
        while row < rows {
            row += match rows - row {
                left if left % 5 == 0 => self.tile::<S, 5, BLOCKS>(simd, row, block, input, out, add),
                6 => self.tile::<S, 6, BLOCKS>(simd, row, block, input, out, add),
                4.. => self.tile::<S, 4, BLOCKS>(simd, row, block, input, out, add),
                _ => self.tile::<S, 1, BLOCKS>(simd, row, block, input, out, add),
            };
        }
    }

    /// Computes what fits the registers, and returns how many rows that was.
    #[inline(always)]
    #[allow(clippy::needless_range_loop)] // Counted loops over constants are what unrolls into registers.
    fn tile<S: Simd, const ROWS: usize, const BLOCKS: usize>(
        &self,
        simd: S,
        row: usize,
        block: usize,
        input: Rows,
        out: &mut [f32],
        add: bool,
    ) -> usize {
        let pairs = self.pairs;
        let (mut weights, mut rows) = ([&self.lines[..pairs]; BLOCKS], [&input.pairs[..pairs]; ROWS]);
        for n in 0..BLOCKS {
            weights[n] = &self.lines[(block + n) * pairs..][..pairs];
        }
        for m in 0..ROWS {
            rows[m] = &input.pairs[(row + m) * pairs..][..pairs];
        }
        let mut sums = [[i32x16::splat(simd, 0); BLOCKS]; ROWS];
        for k in 0..pairs {
            for m in 0..ROWS {
                let pair: i16x32<S> = i32x16::splat(simd, rows[m][k]).bitcast();
                for n in 0..BLOCKS {
                    sums[m][n] += pair.pairwise_dot_product(i16x32::load_array_ref(simd, &weights[n][k].0));
                }
            }
        }
        let (first, count) = (block * LANES, BLOCKS * LANES);
        let (steps, bias) = (&self.steps[first..][..count], &self.bias[first..][..count]);
        for m in 0..ROWS {
            let (out, row_step) = (&mut out[(row + m) * self.outputs() + first..][..count], input.steps[row + m]);
            for n in 0..BLOCKS {
                let at = n * LANES;
                let mut base = math::load(simd, &bias[at..]);
                if add {
                    base += math::load(simd, &out[at..]);
                }
                let step = math::load(simd, &steps[at..]) * row_step;
                math::store(sums[m][n].to_float::<Vector<S>>().mul_add(step, base), &mut out[at..]);
            }
        }
        ROWS
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernels::Quantised;
    use crate::kernels::testing::{assert_close, scattered};

    #[test]
    fn products_match_floats_for_every_tile_shape() {
        for cpu in Cpu::available() {
            for (rows, inputs, outputs) in [(1, 16, 16), (20, 64, 192), (16, 96, 96), (7, 48, 80)] {
                let dense = Dense { inputs, weights: scattered(outputs * inputs, 0.3), bias: scattered(outputs, 1.0) };
                let (matrix, input) = (Matrix::new(cpu, &dense), scattered(rows * inputs, 2.0));
                let expected: Vec<_> = input.chunks(inputs).flat_map(|row| dense.apply(row)).collect();
                let (mut scratch, mut out) = (Quantised::new(cpu, rows, inputs), vec![9.0; rows * outputs]);
                assert_close(matrix.apply(scratch.of(&input, inputs), &mut out), expected.clone(), 2e-3);
                matrix.add_to(scratch.of(&input, inputs), &mut out);
                assert_close(&out, expected.iter().map(|x| 2.0 * x), 4e-3);
            }
        }
    }

    #[test]
    fn the_largest_sum_does_not_overflow() {
        for cpu in Cpu::available() {
            let matrix = Matrix::new(cpu, &Dense::unbiased(vec![3.0; 4096], 4096));
            let mut out = [0.0; LANES];
            matrix.apply(Quantised::new(cpu, 1, 4096).of(&[-2.0; 4096], 4096), &mut out);
            assert_close(&out[..1], [-6.0 * 4096.0], 30.0);
        }
    }
}
