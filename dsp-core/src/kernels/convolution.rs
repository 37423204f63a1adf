//! The depthwise convolution.

use super::math;
use super::{Cpu, LANES};
use fearless_simd::prelude::*;

/// Along frames and along bands.
pub const TAPS: usize = 5;

impl Cpu {
    /// Convolves each channel by itself, for every `stride`th band.
    ///
    /// `frames` are `[bands + TAPS - 1, channels]`, oldest first, and `kernel` is `[channels / LANES, TAPS, TAPS, LANES]`.
    pub(crate) fn depthwise(
        self,
        frames: [&[f32]; TAPS],
        kernel: &[f32],
        bias: &[f32],
        stride: usize,
        out: &mut [f32],
    ) {
        let channels = bias.len();
        vectorised!(self, simd => for (first, kernel) in (0..channels).step_by(LANES).zip(kernel.as_chunks::<{ TAPS * TAPS * LANES }>().0) {
            for (band, out) in out.chunks_exact_mut(channels).enumerate() {
                let mut total = math::load(simd, &bias[first..]);
                for (frame, kernel) in frames.iter().zip(kernel.as_chunks::<{ TAPS * LANES }>().0) {
                    let inputs = &frame[band * stride * channels + first..][..(TAPS - 1) * channels + LANES];
                    // A sum per frame keeps the chains of dependent additions short.
                    let mut sum = math::load(simd, inputs) * math::load(simd, kernel);
                    for tap in 1..TAPS {
                        sum = math::load(simd, &inputs[tap * channels..]).mul_add(math::load(simd, &kernel[tap * LANES..]), sum);
                    }
                    total += sum;
                }
                math::store(total, &mut out[first..]);
            }
        });
    }
}
