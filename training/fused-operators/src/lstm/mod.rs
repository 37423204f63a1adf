//! `x + project(lstm(normalise(x)))`. A tile of sequences goes through all of it while still in cache.

mod backward;
mod forward;

use crate::vectors::{Element, WIDTH};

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
