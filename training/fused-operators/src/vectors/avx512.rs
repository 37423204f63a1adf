//! Sixteen lanes in one AVX-512 register.

use std::arch::x86_64::*;

pub type Vector = __m512;
pub type Integers = __m512i;
/// How many vectors of each row of a tile the registers hold.
pub const HELD: usize = 4;

primitives! {
    fn splat(value: f32) -> Vector { _mm512_set1_ps(value) }
    fn add(a: Vector, b: Vector) -> Vector { _mm512_add_ps(a, b) }
    fn sub(a: Vector, b: Vector) -> Vector { _mm512_sub_ps(a, b) }
    fn mul(a: Vector, b: Vector) -> Vector { _mm512_mul_ps(a, b) }
    fn plus_product(c: Vector, a: Vector, b: Vector) -> Vector { _mm512_fmadd_ps(a, b, c) }
    fn minus_product(c: Vector, a: Vector, b: Vector) -> Vector { _mm512_fnmadd_ps(a, b, c) }
    fn total(a: Vector) -> f32 { _mm512_reduce_add_ps(a) }

    /// The part above the floor.
    fn fraction(power: Vector) -> Vector { _mm512_reduce_ps::<9>(power) }

    /// `1 / (1 + mantissa * 2^floor(power))`
    fn logistic_of_parts(mantissa: Vector, power: Vector) -> Vector {
        _mm512_rcp14_ps(add(splat(1.0), _mm512_scalef_ps(mantissa, power)))
    }

    fn load_f16(from: *const u16) -> Vector { _mm512_cvtph_ps(_mm256_loadu_si256(from.cast())) }
    /// Past the cache, since it is not read until the backward pass. `to` is aligned to 32 bytes.
    fn store_f16(to: *mut u16, value: Vector) { _mm256_stream_si256(to.cast(), _mm512_cvtps_ph::<0>(value)) }

    /// Adds the products of two 16-bit factors with the two in each lane.
    fn plus_pair_products(sums: Integers, pair: i32, lanes: Integers) -> Integers {
        _mm512_add_epi32(sums, _mm512_madd_epi16(_mm512_set1_epi32(pair), lanes))
    }

    fn rounded(value: Vector) -> Integers { _mm512_cvtps_epi32(value) }
    fn halves(value: Integers) -> [__m256i; 2] { std::mem::transmute::<Integers, [__m256i; 2]>(value) }
    fn floats(value: Integers) -> Vector { _mm512_cvtepi32_ps(value) }

    /// The larger of `a` and the magnitude of `b`.
    fn peak(a: Vector, b: Vector) -> Vector { _mm512_max_ps(a, _mm512_abs_ps(b)) }
}
