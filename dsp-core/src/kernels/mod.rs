//! SIMD kernels, each written once for all instruction sets and chosen at run time.

/// Runs `$body` compiled for the instruction set of `$cpu`.
macro_rules! vectorised {
    ($cpu:expr, $simd:ident => $body:expr) => {
        fearless_simd::dispatch!($cpu.0, $simd => $body)
    };
}

mod convolution;
mod math;
mod matrix;
mod pointwise;
mod probe;
mod quantised;
mod spectral;
mod sru;

use fearless_simd::{Level, Simd};

pub(crate) use convolution::TAPS;
pub(crate) use matrix::{Dense, Matrix};
pub(crate) use quantised::{Quantised, Rows};

/// Kernels take rows in whole multiples of this many values.
pub(crate) const LANES: usize = 16;

/// Values that start on a cache line.
pub(crate) type Floats = aligned_vec::AVec<f32>;

pub(crate) fn zeros(count: usize) -> Floats {
    aligned_vec::avec![0.0; count]
}

/// Stops at -120 dB, so that what it scales does not turn into denormals.
pub(crate) fn sigmoid(logit: f32) -> f32 {
    1.0 / (1.0 + (-logit.max(-14.0)).exp())
}

/// An instruction set that this machine can run.
#[derive(Clone, Copy, Debug)]
pub struct Cpu(Level);

impl Cpu {
    /// The fastest one.
    pub fn best() -> Self {
        Self(Level::new())
    }

    /// All of them, fastest first.
    pub fn available() -> Vec<Self> {
        let best = Level::new();
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        let levels = [
            best.as_avx512().map(Simd::level),
            best.as_avx2().map(Simd::level),
            best.as_sse4_2().map(Simd::level),
            best.as_sse2().map(Simd::level),
        ];
        #[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
        let levels = [Some(fearless_simd::dispatch!(best, simd => simd.level()))];
        levels.into_iter().flatten().map(Self).collect()
    }

    /// `avx512`, `avx2`, `sse4_2`, `sse2`, `neon` or `fallback`.
    pub fn name(self) -> String {
        format!("{:?}", self.0).split('(').next().unwrap_or_default().to_lowercase()
    }
}

#[cfg(test)]
pub(crate) mod testing {
    /// Repeatable values in `-range..range`.
    pub fn scattered(count: usize, range: f32) -> Vec<f32> {
        (0..count).map(|n| (((n * n + count) as f64 * 0.618_034).fract() as f32 * 2.0 - 1.0) * range).collect()
    }

    #[track_caller]
    pub fn assert_close(actual: &[f32], expected: impl IntoIterator<Item = f32>, tolerance: f32) {
        let expected: Vec<_> = expected.into_iter().collect();
        assert_eq!(actual.len(), expected.len());
        for (index, (actual, expected)) in actual.iter().zip(expected).enumerate() {
            assert!((actual - expected).abs() <= tolerance, "at {index}: {actual} is not {expected}");
        }
    }
}
