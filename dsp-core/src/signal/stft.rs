//! A square-root Hann window of 32 ms at any rate, so that the bins always have the model's spacing.

use super::{BINS, ComplexBins, MODEL_HOP, Offset};
use realfft::num_complex::Complex32;
use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};
use std::f64::consts::PI;
use std::sync::Arc;

/// One frame of one channel, scaled as at the model's rate.
pub type Spectrum = Vec<Complex32>;

pub struct Stft {
    forward: Arc<dyn RealToComplex<f32>>,
    inverse: Arc<dyn ComplexToReal<f32>>,
    window: Vec<f32>,
    /// The spectrum of a constant one.
    window_spectrum: Spectrum,
    frame: Vec<f32>,
    scratch: Vec<Complex32>,
}

impl Stft {
    pub fn new(hop: usize) -> Self {
        let mut planner = RealFftPlanner::new();
        let (forward, inverse) = (planner.plan_fft_forward(2 * hop), planner.plan_fft_inverse(2 * hop));
        let scale = MODEL_HOP as f64 / hop as f64;
        let mut stft = Self {
            window: (0..2 * hop).map(|n| (scale * (PI * n as f64 / (2 * hop) as f64).sin()) as f32).collect(),
            window_spectrum: Vec::new(),
            frame: vec![0.0; 2 * hop],
            scratch: vec![Complex32::ZERO; forward.get_scratch_len().max(inverse.get_scratch_len())],
            forward,
            inverse,
        };
        let (ones, mut spectrum) = (vec![1.0; hop], stft.empty_spectrum());
        stft.analyse([&ones, &ones], &mut spectrum);
        stft.window_spectrum = spectrum;
        stft
    }

    pub fn empty_spectrum(&self) -> Spectrum {
        self.forward.make_output_vec()
    }

    pub fn analyse(&mut self, hops: [&[f32]; 2], spectrum: &mut Spectrum) {
        let hop = self.window.len() / 2;
        for ((frame, window), samples) in self.frame.chunks_exact_mut(hop).zip(self.window.chunks_exact(hop)).zip(hops)
        {
            for ((out, weight), sample) in frame.iter_mut().zip(window).zip(samples) {
                *out = weight * sample;
            }
        }
        self.forward.process_with_scratch(&mut self.frame, spectrum, &mut self.scratch).expect("sized by the plan");
    }

    /// Follows the channel's DC `offset` and takes it out. Returns how far it moved.
    pub fn remove_offset(&self, spectrum: &mut Spectrum, offset: &mut Offset) -> f32 {
        let (step, value) = (offset.follow(spectrum[0].re / self.window_spectrum[0].re), offset.value());
        if value != 0.0 {
            spectrum.iter_mut().zip(&self.window_spectrum).for_each(|(bin, leak)| *bin -= leak * value);
        }
        step
    }

    /// Masks `spectrum`, with `air_gain` above the model's bins, and completes the first hop and starts the second.
    pub fn synthesise(&mut self, spectrum: &mut Spectrum, mask: &ComplexBins, air_gain: f32, hops: [&mut [f32]; 2]) {
        let hop = self.window.len() / 2;
        let (modelled, air) = spectrum.split_at_mut(BINS.min(hop + 1));
        modelled.iter_mut().zip(0..BINS).for_each(|(value, bin)| *value *= mask.get(bin));
        air.iter_mut().for_each(|value| *value *= air_gain);
        (spectrum[0].im, spectrum[hop].im) = (0.0, 0.0);
        self.inverse.process_with_scratch(spectrum, &mut self.frame, &mut self.scratch).expect("sized by the plan");
        // Undoes the transforms' gain, and the window's scale twice.
        let scale = hop as f32 / (2 * MODEL_HOP * MODEL_HOP) as f32;
        let [completed, started] = hops;
        started.fill(0.0);
        for ((frame, window), samples) in
            self.frame.chunks_exact(hop).zip(self.window.chunks_exact(hop)).zip([completed, started])
        {
            for ((out, weight), sample) in samples.iter_mut().zip(window).zip(frame) {
                *out += scale * weight * sample;
            }
        }
    }
}
