//! The block that every pass shares. Its recurrent work is on a coarse grid: every second frame and band.

use super::Sizes;
use crate::kernels::{Floats, Matrix, zeros};
use crate::layers::{
    Attention, AttentionState, Axis, Convolution, ConvolutionState, Depthwise, GroupedSru, History, Norm, Scratch,
    SruState, Weights,
};
use crate::{Cpu, Result};

/// The parts in which a pass runs.
pub const PARTS: usize = 4;
const BAND_WINDOW: usize = 8;

/// Lets a context gate a local state and add to it.
struct Merge {
    local: Depthwise,
    from_context: [Depthwise; 2],
}

impl Merge {
    fn load(weights: &Weights, name: &str, width: usize) -> Result<Self> {
        let load = |part: &str| Depthwise::load(weights, &format!("{name}.{part}"), width);
        Ok(Self { local: load("local")?, from_context: [load("gate")?, load("shift")?] })
    }

    /// Makes the gate and the shift, which then serve both fine frames of a coarse one.
    fn read(&self, context: &History, held: &mut [Floats; 2]) {
        self.from_context.iter().zip(held).for_each(|(layer, held)| layer.apply(context, held));
    }

    fn apply(&self, cpu: Cpu, local: &History, [gate, shift]: &[Floats; 2], width: usize, out: &mut [f32]) {
        self.local.apply(local, out);
        cpu.gate_and_shift(out, gate, shift, width);
    }
}

pub struct Block {
    hidden: usize,
    scale: Vec<f32>,
    shift: Vec<f32>,
    skip_slope: f32,
    narrow: Matrix,
    narrow_norm: Norm,
    narrow_slope: f32,
    fine: Depthwise,
    coarse: Depthwise,
    across_bands: GroupedSru,
    spread: Convolution,
    along_time: GroupedSru,
    attention: Attention,
    merge_fine: Merge,
    merge_coarse: Merge,
    merge_both: Merge,
    widen: Matrix,
}

/// What one pass carries from frame to frame.
pub struct PassState {
    narrowed: History,
    fine: History,
    merged_fine: History,
    coarse: History,
    context: History,
    merged_coarse: History,
    /// The gate and shift of the two merges on the fine grid.
    held: [[Floats; 2]; 2],
    along_time: SruState,
    attention: AttentionState,
}

impl PassState {
    pub fn clear(&mut self) {
        [&mut self.narrowed, &mut self.fine, &mut self.merged_fine].into_iter().for_each(History::clear);
        [&mut self.coarse, &mut self.context, &mut self.merged_coarse].into_iter().for_each(History::clear);
        self.held.as_flattened_mut().iter_mut().for_each(|held| held.fill(0.0));
        self.along_time.clear();
        self.attention.clear();
    }
}

/// What the passes use in turn.
pub struct BlockScratch {
    context: Floats,
    spare: [Floats; 2],
    across_bands: SruState,
    spread: ConvolutionState,
}

impl Block {
    pub fn load(weights: &Weights, sizes: &Sizes) -> Result<Self> {
        let &Sizes { channels, hidden, sru_layers, .. } = sizes;
        let sru = |name, axis| GroupedSru::load(weights, name, hidden, sru_layers, axis);
        Ok(Self {
            hidden,
            scale: weights.tensor("block.scale", &[channels])?,
            shift: weights.tensor("block.shift", &[channels])?,
            skip_slope: weights.slope("block.skip_activation")?,
            narrow: weights.matrix("block.narrow", channels, hidden)?,
            narrow_norm: weights.norm("block.narrow_norm", hidden)?,
            narrow_slope: weights.slope("block.narrow_activation")?,
            fine: Depthwise::load(weights, "block.fine", hidden)?,
            coarse: Depthwise::load(weights, "block.coarse", hidden)?,
            across_bands: sru("block.across_bands", Axis::Bands(BAND_WINDOW))?,
            spread: Convolution::load(weights, "block.spread", [1, BAND_WINDOW], hidden, hidden)?,
            along_time: sru("block.along_time", Axis::Time)?,
            attention: Attention::load(weights, "block.attention", hidden, sizes.bands() / 2)?,
            merge_fine: Merge::load(weights, "block.merge_fine", hidden)?,
            merge_coarse: Merge::load(weights, "block.merge_coarse", hidden)?,
            merge_both: Merge::load(weights, "block.merge_both", hidden)?,
            widen: weights.matrix("block.widen", hidden, channels)?,
        })
    }

    pub fn new_state(&self, sizes: &Sizes) -> PassState {
        let (bands, coarse_bands) = (sizes.bands(), sizes.bands() / 2);
        let [narrowed, fine, merged_fine] = [bands; 3].map(|bands| History::new(bands, self.hidden));
        let [coarse, context, merged_coarse] = [coarse_bands; 3].map(|bands| History::new(bands, self.hidden));
        PassState {
            narrowed,
            fine,
            merged_fine,
            coarse,
            context,
            merged_coarse,
            held: [[coarse_bands * self.hidden; 2]; 2].map(|sizes| sizes.map(zeros)),
            along_time: self.along_time.new_state(coarse_bands),
            attention: self.attention.new_state(coarse_bands, sizes.attention_frames),
        }
    }

    pub fn new_scratch(&self, cpu: Cpu, sizes: &Sizes) -> BlockScratch {
        let bands = sizes.bands() / 2;
        BlockScratch {
            context: zeros(bands * self.hidden),
            spare: [bands * self.hidden; 2].map(zeros),
            across_bands: self.across_bands.new_state(bands),
            spread: self.spread.new_state(cpu, bands),
        }
    }

    /// Runs one of the [`PARTS`] of a pass over the frame `x`.
    pub fn apply(
        &self,
        part: usize,
        is_coarse_frame: bool,
        x: &mut [f32],
        pass: &mut PassState,
        own: &mut BlockScratch,
        scratch: &mut Scratch,
    ) {
        match part {
            0 => self.narrow(x, pass, scratch),
            1 if is_coarse_frame => self.follow_bands(pass, own, scratch),
            2 if is_coarse_frame => self.follow_time(pass, own, scratch),
            3 => self.widen(x, pass, scratch),
            _ => {}
        }
    }

    fn narrow(&self, x: &mut [f32], pass: &mut PassState, scratch: &mut Scratch) {
        let cpu = scratch.cpu;
        cpu.modulate(x, &self.scale, &self.shift);
        cpu.prelu(x, self.skip_slope);
        let narrowed = self.narrow.apply(scratch.input.of(x, self.narrow.inputs()), pass.narrowed.advance());
        self.narrow_norm.apply(cpu, narrowed);
        cpu.prelu(narrowed, self.narrow_slope);
        self.fine.apply(&pass.narrowed, pass.fine.advance());
    }

    fn follow_bands(&self, pass: &mut PassState, own: &mut BlockScratch, scratch: &mut Scratch) {
        self.coarse.apply(&pass.fine, pass.coarse.advance());
        own.context.copy_from_slice(pass.coarse.frame(0));
        for age in 0..2 {
            for (band, fine) in pass.fine.frame(age).chunks_exact(self.hidden).enumerate() {
                scratch.cpu.add_scaled(&mut own.context[band / 2 * self.hidden..][..self.hidden], fine, 0.25);
            }
        }
        let across = self.across_bands.apply(&own.context, &mut own.across_bands, &mut own.spare[0], scratch);
        self.spread.add_to(across, &mut own.spread, &mut own.context);
    }

    fn follow_time(&self, pass: &mut PassState, own: &mut BlockScratch, scratch: &mut Scratch) {
        let along = self.along_time.apply(&own.context, &mut pass.along_time, &mut own.spare[0], scratch);
        scratch.cpu.add_scaled(&mut own.context, along, 1.0);
        self.attention.apply(&mut own.context, &mut pass.attention, scratch);
        pass.context.advance().copy_from_slice(&own.context);

        self.merge_fine.read(&pass.context, &mut pass.held[0]);
        self.merge_coarse.read(&pass.context, &mut own.spare);
        self.merge_coarse.apply(scratch.cpu, &pass.coarse, &own.spare, self.hidden, pass.merged_coarse.advance());
        self.merge_both.read(&pass.merged_coarse, &mut pass.held[1]);
    }

    fn widen(&self, x: &mut [f32], pass: &mut PassState, scratch: &mut Scratch) {
        let (cpu, merged) = (scratch.cpu, &mut scratch.hidden[..pass.fine.frame(0).len()]);
        self.merge_fine.apply(cpu, &pass.fine, &pass.held[0], self.hidden, pass.merged_fine.advance());
        self.merge_both.apply(cpu, &pass.merged_fine, &pass.held[1], self.hidden, merged);
        cpu.add_scaled(merged, pass.fine.frame(0), 1.0);
        self.widen.add_to(scratch.input.of(merged, self.hidden), x);
    }
}
