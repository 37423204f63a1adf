//! The running network of one stream, in steps small enough to spread over a host's callbacks.

use super::guide::GuideState;
use super::{Model, Speaker};
use crate::kernels::{Floats, LANES, zeros};
use crate::layers::{BANDS, BiLstmScratch, LstmState, Scratch};
use crate::signal::{BINS, ComplexBins, FEATURES, Observation, Plane};
use std::sync::Arc;

/// The frames that the lookahead sees together.
pub const CHUNK: usize = 4;

pub struct Network {
    model: Arc<Model>,
    scratch: Scratch,
    /// The band states of the frames that are being gathered into a chunk.
    encoded: Floats,
    /// The band states of the last whole chunk, after the lookahead.
    ready: Floats,
    lookahead: BiLstmScratch,
    /// The timbre of the frames between encoding and separating.
    timbres: [Floats; CHUNK],
    /// The frame that is being separated.
    x: Floats,
    shape: Plane,
    features: [Plane; FEATURES],
    blocks: Vec<(BiLstmScratch, LstmState)>,
    guide: GuideState,
    output: Observation,
    /// The last output frame, encoded; there is none at the start.
    fed_back: Floats,
    has_output: bool,
    earlier_mask: ComplexBins,
    pub mask: ComplexBins,
    /// The probability that the enrolled voice speaks in the last frame.
    pub activity: f32,
}

impl Network {
    pub fn new(model: Arc<Model>) -> Self {
        let (cpu, frame) = (model.cpu, BANDS * model.width);
        let blocks = model.blocks.iter();
        Self {
            scratch: Scratch::new(cpu),
            encoded: zeros(CHUNK * frame),
            ready: zeros(CHUNK * frame),
            lookahead: model.lookahead.new_scratch(cpu, CHUNK, BANDS),
            timbres: std::array::from_fn(|_| zeros(model.timbre[1].outputs())),
            x: zeros(frame),
            shape: [0.0; BINS],
            features: [[0.0; BINS]; FEATURES],
            blocks: blocks
                .map(|block| {
                    (block.across_bands.new_scratch(cpu, BANDS, 1), block.along_time.lstm.new_state(cpu, BANDS))
                })
                .collect(),
            guide: model.guide.new_state(cpu),
            output: Observation::SILENT,
            fed_back: zeros(frame),
            has_output: false,
            earlier_mask: ComplexBins::ZERO,
            mask: ComplexBins::ZERO,
            activity: 0.0,
            model,
        }
    }

    pub fn model(&self) -> &Arc<Model> {
        &self.model
    }

    /// Forgets whom it has been following.
    pub fn forget(&mut self) {
        self.blocks.iter_mut().for_each(|(_, state)| state.clear());
        self.guide.clear();
        (self.has_output, self.earlier_mask, self.activity) = (false, ComplexBins::ZERO, 0.0);
    }

    /// Takes in the frame at place `slot` of its chunk. This needs no voice.
    pub fn encode(&mut self, frame: &Observation, slot: usize) {
        let (model, size) = (&*self.model, self.x.len());
        let x = &mut self.encoded[slot * size..][..size];
        model.cpu.features(frame, &mut self.features);
        model.encode(&self.features, x, &mut self.scratch);
        model.cpu.add_scaled(x, &model.loudness, frame.loudness);
        self.scratch.mlp(&model.timbre, |input| input.of(&self.features[1], BINS), &mut self.timbres[slot]);
    }

    /// Lets the frames of the chunk that has just been completed see one another.
    pub fn look_ahead(&mut self) {
        std::mem::swap(&mut self.encoded, &mut self.ready);
        self.model.lookahead.apply(&mut self.ready, &mut self.lookahead, &mut self.scratch);
    }

    /// How many calls of [`Self::separate`] turn a frame into its mask.
    pub fn steps(&self) -> usize {
        2 * self.blocks.len() + 3
    }

    pub fn separate(&mut self, step: usize, frame: &Observation, slot: usize, looked_ahead: bool, speaker: &Speaker) {
        match step {
            0 => self.gather_cues(frame, slot, looked_ahead, speaker),
            1 | 2 => self.half_block(step - 1, speaker),
            3 => self.model.guide.apply(
                &mut self.x,
                &self.shape,
                &self.timbres[slot],
                speaker,
                &mut self.guide,
                &mut self.scratch,
            ),
            _ if step + 1 < self.steps() => self.half_block(step - 2, speaker),
            _ => self.decode(frame),
        }
    }

    fn gather_cues(&mut self, frame: &Observation, slot: usize, looked_ahead: bool, speaker: &Speaker) {
        let (model, scratch, size) = (&*self.model, &mut self.scratch, self.x.len());
        self.x.copy_from_slice(&(if looked_ahead { &self.ready } else { &self.encoded })[slot * size..][..size]);
        model.cpu.spectral_shape(&frame.power, &mut self.shape);
        let attention = speaker.cue_keys.apply(scratch.input.of(&self.shape, BINS), &mut scratch.hidden);
        model.cpu.softmax(attention, model.cue_sharpness);
        let recalled = speaker.cue_values.apply(scratch.input.of(attention, attention.len()), &mut scratch.hidden);
        let mut cue = [[0.0; BINS]; 2];
        model.cpu.add_scaled(cue.as_flattened_mut(), recalled, 10.0);
        model.cpu.add_scaled(&mut cue[1], &self.shape, -10.0);
        model.cue.add_to(&cue, &mut self.x, scratch);
        if self.has_output {
            model.feedback.add_to(scratch.input.of(&self.fed_back, model.width), &mut self.x);
        }
    }

    fn half_block(&mut self, half: usize, speaker: &Speaker) {
        let (block, (across_bands, along_time)) = (&self.model.blocks[half / 2], &mut self.blocks[half / 2]);
        if half.is_multiple_of(2) {
            let [scale, shift] = &speaker.fusions[half / 2];
            self.model.cpu.modulate(&mut self.x, scale, shift);
            block.across_bands.apply(&mut self.x, across_bands, &mut self.scratch);
        } else {
            block.along_time.apply(&mut self.x, along_time, &mut self.scratch);
        }
    }

    fn decode(&mut self, frame: &Observation) {
        let (model, scratch) = (&*self.model, &mut self.scratch);
        model.decoder.apply(&self.x, &self.guide.gain_bias, &mut self.mask, scratch);

        let (mean, mut logit) = (&mut scratch.hidden[..model.width], [0.0; LANES]);
        mean.fill(0.0);
        self.x.chunks_exact(model.width).for_each(|band| model.cpu.add_scaled(mean, band, 1.0 / BANDS as f32));
        model.activity.apply(scratch.input.normalised(mean, model.width), &mut logit);
        self.activity = 1.0 / (1.0 + (-logit[0]).exp());

        frame.masked(&self.mask, &self.earlier_mask, &mut self.output);
        self.earlier_mask.clone_from(&self.mask);
        model.cpu.features(&self.output, &mut self.features);
        model.encode(&self.features, &mut self.fed_back, scratch);
        self.has_output = true;
    }
}
