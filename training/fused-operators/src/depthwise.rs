//! A causal 5 × 5 convolution of each channel by itself, and a layer norm.

use crate::vectors::*;

const TAPS: usize = 5;
/// The bands of one register tile.
const TILE: usize = 8;

/// The functions that take it need the CPU that the crate is built for, `bands` a multiple of 8, and every pointer
/// valid for the shape written beside it.
#[repr(C)]
pub struct Layer {
    clips: usize,
    frames: usize,
    bands: usize,
    /// `[clips, frames, bands, WIDTH]`.
    input: *const Element,
    weights: *const Weights,
    /// float16, shaped like the input and aligned to 32 bytes.
    normalised: *mut u16,
    /// `[clips, frames, bands]`: what the norm multiplied each row by.
    scales: *mut f32,
}

#[repr(C)]
pub struct Weights {
    /// By frame from the oldest, then by band.
    kernel: [[Row; TAPS]; TAPS],
    bias: Row,
    gain: Row,
    shift: Row,
}

/// The frames that a kernel covers, from the farthest to the current one, with zeros beside the bands.
struct Window([Vec<Row>; TAPS]);

#[inline(always)]
unsafe fn empty_window(bands: usize) -> Window {
    Window([(); TAPS].map(|()| vec![[zero(); VECTORS]; bands + TAPS - 1]))
}

/// Drops the farthest frame, and returns the current one's bands to be filled.
#[inline(always)]
fn advance(window: &mut Window) -> &mut [Row] {
    window.0.rotate_left(1);
    &mut window.0[TAPS - 1][TAPS / 2..]
}

/// One vector of channels of the bands that a tile starting at `first` reads.
#[inline(always)]
unsafe fn reach(frame: &[Row], first: usize, vector: usize) -> [Vector; TILE + TAPS - 1] {
    let mut values = [zero(); TILE + TAPS - 1];
    for (value, row) in values.iter_mut().zip(&frame[first..first + TILE + TAPS - 1]) {
        *value = row[vector];
    }
    values
}

/// Writes the output, shaped like the input, and fills `layer.normalised` and `layer.scales`.
///
/// # Safety
/// See [`Layer`].
#[unsafe(no_mangle)]
pub unsafe extern "C" fn depthwise_forward(layer: &Layer, output: *mut Element) {
    let weights = &*layer.weights;
    for clip in 0..layer.clips {
        let mut window = empty_window(layer.bands);
        for frame in 0..layer.frames {
            let start = (clip * layer.frames + frame) * layer.bands;
            for (band, row) in advance(&mut window)[..layer.bands].iter_mut().enumerate() {
                *row = load_row(layer.input, Some((start + band) * WIDTH));
            }
            for first in (0..layer.bands).step_by(TILE) {
                let mut rows = [weights.bias; TILE];
                for n in 0..VECTORS {
                    for (past, taps) in window.0.iter().zip(&weights.kernel) {
                        let inputs = reach(past, first, n);
                        for (tap, weight) in taps.iter().enumerate() {
                            for (row, &input) in rows.iter_mut().zip(&inputs[tap..]) {
                                row[n] = plus_product(row[n], weight[n], input);
                            }
                        }
                    }
                }
                for (index, row) in (start + first..).zip(&mut rows) {
                    *layer.scales.add(index) = normalise(row);
                    for (n, &value) in row.iter().enumerate() {
                        let at = index * WIDTH + n * LANES;
                        store_f16(layer.normalised.add(at), value);
                        store_elements(output.add(at), plus_product(weights.shift[n], weights.gain[n], value));
                    }
                }
            }
        }
    }
    std::arch::x86_64::_mm_sfence();
}

/// Writes the input's gradient and adds to the weights'.
///
/// # Safety
/// See [`Layer`]. [`depthwise_forward`] has run on it; both gradients are shaped like the input.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn depthwise_backward(
    layer: &Layer,
    sums: &mut Weights,
    output_gradient: *const Element,
    input_gradient: *mut Element,
) {
    let weights = &*layer.weights;
    for clip in 0..layer.clips {
        // It holds the convolution's gradient, and moves back in time.
        let mut window = empty_window(layer.bands);
        for frame in (0..layer.frames).rev() {
            let start = (clip * layer.frames + frame) * layer.bands;
            for (index, row) in (start..).zip(&mut advance(&mut window)[..layer.bands]) {
                let (mut gradient, mut normalised) =
                    (load_row(output_gradient, Some(index * WIDTH)), [zero(); VECTORS]);
                for n in 0..VECTORS {
                    normalised[n] = load_f16(layer.normalised.add(index * WIDTH + n * LANES));
                    sums.shift[n] = add(sums.shift[n], gradient[n]);
                    sums.gain[n] = plus_product(sums.gain[n], gradient[n], normalised[n]);
                    gradient[n] = mul(gradient[n], weights.gain[n]);
                }
                *row = before_normalising(&gradient, &normalised, *layer.scales.add(index));
                for (sum, &value) in sums.bias.iter_mut().zip(&*row) {
                    *sum = add(*sum, value);
                }
            }
            for first in (0..layer.bands).step_by(TILE) {
                for n in 0..VECTORS {
                    let at = |band: usize| (start + first + band) * WIDTH + n * LANES;
                    let (mut inputs, mut results) = ([zero(); TILE], [zero(); TILE]);
                    for (band, input) in inputs.iter_mut().enumerate() {
                        *input = load_elements(layer.input.add(at(band)));
                    }
                    for ((later, taps), tap_sums) in window.0.iter().zip(&weights.kernel).zip(&mut sums.kernel) {
                        let gradients = reach(later, first, n);
                        for tap in 0..TAPS {
                            for (band, &gradient) in gradients[TAPS - 1 - tap..][..TILE].iter().enumerate() {
                                results[band] = plus_product(results[band], taps[tap][n], gradient);
                                tap_sums[tap][n] = plus_product(tap_sums[tap][n], inputs[band], gradient);
                            }
                        }
                    }
                    for (band, result) in results.into_iter().enumerate() {
                        store_elements(input_gradient.add(at(band)), result);
                    }
                }
            }
        }
    }
}
