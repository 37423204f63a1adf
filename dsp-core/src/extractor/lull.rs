//! Notices the end of a long lull, in which the network's state has drifted from anything that it trained on.

/// Per frame: about two seconds, so a lull after speech counts from about six.
const RATE: f32 = 1.0 / 128.0;
/// A frame that is 20 dB above the recent power ends a lull.
const RISE: f32 = 100.0;
/// About three seconds. A bang while the owner talks ends no lull.
const LEAST_FRAMES: u32 = 200;

#[derive(Default)]
pub struct Lull {
    recent_power: f32,
    frames_without_owner: u32,
}

impl Lull {
    /// Takes in each frame in turn.
    pub fn ends_with(&mut self, power: f32, owner_speaks: bool) -> bool {
        let ends = self.frames_without_owner >= LEAST_FRAMES && power > RISE * self.recent_power;
        // The floor keeps digital silence from decaying into denormals.
        self.recent_power += RATE * (power.max(1e-20) - self.recent_power);
        self.frames_without_owner = if ends || owner_speaks { 0 } else { self.frames_without_owner.saturating_add(1) };
        ends
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The frames that end a lull, over stretches of frames, power and whether the owner speaks.
    fn ends(stretches: &[(usize, f32, bool)]) -> Vec<usize> {
        let frames = stretches.iter().flat_map(|&(count, power, owner)| std::iter::repeat_n((power, owner), count));
        let mut lull = Lull::default();
        frames.enumerate().filter(|&(_, (power, owner))| lull.ends_with(power, owner)).map(|(n, _)| n).collect()
    }

    #[test]
    fn a_sound_ends_a_long_lull_once_at_any_level() {
        for (hush, sound) in [(0.0, 1.0), (1e-4, 1.0), (1e-10, 1e-6)] {
            assert_eq!(ends(&[(100, sound, true), (1000, hush, false), (1000, sound, false)]), [1100]);
        }
    }

    #[test]
    fn a_short_pause_and_a_bang_over_the_owner_end_none() {
        assert!(ends(&[(100, 1.0, false), (250, 0.0, false), (100, 1.0, false)]).is_empty());
        assert!(ends(&[(1000, 1.0, true), (5, 1e4, true)]).is_empty());
    }
}
