//! The running model of one stream: it hears the newest frame, and finishes the one that is due.

use super::bleed_gate::BleedGate;
use super::judge::JudgeState;
use super::recogniser::{EVIDENCE, Evidence, RecogniserState};
use super::{Heard, Model, Speaker, Stream, Turn};
use crate::kernels::{Floats, zeros};
use crate::layers::{BiLstmScratch, Scratch};
use crate::signal::{BINS, ComplexBins, FEATURES, Observation, Plane, Spectrum};
use std::sync::Arc;

pub struct Network {
    model: Arc<Model>,
    scratch: Scratch,
    features: [Plane; FEATURES],
    recogniser: RecogniserState,
    stream: Box<dyn Stream>,
    /// The states of the frames that are being gathered into a chunk.
    gathering: Floats,
    /// The states of the last whole chunk, after the lookahead.
    ready: Floats,
    lookahead: Vec<BiLstmScratch>,
    /// Per place in the chunk. A frame from before the voice last changed has none, and is muted.
    evidence: Vec<Option<Evidence>>,
    judge: JudgeState,
    gate: BleedGate,
    /// The place of a waiting frame with which the judge starts anew.
    restart_slot: Option<usize>,
    pub mask: ComplexBins,
    /// The probability that the enrolled voice speaks in the last frame.
    pub activity: f32,
}

impl Network {
    pub fn new(model: Arc<Model>, channels: usize) -> Self {
        let (cpu, layout) = (model.cpu, model.separator.layout());
        Self {
            scratch: layout.scratch(cpu),
            features: [[0.0; BINS]; FEATURES],
            recogniser: model.recogniser.new_state(),
            stream: model.separator.clone().start(cpu, channels),
            gathering: zeros(layout.chunk * layout.frame()),
            ready: zeros(layout.chunk * layout.frame()),
            lookahead: model.lookahead.iter().map(|layer| layer.new_scratch(cpu, layout.chunk, layout.bands)).collect(),
            evidence: vec![None; layout.chunk],
            judge: model.judge.new_state(cpu),
            gate: BleedGate::default(),
            restart_slot: None,
            mask: ComplexBins::ZERO,
            activity: 0.0,
            model,
        }
    }

    pub fn model(&self) -> &Arc<Model> {
        &self.model
    }

    /// Forgets what it heard before the frame in `slot`, all but the owner's level, and still finishes waiting frames.
    pub fn restart(&mut self, slot: usize) {
        self.recogniser.clear();
        self.stream.forget();
        // A fresh judge that first saw those frames would doubt the owner's first word.
        self.restart_slot = Some(slot);
    }

    /// Forgets whom it has been following, and mutes the frames that are waiting.
    pub fn forget(&mut self) {
        self.recogniser.clear();
        self.stream.forget();
        self.judge.clear();
        self.gate = BleedGate::default();
        self.restart_slot = None;
        self.gathering.fill(0.0);
        self.evidence.fill(None);
        (self.mask, self.activity) = (ComplexBins::ZERO, 0.0);
    }

    /// How many calls of [`Self::hear`] take in a frame, and how many of [`Self::finish`] give its mask.
    pub fn steps(&self) -> [usize; 2] {
        let [before, after] = self.stream.steps();
        [1 + before, after]
    }

    /// Works on the newest frame, which has the place `slot` in its chunk.
    pub fn hear(
        &mut self,
        step: usize,
        spectra: &[Spectrum],
        observation: &Observation,
        slot: usize,
        speaker: &Speaker,
    ) {
        let (model, scratch) = (&*self.model, &mut self.scratch);
        let evidence = self.evidence[slot].get_or_insert([0.0; EVIDENCE]);
        if step == 0 {
            model.cpu.features(observation, &mut self.features);
            let (compared, impression) =
                model.recogniser.compare(&self.features, &speaker.voice_print, &mut self.recogniser, scratch);
            *evidence = compared;
            self.gate.hear(observation.level * model.cpu.sum(&observation.power) / BINS as f32, impression);
        } else {
            let size = model.separator.layout().frame();
            let turn =
                Turn { slot, x: &mut self.gathering[slot * size..][..size], enrolled: &*speaker.enrolled, scratch };
            self.stream.before_lookahead(
                step - 1,
                &Heard { spectra, observation, features: &self.features, evidence },
                turn,
            );
        }
    }

    /// Lets the frames of the chunk that has just been completed see one another.
    pub fn look_ahead(&mut self) {
        std::mem::swap(&mut self.gathering, &mut self.ready);
        for (layer, own) in self.model.lookahead.iter().zip(&mut self.lookahead) {
            layer.apply(&mut self.ready, own, &mut self.scratch);
        }
    }

    pub fn finish(&mut self, step: usize, slot: usize, looked_ahead: bool, speaker: &Speaker) {
        let Some(evidence) = &self.evidence[slot] else { return };
        let size = self.model.separator.layout().frame();
        let x = &mut (if looked_ahead { &mut self.ready } else { &mut self.gathering })[slot * size..][..size];
        let turn = Turn { slot, x, enrolled: &*speaker.enrolled, scratch: &mut self.scratch };
        self.stream.after_lookahead(step, looked_ahead, &mut self.mask, turn);
        if step + 1 == self.stream.steps()[1] {
            if self.restart_slot.take_if(|first| *first == slot).is_some() {
                self.judge.clear();
            }
            let activity = self.model.judge.apply(x, evidence, &mut self.mask, &mut self.judge, &mut self.scratch);
            self.activity = self.gate.apply(&mut self.mask, activity);
        }
    }
}
