//! Choosing a model, and changing it in mid-stream.

use dsp_core::{Architecture, Controls, Cpu, Error, Extractor, Mode, Model, Speaker, Standby, Voice};
use earmark_tests::audio::{Scene, VOICES, largest_difference, profile, si_sdr};
use earmark_tests::engine::{HOP, extractor, run, switch};
use earmark_tests::weights::{load, random_swiftnet};
use std::sync::Arc;

const MODES: [Mode; 2] = [Mode::Studio, Mode::Live];

#[test]
fn the_built_in_models_have_both_modes_at_the_same_latencies() {
    for architecture in Architecture::ALL {
        let model = Model::built_in(architecture);
        assert_eq!(model.architecture(), architecture);
        for mode in MODES {
            model.check_mode(mode).unwrap();
            assert_eq!(extractor(&model, 48_000, 1, mode).latency(), mode.latency(48_000.0));
        }
    }
    assert_eq!(Model::shipped().architecture(), Architecture::ArBsNet);
}

#[test]
fn the_built_in_swiftnet_keeps_whichever_voice_is_enrolled() {
    let (model, scene) = (Model::built_in(Architecture::SwiftNet), Scene::new(16_000, 7.0));
    for (index, voice) in VOICES.into_iter().enumerate() {
        let mut extractor = Extractor::new(model.clone(), 16_000.0, 1).unwrap();
        extractor.swap_voice(&mut Voice::Enrolled(Speaker::new(&model, &profile(voice))));
        let latency = extractor.latency();
        let output = run(&mut extractor, &[&scene.mixture[..], &vec![0.0; latency]].concat());
        let gain = scene.gain_db(index, &output[latency..]);
        assert!(gain > 2.0, "{voice} gains {gain} dB");
    }
}

#[test]
fn weights_without_a_lookahead_have_only_live_mode() {
    let mixture = Scene::new(16_000, 0.5).mixture;
    let live = |model: &Arc<Model>| run(&mut extractor(model, 16_000, 1, Mode::Live), &mixture);
    let stripped = || random_swiftnet("compact").without("lookahead.");
    for weights in [stripped(), stripped().with_size(7, 0).with_size(8, 0)] {
        let model = load(&weights);
        assert!(matches!(model.check_mode(Mode::Studio), Err(Error::NoStudioMode)));
        model.check_mode(Mode::Live).unwrap();
        assert!(live(&model) == live(&load(&random_swiftnet("compact"))));
    }
    let damaged = random_swiftnet("compact").without("lookahead.0.norm").to_bytes();
    assert!(matches!(Model::from_safetensors(&damaged, Cpu::best()), Err(Error::Weights(_))));
}

#[test]
fn switching_never_allocates_or_frees() {
    let (swiftnet, mixture) = (Model::built_in(Architecture::SwiftNet), Scene::new(44_100, 0.21).mixture);
    for mode in MODES {
        let mut extractor = extractor(&Model::shipped(), 44_100, 2, mode);
        let mut voice = Voice::Enrolled(Speaker::new(&swiftnet, &profile("john")));
        let (mut standby, mut audio) = (Standby::new(swiftnet.clone(), 2), [mixture.clone(), mixture.clone()]);
        let counted = allocation_counter::measure(|| {
            for _ in 0..4 {
                extractor.swap_model(&mut standby).unwrap();
                extractor.swap_voice(&mut voice);
                extractor.process(&mut audio);
            }
        });
        assert_eq!((counted.count_total, counted.count_current), (0, 0));
    }
}

#[test]
fn switching_does_not_click() {
    // Trained weights may mute a tone, and random ones pass some of it.
    let models = [load(&random_swiftnet("compact")), Model::shipped(), Model::built_in(Architecture::SwiftNet)];
    let tone: Vec<_> = (0..12 * 9_001).map(|n| 0.2 * (n as f64 * 0.02).sin() as f32).collect();
    for mode in MODES {
        let (mut extractor, mut output) = (extractor(&Model::shipped(), 48_000, 1, mode), Vec::new());
        for (block, model) in tone.chunks(9_001).zip(models.iter().cycle()) {
            switch(&mut extractor, model);
            output.extend(run(&mut extractor, block));
        }
        // The tone itself moves by 0.004 a sample. Its own start is left out.
        let output = &output[9_001..];
        assert!(largest_difference(&output[1..], &output[..output.len() - 1]) < 0.008, "{mode:?}");
        assert!(output.iter().any(|&sample| sample > 0.02));
    }
}

#[test]
fn switching_leaves_bypass_and_its_delay_alone() {
    let (mut extractor, mixture) =
        (extractor(&Model::shipped(), 16_000, 1, Mode::Studio), Scene::new(16_000, 1.0).mixture);
    extractor.set_controls(Controls { bypass: true, ..Controls::default() });
    let mut output = run(&mut extractor, &mixture[..9_001]);
    switch(&mut extractor, &Model::built_in(Architecture::SwiftNet));
    output.extend(run(&mut extractor, &mixture[9_001..]));
    assert_eq!(extractor.latency(), 1_536);
    assert!(largest_difference(&output[1_536..], &mixture[..mixture.len() - 1_536]) < 1e-9);
}

#[test]
fn a_model_is_silent_until_it_has_a_speaker_of_its_own() {
    let (mut extractor, mixture) =
        (extractor(&Model::shipped(), 16_000, 1, Mode::Studio), Scene::new(16_000, 1.0).mixture);
    extractor.set_controls(Controls { reduction_db: 6.0, ..Controls::default() });
    run(&mut extractor, &mixture);
    extractor.swap_model(&mut Standby::new(Model::built_in(Architecture::SwiftNet), 1)).unwrap();
    assert!(run(&mut extractor, &mixture)[2 * HOP..].iter().all(|&sample| sample == 0.0));
}

#[test]
fn swiftnet_settles_to_the_same_output_wherever_in_a_chunk_it_takes_over() {
    let (model, mixture) = (load(&random_swiftnet("compact")), Scene::new(16_000, 5.0).mixture);
    let expected = run(&mut extractor(&model, 16_000, 1, Mode::Studio), &mixture).split_off(64_000);
    for from in (0..4).map(|phase| (8 + phase) * HOP + 100) {
        let mut extractor = extractor(&Model::shipped(), 16_000, 1, Mode::Studio);
        run(&mut extractor, &mixture[..from]);
        switch(&mut extractor, &model);
        let agreement_db = si_sdr(&run(&mut extractor, &mixture[from..])[64_000 - from..], &expected);
        assert!(agreement_db > 40.0, "{agreement_db} dB from sample {from}");
    }
}

#[test]
fn a_standby_for_other_channels_or_another_latency_is_refused() {
    let mut extractor = Extractor::new(Model::shipped(), 48_000.0, 1).unwrap();
    for (model, channels) in [(Model::shipped(), 2), (load(&random_swiftnet("published")), 1)] {
        assert!(matches!(extractor.swap_model(&mut Standby::new(model, channels)), Err(Error::UnfitStandby)));
    }
}
