//! The user's controls, which all come down to two smoothed gains.

/// The trade between latency and quality.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    /// 96 ms, with lookahead.
    #[default]
    Studio,
    /// 40 ms.
    Live,
}

impl Mode {
    /// The latency in milliseconds.
    pub const fn milliseconds(self) -> u32 {
        match self {
            Self::Studio => 96,
            Self::Live => 40,
        }
    }

    /// The latency in samples.
    pub fn latency(self, rate: f64) -> usize {
        (rate * f64::from(self.milliseconds()) / 1000.0).round() as usize
    }
}

/// Which part of the input comes out. The two sum to the input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Output {
    /// The enrolled voice.
    #[default]
    Voice,
    /// Everything else.
    Removed,
}

/// Settings that may change at any time without a click.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Controls {
    /// The most that anything is turned down, in dB, up to [`Self::FULL_REDUCTION_DB`].
    pub reduction_db: f32,
    /// Which part comes out.
    pub output: Output,
    /// The output's gain in dB.
    pub gain_db: f32,
    /// Passes the input, delayed by the latency.
    pub bypass: bool,
    /// Changing this fades out and in again, since the latency changes.
    pub mode: Mode,
}

impl Default for Controls {
    fn default() -> Self {
        Self {
            reduction_db: Self::FULL_REDUCTION_DB,
            output: Output::Voice,
            gain_db: 0.0,
            bypass: false,
            mode: Mode::Studio,
        }
    }
}

impl Controls {
    /// A reduction of this much or more means no limit at all.
    pub const FULL_REDUCTION_DB: f32 = 60.0;

    /// The gains of the extracted voice and of the delayed input.
    pub(super) fn gains(&self, muted: bool) -> [f32; 2] {
        let is_limited = self.reduction_db < Self::FULL_REDUCTION_DB;
        let floor = if is_limited { 10f32.powf(-self.reduction_db.max(0.0) / 20.0) } else { 0.0 };
        let gain = if self.gain_db.is_nan() { 1.0 } else { 10f32.powf(self.gain_db.min(60.0) / 20.0) };
        match self.output {
            _ if self.bypass => [0.0, 1.0],
            _ if muted => [0.0, 0.0],
            Output::Voice => [gain * (1.0 - floor), gain * floor],
            Output::Removed => [gain * (floor - 1.0), gain * (1.0 - floor)],
        }
    }
}

/// Two gains on their way to a target, in a straight line.
pub(super) struct Ramp {
    length: usize,
    target: [f32; 2],
    slope: [f32; 2],
    /// The samples until the target is reached.
    pub remaining: usize,
}

impl Ramp {
    pub fn new(length: usize) -> Self {
        Self { length, target: [0.0; 2], slope: [0.0; 2], remaining: 0 }
    }

    pub fn jump_to(&mut self, target: [f32; 2]) {
        (self.target, self.remaining) = (target, 0);
    }

    pub fn head_for(&mut self, target: [f32; 2]) {
        if target != self.target {
            let now = self.gains(self.remaining);
            self.slope = [0, 1].map(|n| (target[n] - now[n]) / self.length as f32);
            (self.target, self.remaining) = (target, self.length);
        }
    }

    #[inline]
    fn gains(&self, remaining: usize) -> [f32; 2] {
        [0, 1].map(|n| self.target[n] - self.slope[n] * remaining as f32)
    }

    /// Mixes the next samples without moving on, so that every channel gets the same gains.
    pub fn mix(&self, voice: &[f32], dry: &[f32], out: &mut [f32]) {
        let samples = out.iter_mut().zip(voice).zip(dry);
        if self.remaining == 0 {
            samples.for_each(|((out, voice), dry)| *out = self.target[0] * voice + self.target[1] * dry);
        } else {
            for (n, ((out, voice), dry)) in samples.enumerate() {
                let gains = self.gains(self.remaining.saturating_sub(n));
                *out = gains[0] * voice + gains[1] * dry;
            }
        }
    }
}
