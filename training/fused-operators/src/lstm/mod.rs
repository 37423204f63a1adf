//! `x + project(lstm(normalise(x)))`. A tile of sequences goes through all of it while still in cache.

mod backward;
mod forward;

use crate::vectors::{Element, LANES, WIDTH};

/// Four gates and the cell are kept per unit for the backward pass.
const KEPT: usize = 5;

/// A layer and its input. Matrices hold 16-bit factors, with each two rows interleaved into one of `u32`.
///
/// The functions that take it need the CPU that the crate is built for, `hidden` a multiple of 16, `tile` a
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
    /// `[outer, steps, inner, WIDTH]`.
    input: *const Element,
    /// float16 `[tiles, directions, steps, hidden / 16, tile, KEPT, 16]`, aligned to 32 bytes, or null if no gradient
    /// will follow.
    kept: *mut u16,
}

impl Layer {
    /// For each row of a tile of `sequences`, step by step, its offset in the input. Spare rows have none.
    fn rows(&self, sequences: &[usize]) -> Vec<(usize, Option<usize>)> {
        let starts: Vec<_> = (0..self.tile)
            .map(|n| sequences.get(n).map(|n| n / self.inner * self.steps * self.inner + n % self.inner))
            .collect();
        (0..self.steps)
            .flat_map(|step| starts.iter().map(move |start| start.map(|row| (row + step * self.inner) * WIDTH)))
            .enumerate()
            .collect()
    }

    /// The step that a direction takes as its `turn`th.
    fn step(&self, direction: usize, turn: usize) -> usize {
        if direction == 0 { turn } else { self.steps - 1 - turn }
    }

    /// What is kept of a sequence's first vector of units in its first turn.
    fn kept_of(&self, sequence: usize, direction: usize) -> *mut u16 {
        let (tile, row) = (sequence / self.tile, sequence % self.tile);
        let start = (tile * self.directions + direction) * self.steps * self.tile * self.hidden + row * LANES;
        self.kept.wrapping_add(start * KEPT)
    }
}
