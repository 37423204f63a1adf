//! The extractor's guarantees.

use dsp_core::{Controls, Cpu, Error, Extractor, Mode, Model, Output, Speaker, Voice};
use earmark_tests::audio::{Scene, largest_difference, profile, si_sdr};
use earmark_tests::engine::{HOP, reaches};

const RATES: [u32; 7] = [8_000, 11_025, 16_000, 22_050, 44_100, 48_000, 192_000];
const MODES: [Mode; 2] = [Mode::Studio, Mode::Live];

fn enrolled(name: &str) -> Voice {
    Voice::Enrolled(Speaker::new(&Model::shipped(), &profile(name)))
}

fn extractor(voice: &Voice, rate: u32, channels: usize, controls: Controls) -> Extractor {
    let mut extractor = Extractor::new(Model::shipped(), rate.into(), channels).unwrap();
    extractor.set_controls(controls);
    extractor.swap_voice(&mut voice.clone());
    extractor
}

fn in_mode(mode: Mode) -> Controls {
    Controls { mode, ..Controls::default() }
}

fn run(extractor: &mut Extractor, input: &[f32]) -> Vec<f32> {
    let mut audio = input.to_vec();
    extractor.process(&mut [&mut audio]);
    audio
}

#[test]
fn processing_resetting_and_swapping_never_allocate_or_free() {
    for rate in [16_000, 44_100] {
        let mixture = Scene::new(rate, 0.5).mixture;
        let (mut audio, mut spare) = ([mixture.clone(), mixture], enrolled("ljspeech"));
        let mut extractor = extractor(&enrolled("john"), rate, 2, Controls::default());
        let counted = allocation_counter::measure(|| {
            for mode in [Mode::Live, Mode::Studio] {
                extractor.process_and_report(&mut audio, |frame| assert_eq!(frame.bins().count(), 256));
                extractor.swap_voice(&mut spare);
                extractor.set_controls(in_mode(mode));
                extractor.process(&mut audio);
                extractor.reset();
            }
        });
        assert_eq!((counted.count_total, counted.count_current), (0, 0));
    }
}

#[test]
fn any_split_into_blocks_gives_the_same_samples() {
    let voice = enrolled("john");
    for (rate, mode) in RATES.into_iter().flat_map(|rate| MODES.map(|mode| (rate, mode))) {
        let mixture = Scene::new(rate, 1.0).mixture;
        let render = |sizes: &[usize]| {
            let (mut audio, mut extractor) = (mixture.clone(), extractor(&voice, rate, 1, in_mode(mode)));
            let (first, second) = audio.split_at_mut(mixture.len() / 2);
            for mut rest in [first, second] {
                for &size in sizes.iter().cycle() {
                    extractor.process(&mut [rest.split_off_mut(..size.min(rest.len())).unwrap()]);
                    if rest.is_empty() {
                        break;
                    }
                }
                extractor.set_controls(Controls { reduction_db: 6.0, ..in_mode(Mode::Live) });
            }
            audio
        };
        let whole = render(&[usize::MAX]);
        for sizes in [&[1][..], &[37], &[0, 511, 3, 0, 1_290, 64]] {
            assert!(render(sizes) == whole, "{rate} Hz, {mode:?}, blocks of {sizes:?}");
        }
    }
}

#[test]
fn the_measured_delay_is_the_reported_one() {
    assert_eq!(MODES.map(|mode| mode.latency(48_000.0)), [4_608, 1_920]);
    let voice = enrolled("john");
    for (rate, mode) in RATES.into_iter().flat_map(|rate| MODES.map(|mode| (rate, mode))) {
        let [speech, _] = Scene::new(rate, 1.0).voices;
        let mut passing = extractor(&Voice::Everyone, rate, 1, in_mode(mode));
        let (latency, length) = (passing.latency(), speech.len());
        let delayed = [&vec![0.0; latency], &speech[..length - latency]].concat();
        assert!(largest_difference(&run(&mut passing, &speech), &delayed) < 1e-3, "{rate} Hz, {mode:?}");

        let output = run(&mut extractor(&voice, rate, 1, in_mode(mode)), &speech);
        let likeness = |lag: usize| si_sdr(&output[lag..], &speech[..length - lag]);
        assert_eq!((latency - 20..latency + 20).max_by(|&a, &b| likeness(a).total_cmp(&likeness(b))), Some(latency));
    }
}

#[test]
fn plosives_pass_unaltered() {
    let [mut speech, _] = Scene::new(16_000, 3.0).voices;
    for start in [9_000, 21_000, 33_000] {
        (0..1_600).for_each(|n| speech[start + n] += 0.05 * (std::f32::consts::TAU * n as f32 / 1_600.0).sin());
    }
    let mut passing = extractor(&Voice::Everyone, 16_000, 1, Controls::default());
    let (latency, output) = (passing.latency(), run(&mut passing, &speech));
    assert!(largest_difference(&output[latency..], &speech[..speech.len() - latency]) < 1e-3);
}

#[test]
fn no_output_depends_on_later_input_than_the_latency_allows() {
    // The window, and in Studio mode the rest of the chunk or the refiner's two frames. The rest is time to compute.
    for (mode, frames_ahead) in [(Mode::Studio, [2, 2, 2, 3]), (Mode::Live, [0; 4])] {
        let reaches = reaches(&mut extractor(&enrolled("john"), 16_000, 1, in_mode(mode)), 8);
        for (phase, reach) in reaches.into_iter().enumerate() {
            let allowed = (frames_ahead[phase % 4] + 1) * HOP + HOP / 2;
            assert!((allowed - HOP / 2..=allowed).contains(&reach), "{mode:?} reads {reach} ahead at phase {phase}");
        }
    }
}

#[test]
fn frames_from_before_a_change_of_voice_are_not_given_to_the_new_one() {
    let [speech, _] = Scene::new(16_000, 2.0).voices;
    for from in (0..4).map(|phase| (64 + phase) * HOP + 100) {
        let mut extractor = extractor(&enrolled("john"), 16_000, 1, Controls::default());
        assert!(run(&mut extractor, &speech[..from])[from - HOP..].iter().any(|sample| sample.abs() > 0.01));
        extractor.swap_voice(&mut enrolled("ljspeech"));
        // Three frames were waiting for the lookahead, and cover two whole hops.
        assert!(run(&mut extractor, &speech[from..])[3 * HOP - 100..5 * HOP - 100].iter().all(|&sample| sample == 0.0));
    }
}

#[test]
fn a_reset_is_a_fresh_start() {
    let mixture = Scene::new(44_100, 0.73).mixture;
    let mut extractor = extractor(&enrolled("john"), 44_100, 1, Controls::default());
    let first = run(&mut extractor, &mixture);
    extractor.reset();
    assert!(run(&mut extractor, &mixture) == first);
}

#[test]
fn speech_after_a_long_lull_gets_a_fresh_start() {
    let (voice, speech) = (enrolled("john"), &Scene::new(16_000, 2.0).mixture[16_000..]);
    let hum: Vec<f32> = (0..512 * HOP).map(|n| 1e-4 * (0.02 * n as f32).sin()).collect();
    for mode in MODES {
        let [mut fresh, mut lulled] = [(); 2].map(|()| extractor(&voice, 16_000, 1, in_mode(mode)));
        run(&mut lulled, &hum);
        let agreement_db = si_sdr(&run(&mut lulled, speech), &run(&mut fresh, speech));
        assert!(agreement_db > 30.0, "{agreement_db} dB in {mode:?}");
    }
}

#[test]
fn the_band_above_8_khz_follows_the_voice() {
    let scene = Scene::new(48_000, 3.0);
    let treble = |audio: &[f32]| {
        let sharpened =
            (0..24).fold(audio.to_vec(), |audio, _| audio.windows(2).map(|pair| pair[1] - pair[0]).collect());
        sharpened.iter().map(|x| x * x).sum::<f32>()
    };
    // Mirroring the spectrum gives the voices a top octave of their own.
    let bright = |speech: &[f32]| -> Vec<f32> {
        speech.iter().enumerate().map(|(n, x)| x * if n % 2 == 0 { 1.1 } else { 0.9 }).collect()
    };
    let [removed, kept] = scene.voices.each_ref().map(|speech| {
        let input = bright(speech);
        treble(&run(&mut extractor(&enrolled("ljspeech"), 48_000, 1, Controls::default()), &input)) / treble(&input)
    });
    assert!(kept > 0.7 && removed < 0.05, "kept {kept}, removed {removed}");
}

#[test]
fn voice_and_removed_sum_to_the_input_and_reduction_is_a_limit() {
    let (voice, scene) = (enrolled("john"), Scene::new(16_000, 2.0));
    let with = |controls| run(&mut extractor(&voice, 16_000, 1, controls), &scene.mixture);
    let (dry, full) = (with(Controls { bypass: true, gain_db: 9.0, ..Controls::default() }), with(Controls::default()));
    assert!(largest_difference(&dry[1_536..], &scene.mixture[..dry.len() - 1_536]) < 1e-9);
    let limited = Controls { reduction_db: 20.0, ..Controls::default() };
    let (kept, removed) = (with(limited), with(Controls { output: Output::Removed, ..limited }));
    assert!(largest_difference(&Vec::from_iter(kept.iter().zip(removed).map(|(a, b)| a + b)), &dry) < 1e-6);
    assert!(largest_difference(&Vec::from_iter(full.iter().zip(&dry).map(|(a, b)| 0.9 * a + 0.1 * b)), &kept) < 1e-6);
}

#[test]
fn no_change_of_voice_or_control_clicks() {
    let tone: Vec<_> = (0..21 * 9_001).map(|n| 0.2 * (n as f64 * 0.02).sin() as f32).collect();
    let (mut extractor, mut output) = (extractor(&Voice::Everyone, 48_000, 1, Controls::default()), Vec::new());
    let mut controls = Controls::default();
    for (step, block) in tone.chunks(9_001).enumerate() {
        output.extend(run(&mut extractor, block));
        match step % 10 {
            0 | 6 => controls.mode = if controls.mode == Mode::Live { Mode::Studio } else { Mode::Live },
            1 => controls.gain_db = -6.0 - controls.gain_db,
            2 => extractor.swap_voice(&mut enrolled("john")),
            3 => controls.output = if controls.output == Output::Voice { Output::Removed } else { Output::Voice },
            4 | 5 => controls.bypass ^= true,
            7 => controls.reduction_db = 63.0 - controls.reduction_db,
            8 => extractor.swap_voice(&mut Voice::Nobody),
            _ => extractor.swap_voice(&mut Voice::Everyone),
        }
        extractor.set_controls(controls);
    }
    // The tone itself moves by 0.004 a sample.
    assert!(largest_difference(&output[1..], &output[..output.len() - 1]) < 0.008);
    assert!(output[output.len() - 2_000..].iter().any(|&sample| sample > 0.1));
}

#[test]
fn a_missing_or_foreign_voice_is_silent_whatever_the_controls() {
    let mixture = Scene::new(16_000, 0.5).mixture;
    let foreign = Voice::Enrolled(Speaker::new(&Model::shipped_for(Cpu::best()), &profile("john")));
    for (voice, output) in [(Voice::Nobody, Output::Removed), (Voice::Nobody, Output::Voice), (foreign, Output::Voice)]
    {
        let controls = Controls { reduction_db: 3.0, output, ..Controls::default() };
        assert!(run(&mut extractor(&voice, 16_000, 1, controls), &mixture).iter().all(|&sample| sample == 0.0));
    }
}

#[test]
fn formats_past_the_limits_and_wrong_weights_are_refused() {
    for rate in [7_999.0, 384_000.0, f64::NAN] {
        assert!(matches!(Extractor::new(Model::shipped(), rate, 1), Err(Error::Rate(_))));
    }
    assert!(matches!(Extractor::new(Model::shipped(), 48_000.0, 9), Err(Error::Channels(9))));
    assert!(matches!(
        Model::from_safetensors(include_bytes!("data/parity.safetensors"), Cpu::best()),
        Err(Error::Weights(_))
    ));
}
