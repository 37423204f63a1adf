//! SwiftNet-Lookahead, made causal: its weights and enrollment here, the block and the running network beside them.

mod block;
mod sizes;
mod stream;

use super::speaker::{PoolOutput, fusion, study};
use super::{Enrolled, Layout, Separator, Stream};
use crate::kernels::{Dense, Matrix, zeros};
use crate::layers::{Convolution, Norm, Scratch, Weights};
use crate::signal::{FEATURES, Plane};
use crate::{Cpu, Result};
use block::Block;
use sizes::Sizes;
use std::sync::Arc;

pub struct SwiftNet {
    pub sizes: Sizes,
    encoder: Convolution,
    bottleneck_norm: Norm,
    bottleneck: Matrix,
    block: Block,
    pool: Matrix,
    pool_output: PoolOutput,
    fuse_bands: Dense,
    fuse_print: Dense,
    mask_slope: f32,
    mask: Matrix,
    decoder: Convolution,
}

/// The scale and shift of every band after the first pass.
struct Owner([Vec<f32>; 2]);

impl SwiftNet {
    pub fn load(weights: &Weights, print_width: usize) -> Result<Self> {
        let sizes = Sizes::load(weights)?;
        let (channels, inputs) = (sizes.channels, sizes.band_bins * FEATURES);
        Ok(Self {
            encoder: Convolution::load(weights, "encoder", [3, 3], inputs, channels)?,
            bottleneck_norm: weights.norm("bottleneck_norm", channels)?,
            bottleneck: weights.matrix("bottleneck", channels, channels)?,
            block: Block::load(weights, &sizes)?,
            pool: weights.pack(&weights.dense("pool.expand", inputs, 2 * channels)?.padded()),
            pool_output: PoolOutput::load(weights, "pool", 2 * channels, channels)?,
            fuse_bands: weights.dense("fuse_bands", channels, 2 * channels)?,
            fuse_print: weights.dense("fuse_print", print_width, 2 * channels)?,
            mask_slope: weights.slope("mask_activation")?,
            mask: weights.matrix("mask", channels, channels)?,
            decoder: Convolution::load(weights, "decoder", [3, 3], channels, 3 * sizes.band_bins)?,
            sizes,
        })
    }

    /// A row per band, with its bins' features interleaved. The rows' padding is left as it is.
    fn in_bands(&self, features: &[Plane; FEATURES], rows: &mut [f32]) {
        let bins = self.sizes.band_bins;
        for (band, row) in rows.chunks_exact_mut(self.pool.inputs()).enumerate() {
            for (bin, values) in row.as_chunks_mut().0[..bins].iter_mut().enumerate() {
                *values = features.each_ref().map(|plane| plane[band * bins + bin]);
            }
        }
    }
}

impl Separator for SwiftNet {
    fn layout(&self) -> Layout {
        Layout { chunk: self.sizes.chunk, bands: self.sizes.bands(), width: self.sizes.channels }
    }

    fn enroll(&self, speech: &[f32], voice_print: &[f32], scratch: &mut Scratch) -> Box<Enrolled> {
        let (cpu, bands) = (scratch.cpu, self.sizes.bands());
        let (mut rows, mut sums) = (zeros(bands * self.pool.inputs()), zeros(bands * self.pool.outputs()));
        let total_weight = study(cpu, speech, |_, features, weight| {
            self.in_bands(features, &mut rows);
            scratch.add_expanded(&self.pool, &rows, weight, &mut sums);
        });
        let mut print = voice_print.to_vec();
        cpu.unit_length(&mut print);
        let voice = self.fuse_print.apply(&Vec::from_iter(print.iter().map(|x| x * (print.len() as f32).sqrt())));
        Box::new(Owner(fusion(sums.chunks(self.pool.outputs()).map(|sum| {
            let mut fused = self.fuse_bands.apply(&self.pool_output.apply(cpu, sum, total_weight));
            cpu.add_scaled(&mut fused, &voice, 1.0);
            fused
        }))))
    }

    fn start(self: Arc<Self>, cpu: Cpu, _channels: usize) -> Box<dyn Stream> {
        Box::new(stream::Running::new(self, cpu))
    }
}
