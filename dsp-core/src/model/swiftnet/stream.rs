//! SwiftNet on one stream. The encoder comes before the lookahead, and all passes after it.

use super::block::{BlockScratch, PARTS, PassState};
use super::{Owner, SwiftNet};
use crate::Cpu;
use crate::kernels::{Floats, zeros};
use crate::layers::ConvolutionState;
use crate::model::{Heard, Stream, Turn};
use crate::signal::{BINS, ComplexBins};
use std::sync::Arc;

pub struct Running {
    model: Arc<SwiftNet>,
    features: Floats,
    encoder: ConvolutionState,
    /// The encoder's output per place in the chunk, which the mask is applied to.
    encoded: Vec<Floats>,
    /// The input of the first pass, which every later one is given again.
    base: Floats,
    passes: Vec<PassState>,
    block: BlockScratch,
    is_coarse_frame: bool,
    decoder: ConvolutionState,
    decoded: Floats,
}

impl Running {
    pub fn new(model: Arc<SwiftNet>, cpu: Cpu) -> Self {
        let (sizes, bands) = (&model.sizes, model.sizes.bands());
        Self {
            features: zeros(bands * model.encoder.widths()[0]),
            encoder: model.encoder.new_state(cpu, bands),
            encoded: vec![zeros(bands * sizes.channels); sizes.chunk],
            base: zeros(bands * sizes.channels),
            passes: (0..sizes.passes).map(|_| model.block.new_state(sizes)).collect(),
            block: model.block.new_scratch(cpu, sizes),
            is_coarse_frame: true,
            decoder: model.decoder.new_state(cpu, bands),
            decoded: zeros(bands * model.decoder.widths()[1]),
            model,
        }
    }

    fn decode(&mut self, mask: &mut ComplexBins, Turn { slot, x, scratch, .. }: Turn) {
        let (model, cpu) = (&*self.model, scratch.cpu);
        let (channels, bins) = (model.sizes.channels, model.sizes.band_bins);
        self.base.copy_from_slice(x);
        cpu.prelu(&mut self.base, model.mask_slope);
        let masked = model.mask.apply(scratch.input.of(&self.base, channels), &mut scratch.hidden);
        cpu.prelu(masked, 0.0);
        cpu.multiply_complex(masked, &self.encoded[slot], channels);
        self.decoded.fill(0.0);
        model.decoder.add_to(masked, &mut self.decoder, &mut self.decoded);

        let mut planes = [[0.0; BINS]; 3];
        for (band, row) in self.decoded.chunks_exact(model.decoder.widths()[1]).enumerate() {
            for (plane, values) in planes.iter_mut().zip(row.chunks_exact(bins)) {
                plane[band * bins..][..bins].copy_from_slice(values);
            }
        }
        cpu.bounded_mask(&planes, mask);
        self.is_coarse_frame ^= true;
    }
}

impl Stream for Running {
    fn steps(&self) -> [usize; 2] {
        [1, PARTS * self.passes.len() + 1]
    }

    fn before_lookahead(&mut self, _step: usize, heard: &Heard, Turn { slot, x, scratch, .. }: Turn) {
        let (model, encoded) = (&*self.model, &mut self.encoded[slot]);
        model.in_bands(heard.features, &mut self.features);
        encoded.fill(0.0);
        model.encoder.add_to(&self.features, &mut self.encoder, encoded);
        x.copy_from_slice(encoded);
        model.bottleneck_norm.apply(scratch.cpu, x);
        scratch.cpu.prelu(x, 0.0);
        model.bottleneck.apply(scratch.input.of(x, model.sizes.channels), x);
    }

    fn after_lookahead(&mut self, step: usize, _looked_ahead: bool, mask: &mut ComplexBins, turn: Turn) {
        let Some(Owner([scale, shift])) = turn.enrolled.downcast_ref() else { return };
        let Some(pass) = self.passes.get_mut(step / PARTS) else { return self.decode(mask, turn) };
        let Turn { slot, x, scratch, .. } = turn;
        if step == 0 {
            // It may start at any place in a chunk, but was trained with the coarse frames at the even ones.
            if self.model.sizes.chunk.is_multiple_of(2) {
                self.is_coarse_frame = slot.is_multiple_of(2);
            }
            self.base.copy_from_slice(x);
        } else if step.is_multiple_of(PARTS) {
            scratch.cpu.add_scaled(x, &self.base, 1.0);
        }
        self.model.block.apply(step % PARTS, self.is_coarse_frame, x, pass, &mut self.block, scratch);
        if step + 1 == PARTS {
            scratch.cpu.modulate(x, scale, shift);
        }
    }

    fn forget(&mut self) {
        self.encoder.clear();
        self.passes.iter_mut().for_each(PassState::clear);
        self.decoder.clear();
        self.is_coarse_frame = true;
    }
}
