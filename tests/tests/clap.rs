//! The built CLAP bundle, against the faults that users report of plugins like it.

use clack_extensions::params::ParamInfoFlags;
use earmark_tests::audio::{Scene, VOICES, largest_difference, profile, si_sdr};
use earmark_tests::host::{Plugin, project_with};

fn john(rate: u32, channels: usize) -> Plugin {
    Plugin::keeping(&profile("john"), rate, channels).unwrap()
}

fn is_silent(audio: &[f32]) -> bool {
    audio.iter().all(|&sample| sample == 0.0)
}

#[test]
fn it_keeps_whichever_voice_is_enrolled() {
    let scene = Scene::new(48_000, 7.0);
    for (index, voice) in VOICES.into_iter().enumerate() {
        let gain =
            scene.gain_db(index, &Plugin::keeping(&profile(voice), 48_000, 1).unwrap().render_mono(&scene.mixture));
        assert!(gain > 6.0, "{voice} gains {gain} dB");
    }
}

#[test]
fn without_a_voice_the_audio_passes_with_the_reported_delay() {
    let (mut plugin, mixture) = (Plugin::load().unwrap(), Scene::new(48_000, 1.0).mixture);
    plugin.activate(48_000, 1).unwrap();
    assert_eq!(plugin.latency(), 4_608);
    assert!(largest_difference(&plugin.render_mono(&mixture), &mixture) < 1e-6);
}

#[test]
fn the_quality_holds_as_the_rate_changes() {
    let mut plugin = john(48_000, 1);
    let [lowest, reference, low, others @ ..] =
        [8_000, 48_000, 16_000, 22_050, 44_100, 88_200, 96_000, 192_000].map(|rate| {
            let scene = Scene::new(rate, 7.0);
            plugin.activate(rate, 1).unwrap();
            scene.gain_db(0, &plugin.render_mono(&scene.mixture))
        });
    assert!(lowest > reference - 2.0, "8 kHz gains {lowest} dB against {reference}");
    // Resampling to 16 kHz cuts the top of the model's band, so it hears the same only at the higher rates.
    assert!(low > reference - 1.0, "16 kHz gains {low} dB against {reference}");
    assert!(others.iter().all(|gain| (gain - reference).abs() < 0.2), "{others:?} against {reference}");
}

#[test]
fn block_sizes_do_not_change_the_samples() {
    let mixture = Scene::new(44_100, 1.5).mixture;
    let random: Vec<_> = (0..200).map(|n: usize| if n.is_multiple_of(7) { 0 } else { n * n * 7_919 % 1_500 }).collect();
    let expected = john(44_100, 1).render(&[&mixture], &[8_192]);
    for blocks in [&[1][..], &[37], &random] {
        assert!(john(44_100, 1).render(&[&mixture], blocks) == expected);
    }
}

#[test]
fn every_channel_layout_gives_the_right_channels() {
    let mixture = Scene::new(48_000, 3.0).mixture;
    let mono = john(48_000, 1).render_mono(&mixture);
    let scaled = |audio: &[f32], gain: f32| -> Vec<f32> { audio.iter().map(|x| gain * x).collect() };
    for gains in [[1.0, 1.0], [1.0, -1.0], [1.0, 0.0], [0.0, 1.0]] {
        let [left, right] = gains.map(|gain| scaled(&mixture, gain));
        for (channel, gain) in john(48_000, 2).render(&[&left, &right], &[128]).iter().zip(gains) {
            match gain {
                0.0 => assert!(is_silent(channel)),
                _ if gains.contains(&0.0) => assert!(si_sdr(channel, &mono) > 20.0),
                _ => assert!(largest_difference(channel, &scaled(&mono, gain)) < 1e-6),
            }
        }
    }
}

#[test]
fn a_reopened_project_gives_the_same_audio_from_the_first_block() {
    let (mut original, mixture) = (john(48_000, 1), Scene::new(48_000, 1.0).mixture);
    original.set("Reduction", "24");
    original.set("Gain", "-3");
    let (expected, project) = (original.render_mono(&mixture), original.save().unwrap());
    for restore_first in [true, false] {
        let mut plugin = Plugin::load().unwrap();
        if !restore_first {
            plugin.activate(48_000, 1).unwrap();
        }
        plugin.restore(&project).unwrap();
        if restore_first {
            plugin.activate(48_000, 1).unwrap();
        }
        assert!(plugin.render_mono(&mixture) == expected);
        assert!(plugin.save().unwrap() == project);
    }
}

#[test]
fn a_project_of_the_first_release_opens_whole() {
    let (mut plugin, project) = (Plugin::load().unwrap(), include_bytes!("../data/project-0.1.0.json"));
    plugin.restore(project).unwrap();
    plugin.activate(48_000, 1).unwrap();
    let [before, after] =
        [&project[..], &plugin.save().unwrap()].map(|json| serde_json::from_slice::<serde_json::Value>(json).unwrap());
    assert!(before["params"].as_object().unwrap().iter().all(|(id, value)| after["params"][id] == *value));
    let scene = Scene::new(48_000, 5.0);
    assert!(plugin.latency() == 1_920 && scene.gain_db(0, &plugin.render_mono(&scene.mixture)) > 3.0);
}

#[test]
fn a_damaged_or_later_voice_gives_silence_and_survives_saving() {
    let (voice, mixture) = (profile("john").to_bytes(), Scene::new(48_000, 0.5).mixture);
    let changed = |mut bytes: Vec<u8>, at: usize, value: u8| {
        bytes[at] = value;
        bytes
    };
    let whole = project_with(&voice);
    let projects = [
        project_with(&voice[..voice.len() / 2]),
        project_with(&changed(voice.clone(), 5_000, !voice[5_000])),
        project_with(&changed(voice.clone(), 8, 9)),
        whole[..whole.len() / 2].to_vec(),
        changed(whole.clone(), 5_000, 0xFF),
        changed(whole.clone(), 0, b'x'),
    ];
    for project in projects {
        let mut plugin = john(48_000, 1);
        plugin.set("Reduction", "6");
        plugin.restore(&project).unwrap();
        assert!(is_silent(&plugin.render_mono(&mixture)));
        let saved = plugin.save().unwrap();
        let remains = &project[6_000..project.len() - 3];
        assert!(saved.windows(remains.len()).any(|part| part == remains));

        let mut reopened = Plugin::load().unwrap();
        reopened.restore(&saved).unwrap();
        reopened.activate(48_000, 1).unwrap();
        assert!(is_silent(&reopened.render_mono(&mixture)));
        reopened.set("Bypass", "on");
        assert!(largest_difference(&reopened.render_mono(&mixture), &mixture) < 1e-9);
    }
}

#[test]
fn it_recovers_from_hostile_input_within_a_second() {
    let scene = Scene::new(48_000, 7.0);
    let (during, after) = (48_000..96_000, 144_000..scene.mixture.len());
    let quality = |input: &[f32]| {
        let output = john(48_000, 1).render_mono(input);
        assert!(output.iter().all(|sample| sample.is_finite()));
        si_sdr(&output[after.clone()], &scene.voices[0][after.clone()])
    };
    let clean = quality(&scene.mixture);
    let faults: [fn(f32) -> f32; 6] =
        [|_| f32::NAN, |_| f32::INFINITY, |_| f32::MAX, |_| 1.0, |x| x + 0.5, |x| 100.0 * x.signum()];
    for (index, fault) in faults.into_iter().enumerate() {
        let mut input = scene.mixture.clone();
        input[during.clone()].iter_mut().for_each(|sample| *sample = fault(*sample));
        let recovered = quality(&input);
        assert!(recovered > clean - 1.0, "fault {index}: {recovered} dB against {clean}");
    }
    assert!(quality(&Vec::from_iter(scene.mixture.iter().map(|x| x + 0.2))) > clean - 1.5, "a lasting offset");
}

#[test]
fn live_mode_tells_the_host_its_latency_and_cannot_be_automated() {
    let (mut plugin, scene) = (john(48_000, 1), Scene::new(48_000, 5.0));
    assert!(!plugin.parameter("Mode").1.contains(ParamInfoFlags::IS_AUTOMATABLE));
    assert!(plugin.parameter("Bypass").1.contains(ParamInfoFlags::IS_BYPASS));
    plugin.set("Mode", "Live");
    plugin.process(vec![vec![0.0; 256]], &[128]);
    assert!(plugin.wants_restart());
    plugin.activate(48_000, 1).unwrap();
    assert_eq!(plugin.latency(), 1_920);
    assert!(scene.gain_db(0, &plugin.render_mono(&scene.mixture)) > 6.0);
}

#[test]
fn two_hundred_rounds_of_loading_and_removing() {
    let (voice, mixture) = (profile("john"), Scene::new(48_000, 0.2).mixture);
    let (project, expected) = (project_with(&voice.to_bytes()), john(48_000, 1).render_mono(&mixture));
    for round in 0..200 {
        let mut plugin = Plugin::load().unwrap();
        if round % 2 == 0 {
            plugin.restore(&project).unwrap();
        }
        if round % 4 < 2 {
            plugin.activate(48_000, 1).unwrap();
            assert_eq!(plugin.render_mono(&mixture) == expected, round % 2 == 0);
        }
    }
}
