//! Convolutions over bands and past frames.

use super::{Norm, Weights};
use crate::kernels::{Dense, Floats, LANES, Matrix, Quantised, TAPS, zeros};
use crate::{Cpu, Result};

/// A full convolution, as one product per tap.
pub struct Convolution {
    /// `[frames, span]`
    taps: Vec<Vec<Matrix>>,
    bias: Vec<f32>,
}

/// A [`Convolution`]'s last frames of input, oldest first.
pub struct ConvolutionState(Vec<Quantised>);

impl ConvolutionState {
    pub fn clear(&mut self) {
        self.0.iter_mut().for_each(Quantised::clear);
    }
}

impl Convolution {
    pub fn load(
        weights: &Weights,
        name: &str,
        [frames, span]: [usize; 2],
        inputs: usize,
        outputs: usize,
    ) -> Result<Self> {
        let Dense { weights: all, mut bias, inputs: all_inputs } =
            weights.dense(name, frames * span * inputs, outputs)?;
        let all = Dense::unbiased(all, all_inputs);
        let tap = |n: usize| weights.pack(&all.with_inputs(n * inputs..(n + 1) * inputs).padded());
        bias.resize(outputs.next_multiple_of(LANES), 0.0);
        Ok(Self {
            taps: (0..frames).map(|frame| (frame * span..(frame + 1) * span).map(tap).collect()).collect(),
            bias,
        })
    }

    /// Both are padded to whole vectors.
    pub fn widths(&self) -> [usize; 2] {
        [self.taps[0][0].inputs(), self.bias.len()]
    }

    pub fn new_state(&self, cpu: Cpu, bands: usize) -> ConvolutionState {
        ConvolutionState(self.taps.iter().map(|_| Quantised::new(cpu, bands, self.widths()[0])).collect())
    }

    /// Takes in the frame `x` and adds to `out`. The input is padded equally on both sides to give that many bands.
    pub fn add_to(&self, x: &[f32], state: &mut ConvolutionState, out: &mut [f32]) {
        let [inputs, outputs] = self.widths();
        let (bands, out_bands, span) = (x.len() / inputs, out.len() / outputs, self.taps[0].len());
        let padding = (out_bands + span - 1 - bands) / 2;
        state.0.rotate_left(1);
        state.0[self.taps.len() - 1].of(x, inputs);
        out.chunks_exact_mut(outputs)
            .for_each(|band| band.iter_mut().zip(&self.bias).for_each(|(sum, bias)| *sum += bias));
        for (frame, taps) in state.0.iter().zip(&self.taps) {
            for (tap, matrix) in taps.iter().enumerate() {
                let (first, end) = (tap.saturating_sub(padding), bands.min(out_bands + tap - padding));
                matrix.add_to(frame.rows(first..end), &mut out[(first + padding - tap) * outputs..]);
            }
        }
    }
}

/// The frames that a [`Depthwise`] reads, oldest first, with zero bands on both sides.
pub struct History {
    frames: [Floats; TAPS],
    margin: usize,
}

impl History {
    pub fn new(bands: usize, channels: usize) -> Self {
        Self { frames: std::array::from_fn(|_| zeros((bands + TAPS - 1) * channels)), margin: TAPS / 2 * channels }
    }

    pub fn clear(&mut self) {
        self.frames.iter_mut().for_each(|frame| frame.fill(0.0));
    }

    /// Drops the oldest frame, and returns the space for a new one.
    pub fn advance(&mut self) -> &mut [f32] {
        self.frames.rotate_left(1);
        let newest = &mut self.frames[TAPS - 1];
        let end = newest.len() - self.margin;
        &mut newest[self.margin..end]
    }

    pub fn frame(&self, age: usize) -> &[f32] {
        let frame = &self.frames[TAPS - 1 - age];
        &frame[self.margin..frame.len() - self.margin]
    }
}

/// A convolution of each channel by itself, and a layer norm.
pub struct Depthwise {
    cpu: Cpu,
    kernel: Floats,
    bias: Vec<f32>,
    norm: Norm,
}

impl Depthwise {
    pub fn load(weights: &Weights, name: &str, channels: usize) -> Result<Self> {
        let stored = weights.tensor(&format!("{name}.weight"), &[channels, 1, TAPS, TAPS])?;
        let mut kernel = zeros(stored.len());
        for (channel, taps) in stored.as_chunks::<{ TAPS * TAPS }>().0.iter().enumerate() {
            let places = kernel[channel / LANES * LANES * TAPS * TAPS + channel % LANES..].iter_mut().step_by(LANES);
            places.zip(taps).for_each(|(place, &tap)| *place = tap);
        }
        let (bias, norm) =
            (weights.tensor(&format!("{name}.bias"), &[channels])?, weights.norm(&format!("{name}.norm"), channels)?);
        Ok(Self { cpu: weights.cpu, kernel, bias, norm })
    }

    /// An `out` of half as many bands takes every second one.
    pub fn apply(&self, input: &History, out: &mut [f32]) {
        let frames = input.frames.each_ref().map(|frame| &frame[..]);
        self.cpu.depthwise(frames, &self.kernel, &self.bias, input.frame(0).len() / out.len(), out);
        self.norm.apply(self.cpu, out);
    }
}
