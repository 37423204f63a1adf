//! Clips, profiles and the library.

use dsp_core::{Clip, Error, Library, Profile, Recorder, Result};
use earmark_tests::audio::{Scene, profile};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use std::sync::LazyLock;

fn clip(samples: &[f32], rate: u32, channels: usize) -> Result<Clip> {
    let mut recorder = Recorder::new(rate, channels)?;
    samples.chunks(1_000 * channels).for_each(|part| recorder.push(part));
    recorder.finish()
}

fn speech(rate: u32, seconds: f32) -> Vec<f32> {
    let [speech, _] = Scene::new(rate, seconds).voices;
    speech
}

fn at_level(samples: &[f32], decibels: f32) -> Vec<f32> {
    let rms = (samples.iter().map(|x| x * x).sum::<f32>() / samples.len() as f32).sqrt();
    samples.iter().map(|x| x / rms * 10f32.powf(decibels / 20.0)).collect()
}

#[test]
fn a_second_and_a_half_at_minus_65_dbfs_is_enough() {
    for rate in [8_000, 16_000, 44_100] {
        let quiet = at_level(&speech(rate, 1.5), -65.0);
        let padded = [vec![0.0; 20 * rate as usize], quiet.clone(), vec![0.0; 9 * rate as usize]].concat();
        for samples in [quiet, padded] {
            let seconds = Profile::from_clips("quiet", &[clip(&samples, rate, 1).unwrap()]).unwrap().seconds();
            assert!((1.4..2.0).contains(&seconds), "{seconds}");
        }
    }
}

#[test]
fn silence_hum_and_a_single_word_are_told_apart() {
    let hum: Vec<_> = (0..80_000).map(|n| 0.1 * (n as f32 * 0.039).sin()).collect();
    for samples in [
        Vec::new(),
        vec![0.0; 80_000],
        vec![0.3; 80_000],
        vec![f32::NAN; 80_000],
        hum,
        at_level(&speech(16_000, 5.0), -95.0),
    ] {
        assert!(matches!(clip(&samples, 16_000, 1), Err(Error::Silent)));
    }
    let word = clip(&[speech(16_000, 0.7), vec![0.0; 80_000]].concat(), 16_000, 1).unwrap();
    assert!(matches!(Profile::from_clips("word", std::slice::from_ref(&word)), Err(Error::TooShort(_))));
    assert!(Profile::from_clips("words", &[word.clone(), word.clone(), word]).is_ok());
}

#[test]
fn clipping_only_warns() {
    let loud: Vec<_> = speech(16_000, 3.0).iter().map(|x| (20.0 * x).clamp(-1.0, 1.0)).collect();
    assert!(clip(&loud, 16_000, 1).unwrap().is_clipped());
    assert!(!clip(&speech(16_000, 3.0), 16_000, 1).unwrap().is_clipped());
}

#[test]
fn an_inverted_or_silent_side_enrolls_as_mono_does() {
    let mono = speech(48_000, 3.0);
    let expected = Profile::from_clips("a", &[clip(&mono, 48_000, 1).unwrap()]).unwrap();
    for [left, right] in [[1.0, -1.0], [0.0, 1.0]] {
        let stereo: Vec<_> = mono.iter().flat_map(|x| [left * x, right * x]).collect();
        assert!(Profile::from_clips("a", &[clip(&stereo, 48_000, 2).unwrap()]).unwrap() == expected);
    }
}

#[test]
fn a_profile_holds_a_minute_at_most() {
    let clips = [100.0, 5.0].map(|seconds| clip(&speech(16_000, seconds), 16_000, 1).unwrap());
    let profile = Profile::from_clips("long", &clips).unwrap();
    assert_eq!(profile.seconds(), 60.0);
    assert!(Profile::from_bytes(&profile.to_bytes()).unwrap() == profile);
}

#[test]
fn a_profile_of_format_1_opens_whole() {
    let profile = Profile::from_bytes(include_bytes!("data/format-1.earmark")).unwrap();
    assert_eq!((profile.name(), (10.0 * profile.seconds()).round()), ("Zoë / 1", 18.0));
}

#[test]
fn a_later_format_and_an_oversized_profile_say_so() {
    let mut bytes = SAVED.clone();
    bytes.resize(Profile::LARGEST + 1, 0);
    assert!(Profile::from_bytes(&bytes).unwrap_err().to_string().contains("4 MiB"));
    bytes[8] = 2;
    assert!(matches!(Profile::from_bytes(&bytes), Err(Error::LaterProfile(2))));
}

static SAVED: LazyLock<Vec<u8>> = LazyLock::new(|| include_bytes!("data/format-1.earmark").into());

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_cut_or_changed_profile_is_refused(at in 0..SAVED.len(), change in 1..=255u8) {
        prop_assert!(Profile::from_bytes(&SAVED[..at]).is_err());
        let mut bytes = SAVED.clone();
        bytes[at] ^= change;
        prop_assert!(Profile::from_bytes(&bytes).is_err());
    }

    #[test]
    fn damage_behind_a_valid_checksum_is_refused_or_harmless(changes in prop::collection::vec((12..300usize, any::<u8>()), 1..6)) {
        let mut bytes = SAVED[..SAVED.len() - 4].to_vec();
        changes.into_iter().for_each(|(at, value)| bytes[at] = value);
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        prop_assert!(Profile::from_bytes(&bytes).map_or(true, |profile| (1.4..=60.0).contains(&profile.seconds())));
    }

    #[test]
    fn any_name_survives(name in "\\PC{0,20}[a-z]\\PC{0,20}") {
        let profile = Profile::from_bytes(&SAVED).unwrap().renamed(&name).unwrap();
        let reopened = Profile::from_bytes(&profile.to_bytes()).unwrap();
        prop_assert_eq!(reopened.name(), name.trim());
    }
}

#[test]
fn any_name_is_safe_in_the_library() {
    let folder = tempfile::tempdir().unwrap();
    let (library, voice) = (Library::at(folder.path().join("voices")), Profile::from_bytes(&SAVED).unwrap());
    let long = "語".repeat(Profile::LONGEST_NAME);
    let names = ["../../up", "CON", "con", ".", "a/b\\c:*?", "line\nbreak\0", "-rf", "Ω 🎙", &long];
    for name in names {
        library.add(&voice.clone().renamed(name).unwrap()).unwrap();
    }
    names.iter().for_each(|&name| assert_eq!(library.get(name).unwrap().name(), name));
    assert_eq!(
        (library.folder().read_dir().unwrap().count(), folder.path().read_dir().unwrap().count()),
        (names.len(), 1)
    );
}

#[test]
fn the_library_never_loses_a_voice_to_another() {
    let folder = tempfile::tempdir().unwrap();
    let library = Library::at(folder.path().into());
    let [first, second] = ["john", "ljspeech"].map(|voice| profile(voice).renamed("Host").unwrap());
    library.add(&first).unwrap();
    assert!(matches!(library.add(&second), Err(Error::NameTaken(_))));
    assert_eq!(library.add_numbered(second.clone()).unwrap().name(), "Host 2");
    assert_eq!(library.add_numbered(second).unwrap().name(), "Host 2");
    assert!(matches!(library.rename("Host 2", "Host"), Err(Error::NameTaken(_))));

    library.set_default("Host").unwrap();
    library.rename("Host", "Guest").unwrap();
    assert_eq!(library.names().unwrap(), ["Guest", "Host 2"]);
    assert!(library.default_voice().unwrap().sounds_like(&first));
    library.delete("Guest").unwrap();
    assert!(matches!(library.default_voice(), Err(Error::NoDefaultVoice)));
}
