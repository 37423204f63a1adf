//! For AVX-512 BF16, where tensors and a product's factors are both bfloat16.

use super::avx512::Vector;
use super::{Left, ROWS, VECTORS};
use std::arch::x86_64::*;
use std::mem::transmute;

pub type Element = u16;
/// Two factors of one.
pub const ONES: u32 = 0x3F80_3F80;

/// The gain that fits these gradients into factors.
pub unsafe fn fitting_gain(_rows: impl Iterator<Item = [Vector; VECTORS]>) -> f32 {
    1.0
}

primitives! {
    fn load_elements(from: *const Element) -> Vector {
        _mm512_castsi512_ps(_mm512_slli_epi32::<16>(_mm512_cvtepu16_epi32(_mm256_loadu_si256(from.cast()))))
    }

    fn store_elements(to: *mut Element, value: Vector) { store_factors(to, value) }
    fn store_factors(to: *mut u16, value: Vector) { to.cast::<__m256bh>().write_unaligned(_mm512_cvtneps_pbh(value)) }

    /// Interleaves two rows' factors, for a product that sums over rows.
    fn store_pairs(to: *mut u32, rows: [Vector; 2]) {
        const ORDER: [u16; 32] = {
            let (mut order, mut n) = ([0; 32], 0);
            while n < 32 {
                order[n] = (n / 2 + n % 2 * 16) as u16;
                n += 1;
            }
            order
        };
        let both = transmute::<__m512bh, __m512i>(_mm512_cvtne2ps_pbh(rows[1], rows[0]));
        _mm512_storeu_si512(to.cast(), _mm512_permutexvar_epi16(transmute::<[u16; 32], __m512i>(ORDER), both));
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
    for k in 0..pairs {
        let columns = right.add(k * stride).cast::<[__m512bh; N]>().read_unaligned();
        for (m, row) in sums.iter_mut().enumerate() {
            let pair = _mm512_set1_epi32(left.at(m, k));
            for (sum, &column) in row.iter_mut().zip(&columns) {
                *sum = _mm512_dpbf16_ps(*sum, transmute::<__m512i, __m512bh>(pair), column);
            }
        }
    }
}
