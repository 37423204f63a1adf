//! Tells a channel's DC offset, which would hide quiet speech from the model, from the rumble of breath and plosives.

/// A smaller offset does the model no harm and is left in.
const HARMLESS: f32 = 0.002;
/// Rumble changes its sign within this many frames.
const LASTING_FRAMES: u32 = 16;
/// Only digital silence stays under this, so an offset that a stream or a clip starts with counts at once.
const SILENT: f32 = 1e-12;

#[derive(Default)]
pub struct Offset {
    mean: f32,
    frames_to_wait: u32,
}

impl Offset {
    /// What to take out of the newest frame.
    pub fn value(&self) -> f32 {
        if self.frames_to_wait == 0 && self.mean.abs() > HARMLESS { self.mean } else { 0.0 }
    }

    /// Takes in each frame's mean in turn, and returns how far the value moved.
    pub fn follow(&mut self, frame_mean: f32) -> f32 {
        let (earlier_mean, earlier_value) = (self.mean, self.value());
        // The tiny term keeps silence from decaying into denormals.
        self.mean += 0.5 * (frame_mean - self.mean) + 1e-18;
        let holds = earlier_mean.abs() < SILENT || self.mean * earlier_mean > HARMLESS * HARMLESS;
        self.frames_to_wait = if holds { self.frames_to_wait.saturating_sub(1) } else { LASTING_FRAMES };
        (self.value() - earlier_value).abs()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn values(stretches: &[(usize, f32)]) -> Vec<f32> {
        let mut offset = Offset::default();
        let means = stretches.iter().flat_map(|&(count, mean)| std::iter::repeat_n(mean, count));
        let follow = |mean| {
            offset.follow(mean);
            offset.value()
        };
        means.map(follow).collect()
    }

    #[test]
    fn a_plosive_is_no_offset() {
        assert!(values(&[(9, 1e-4), (6, 0.1), (8, -0.05), (30, 1e-4)]).iter().all(|&value| value == 0.0));
    }

    #[test]
    fn an_offset_counts_at_once_after_silence_and_otherwise_when_it_has_lasted() {
        assert!(values(&[(4, 0.1)])[3] > 0.09);
        assert!(values(&[(9, 1e-4), (60, 0.0), (4, 0.1)])[72] > 0.09);
        assert!((values(&[(9, 1e-4), (20, -0.1)])[28] + 0.1).abs() < 1e-4);
    }
}
