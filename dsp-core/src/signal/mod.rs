//! The STFT at the host's rate, and what a model observes of it.

mod observer;
mod offset;
mod stft;

pub use observer::{Observation, Observer};
pub use offset::Offset;
pub use stft::{Spectrum, Stft};

use realfft::num_complex::Complex32;

/// The rate that the models were trained at, and that voices are stored at.
pub const MODEL_RATE: u32 = 16_000;
/// The hop at [`MODEL_RATE`]: 16 ms. A window is two hops at every rate.
pub const MODEL_HOP: usize = 256;
/// The bins below 8 kHz, 31.25 Hz apart, which the models see.
pub const BINS: usize = 256;
pub const FEATURES: usize = 6;
/// The level that enrollments are brought to, and that loudness is relative to.
pub const SPEECH_RMS: f32 = 0.05;
/// The mean power per bin of a signal at [`SPEECH_RMS`].
pub const SPEECH_POWER: f32 = SPEECH_RMS * SPEECH_RMS * MODEL_HOP as f32;

pub type Plane = [f32; BINS];

#[derive(Clone)]
pub struct ComplexBins {
    pub re: Plane,
    pub im: Plane,
}

impl ComplexBins {
    pub const ZERO: Self = Self { re: [0.0; BINS], im: [0.0; BINS] };
    pub const ONE: Self = Self { re: [1.0; BINS], im: [0.0; BINS] };

    #[inline]
    pub fn get(&self, bin: usize) -> Complex32 {
        Complex32::new(self.re[bin], self.im[bin])
    }

    #[inline]
    pub fn set(&mut self, bin: usize, value: Complex32) {
        (self.re[bin], self.im[bin]) = (value.re, value.im);
    }
}
