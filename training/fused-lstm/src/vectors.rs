//! Conversions, activations and the matrix product.

use crate::{VECTORS, WIDTH};
use std::arch::x86_64::*;
use std::mem::transmute;

pub const LANES: usize = 16;
/// The rows of one register tile.
pub const ROWS: usize = 6;

/// Zeroed memory on a cache line.
pub struct Buffer(Vec<__m512>);

impl Buffer {
    pub fn of<T>(count: usize) -> Self {
        // SAFETY: all zero bits are a valid vector.
        Self(vec![unsafe { std::mem::zeroed() }; (count * size_of::<T>()).div_ceil(64)])
    }

    pub fn start<T>(&mut self) -> *mut T {
        self.0.as_mut_ptr().cast()
    }
}

macro_rules! vector_functions {
    ($($function:item)*) => {
        $(#[inline] #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512bf16")] $function)*
    };
}

/// Where the pair `k` of row `m` lies: at `start + m * row + k * pair`.
#[derive(Clone, Copy)]
pub struct Left {
    pub start: *const u32,
    pub row: usize,
    pub pair: usize,
}

impl Left {
    pub fn rows(start: *const u16, width: usize) -> Self {
        Self { start: start.cast(), row: width / 2, pair: 1 }
    }

    pub fn skip(self, rows: usize) -> Self {
        Self { start: self.start.wrapping_add(rows * self.row), ..self }
    }
}

vector_functions! {
    pub fn zero() -> __m512 { _mm512_setzero_ps() }
    pub fn splat(value: f32) -> __m512 { _mm512_set1_ps(value) }
    pub fn add(a: __m512, b: __m512) -> __m512 { _mm512_add_ps(a, b) }
    pub fn mul(a: __m512, b: __m512) -> __m512 { _mm512_mul_ps(a, b) }
    /// `c + a * b`
    pub fn plus_product(c: __m512, a: __m512, b: __m512) -> __m512 { _mm512_fmadd_ps(a, b, c) }
    /// `c - a * b`
    pub fn minus_product(c: __m512, a: __m512, b: __m512) -> __m512 { _mm512_fnmadd_ps(a, b, c) }

    pub unsafe fn load(from: *const f32) -> __m512 { _mm512_loadu_ps(from) }
    pub unsafe fn store(to: *mut f32, value: __m512) { _mm512_storeu_ps(to, value) }
    pub unsafe fn load_f16(from: *const u16) -> __m512 { _mm512_cvtph_ps(_mm256_loadu_si256(from.cast())) }
    /// Past the cache, since it is not read until the backward pass. `to` is aligned to 32 bytes.
    pub unsafe fn store_f16(to: *mut u16, value: __m512) { _mm256_stream_si256(to.cast(), _mm512_cvtps_ph::<0>(value)) }

    pub unsafe fn load_bf16(from: *const u16) -> __m512 {
        _mm512_castsi512_ps(_mm512_slli_epi32::<16>(_mm512_cvtepu16_epi32(_mm256_loadu_si256(from.cast()))))
    }

    pub unsafe fn store_bf16(to: *mut u16, value: __m512) {
        to.cast::<__m256bh>().write_unaligned(_mm512_cvtneps_pbh(value));
    }

    /// Stores two rows' values as bfloat16 pairs, for a product that sums over rows.
    pub unsafe fn store_pairs(to: *mut u32, rows: [__m512; 2]) {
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

    /// `1 / (1 + 2^power)`, to about 1e-4.
    fn logistic(power: __m512) -> __m512 {
        let fraction = _mm512_reduce_ps::<9>(power);
        let mut mantissa = splat(0.078_024_52);
        for coefficient in [0.226_067_16, 0.695_833_56, 0.999_925_2] {
            mantissa = plus_product(splat(coefficient), mantissa, fraction);
        }
        _mm512_rcp14_ps(add(splat(1.0), _mm512_scalef_ps(mantissa, power)))
    }

    pub fn sigmoid(x: __m512) -> __m512 { logistic(mul(x, splat(-std::f32::consts::LOG2_E))) }

    pub fn tanh(x: __m512) -> __m512 {
        plus_product(splat(-1.0), splat(2.0), logistic(mul(x, splat(-2.0 * std::f32::consts::LOG2_E))))
    }

    pub fn mean_product(a: &[__m512; VECTORS], b: &[__m512; VECTORS]) -> f32 {
        let mut sum = zero();
        for (&a, &b) in a.iter().zip(b) {
            sum = plus_product(sum, a, b);
        }
        _mm512_reduce_add_ps(sum) / WIDTH as f32
    }

    /// Gives a row zero mean and unit variance, and returns the scale that it took.
    pub fn normalise(row: &mut [__m512; VECTORS]) -> f32 {
        let mean = mean_product(row, &[splat(1.0); VECTORS]);
        for vector in row.iter_mut() {
            *vector = add(*vector, splat(-mean));
        }
        let scale = 1.0 / (mean_product(row, row) + 1e-5).sqrt();
        for vector in row {
            *vector = mul(*vector, splat(scale));
        }
        scale
    }

    /// Adds to one register tile the product over `pairs`; `right` has `stride` values per pair.
    pub unsafe fn accumulate<const N: usize>(sums: &mut [[__m512; N]; ROWS], left: Left, right: *const u32, stride: usize, pairs: usize) {
        for k in 0..pairs {
            let columns = right.add(k * stride).cast::<[__m512bh; N]>().read_unaligned();
            for (m, row) in sums.iter_mut().enumerate() {
                let pair = _mm512_set1_epi32(*left.start.add(m * left.row + k * left.pair) as i32);
                for (sum, &column) in row.iter_mut().zip(&columns) {
                    *sum = _mm512_dpbf16_ps(*sum, transmute::<__m512i, __m512bh>(pair), column);
                }
            }
        }
    }

    unsafe fn panel<const N: usize>(out: *mut f32, [rows, columns, pairs]: [usize; 3], left: Left, right: *const u32, stride: usize) {
        for first in (0..rows).step_by(ROWS) {
            let mut sums = [[zero(); N]; ROWS];
            accumulate(&mut sums, left.skip(first), right, stride, pairs);
            for (m, row) in sums.iter().enumerate() {
                for (n, &sum) in row.iter().enumerate() {
                    let to = out.add((first + m) * columns + n * LANES);
                    store(to, add(load(to), sum));
                }
            }
        }
    }

    /// `out += left * right` for a shape of `[rows, columns, pairs]`, in whole register tiles.
    pub unsafe fn add_product(out: *mut f32, shape: [usize; 3], left: Left, right: *const u32, stride: usize) {
        let mut first = 0;
        while first < shape[1] {
            let remaining = (shape[1] - first) / LANES;
            // Narrow panels leave the multipliers waiting, so 5 or 6 vectors split evenly.
            let vectors = if matches!(remaining, 5 | 6) { 3 } else { remaining.min(4) };
            let panel = [panel::<1>, panel::<2>, panel::<3>, panel::<4>][vectors - 1];
            panel(out.add(first), shape, left, right.add(first), stride);
            first += vectors * LANES;
        }
    }
}
