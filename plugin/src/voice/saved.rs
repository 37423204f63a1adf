//! The voice in a project: the field `voice`, holding a profile in Base64, or nothing if none was enrolled.

use base64::prelude::{BASE64_STANDARD, Engine};
use dsp_core::{Error, Profile, Result};
use std::collections::BTreeMap;

const FIELD: &str = "voice";

pub type Fields = BTreeMap<String, String>;

pub fn encode(profile: Option<&Profile>) -> Fields {
    [(FIELD.into(), profile.map_or(String::new(), |profile| BASE64_STANDARD.encode(profile.to_bytes())))].into()
}

pub fn decode(fields: &Fields) -> Result<Option<Profile>> {
    match fields.get(FIELD) {
        None => Err(Error::DamagedProfile("the project's copy cannot be read")),
        Some(text) if text.is_empty() => Ok(None),
        Some(text) if text.len() / 4 * 3 > Profile::LARGEST + 2 => {
            Err(Error::DamagedProfile("it is larger than the limit of 4 MiB"))
        }
        Some(text) => {
            let bytes = BASE64_STANDARD
                .decode(text)
                .map_err(|_| Error::DamagedProfile("it is cut short or has been changed"))?;
            Profile::from_bytes(&bytes).map(Some)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    const PROJECT: &[u8] = include_bytes!("../../../tests/data/project-0.1.0.json");

    /// The way that a host's bytes take to a voice.
    fn open(state: &[u8]) -> Result<Option<Profile>> {
        let state: nice_plug::prelude::PluginState = serde_json::from_slice(&zstd::decode_all(state)?).unwrap();
        decode(&state.fields)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_damaged_state_gives_its_own_voice_or_an_error(at in prop_oneof![1..260usize, 1..PROJECT.len()], value: u8) {
            prop_assert!(open(&PROJECT[..at]).is_err());
            let mut state = PROJECT.to_vec();
            state[at] = value;
            prop_assert!(open(&state).map_or(true, |voice| voice.is_some() && voice == open(PROJECT).unwrap()));
        }

        #[test]
        fn arbitrary_bytes_are_an_error(state in prop::collection::vec(any::<u8>(), 1..200)) {
            prop_assert!(open(&state).is_err());
        }
    }

    #[test]
    fn an_oversized_voice_is_refused() {
        let fields = [(FIELD.into(), "A".repeat(2 * Profile::LARGEST))].into();
        assert!(decode(&fields).unwrap_err().to_string().contains("4 MiB"));
    }
}
