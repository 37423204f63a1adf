//! What AR-BSNet keeps of an enrollment.

use super::ArBsNet;
use super::guide::PITCHES;
use crate::kernels::{Dense, LANES, Matrix, zeros};
use crate::layers::{BANDS, Scratch};
use crate::model::speaker::{fusion, study};
use crate::signal::BINS;

/// The spectral cue attends to at most this many frames, so a longer enrollment costs no more to run.
const MOST_CUE_FRAMES: usize = 320;

pub struct Owner {
    /// Each block's scale and shift of its bands.
    pub fusions: Vec<[Vec<f32>; 2]>,
    pub timbre: Vec<f32>,
    pub log_pitches: [f32; PITCHES],
    pub guide_input: Vec<f32>,
    pub cue_keys: Matrix,
    pub cue_values: Matrix,
}

impl Owner {
    pub fn pool(model: &ArBsNet, speech: &[f32], scratch: &mut Scratch) -> Self {
        let (cpu, mut shape, mut x) = (scratch.cpu, [0.0; BINS], zeros(BANDS * model.width));
        let (mut band_sums, mut timbre_sum) = (zeros(BANDS * model.pool.outputs()), zeros(model.timbre[0].outputs()));
        let (mut pitch_sum, mut shapes) = ([0.0; PITCHES], Vec::new());
        let total_weight = study(cpu, speech, |frame, features, weight| {
            model.encode(features, &mut x, scratch);
            scratch.add_expanded(&model.pool, &x, weight, &mut band_sums);
            scratch.add_expanded(&model.timbre[0], &features[1], weight, &mut timbre_sum);
            cpu.spectral_shape(&frame.power, &mut shape);
            cpu.add_scaled(&mut pitch_sum, &model.guide.pitch_distribution(&shape, scratch), weight);
            shapes.push(shape);
        });

        let bands: Vec<_> =
            band_sums.chunks(model.pool.outputs()).map(|sum| model.pool_output.apply(cpu, sum, total_weight)).collect();
        let fusions =
            model.blocks.iter().map(|block| fusion(bands[..block.bands].iter().map(|band| block.fuse.apply(band))));
        let timbre = model.timbre_output.apply(cpu, &timbre_sum, total_weight);
        let log_pitches = pitch_sum.map(|sum| (PITCHES as f32 * sum / total_weight + 0.05).ln());
        let kept = shapes.len().next_multiple_of(LANES).min(MOST_CUE_FRAMES);
        let cue = Dense::unbiased((0..kept).flat_map(|n| shapes[n * shapes.len() / kept]).collect(), BINS);
        Self {
            fusions: fusions.collect(),
            guide_input: model.guide.enrolled_input(&log_pitches, &timbre),
            timbre,
            log_pitches,
            cue_keys: Matrix::new(cpu, &cue),
            cue_values: Matrix::new(cpu, &cue.transposed()),
        }
    }
}
