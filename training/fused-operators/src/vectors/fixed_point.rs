//! Without bfloat16, tensors are float32 and a product's factors 16-bit fixed point, which multiplies faster.

use super::{HELD, Integers, LANES, Left, ROWS, VECTORS, Vector};
use super::{floats, halves, load, mul, peak, plus_pair_products, plus_product, rounded, splat, store, zero};
use std::arch::x86_64::*;
use std::mem::transmute;

pub type Element = f32;
/// The factor that stands for one, as in `library.py`. Factors saturate at ±32.
const ONE: f32 = 1024.0;
/// Two factors of one.
pub const ONES: u32 = ONE as u32 * 0x1_0001;

/// The gain that fits these gradients into factors, with room for them to grow on their way back.
pub unsafe fn fitting_gain(rows: impl Iterator<Item = [Vector; VECTORS]>) -> f32 {
    let peaks = rows.flatten().fold(zero(), |peaks, vector| peak(peaks, vector));
    2.0 / transmute::<Vector, [f32; LANES]>(peaks).into_iter().fold(1e-30, f32::max)
}

primitives! {
    fn load_elements(from: *const Element) -> Vector { load(from) }
    fn store_elements(to: *mut Element, value: Vector) { store(to, value) }

    fn store_factors(to: *mut u16, value: Vector) {
        _mm256_storeu_si256(to.cast(), _mm256_permute4x64_epi64::<0b11_01_10_00>(factors(value)));
    }

    /// Interleaves two rows' factors, for a product that sums over rows.
    fn store_pairs(to: *mut u32, rows: [Vector; 2]) {
        let (upper, lower) = (factors(rows[0]), factors(rows[1]));
        _mm256_storeu_si256(to.cast(), _mm256_unpacklo_epi16(upper, lower));
        _mm256_storeu_si256(to.add(8).cast(), _mm256_unpackhi_epi16(upper, lower));
    }

    /// With the second and third quarters swapped.
    fn factors(value: Vector) -> __m256i {
        let [low, high] = halves(rounded(mul(value, splat(ONE))));
        _mm256_packs_epi32(low, high)
    }
}

/// Adds to one register tile the product over `pairs`; `right` has `stride` values per pair.
#[inline(always)]
pub unsafe fn accumulate<const N: usize>(
    sums: &mut [[Vector; N]; ROWS],
    left: Left,
    right: *const u32,
    stride: usize,
    pairs: usize,
) {
    for first in (0..N).step_by(HELD) {
        let (held, mut exact) = (HELD.min(N), [[rounded(zero()); ROWS]; HELD]);
        for k in 0..pairs {
            for m in 0..ROWS {
                for (n, column) in exact[..held].iter_mut().enumerate() {
                    let lanes = right.add(k * stride + (first + n) * LANES).cast::<Integers>().read_unaligned();
                    column[m] = plus_pair_products(column[m], left.at(m, k), lanes);
                }
            }
        }
        for (n, column) in (first..).zip(&exact[..held]) {
            for (row, &exact) in sums.iter_mut().zip(column) {
                row[n] = plus_product(row[n], floats(exact), splat(1.0 / (ONE * ONE)));
            }
        }
    }
}
