//! Gives speech that several voices claim to the likeliest of them.

use crate::stream::{Block, Track};
use dsp_core::{Format, Frame};

/// Keeps the odds of a certain voice finite.
const DOUBT: f64 = 1e-7;
/// The power of the odds. Each voice's odds lean towards it, so plain ones leave the loser too much.
const SHARPNESS: f64 = 3.0;
/// About a second. Every voice may claim the start of a turn, and only what follows tells whose it was.
const HOPS_AHEAD: usize = 64;

pub struct Contest {
    channels: usize,
    /// In interleaved samples.
    hop: usize,
    /// What has not been handed on, as each hop needs those after it.
    waiting: Block,
    /// Each track's gain where `waiting` starts.
    gains: Option<Vec<f32>>,
}

impl Contest {
    pub fn new(Format { rate, channels, .. }: Format, voices: usize) -> Self {
        let waiting = Block { input: Vec::new(), tracks: vec![Track::default(); voices] };
        Self { channels, hop: Frame::samples(rate.into()) * channels, waiting, gains: None }
    }

    /// Takes a block with its input, and returns what can be settled so far.
    pub fn settle(&mut self, block: Block) -> Block {
        self.waiting.input.extend(block.input.iter().map(|&sample| if sample.is_finite() { sample } else { 0.0 }));
        for (waiting, track) in self.waiting.tracks.iter_mut().zip(block.tracks) {
            waiting.audio.extend(track.audio);
            waiting.activity.extend(track.activity);
        }
        self.release((self.waiting.input.len() / self.hop).saturating_sub(HOPS_AHEAD))
    }

    pub fn finish(mut self) -> Block {
        self.release(self.waiting.input.len().div_ceil(self.hop))
    }

    fn release(&mut self, hops: usize) -> Block {
        for hop in 0..hops {
            let next = self.gains_after(hop);
            let gains = self.gains.replace(next.clone()).unwrap_or_else(|| next.clone());
            for ((track, from), to) in self.waiting.tracks.iter_mut().zip(gains).zip(next) {
                let (frames, audio) = (self.hop / self.channels, &mut track.audio[hop * self.hop..]);
                for (frame, n) in audio.chunks_exact_mut(self.channels).zip(0..frames) {
                    frame.iter_mut().for_each(|sample| *sample *= from + (to - from) * n as f32 / frames as f32);
                }
                track.activity[hop] *= from;
            }
        }
        let samples = self.waiting.input.len().min(hops * self.hop);
        let tracks = self.waiting.tracks.iter_mut().map(|track| Track {
            audio: track.audio.drain(..samples).collect(),
            activity: track.activity.drain(..hops).collect(),
        });
        Block { tracks: tracks.collect(), input: self.waiting.input.drain(..samples).collect() }
    }

    /// Of the part of a track that the tracks together hold too much of, it keeps its voice's share of the odds.
    fn gains_after(&self, hop: usize) -> Vec<f32> {
        let Block { input, tracks } = &self.waiting;
        let frame = hop * self.hop..input.len().min((hop + 2) * self.hop);
        let mut surplus: Vec<f32> = input[frame.clone()].iter().map(|sample| -sample).collect();
        for track in tracks {
            surplus.iter_mut().zip(&track.audio[frame.clone()]).for_each(|(surplus, sample)| *surplus += sample);
        }
        let odds = self.odds_from(hop + 1);
        let all_odds: f64 = odds.iter().sum();
        let gain = |(track, odds): (&Track, f64)| {
            let audio = &track.audio[frame.clone()];
            let contested = (product(audio, &surplus) / (product(audio, audio) + f64::MIN_POSITIVE)).clamp(0.0, 1.0);
            (1.0 - contested * (1.0 - odds / all_odds)) as f32
        };
        tracks.iter().zip(odds).map(gain).collect()
    }

    /// Each voice's sharpened odds, as their geometric mean up to the next pause, after which anyone may speak.
    fn odds_from(&self, first: usize) -> Vec<f64> {
        let tracks = &self.waiting.tracks;
        let (mut sums, mut weights, mut unbroken) = (vec![0.0; tracks.len()], 0.0, 1.0);
        for hop in (first..tracks[0].activity.len()).take(HOPS_AHEAD) {
            let probabilities = tracks.iter().map(|track| f64::from(track.activity[hop]));
            unbroken *= probabilities.clone().fold(DOUBT, f64::max);
            weights += unbroken;
            for (sum, probability) in sums.iter_mut().zip(probabilities) {
                *sum += unbroken * ((probability + DOUBT) / (1.0 - probability + DOUBT)).ln();
            }
        }
        sums.iter().map(|sum| (SHARPNESS * sum / weights).exp()).collect()
    }
}

fn product(a: &[f32], b: &[f32]) -> f64 {
    a.iter().zip(b).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use dsp_core::Depth;

    /// The first voice's gain at the start, when both claim everything with these activities for so many hops.
    fn first_gain(stretches: &[(usize, [f32; 2])], hops_per_block: usize) -> f32 {
        let mut contest = Contest::new(Format { rate: 16_000, channels: 1, depth: Depth::Float(32), frames: None }, 2);
        let hops: Vec<[f32; 2]> = stretches.iter().flat_map(|&(hops, activities)| vec![activities; hops]).collect();
        let mut kept = Vec::new();
        for (n, hops) in hops.chunks(hops_per_block).enumerate() {
            let input = vec![1.0; hops.len() * contest.hop];
            let ahead = if n == 0 { &hops[..1] } else { &[] };
            let track = |voice: usize| Track {
                audio: input.clone(),
                activity: ahead.iter().chain(hops).map(|activities| activities[voice]).collect(),
            };
            kept.append(&mut contest.settle(Block { tracks: vec![track(0), track(1)], input }).tracks[0].audio);
        }
        kept.append(&mut contest.finish().tracks[0].audio);
        kept[0]
    }

    #[test]
    fn the_start_of_a_turn_goes_to_whoever_keeps_it_without_a_pause() {
        let (start, pause, rest) = ((15, [0.99, 0.9]), (5, [0.01, 0.01]), (100, [0.05, 0.99]));
        for hops_per_block in [1, 7, 200] {
            assert!(first_gain(&[start, rest], hops_per_block) < 0.01);
            assert!(first_gain(&[start, pause, rest], hops_per_block) > 0.99);
        }
    }
}
