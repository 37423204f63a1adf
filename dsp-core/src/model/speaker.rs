//! Pools an enrollment into what a model needs of a voice.

use super::{Enrolled, Model};
use crate::Profile;
use crate::kernels::Dense;
use crate::layers::{Norm, Weights};
use crate::signal::{BINS, FEATURES, MODEL_HOP, Observation, Observer, Plane, SPEECH_POWER, Stft};
use crate::{Cpu, Result};
use std::sync::Arc;

/// A voice as one [`Model`] hears it. It is cheap to make again from the [`Profile`], and never stored.
pub struct Speaker {
    model: Arc<Model>,
    pub(super) voice_print: Vec<f32>,
    pub(super) enrolled: Box<Enrolled>,
}

impl Speaker {
    /// Pools `profile` for `model`. This allocates, so it belongs off the audio thread.
    pub fn new(model: &Arc<Model>, profile: &Profile) -> Arc<Self> {
        Self::pool(model, &profile.levelled())
    }

    pub(super) fn pool(model: &Arc<Model>, speech: &[f32]) -> Arc<Self> {
        let scratch = &mut model.separator.layout().scratch(model.cpu);
        let voice_print = model.recogniser.enroll(speech, scratch);
        let enrolled = model.separator.enroll(speech, &voice_print, scratch);
        Arc::new(Self { model: model.clone(), voice_print, enrolled })
    }

    pub(crate) fn is_for(&self, model: &Arc<Model>) -> bool {
        Arc::ptr_eq(&self.model, model)
    }
}

/// Shows `visit` each frame of levelled speech, with a weight that is small in pauses. Returns the weights' sum.
pub fn study(cpu: Cpu, speech: &[f32], mut visit: impl FnMut(&Observation, &[Plane; FEATURES], f32)) -> f32 {
    let (mut stft, mut observer) = (Stft::new(MODEL_HOP), Observer::new(cpu, 1));
    let (mut spectrum, mut frame, mut features) =
        ([stft.empty_spectrum()], Observation::SILENT, [[0.0; BINS]; FEATURES]);
    let mut earlier: &[f32] = &[0.0; MODEL_HOP];
    let weights = speech.as_chunks::<MODEL_HOP>().0.iter().map(|hop| {
        stft.analyse([std::mem::replace(&mut earlier, hop), hop], &mut spectrum[0]);
        let power = observer.observe(&spectrum, &mut frame);
        let weight = power / (power + 0.03 * SPEECH_POWER) + 1e-6;
        cpu.features(&frame, &mut features);
        visit(&frame, &features, weight);
        weight
    });
    weights.sum()
}

/// The part of an MLP that follows the average over an enrollment, and its norm.
pub struct PoolOutput {
    project: Dense,
    norm: Norm,
}

impl PoolOutput {
    pub fn load(weights: &Weights, name: &str, hidden: usize, outputs: usize) -> Result<Self> {
        let project = weights.dense(&format!("{name}.project"), hidden, outputs)?;
        Ok(Self { project, norm: weights.norm(&format!("{name}_norm"), outputs)? })
    }

    pub fn apply(&self, cpu: Cpu, sum: &[f32], weight: f32) -> Vec<f32> {
        let mut pooled = self.project.apply(&sum.iter().map(|x| x / weight).collect::<Vec<_>>());
        self.norm.apply(cpu, &mut pooled);
        pooled
    }
}

/// The scale and the shift of every band, from each band's change of scale followed by its shift.
pub fn fusion(bands: impl Iterator<Item = Vec<f32>>) -> [Vec<f32>; 2] {
    let [mut scale, mut shift] = [Vec::new(), Vec::new()];
    for fused in bands {
        let (changes, shifts) = fused.split_at(fused.len() / 2);
        scale.extend(changes.iter().map(|change| 1.0 + change));
        shift.extend_from_slice(shifts);
    }
    [scale, shift]
}
