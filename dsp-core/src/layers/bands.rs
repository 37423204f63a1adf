//! From bins to bands and back: 16 narrow bands below 4 kHz and 4 wide ones above.

use super::{Scratch, Weights, load_mlp};
use crate::Result;
use crate::kernels::{LANES, Matrix};
use crate::signal::{BINS, ComplexBins, Plane};

pub const LOW_BANDS: usize = 16;
pub const LOW_BAND_BINS: usize = 8;
pub const LOW_BINS: usize = LOW_BANDS * LOW_BAND_BINS;
const HIGH_BANDS: usize = 4;
const HIGH_BAND_BINS: usize = 32;
pub const BANDS: usize = LOW_BANDS + HIGH_BANDS;
/// A low band also sees this many bins on either side.
const MARGIN: usize = 4;
const LOW_SPAN: usize = LOW_BAND_BINS + 2 * MARGIN;

pub struct BandSplit {
    low: Matrix,
    high: Matrix,
}

impl BandSplit {
    pub fn load(weights: &Weights, name: &str, planes: usize, width: usize) -> Result<Self> {
        // Training interleaves the planes; here each stays in one piece.
        let load = |part: &str, bins: usize| -> Result<Matrix> {
            let dense = weights.dense(&format!("{name}.{part}"), bins * planes, width)?;
            Ok(weights.pack(&dense.with_inputs((0..planes * bins).map(|n| n % bins * planes + n / bins))))
        };
        Ok(Self { low: load("low", LOW_SPAN)?, high: load("high", HIGH_BAND_BINS)? })
    }

    /// Adds the projection of `planes` to the band states `x`.
    pub fn add_to(&self, planes: &[Plane], x: &mut [f32], scratch: &mut Scratch) {
        let (low_x, high_x) = x.split_at_mut(LOW_BANDS * self.low.outputs());
        let low = &mut scratch.hidden[..LOW_BANDS * self.low.inputs()];
        for (band, row) in low.chunks_exact_mut(self.low.inputs()).enumerate() {
            for (span, plane) in row.as_chunks_mut::<LOW_SPAN>().0.iter_mut().zip(planes) {
                if band == 0 {
                    span[..MARGIN].fill(0.0);
                    span[MARGIN..].copy_from_slice(&plane[..LOW_SPAN - MARGIN]);
                } else {
                    span.copy_from_slice(&plane[band * LOW_BAND_BINS - MARGIN..][..LOW_SPAN]);
                }
            }
        }
        self.low.add_to(scratch.input.of(low, self.low.inputs()), low_x);

        let high = &mut scratch.hidden[..HIGH_BANDS * self.high.inputs()];
        for (band, row) in high.chunks_exact_mut(self.high.inputs()).enumerate() {
            for (span, plane) in row.as_chunks_mut::<HIGH_BAND_BINS>().0.iter_mut().zip(planes) {
                span.copy_from_slice(&plane[LOW_BINS + band * HIGH_BAND_BINS..][..HIGH_BAND_BINS]);
            }
        }
        self.high.add_to(scratch.input.of(high, self.high.inputs()), high_x);
    }
}

pub struct MaskDecoder {
    low: [Matrix; 2],
    high: [Matrix; 2],
}

impl MaskDecoder {
    pub fn load(weights: &Weights, name: &str, width: usize) -> Result<Self> {
        let norm = weights.norm(&format!("{name}.norm"), width)?;
        let load = |part: &str, bins: usize| load_mlp(weights, &format!("{name}.{part}"), Some(&norm), width, 3 * bins);
        Ok(Self { low: load("low", LOW_BAND_BINS)?, high: load("high", HIGH_BAND_BINS)? })
    }

    pub fn apply(&self, x: &[f32], low_gain_bias: &[f32; LOW_BINS], mask: &mut ComplexBins, scratch: &mut Scratch) {
        let (low_x, high_x) = x.split_at(LOW_BANDS * self.low[0].inputs());
        let mut planes = [[0.0; BINS]; 3];
        Self::decode::<LOW_BAND_BINS>(&self.low, low_x, 0, &mut planes, scratch);
        Self::decode::<HIGH_BAND_BINS>(&self.high, high_x, LOW_BINS, &mut planes, scratch);
        scratch.cpu.add_scaled(&mut planes[0][..LOW_BINS], low_gain_bias, 1.0);
        scratch.cpu.bounded_mask(&planes, mask);
    }

    fn decode<const BAND_BINS: usize>(
        mlp: &[Matrix; 2],
        x: &[f32],
        first_bin: usize,
        planes: &mut [Plane; 3],
        scratch: &mut Scratch,
    ) {
        let mut space = [0.0; LOW_BANDS * (3 * LOW_BAND_BINS).next_multiple_of(LANES)];
        let bands = scratch.mlp(mlp, |input| input.normalised(x, mlp[0].inputs()), &mut space);
        for (band, row) in bands.chunks_exact(mlp[1].outputs()).enumerate() {
            for (plane, values) in planes.iter_mut().zip(row.as_chunks::<BAND_BINS>().0) {
                plane[first_bin + band * BAND_BINS..][..BAND_BINS].copy_from_slice(values);
            }
        }
    }
}
