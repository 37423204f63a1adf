//! The extractor's guarantees with SwiftNet, on random weights.

use dsp_core::{Controls, Cpu, Error, Extractor, Mode, Model, Speaker, Voice};
use earmark_tests::audio::{Scene, profile, si_sdr};
use earmark_tests::engine::{HOP, extractor, reaches};
use earmark_tests::weights::{Tensors, random_swiftnet};
use std::sync::Arc;

fn load(weights: &Tensors) -> Arc<Model> {
    Model::from_safetensors(&weights.to_bytes(), Cpu::best()).unwrap()
}

fn render(extractor: &mut Extractor, input: &[f32], block: usize) -> Vec<f32> {
    let mut audio = input.to_vec();
    audio.chunks_mut(block).for_each(|block| extractor.process(&mut [block]));
    audio
}

#[test]
fn the_published_size_never_allocates_or_frees() {
    let mut extractor = extractor(&load(&random_swiftnet("published")), 44_100, 1, Mode::Studio);
    let mut audio = [Scene::new(44_100, 0.5).mixture];
    let counted = allocation_counter::measure(|| {
        extractor.process(&mut audio);
        extractor.set_controls(Controls { mode: Mode::Live, ..Controls::default() });
        extractor.process(&mut audio);
        extractor.reset();
    });
    assert_eq!((counted.count_total, counted.count_current), (0, 0));
    assert!(audio[0].iter().any(|&sample| sample != 0.0));
}

#[test]
fn the_output_reaches_back_to_the_chunks_start_however_many_passes_there_are() {
    for (size, chunk, latency) in [("compact", 4, 1_536), ("published", 11, 3_328)] {
        for passes in [1, 12] {
            let mut extractor = extractor(&load(&random_swiftnet(size).with_passes(passes)), 16_000, 1, Mode::Studio);
            assert_eq!(extractor.latency(), latency);
            // Two chunks, so that an odd chunk meets both kinds of frame at every place.
            for (phase, reach) in reaches(&mut extractor, 2 * chunk).into_iter().enumerate() {
                let allowed = (phase % chunk + 1) * HOP + HOP / 2;
                assert!((allowed - 32..=allowed).contains(&reach), "{size}, {passes} passes, phase {phase}: {reach}");
            }
        }
    }
}

#[test]
fn blocks_and_resets_change_no_sample() {
    for (size, rate) in [("compact", 44_100), ("published", 16_000)] {
        let (model, mixture) = (load(&random_swiftnet(size)), Scene::new(rate, 0.63).mixture);
        for mode in [Mode::Studio, Mode::Live] {
            let mut extractor = extractor(&model, rate, 1, mode);
            let whole = render(&mut extractor, &mixture, usize::MAX);
            extractor.reset();
            assert!(render(&mut extractor, &mixture, 37) == whole, "{size}, {mode:?}");
        }
    }
}

#[test]
fn sizes_past_the_limits_or_unlike_the_weights_are_refused() {
    for (index, size, cause) in [(2, 1_000, "passes"), (3, 0, "chunk"), (4, 3, "band_bins"), (0, 128, "encoder")] {
        let loaded =
            Model::from_safetensors(&random_swiftnet("compact").with_size(index, size).to_bytes(), Cpu::best());
        assert!(matches!(loaded, Err(Error::Weights(message)) if message.contains(cause)), "{cause}");
    }
}

#[test]
fn the_output_settles_to_the_same_wherever_in_a_chunk_the_voice_arrives() {
    let (model, mixture) = (load(&random_swiftnet("compact")), Scene::new(16_000, 5.0).mixture);
    let expected = render(&mut extractor(&model, 16_000, 1, Mode::Studio), &mixture, usize::MAX);
    for from in (8..12).map(|hop| hop * HOP + 100) {
        let mut extractor = Extractor::new(model.clone(), 16_000.0, 1).unwrap();
        render(&mut extractor, &mixture[..from], usize::MAX);
        extractor.swap_voice(&mut Voice::Enrolled(Speaker::new(&model, &profile("john"))));
        let output = render(&mut extractor, &mixture[from..], usize::MAX);
        let agreement_db = si_sdr(&output[64_000 - from..], &expected[64_000..]);
        assert!(agreement_db > 40.0, "{agreement_db} dB from sample {from}");
    }
}
