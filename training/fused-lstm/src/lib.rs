//! `x + project(lstm(normalise(x)))` and its gradient, for training on a CPU with AVX-512 BF16.
//!
//! A tile of sequences goes through all of it while still in cache, straight from the caller's
//! layout. `earmark_training/fused_lstm.py` builds this crate, packs the weights and sizes every
//! buffer; its test compares values and gradients with PyTorch's own layers.
#![cfg(target_arch = "x86_64")]
// Every function here has the same contract, stated on `Layer`, and indexes within the sizes given there.
#![allow(unsafe_op_in_unsafe_fn)]

mod backward;
mod forward;
mod vectors;

use std::arch::x86_64::__m512;
use vectors::{LANES, load_bf16, zero};

/// The channels of the residual stream.
const WIDTH: usize = 64;
const VECTORS: usize = WIDTH / LANES;
/// Four gates and the cell are kept per unit for the backward pass.
const KEPT: usize = 5;

/// A layer and its input. Matrices are bfloat16, with each two rows interleaved into one of `u32`.
///
/// The functions that take it need a CPU with AVX-512 BF16, `hidden` a multiple of 16, `tile` a
/// multiple of 6, and every pointer valid for the shape written beside it.
#[repr(C)]
pub struct Layer {
    outer: usize,
    steps: usize,
    inner: usize,
    hidden: usize,
    directions: usize,
    /// How many sequences run together.
    tile: usize,
    /// bfloat16 `[outer, steps, inner, WIDTH]`.
    input: *const u16,
    /// float16 `[tiles, directions, steps, tile, hidden, KEPT]`, aligned to 32 bytes, or null if no gradient will follow.
    kept: *mut u16,
}

impl Layer {
    fn tiles(&self) -> usize {
        (self.outer * self.inner).div_ceil(self.tile)
    }

    /// For each row of a tile, step by step, its offset in the input. The last tile's spare rows have none.
    fn rows(&self, tile: usize) -> impl Iterator<Item = (usize, Option<usize>)> {
        let starts: Vec<_> = (tile * self.tile..(tile + 1) * self.tile)
            .map(|n| (n < self.outer * self.inner).then(|| n / self.inner * self.steps * self.inner + n % self.inner))
            .collect();
        let offsets: Vec<_> = (0..self.steps)
            .flat_map(|step| starts.iter().map(move |start| start.map(|row| (row + step * self.inner) * WIDTH)))
            .collect();
        offsets.into_iter().enumerate()
    }

    /// The step that a direction takes as its `turn`th.
    fn step(&self, direction: usize, turn: usize) -> usize {
        if direction == 0 { turn } else { self.steps - 1 - turn }
    }

    unsafe fn kept_at(&self, tile: usize, direction: usize, turn: usize) -> *mut u16 {
        self.kept
            .wrapping_add(((tile * self.directions + direction) * self.steps + turn) * self.tile * self.hidden * KEPT)
    }
}

#[inline]
#[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512bf16")]
unsafe fn load_row(rows: *const u16, offset: Option<usize>) -> [__m512; VECTORS] {
    let mut row = [zero(); VECTORS];
    if let Some(offset) = offset {
        for (n, vector) in row.iter_mut().enumerate() {
            *vector = load_bf16(rows.add(offset + n * LANES));
        }
    }
    row
}
