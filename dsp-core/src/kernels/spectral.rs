//! Kernels between a frame's spectrum and a network: features going in, the mask coming out.

use super::math::{self, Vector};
use super::{Cpu, LANES};
use crate::signal::{BINS, ComplexBins, FEATURES, Observation, Plane};
use fearless_simd::prelude::*;

impl Cpu {
    /// The magnitude compressed and as a logarithm, then both phase steps scaled by the compressed magnitude.
    pub(crate) fn features(self, frame: &Observation, planes: &mut [Plane; FEATURES]) {
        vectorised!(self, simd => for bin in (0..BINS).step_by(LANES) {
            let log_power = math::ln(math::load(simd, &frame.power[bin..]) + 1e-7);
            let compressed = math::exp(log_power * 0.15);
            math::store(compressed, &mut planes[0][bin..]);
            math::store(log_power.mul_add(0.2, 1.0), &mut planes[1][bin..]);
            for (plane, step) in [(2, &frame.time_step), (4, &frame.bin_step)] {
                let (re, im) = (math::load(simd, &step.re[bin..]), math::load(simd, &step.im[bin..]));
                let scale = compressed / re.mul_add(re, im.mul_add(im, 1e-14)).sqrt();
                math::store(re * scale, &mut planes[plane][bin..]);
                math::store(im * scale, &mut planes[plane + 1][bin..]);
            }
        });
    }

    /// The square-root magnitude at unit length.
    pub(crate) fn spectral_shape(self, power: &Plane, shape: &mut Plane) {
        vectorised!(self, simd => for bin in (0..BINS).step_by(LANES) {
            math::store(math::load(simd, &power[bin..]).sqrt().sqrt(), &mut shape[bin..]);
        });
        self.unit_length(shape);
    }

    /// A sigmoid gain times a correction near one.
    pub(crate) fn bounded_mask(self, [logit, re, im]: &[Plane; 3], mask: &mut ComplexBins) {
        vectorised!(self, simd => for bin in (0..BINS).step_by(LANES) {
            // Further down than 120 dB, the fed-back output would turn into denormals.
            let logit = math::load(simd, &logit[bin..]).max(-14.0);
            let gain = math::gated(Vector::splat(simd, 1.0), logit);
            math::store(math::gated_tanh(math::load(simd, &re[bin..]), logit).mul_add(0.5, gain), &mut mask.re[bin..]);
            math::store(math::gated_tanh(math::load(simd, &im[bin..]), logit), &mut mask.im[bin..]);
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernels::testing::{assert_close, scattered};

    #[test]
    fn kernels_match_their_definitions() {
        let x: Plane = scattered(BINS, 9.0).try_into().unwrap();
        let step = ComplexBins { re: [3.0; BINS], im: [-4.0; BINS] };
        let frame = Observation { power: x.map(f32::exp), time_step: step.clone(), bin_step: step, level: 1.0 };
        let compressed = frame.power.map(|power| (power + 1e-7).powf(0.15));
        let length = frame.power.iter().map(|power| power.sqrt()).sum::<f32>().sqrt();
        let gain = x.map(|x| 1.0 / (1.0 + (-x).exp()));
        for cpu in Cpu::available() {
            let (mut planes, mut mask) = ([[0.0; BINS]; FEATURES], ComplexBins::ZERO);
            cpu.features(&frame, &mut planes);
            assert_close(&planes[0], compressed, 5e-5);
            assert_close(&planes[1], frame.power.map(|power| 0.2 * (power + 1e-7).ln() + 1.0), 1e-5);
            assert_close(&planes[2], compressed.map(|c| 0.6 * c), 5e-5);
            assert_close(&planes[5], compressed.map(|c| -0.8 * c), 5e-5);
            cpu.spectral_shape(&frame.power, &mut planes[0]);
            assert_close(&planes[0], frame.power.map(|power| power.powf(0.25) / length), 1e-6);
            cpu.bounded_mask(&[x, [1.0; BINS], [-0.3; BINS]], &mut mask);
            assert_close(&mask.re, gain.map(|gain| gain * (1.0 + 0.5 * 1f32.tanh())), 2e-5);
            assert_close(&mask.im, gain.map(|gain| gain * (-0.3f32).tanh()), 2e-5);
        }
    }
}
