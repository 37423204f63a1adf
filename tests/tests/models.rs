//! The choice of model in the built CLAP bundle, with no editor.

use clack_extensions::params::ParamInfoFlags;
use dsp_core::{Architecture, Mode, Model};
use earmark_tests::audio::{Scene, profile};
use earmark_tests::engine::{extractor, run, switch};
use earmark_tests::host::{Plugin, project_with};
use std::time::Duration;

const RATE: u32 = 16_000;

fn john() -> Plugin {
    Plugin::keeping(&profile("john"), RATE, 1).unwrap()
}

fn play(plugin: &mut Plugin, input: &[f32]) -> Vec<f32> {
    plugin.process(vec![input.to_vec()], &[input.len()]).remove(0)
}

/// Half a second in which both voices speak.
fn block() -> Vec<f32> {
    Scene::new(RATE, 1.5).mixture.split_off(RATE as usize)
}

fn from_the_start(architecture: Architecture) -> Vec<f32> {
    run(&mut extractor(&Model::built_in(architecture), RATE, 1, Mode::Studio), &block())
}

fn project_with_swiftnet() -> Vec<u8> {
    let mut plugin = john();
    plugin.set("Model", "SwiftNet");
    play(&mut plugin, &[0.0]);
    plugin.save().unwrap()
}

#[test]
fn the_old_model_keeps_the_voice_until_the_new_one_takes_over() {
    let (mut plugin, block) = (john(), block());
    assert!(!plugin.parameter("Model").1.contains(ParamInfoFlags::IS_AUTOMATABLE));
    // One shows what no switch would give, and the other follows a block behind.
    let [mut unswitched, mut behind] = [(); 2].map(|()| extractor(&Model::shipped(), RATE, 1, Mode::Studio));
    for architecture in [Architecture::SwiftNet, Architecture::ArBsNet] {
        plugin.set("Model", architecture.name());
        let first_change = (0..3_000).find_map(|_| {
            let output = play(&mut plugin, &block);
            if output != run(&mut unswitched, &block) {
                return Some(output);
            }
            run(&mut behind, &block);
            std::thread::sleep(Duration::from_millis(10));
            None
        });
        let model = Model::built_in(architecture);
        switch(&mut behind, &model);
        assert!(first_change.expect("it switches") == run(&mut behind, &block));
        assert!(plugin.latency() == 1_536 && !plugin.wants_restart());

        plugin.activate(RATE, 1).unwrap();
        [unswitched, behind] = [(); 2].map(|()| extractor(&model, RATE, 1, Mode::Studio));
        run(&mut behind, &block);
        assert!(play(&mut plugin, &block) == run(&mut unswitched, &block), "it stays with a restart");
    }
}

#[test]
fn a_project_saved_with_swiftnet_has_it_from_the_first_sample() {
    let (project, expected) = (project_with_swiftnet(), from_the_start(Architecture::SwiftNet));
    assert!(expected != from_the_start(Architecture::ArBsNet));
    let mut inactive = Plugin::load().unwrap();
    inactive.restore(&project).unwrap();
    inactive.activate(RATE, 1).unwrap();
    let [same_voice, other_voice] =
        ["john", "ljspeech"].map(|voice| Plugin::keeping(&profile(voice), RATE, 1).unwrap());
    assert!(play(&mut inactive, &block()) == expected);
    for mut plugin in [same_voice, other_voice] {
        plugin.restore(&project).unwrap();
        assert!(play(&mut plugin, &block()) == expected);
        assert!(plugin.save().unwrap() == project);
    }
}

#[test]
fn a_project_that_names_no_model_opens_with_ar_bsnet() {
    let mut plugin = john();
    plugin.restore(&project_with_swiftnet()).unwrap();
    plugin.restore(&project_with(&profile("john").to_bytes())).unwrap();
    assert!(play(&mut plugin, &block()) == from_the_start(Architecture::ArBsNet));
    assert!(plugin.save().unwrap() == john().save().unwrap());
}

#[test]
fn a_model_that_was_waiting_does_not_reach_a_track_of_another_format() {
    let (mut plugin, block) = (Plugin::keeping(&profile("john"), 48_000, 2).unwrap(), block());
    plugin.restore(&project_with_swiftnet()).unwrap();
    plugin.activate(RATE, 1).unwrap();
    assert!(play(&mut plugin, &block) == from_the_start(Architecture::SwiftNet));
}

#[test]
fn instances_are_removed_while_they_switch() {
    let (voice, block) = (profile("john"), &block()[..128]);
    for round in 0..20 {
        let mut plugin = Plugin::keeping(&voice, RATE, 1).unwrap();
        for architecture in Architecture::ALL.into_iter().cycle().take(round) {
            plugin.set("Model", architecture.name());
            assert!(play(&mut plugin, block).iter().all(|sample| sample.is_finite()));
        }
    }
}
