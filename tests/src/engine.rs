//! Extractors that keep a demo voice, and a probe of how far they look ahead.

use crate::audio::{Scene, profile};
use dsp_core::{Controls, Extractor, Mode, Model, Speaker, Voice};
use std::sync::Arc;

/// The hop at 16 kHz.
pub const HOP: usize = 256;

pub fn extractor(model: &Arc<Model>, rate: u32, channels: usize, mode: Mode) -> Extractor {
    let mut extractor = Extractor::new(model.clone(), rate.into(), channels).expect("a supported format");
    extractor.set_controls(Controls { mode, ..Controls::default() });
    extractor.swap_voice(&mut Voice::Enrolled(Speaker::new(model, &profile("john"))));
    extractor
}

/// Disturbs a 16 kHz input from the middle of each of `phases` hops on, starting at a whole number of chunks, and
/// returns how many samples before the disturbance the aligned output first changes.
pub fn reaches(extractor: &mut Extractor, phases: usize) -> Vec<usize> {
    let latency = extractor.latency();
    let mixture = Scene::new(16_000, 2.0).mixture.split_off(8_000);
    let mut render = |from: usize| {
        let mut audio = mixture[..2 * phases * HOP + latency].to_vec();
        audio.iter_mut().skip(from).for_each(|sample| *sample = 0.3 - *sample);
        extractor.reset();
        extractor.process(&mut [&mut audio]);
        audio
    };
    let undisturbed = render(usize::MAX);
    let reach = |from| {
        let first_change = render(from).iter().zip(&undisturbed).position(|(a, b)| a != b);
        from + latency - first_change.expect("the disturbance itself comes out")
    };
    (phases..2 * phases).map(|hop| hop * HOP + HOP / 2).map(reach).collect()
}
