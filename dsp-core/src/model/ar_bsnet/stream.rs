//! AR-BSNet on one stream. All but the last decoding and the refiner comes before the lookahead.

use super::guide::GuideState;
use super::refiner::RefinerState;
use super::{ArBsNet, Owner};
use crate::Cpu;
use crate::kernels::{Floats, zeros};
use crate::layers::{BANDS, BiLstmScratch, LOW_BINS, LstmState, Scratch};
use crate::model::recogniser::EVIDENCE;
use crate::model::{Heard, STUDIO_CHUNK, Stream, Turn};
use crate::signal::{BINS, ComplexBins, FEATURES, Observation, Plane};
use std::sync::Arc;

pub struct Running {
    model: Arc<ArBsNet>,
    /// Of the newest frame.
    timbre: Floats,
    shape: Plane,
    whole_frame: Floats,
    blocks: Vec<(BiLstmScratch, LstmState)>,
    guide: GuideState,
    /// Per place in the chunk: the owner's expected comb less the other voice's, for the mask's gain.
    gain_biases: [[f32; LOW_BINS]; STUDIO_CHUNK],
    /// The newest frame's mask without the lookahead, and the one before it.
    masks: [ComplexBins; 2],
    output: Observation,
    output_features: [Plane; FEATURES],
    /// The last output frame, encoded; there is none at the start.
    fed_back: Floats,
    has_output: bool,
    refiner: RefinerState,
}

impl Running {
    pub fn new(model: Arc<ArBsNet>, cpu: Cpu, channels: usize) -> Self {
        let blocks = model.blocks.iter().map(|block| {
            (block.across_bands.new_scratch(cpu, block.bands, 1), block.along_time.lstm.new_state(cpu, block.bands))
        });
        Self {
            timbre: zeros(model.timbre[1].outputs()),
            shape: [0.0; BINS],
            whole_frame: zeros(model.width),
            blocks: blocks.collect(),
            guide: model.guide.new_state(cpu),
            gain_biases: [[0.0; LOW_BINS]; STUDIO_CHUNK],
            masks: [ComplexBins::ZERO; 2],
            output: Observation::SILENT,
            output_features: [[0.0; BINS]; FEATURES],
            fed_back: zeros(BANDS * model.width),
            has_output: false,
            refiner: model.refiner.new_state(channels),
            model,
        }
    }

    fn gather_cues(&mut self, heard: &Heard, x: &mut [f32], owner: &Owner, scratch: &mut Scratch) {
        let (model, cpu) = (&*self.model, scratch.cpu);
        model.encode(heard.features, x, scratch);
        scratch.mlp(&model.timbre, |input| input.of(&heard.features[1], BINS), &mut self.timbre);
        scratch.mlp(&model.evidence, |input| input.of(heard.evidence, EVIDENCE), &mut self.whole_frame);
        cpu.add_scaled(&mut self.whole_frame, &model.loudness, heard.observation.loudness());
        cpu.add_scaled(x, &self.whole_frame, 1.0);

        cpu.spectral_shape(&heard.observation.power, &mut self.shape);
        let attention = owner.cue_keys.apply(scratch.input.of(&self.shape, BINS), &mut scratch.hidden);
        cpu.softmax(attention, model.cue_sharpness);
        let recalled = owner.cue_values.apply(scratch.input.of(attention, attention.len()), &mut scratch.hidden);
        let mut cue = [[0.0; BINS]; 2];
        cpu.add_scaled(cue.as_flattened_mut(), recalled, 10.0);
        cpu.add_scaled(&mut cue[1], &self.shape, -10.0);
        model.cue.add_to(&cue, x, scratch);
        if self.has_output {
            model.feedback.add_to(scratch.input.of(&self.fed_back, model.width), x);
        }
    }

    fn half_block(&mut self, half: usize, x: &mut [f32], owner: &Owner, scratch: &mut Scratch) {
        let (block, (across_bands, along_time)) = (&self.model.blocks[half / 2], &mut self.blocks[half / 2]);
        let x = &mut x[..block.bands * self.model.width];
        if half.is_multiple_of(2) {
            let [scale, shift] = &owner.fusions[half / 2];
            scratch.cpu.modulate(x, scale, shift);
            block.across_bands.apply(x, across_bands, scratch);
        } else {
            block.along_time.apply(x, along_time, scratch);
        }
    }

    fn feed_back(&mut self, heard: &Heard, turn: Turn) {
        self.masks.swap(0, 1);
        let [mask, earlier_mask] = &mut self.masks;
        self.model.decoder.apply(turn.x, &self.gain_biases[turn.slot], mask, turn.scratch);
        self.refiner.remember(heard.spectra, heard.observation.level, &mask.re);
        heard.observation.masked(mask, earlier_mask, &mut self.output);
        turn.scratch.cpu.features(&self.output, &mut self.output_features);
        self.model.encode(&self.output_features, &mut self.fed_back, turn.scratch);
        self.has_output = true;
    }
}

impl Stream for Running {
    fn steps(&self) -> [usize; 2] {
        [2 * self.blocks.len() + 3, 2]
    }

    fn before_lookahead(&mut self, step: usize, heard: &Heard, turn: Turn) {
        let Some(owner) = turn.enrolled.downcast_ref() else { return };
        match step {
            0 => self.gather_cues(heard, turn.x, owner, turn.scratch),
            1 | 2 => self.half_block(step - 1, turn.x, owner, turn.scratch),
            3 => {
                self.gain_biases[turn.slot] =
                    self.model.guide.apply(turn.x, &self.shape, &self.timbre, owner, &mut self.guide, turn.scratch);
            }
            _ if step + 1 < self.steps()[0] => self.half_block(step - 2, turn.x, owner, turn.scratch),
            _ => self.feed_back(heard, turn),
        }
    }

    fn after_lookahead(&mut self, step: usize, looked_ahead: bool, mask: &mut ComplexBins, turn: Turn) {
        if step == 1 {
            let age = if looked_ahead { STUDIO_CHUNK - 1 } else { 0 };
            self.model.refiner.apply(turn.x, age, mask, &mut self.refiner, turn.scratch);
        } else if looked_ahead {
            self.model.decoder.apply(turn.x, &self.gain_biases[turn.slot], mask, turn.scratch);
        } else {
            mask.clone_from(&self.masks[0]);
        }
    }

    fn forget(&mut self) {
        self.blocks.iter_mut().for_each(|(_, state)| state.clear());
        self.guide.clear();
        self.refiner.clear();
        (self.has_output, self.masks[0]) = (false, ComplexBins::ZERO);
    }
}
