//! Finds the speech in an enrollment clip by its level.

use crate::signal::MODEL_RATE;

/// 20 ms.
const FRAME: usize = MODEL_RATE as usize / 50;
/// Quiet frames this close to speech belong to it: stops, weak endings, short gaps.
const HANGOVER_FRAMES: usize = 8;
/// The level of the speech is that of its loudest half second, however long the pauses are.
const LOUD_FRAMES: usize = 25;
const QUIETEST_DB: f32 = -72.0;
/// Anything that varies less than this is hum or hiss.
const LEAST_RANGE_DB: f32 = 5.0;

/// The mean square about the mean.
pub fn variance(samples: &[f32]) -> f32 {
    let mean = samples.iter().map(|&x| f64::from(x)).sum::<f64>() / samples.len() as f64;
    (samples.iter().map(|&x| (f64::from(x) - mean).powi(2)).sum::<f64>() / samples.len() as f64) as f32
}

/// The samples without their long pauses; none if nobody speaks.
pub fn without_pauses(samples: &[f32]) -> Vec<f32> {
    let levels: Vec<_> = samples.chunks(FRAME).map(|frame| 10.0 * (variance(frame) + 1e-14).log10()).collect();
    let mut sorted = levels.clone();
    sorted.sort_by(|a, b| b.total_cmp(a));
    let (Some(&peak), Some(&floor)) = (sorted.get(sorted.len().min(8) / 4), sorted.get(sorted.len() * 9 / 10)) else {
        return Vec::new();
    };
    if peak < QUIETEST_DB || peak - floor < LEAST_RANGE_DB {
        return Vec::new();
    }
    // A word amid silence is too short rather than silent, so the peak bounds the level from below.
    let loud = sorted[LOUD_FRAMES.min(sorted.len() / 4)].max(peak - 20.0);
    let threshold = (loud - 30.0).max((floor + 8.0).min(loud - 0.5 * (loud - floor)));
    let near_speech = |frame: usize| {
        let nearby = frame.saturating_sub(HANGOVER_FRAMES)..levels.len().min(frame + HANGOVER_FRAMES + 1);
        levels[nearby].iter().any(|&level| level >= threshold)
    };
    samples
        .chunks(FRAME)
        .enumerate()
        .filter(|&(frame, _)| near_speech(frame))
        .flat_map(|(_, frame)| frame)
        .copied()
        .collect()
}
