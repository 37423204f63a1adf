//! The recurrent part of a simple recurrent unit.

use super::math;
use super::{Cpu, LANES};
use fearless_simd::prelude::*;

impl Cpu {
    /// Runs some units through `rows`, turning the values that skip them into their output in place.
    ///
    /// With `width` units in all, `x` is `[rows, width]` and `gates` is `[4, width]`: the cell's weight in the forget
    /// gate and in the output gate, and their biases. A row of `projected` starts with `[3, width]`: the candidate
    /// and the two gates. `cells` is one row that is carried along, or one for each.
    pub(crate) fn sru(
        self,
        rows: impl Iterator<Item = usize>,
        units: std::ops::Range<usize>,
        (projected, gates): (&[f32], &[f32]),
        cells: &mut [f32],
        x: &mut [f32],
    ) {
        let width = gates.len() / 4;
        let (stride, cell_stride) = (projected.len() / (x.len() / width), if cells.len() > width { width } else { 0 });
        vectorised!(self, simd => for row in rows {
            for unit in units.clone().step_by(LANES) {
                let (projected, gates) = (&projected[row * stride + unit..], &gates[unit..]);
                let (cell, x) = (&mut cells[row * cell_stride + unit..], &mut x[row * width + unit..]);
                let (earlier, candidate, skipped) = (math::load(simd, cell), math::load(simd, projected), math::load(simd, x));
                let forget = math::load(simd, &projected[width..]) + math::load(simd, &gates[2 * width..]);
                let shown = math::load(simd, &projected[2 * width..]) + math::load(simd, &gates[3 * width..]);
                let now = candidate + math::gated(earlier - candidate, earlier.mul_add(math::load(simd, gates), forget));
                math::store(now, cell);
                math::store(skipped + math::gated(now - skipped, earlier.mul_add(math::load(simd, &gates[width..]), shown)), x);
            }
        });
    }
}
