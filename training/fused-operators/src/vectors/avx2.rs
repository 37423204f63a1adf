//! Sixteen lanes in two AVX2 registers.

use std::arch::x86_64::*;
use std::array::from_fn;

pub type Vector = [__m256; 2];
pub type Integers = [__m256i; 2];
/// How many vectors of each row of a tile the registers hold.
pub const HELD: usize = 1;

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

    /// Adds the products of two 16-bit factors with the two in each lane.
    fn plus_pair_products(sums: Integers, pair: i32, lanes: Integers) -> Integers {
        from_fn(|n| _mm256_add_epi32(sums[n], _mm256_madd_epi16(_mm256_set1_epi32(pair), lanes[n])))
    }

    fn rounded(value: Vector) -> Integers { from_fn(|n| _mm256_cvtps_epi32(value[n])) }
    fn halves(value: Integers) -> [__m256i; 2] { value }
    fn floats(value: Integers) -> Vector { from_fn(|n| _mm256_cvtepi32_ps(value[n])) }

    /// The larger of `a` and the magnitude of `b`.
    fn peak(a: Vector, b: Vector) -> Vector {
        from_fn(|n| _mm256_max_ps(a[n], _mm256_andnot_ps(_mm256_set1_ps(-0.0), b[n])))
    }
}
