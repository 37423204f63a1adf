//! Pools an enrollment into what the network needs of a voice.

use super::guide::PITCHES;
use super::{Model, PoolOutput};
use crate::Profile;
use crate::kernels::{Dense, Floats, LANES, Matrix, zeros};
use crate::layers::{BANDS, Scratch};
use crate::signal::{BINS, FEATURES, MODEL_HOP, Observation, Observer, SPEECH_POWER, Stft};
use std::sync::Arc;

/// The spectral cue attends to at most this many frames, so a longer enrollment costs no more to run.
const MOST_CUE_FRAMES: usize = 320;

/// A voice as one [`Model`] hears it. It is cheap to make again from the [`Profile`], and never stored.
pub struct Speaker {
    model: Arc<Model>,
    /// Each block's scale and shift of every band.
    pub(super) fusions: Vec<[Floats; 2]>,
    pub(super) timbre: Vec<f32>,
    pub(super) log_pitches: [f32; PITCHES],
    pub(super) guide_input: Vec<f32>,
    pub(super) cue_keys: Matrix,
    pub(super) cue_values: Matrix,
}

impl PoolOutput {
    fn apply(&self, sum: &[f32], weight: f32) -> Vec<f32> {
        self.norm.apply(&self.project.apply(&sum.iter().map(|x| x / weight).collect::<Vec<_>>()))
    }
}

impl Speaker {
    /// Pools `profile` for `model`. This allocates, so it belongs off the audio thread.
    pub fn new(model: &Arc<Model>, profile: &Profile) -> Arc<Self> {
        Self::pool(model, &profile.levelled())
    }

    pub(super) fn pool(model: &Arc<Model>, speech: &[f32]) -> Arc<Self> {
        let cpu = model.cpu;
        let (mut stft, mut observer, mut scratch) = (Stft::new(MODEL_HOP), Observer::new(cpu, 1), Scratch::new(cpu));
        let (mut spectrum, mut frame) = ([stft.empty_spectrum()], Observation::SILENT);
        let (mut features, mut shape, mut x) = ([[0.0; BINS]; FEATURES], [0.0; BINS], zeros(BANDS * model.width));
        let (mut band_sums, mut timbre_sum) = (zeros(BANDS * model.pool.outputs()), zeros(model.timbre[0].outputs()));
        let (mut pitch_sum, mut total_weight, mut shapes) = ([0.0; PITCHES], 0.0, Vec::new());

        let mut earlier: &[f32] = &[0.0; MODEL_HOP];
        for hop in speech.chunks_exact(MODEL_HOP) {
            stft.analyse([std::mem::replace(&mut earlier, hop), hop], &mut spectrum[0]);
            let power = observer.observe(&spectrum, &mut frame);
            let weight = power / (power + 0.03 * SPEECH_POWER) + 1e-6;
            total_weight += weight;
            cpu.features(&frame, &mut features);
            model.encode(&features, &mut x, &mut scratch);
            for (expand, input, sum) in
                [(&model.pool, &x[..], &mut band_sums), (&model.timbre[0], &features[1], &mut timbre_sum)]
            {
                let hidden = expand.apply(scratch.input.of(input, expand.inputs()), &mut scratch.hidden);
                cpu.silu(hidden);
                cpu.add_scaled(sum, hidden, weight);
            }
            cpu.spectral_shape(&frame.power, &mut shape);
            cpu.add_scaled(&mut pitch_sum, &model.guide.pitch_distribution(&shape, &mut scratch), weight);
            shapes.push(shape);
        }

        let bands: Vec<_> =
            band_sums.chunks(model.pool.outputs()).map(|sum| model.pool_output.apply(sum, total_weight)).collect();
        let fusions = model.blocks.iter().map(|block| {
            let [mut scale, mut shift] = [zeros(0), zeros(0)];
            for fused in bands.iter().map(|band| block.fuse.apply(band)) {
                fused[..model.width].iter().for_each(|change| scale.push(1.0 + change));
                shift.extend_from_slice(&fused[model.width..]);
            }
            [scale, shift]
        });
        let timbre = model.timbre_output.apply(&timbre_sum, total_weight);
        let log_pitches = pitch_sum.map(|sum| (PITCHES as f32 * sum / total_weight + 0.05).ln());
        let kept = shapes.len().next_multiple_of(LANES).min(MOST_CUE_FRAMES);
        let cue = Dense::unbiased((0..kept).flat_map(|n| shapes[n * shapes.len() / kept]).collect(), BINS);
        Arc::new(Self {
            model: model.clone(),
            fusions: fusions.collect(),
            guide_input: model.guide.enrolled_input(&log_pitches, &timbre),
            timbre,
            log_pitches,
            cue_keys: Matrix::new(cpu, &cue),
            cue_values: Matrix::new(cpu, &cue.transposed()),
        })
    }

    pub(crate) fn is_for(&self, model: &Arc<Model>) -> bool {
        Arc::ptr_eq(&self.model, model)
    }
}
