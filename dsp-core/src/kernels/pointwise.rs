//! Kernels that work along a row of floats.

use super::math::{self, Vector};
use super::quantised::NORM_EPSILON;
use super::{Cpu, LANES};
use fearless_simd::prelude::*;

impl Cpu {
    pub(crate) fn silu(self, values: &mut [f32]) {
        vectorised!(self, simd => for chunk in math::lanes_mut(values) {
            let x = math::load(simd, chunk);
            math::store(math::gated(x, x), chunk);
        });
    }

    /// `values = softmax(sharpness * values)`, for a positive `sharpness`.
    pub(crate) fn softmax(self, values: &mut [f32], sharpness: f32) {
        vectorised!(self, simd => {
            let mut largest = Vector::splat(simd, f32::MIN);
            for chunk in math::lanes(values) {
                largest = largest.max(math::load(simd, chunk));
            }
            let largest = largest.reduce_max();
            for chunk in math::lanes_mut(values) {
                math::store(math::exp((math::load(simd, chunk) - largest) * sharpness), chunk);
            }
            let scale = 1.0 / math::sum(simd, values);
            values.iter_mut().for_each(|value| *value *= scale);
        });
    }

    pub(crate) fn unit_length(self, values: &mut [f32]) {
        vectorised!(self, simd => {
            let scale = 1.0 / (math::spread(simd, values, 0.0) + 1e-6).sqrt();
            values.iter_mut().for_each(|value| *value *= scale);
        });
    }

    /// `values += scale * addend`, with `addend` repeated as often as it fits.
    pub(crate) fn add_scaled(self, values: &mut [f32], addend: &[f32], scale: f32) {
        vectorised!(self, simd => for row in values.chunks_exact_mut(addend.len()) {
            for (chunk, addend) in math::lanes_mut(row).zip(math::lanes(addend)) {
                math::store(math::load(simd, addend).mul_add(scale, math::load(simd, chunk)), chunk);
            }
        });
    }

    /// `values = values * scale + shift`, with both repeated as often as they fit.
    pub(crate) fn modulate(self, values: &mut [f32], scale: &[f32], shift: &[f32]) {
        vectorised!(self, simd => for row in values.chunks_exact_mut(scale.len()) {
            for ((chunk, scale), shift) in math::lanes_mut(row).zip(math::lanes(scale)).zip(math::lanes(shift)) {
                math::store(math::load(simd, chunk).mul_add(math::load(simd, scale), math::load(simd, shift)), chunk);
            }
        });
    }

    /// Of each row that is as long as `gain`.
    pub(crate) fn layer_norm(self, values: &mut [f32], gain: &[f32], bias: &[f32]) {
        let share = 1.0 / gain.len() as f32;
        vectorised!(self, simd => for row in values.chunks_exact_mut(gain.len()) {
            let mean = math::sum(simd, row) * share;
            let scale = 1.0 / (math::spread(simd, row, mean) * share + NORM_EPSILON).sqrt();
            for ((chunk, gain), bias) in math::lanes_mut(row).zip(math::lanes(gain)).zip(math::lanes(bias)) {
                let normalised = (math::load(simd, chunk) - mean) * scale;
                math::store(normalised.mul_add(math::load(simd, gain), math::load(simd, bias)), chunk);
            }
        });
    }

    /// Scales the values below zero by `slope`.
    pub(crate) fn prelu(self, values: &mut [f32], slope: f32) {
        vectorised!(self, simd => for chunk in math::lanes_mut(values) {
            let x = math::load(simd, chunk);
            math::store(x.min(0.0).mul_add(slope, x.max(0.0)), chunk);
        });
    }

    /// `values = values * sigmoid(gate) + shift`. If those have fewer rows of `width`, each serves its neighbours.
    pub(crate) fn gate_and_shift(self, values: &mut [f32], gate: &[f32], shift: &[f32], width: usize) {
        let served = values.chunks_exact_mut(values.len() / gate.len() * width);
        vectorised!(self, simd => for ((rows, gate), shift) in served.zip(gate.chunks_exact(width)).zip(shift.chunks_exact(width)) {
            for at in (0..width).step_by(LANES) {
                let open = math::gated(Vector::splat(simd, 1.0), math::load(simd, &gate[at..]));
                for row in rows.chunks_exact_mut(width) {
                    math::store(math::load(simd, &row[at..]).mul_add(open, math::load(simd, &shift[at..])), &mut row[at..]);
                }
            }
        });
    }

    /// Adds to each row of `width` the first half of a row of `gated`, times the sigmoid of its second half.
    pub(crate) fn add_gated(self, values: &mut [f32], gated: &[f32], width: usize) {
        vectorised!(self, simd => for (row, gated) in values.chunks_exact_mut(width).zip(gated.chunks_exact(2 * width)) {
            for at in (0..width).step_by(LANES) {
                let passed = math::gated(math::load(simd, &gated[at..]), math::load(simd, &gated[width + at..]));
                math::store(math::load(simd, &row[at..]) + passed, &mut row[at..]);
            }
        });
    }

    /// `values *= factors`, where each row of `width` holds real parts and then imaginary ones.
    pub(crate) fn multiply_complex(self, values: &mut [f32], factors: &[f32], width: usize) {
        vectorised!(self, simd => for (row, factors) in values.chunks_exact_mut(width).zip(factors.chunks_exact(width)) {
            for (re, im) in (0..width / 2).step_by(LANES).map(|re| (re, re + width / 2)) {
                let (a, b) = (math::load(simd, &row[re..]), math::load(simd, &row[im..]));
                let (c, d) = (math::load(simd, &factors[re..]), math::load(simd, &factors[im..]));
                math::store(a * c - b * d, &mut row[re..]);
                math::store(a * d + b * c, &mut row[im..]);
            }
        });
    }

    /// Over the length of the shorter one.
    pub(crate) fn dot(self, first: &[f32], second: &[f32]) -> f32 {
        vectorised!(self, simd => {
            let mut total = Vector::splat(simd, 0.0);
            for (first, second) in math::lanes(first).zip(math::lanes(second)) {
                total = math::load(simd, first).mul_add(math::load(simd, second), total);
            }
            total.reduce_sum()
        })
    }

    pub(crate) fn sum(self, values: &[f32]) -> f32 {
        vectorised!(self, simd => math::sum(simd, values))
    }

    /// Copies samples, with NaN, infinity and what would turn into denormals as zero.
    pub(crate) fn copy_sane(self, from: &[f32], to: &mut [f32]) {
        vectorised!(self, _simd => for (to, &sample) in to.iter_mut().zip(from) {
            *to = if (1e-10..1e6).contains(&sample.abs()) { sample } else { 0.0 };
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernels::testing::{assert_close, scattered};

    #[test]
    fn kernels_match_their_definitions() {
        let (x, y) = (scattered(64, 6.0), scattered(32, 2.0));
        let after = |kernel: &dyn Fn(&mut [f32])| {
            let mut values = x.clone();
            kernel(&mut values);
            values
        };
        let total: f32 = x.iter().map(|x| (3.0 * x).exp()).sum();
        let length = x.iter().map(|x| x * x).sum::<f32>().sqrt();
        for cpu in Cpu::available() {
            assert_close(&after(&|v| cpu.silu(v)), x.iter().map(|x| x / (1.0 + (-x).exp())), 2e-5);
            assert_close(&after(&|v| cpu.softmax(v, 3.0)), x.iter().map(|x| (3.0 * x).exp() / total), 1e-5);
            assert_close(&after(&|v| cpu.unit_length(v)), x.iter().map(|x| x / length), 1e-6);
            assert_close(&after(&|v| cpu.add_scaled(v, &y, 2.0)), (0..64).map(|n| x[n] + 2.0 * y[n % 32]), 1e-5);
            assert_close(&after(&|v| cpu.modulate(v, &x, &x)), x.iter().map(|x| x * x + x), 1e-5);
            assert_close(&[cpu.sum(&x)], [x.iter().sum()], 1e-4);
            assert_close(&[cpu.dot(&x, &y)], [(0..32).map(|n| x[n] * y[n]).sum()], 1e-4);
            assert_close(&after(&|v| cpu.prelu(v, 0.2)), x.iter().map(|x| x.max(0.2 * x)), 1e-6);
            let gated = (0..64).map(|n| (n, y[n / 32 * 16 + n % 16])).map(|(n, y)| x[n] / (1.0 + (-y).exp()) + y);
            assert_close(&after(&|v| cpu.gate_and_shift(v, &y, &y, 16)), gated, 5e-5);
            let added = (0..16).map(|n| x[n] + y[n] / (1.0 + (-y[16 + n]).exp()));
            assert_close(&after(&|v| cpu.add_gated(v, &y, 16))[..16], added, 2e-5);
            let mut sane = [1.0; 5];
            cpu.copy_sane(&[f32::NAN, f32::NEG_INFINITY, 1e-40, f32::MAX, -100.0], &mut sane);
            assert_eq!(sane, [0.0, 0.0, 0.0, 0.0, -100.0]);
        }
    }
}
