//! Turns down a voice that is both fainter and less like the enrollment than the owner has been in this stream.
//!
//! The network forgets the owner's level within seconds, so in a long turn it would take bleed for a close voice.

use super::recogniser::Impression;
use crate::signal::ComplexBins;

const DEPTH_DB: f32 = 30.0;
/// The peak's fall per frame, which bridges the gaps between words.
const RELEASE_DB: f32 = 0.5;
/// The owner is learned from frames that the judge is this sure of, and that are this near the peak.
const SURE: f32 = 0.9;
const NEAR_PEAK_DB: f32 = 6.0;
const MEMORY_FRAMES: f32 = 200.0;

// The gate starts to close at the first value of each pair, and is shut once all are at their second.
const FRAMES_LEARNED: [f32; 2] = [0.0, 50.0];
const BELOW_OWNER_DB: [f32; 2] = [9.0, 15.0];
const SHARE_OF_OWNERS_LIKENESS: [f32; 2] = [0.6, 0.3];
/// In silence the gate stays open, or it would clip the consonant that ends a pause.
const STRENGTH: [f32; 2] = [0.1, 0.3];

fn progress(value: f32, [start, end]: [f32; 2]) -> f32 {
    ((value - start) / (end - start)).clamp(0.0, 1.0)
}

#[derive(Default)]
pub struct BleedGate {
    peak_db: Option<f32>,
    owner_db: f32,
    owner_likeness: f32,
    frames_learned: f32,
    /// The judge's latest verdict, before the gate.
    activity: f32,
    closure: f32,
}

impl BleedGate {
    /// Takes in the newest frame, so in Studio mode the gate opens ahead of the owner's first word.
    pub fn hear(&mut self, power: f32, Impression { likeness, strength }: Impression) {
        let frame_db = 10.0 * (power + 1e-12).log10();
        let peak_db = self.peak_db.map_or(frame_db, |peak_db| frame_db.max(peak_db - RELEASE_DB));
        self.peak_db = Some(peak_db);
        if self.activity > SURE && frame_db > peak_db - NEAR_PEAK_DB {
            self.frames_learned = MEMORY_FRAMES.min(self.frames_learned + 1.0);
            self.owner_db += (peak_db - self.owner_db) / self.frames_learned;
            self.owner_likeness += (likeness - self.owner_likeness) / self.frames_learned;
        }
        self.closure = progress(self.frames_learned, FRAMES_LEARNED)
            * progress(self.owner_db - peak_db, BELOW_OWNER_DB)
            * progress(likeness / self.owner_likeness.max(1e-3), SHARE_OF_OWNERS_LIKENESS)
            * progress(strength, STRENGTH);
    }

    /// Turns down the `mask` of the frame that is due, and returns what is left of the judge's `activity`.
    pub fn apply(&mut self, mask: &mut ComplexBins, activity: f32) -> f32 {
        self.activity = activity;
        let gain = 10f32.powf(-self.closure * DEPTH_DB / 20.0);
        mask.re.iter_mut().chain(&mut mask.im).for_each(|part| *part *= gain);
        gain * activity
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Frames, their level in dB, their likeness and strength, and the judge's verdict.
    type Stretch = (usize, f32, f32, f32, f32);
    const OWNER: Stretch = (300, 0.0, 0.7, 1.0, 1.0);
    const BLEED: Stretch = (40_000, -20.0, 0.15, 1.0, 0.7);

    fn last_gain_db(stretches: &[Stretch]) -> f32 {
        let (mut gate, mut mask) = (BleedGate::default(), ComplexBins::ONE);
        for &(frames, level_db, likeness, strength, activity) in stretches {
            for _ in 0..frames {
                mask = ComplexBins::ONE;
                gate.hear(10f32.powf(level_db / 10.0), Impression { likeness, strength });
                assert_eq!(gate.apply(&mut mask, activity), activity * mask.re[0]);
            }
        }
        (20.0 * mask.re[0].log10()).round()
    }

    #[test]
    fn bleed_stays_down_for_ten_minutes_at_any_level_until_the_owners_first_frame() {
        for shift_db in [-60.0, 0.0, 20.0] {
            let stream = [OWNER, BLEED, (1, 0.0, 0.15, 1.0, 0.0)].map(|mut stretch| {
                stretch.1 += shift_db;
                stretch
            });
            assert_eq!(last_gain_db(&stream[..2]), -DEPTH_DB);
            assert_eq!(last_gain_db(&stream), 0.0);
        }
    }

    #[test]
    fn what_may_be_the_owner_is_left_to_the_judge() {
        let (soft, shouting, pause) =
            ((300, -30.0, 0.5, 1.0, 0.7), (300, 10.0, 0.1, 1.0, 0.7), (300, -50.0, 0.0, 0.05, 0.1));
        let mistaken_stranger = (3_000, 0.0, 0.3, 1.0, 1.0);
        let owner_elsewhere = (1_000, -20.0, 0.2, 1.0, 1.0);
        for stream in [
            &[BLEED][..],
            &[OWNER, soft],
            &[OWNER, shouting],
            &[OWNER, pause],
            &[mistaken_stranger, soft],
            &[OWNER, owner_elsewhere],
        ] {
            assert_eq!(last_gain_db(stream), 0.0, "{stream:?}");
        }
    }
}
