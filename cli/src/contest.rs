//! Gives speech that several voices claim to the likeliest of them.

use crate::stream::{Block, Track};
use dsp_core::{Format, Frame};

/// Keeps the odds of a certain voice finite.
const DOUBT: f64 = 1e-7;
/// The power of the odds. Each voice's odds lean towards it, so plain ones leave the loser too much.
const SHARPNESS: i32 = 3;

pub struct Contest {
    channels: usize,
    /// In interleaved samples.
    hop: usize,
    /// What has not been handed on, as each hop needs the one after it.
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
        self.release((self.waiting.input.len() / self.hop).saturating_sub(1))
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
        let odds = |track: &Track| {
            let probability = f64::from(track.activity[hop + 1]);
            ((probability + DOUBT) / (1.0 - probability + DOUBT)).powi(SHARPNESS)
        };
        let all_odds: f64 = tracks.iter().map(odds).sum();
        let gain = |track: &Track| {
            let audio = &track.audio[frame.clone()];
            let contested = (product(audio, &surplus) / (product(audio, audio) + f64::MIN_POSITIVE)).clamp(0.0, 1.0);
            (1.0 - contested * (1.0 - odds(track) / all_odds)) as f32
        };
        tracks.iter().map(gain).collect()
    }
}

fn product(a: &[f32], b: &[f32]) -> f64 {
    a.iter().zip(b).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum()
}
