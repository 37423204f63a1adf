//! Turns the spectra of all channels into one level-independent observation.
//!
//! Only products within a channel are averaged, so a silent or inverted side cancels nothing.

use super::{BINS, ComplexBins, Plane, SPEECH_POWER, Spectrum};
use crate::Cpu;

/// Per frame: about 0.6 s.
const LEVEL_MEMORY: f32 = 0.975;
const POWER_FLOOR: f32 = 1e-12;
/// The bins from 5 to 7.5 kHz, whose gain the band above 8 kHz follows.
const AIR_GUIDE: std::ops::Range<usize> = 160..240;

/// One frame, relative to the running level.
#[derive(Clone)]
pub struct Observation {
    pub power: Plane,
    /// Each bin times the conjugate of the frame before, less the turn of a steady tone.
    pub time_step: ComplexBins,
    /// Each bin times the conjugate of the bin below.
    pub bin_step: ComplexBins,
    /// The running power per bin.
    pub level: f32,
}

impl Observation {
    pub const SILENT: Self =
        Self { power: [0.0; BINS], time_step: ComplexBins::ZERO, bin_step: ComplexBins::ZERO, level: POWER_FLOOR };

    /// The running level on a logarithmic scale, zero for ordinary speech.
    pub fn loudness(&self) -> f32 {
        0.15 * (self.level / SPEECH_POWER).ln()
    }

    /// What would be observed of the output, with `mask` on this frame and `earlier` on the one before.
    pub fn masked(&self, mask: &ComplexBins, earlier: &ComplexBins, out: &mut Self) {
        for bin in 0..BINS {
            out.power[bin] = self.power[bin] * mask.get(bin).norm_sqr();
            out.time_step.set(bin, self.time_step.get(bin) * mask.get(bin) * earlier.get(bin).conj());
        }
        for bin in 1..BINS {
            out.bin_step.set(bin, self.bin_step.get(bin) * mask.get(bin) * mask.get(bin - 1).conj());
        }
    }

    /// The gain for everything above the model's bins: the share of its upper bands that `mask` keeps.
    pub fn air_gain(&self, mask: &ComplexBins) -> f32 {
        let (mut kept, mut all) = (0.0, 0.0);
        for bin in AIR_GUIDE {
            let weight = self.power[bin] + 1e-12;
            kept += weight * mask.get(bin).norm_sqr();
            all += weight;
        }
        (kept / all).sqrt().min(1.0)
    }
}

pub struct Observer {
    cpu: Cpu,
    /// Each channel's previous frame, relative to the level it had then.
    earlier: Vec<ComplexBins>,
    level: f32,
    /// The weight behind `level`, which keeps it unbiased from the first frame.
    weight: f32,
}

impl Observer {
    pub fn new(cpu: Cpu, channels: usize) -> Self {
        Self { cpu, earlier: vec![ComplexBins::ZERO; channels], level: 0.0, weight: 0.0 }
    }

    pub fn reset(&mut self) {
        self.earlier.fill(ComplexBins::ZERO);
        (self.level, self.weight) = (0.0, 0.0);
    }

    /// Fills `frame`, and returns its mean power per bin.
    pub fn observe(&mut self, spectra: &[Spectrum], frame: &mut Observation) -> f32 {
        let share = 1.0 / spectra.len() as f32;
        *frame = Observation::SILENT;
        for spectrum in spectra {
            frame.power.iter_mut().zip(spectrum).for_each(|(power, bin)| *power += share * bin.norm_sqr());
        }
        let power = self.cpu.sum(&frame.power) / BINS as f32;
        self.weight = LEVEL_MEMORY * self.weight + 1.0;
        self.level += (power + POWER_FLOOR - self.level) / self.weight;
        frame.level = self.level;
        let (power_scale, scale) = (self.level.recip(), self.level.sqrt().recip());
        frame.power.iter_mut().for_each(|power| *power *= power_scale);

        for (spectrum, earlier) in spectra.iter().zip(&mut self.earlier) {
            let mut now = ComplexBins::ZERO;
            spectrum.iter().zip(0..BINS).for_each(|(value, bin)| now.set(bin, value * scale));
            for bin in 0..BINS {
                // A steady tone at the centre of an odd bin turns by half a circle in one hop.
                let signed_share = if bin % 2 == 0 { share } else { -share };
                frame
                    .time_step
                    .set(bin, frame.time_step.get(bin) + now.get(bin) * earlier.get(bin).conj() * signed_share);
            }
            for bin in 1..BINS {
                frame.bin_step.set(bin, frame.bin_step.get(bin) + now.get(bin) * now.get(bin - 1).conj() * share);
            }
            *earlier = now;
        }
        power
    }
}
