//! Loads for `cargo xtask bench` to time, since the kernels themselves are private.

use super::{Cpu, Dense, Matrix, Quantised, zeros};
use fearless_simd::prelude::*;
use std::hint::black_box;

#[doc(hidden)]
impl Cpu {
    /// Multiplies in registers alone, which is the core's peak. Returns the multiply-adds done.
    pub fn multiply_in_registers(self, rounds: usize) -> usize {
        vectorised!(self, simd => independent_products(simd, rounds))
    }

    /// Runs the matrix product on one shape. Returns the multiply-adds done.
    pub fn multiply_matrices(self, [rows, inputs, outputs]: [usize; 3], rounds: usize) -> usize {
        let matrix = Matrix::new(self, &Dense::unbiased(vec![1.0; inputs * outputs], inputs));
        let (mut input, mut out) = (Quantised::new(self, rows, inputs), zeros(rows * outputs));
        let input = input.of(&vec![1.0; rows * inputs], inputs);
        (0..rounds).for_each(|_| _ = black_box(matrix.apply(input, &mut out)));
        rounds * rows * inputs * outputs
    }
}

#[inline(always)]
fn independent_products<S: Simd>(simd: S, rounds: usize) -> usize {
    const CHAINS: usize = 12;
    let factor = black_box(S::i16s::splat(simd, 3));
    let mut chains = black_box([factor; CHAINS]);
    for _ in 0..rounds {
        for chain in &mut chains {
            *chain = chain.pairwise_dot_product(factor).bitcast();
        }
    }
    black_box(chains);
    rounds * CHAINS * S::i16s::LEN
}
