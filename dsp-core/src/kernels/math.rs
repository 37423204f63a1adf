//! Elementary functions on one vector, good to about 1e-5.

use super::LANES;
use fearless_simd::{Simd, f32x16, i32x16, prelude::*};
use std::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

pub type Vector<S> = f32x16<S>;

/// Adding this leaves the nearest integer in the low bits of the sum.
pub const ROUNDER: f32 = 12_582_912.0;

/// Each whole vector's worth of `values`.
#[inline(always)]
pub fn lanes<T>(values: &[T]) -> impl Iterator<Item = &[T; LANES]> {
    values.as_chunks().0.iter()
}

#[inline(always)]
pub fn lanes_mut<T>(values: &mut [T]) -> impl Iterator<Item = &mut [T; LANES]> {
    values.as_chunks_mut().0.iter_mut()
}

#[inline(always)]
pub fn load<S: Simd>(simd: S, values: &[f32]) -> Vector<S> {
    Vector::from_slice(simd, &values[..LANES])
}

#[inline(always)]
pub fn store<S: Simd>(vector: Vector<S>, values: &mut [f32]) {
    vector.store_slice(&mut values[..LANES]);
}

/// Saturates at 2^±30, which keeps products of a few results clear of overflow and of denormals.
#[inline(always)]
fn exp2<S: Simd>(x: Vector<S>) -> Vector<S> {
    let x = x.max(-30.0).min(30.0);
    let rounded = x + ROUNDER;
    let fraction = x - (rounded - ROUNDER);
    let mantissa = fraction
        .mul_add(0.009_582_853, 0.055_906_426)
        .mul_add(fraction, 0.240_240_99)
        .mul_add(fraction, 0.693_124_2)
        .mul_add(fraction, 1.0);
    (mantissa.bitcast::<i32x16<S>>() + (rounded.bitcast::<i32x16<S>>() << 23)).bitcast()
}

#[inline(always)]
pub fn exp<S: Simd>(x: Vector<S>) -> Vector<S> {
    exp2(x * LOG2_E)
}

/// For positive, normal `x`.
#[inline(always)]
pub fn ln<S: Simd>(x: Vector<S>) -> Vector<S> {
    let bits: i32x16<S> = x.bitcast();
    let exponent = (bits - FRAC_1_SQRT_2.to_bits() as i32) >> 23;
    let mantissa: Vector<S> = (bits - (exponent << 23)).bitcast();
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let square = ratio * ratio;
    exponent.to_float::<Vector<S>>().mul_add(LN_2, ratio * square.mul_add(0.4, 2.0 / 3.0).mul_add(square, 2.0))
}

/// `value * sigmoid(gate)`
#[inline(always)]
pub fn gated<S: Simd>(value: Vector<S>, gate: Vector<S>) -> Vector<S> {
    value / (exp2(gate * -LOG2_E) + 1.0)
}

/// `tanh(value) * sigmoid(gate)`, with one division.
#[inline(always)]
pub fn gated_tanh<S: Simd>(value: Vector<S>, gate: Vector<S>) -> Vector<S> {
    let rising = exp2(value * (2.0 * LOG2_E));
    (rising - 1.0) / ((rising + 1.0) * (exp2(gate * -LOG2_E) + 1.0))
}

#[inline(always)]
pub fn sum<S: Simd>(simd: S, values: &[f32]) -> f32 {
    let mut total = Vector::splat(simd, 0.0);
    for chunk in lanes(values) {
        total += load(simd, chunk);
    }
    total.reduce_sum()
}

/// The sum of squared distances from `centre`.
#[inline(always)]
pub fn spread<S: Simd>(simd: S, values: &[f32], centre: f32) -> f32 {
    let mut total = Vector::splat(simd, 0.0);
    for chunk in lanes(values) {
        let distance = load(simd, chunk) - centre;
        total = distance.mul_add(distance, total);
    }
    total.reduce_sum()
}
