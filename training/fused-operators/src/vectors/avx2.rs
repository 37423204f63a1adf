//! For AVX2, where tensors are float32 and a product's factors are 16-bit fixed point, which multiplies twice as fast.

use super::{LANES, Left, ROWS, VECTORS};
use std::arch::x86_64::*;
use std::array::from_fn;

pub type Vector = [__m256; 2];
pub type Element = f32;
/// The factor that stands for one, as in `library.py`. Factors saturate at ±32.
const ONE: f32 = 1024.0;
/// Two factors of one.
pub const ONES: u32 = ONE as u32 * 0x1_0001;

/// The gain that fits these gradients into factors, with room for them to grow on their way back.
pub unsafe fn fitting_gain(rows: impl Iterator<Item = [Vector; VECTORS]>) -> f32 {
    let magnitudes = rows.flatten().flatten().map(|half| _mm256_andnot_ps(_mm256_set1_ps(-0.0), half));
    let peaks = magnitudes.fold(_mm256_setzero_ps(), |peaks, half| _mm256_max_ps(peaks, half));
    2.0 / std::mem::transmute::<__m256, [f32; 8]>(peaks).into_iter().fold(1e-30, f32::max)
}

primitives! {
    fn splat(value: f32) -> Vector { [_mm256_set1_ps(value); 2] }
    fn add(a: Vector, b: Vector) -> Vector { from_fn(|n| _mm256_add_ps(a[n], b[n])) }
    fn sub(a: Vector, b: Vector) -> Vector { from_fn(|n| _mm256_sub_ps(a[n], b[n])) }
    fn mul(a: Vector, b: Vector) -> Vector { from_fn(|n| _mm256_mul_ps(a[n], b[n])) }
    fn plus_product(c: Vector, a: Vector, b: Vector) -> Vector { from_fn(|n| _mm256_fmadd_ps(a[n], b[n], c[n])) }
    fn minus_product(c: Vector, a: Vector, b: Vector) -> Vector { from_fn(|n| _mm256_fnmadd_ps(a[n], b[n], c[n])) }

    fn total(a: Vector) -> f32 {
        let eight = _mm256_add_ps(a[0], a[1]);
        let four = _mm_add_ps(_mm256_castps256_ps128(eight), _mm256_extractf128_ps::<1>(eight));
        let two = _mm_add_ps(four, _mm_movehl_ps(four, four));
        _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)))
    }

    /// The part above the floor.
    fn fraction(power: Vector) -> Vector { sub(power, from_fn(|n| _mm256_floor_ps(power[n]))) }

    /// `1 / (1 + mantissa * 2^floor(power))`
    fn logistic_of_parts(mantissa: Vector, power: Vector) -> Vector {
        let [one, lowest, highest] = [1.0, -60.0, 60.0].map(|value| _mm256_set1_ps(value));
        from_fn(|n| {
            let whole = _mm256_min_ps(_mm256_max_ps(_mm256_floor_ps(power[n]), lowest), highest);
            let exponent = _mm256_slli_epi32::<23>(_mm256_cvtps_epi32(whole));
            let scaled = _mm256_castsi256_ps(_mm256_add_epi32(_mm256_castps_si256(mantissa[n]), exponent));
            _mm256_div_ps(one, _mm256_add_ps(one, scaled))
        })
    }

    fn load_f16(from: *const u16) -> Vector { from_fn(|n| _mm256_cvtph_ps(_mm_loadu_si128(from.add(8 * n).cast()))) }

    /// Past the cache, since it is not read until the backward pass. `to` is aligned to 32 bytes.
    fn store_f16(to: *mut u16, value: Vector) {
        _mm256_stream_si256(to.cast(), _mm256_set_m128i(_mm256_cvtps_ph::<0>(value[1]), _mm256_cvtps_ph::<0>(value[0])));
    }

    fn load_elements(from: *const Element) -> Vector { from.cast::<Vector>().read_unaligned() }
    fn store_elements(to: *mut Element, value: Vector) { to.cast::<Vector>().write_unaligned(value) }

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
        let scaled = mul(value, splat(ONE));
        _mm256_packs_epi32(_mm256_cvtps_epi32(scaled[0]), _mm256_cvtps_epi32(scaled[1]))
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
    // The sixteen registers hold one vector of each row.
    for n in 0..N {
        let mut exact = [[_mm256_setzero_si256(); 2]; ROWS];
        for k in 0..pairs {
            let columns = right.add(k * stride + n * LANES).cast::<[__m256i; 2]>().read_unaligned();
            for (m, row) in exact.iter_mut().enumerate() {
                let pair = _mm256_set1_epi32(left.at(m, k));
                *row = from_fn(|half| _mm256_add_epi32(row[half], _mm256_madd_epi16(pair, columns[half])));
            }
        }
        for (row, exact) in sums.iter_mut().zip(exact) {
            row[n] = plus_product(row[n], from_fn(|half| _mm256_cvtepi32_ps(exact[half])), splat(1.0 / (ONE * ONE)));
        }
    }
}
