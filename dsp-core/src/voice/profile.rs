//! A stored voice. It holds the enrollment's audio, so that it outlives both the weights and the clip.
//!
//! Format 1, little-endian: the magic, the version (u32), the name's length (u32), the name (UTF-8),
//! the speech (FLAC, 16 kHz, 16 bit, mono), and a CRC-32 of all that (u32).

use super::speech::variance;
use crate::signal::{MODEL_RATE, SPEECH_RMS};
use crate::{Clip, Error, NewFile, Result};
use flac_codec::decode::FlacSampleReader;
use flac_codec::encode::{FlacSampleWriter, Options};
use flac_codec::metadata::Metadata;
use std::fs::File;
use std::io::{Cursor, Read};
use std::path::Path;

const MAGIC: &[u8; 8] = b"EARMARK\0";
const VERSION: u32 = 1;
/// A little under the 1.5 s that users are told, as a clip's quiet ends may not count.
const FEWEST_SAMPLES: usize = MODEL_RATE as usize * 14 / 10;
const MOST_SAMPLES: usize = MODEL_RATE as usize * 60;
const ENDS_EARLY: Error = Error::DamagedProfile("it ends early");

/// A named voice: up to a minute of its speech.
#[derive(Clone, Debug, PartialEq)]
pub struct Profile {
    name: String,
    speech: Vec<i16>,
}

impl Profile {
    /// The extension of a profile's file.
    pub const EXTENSION: &str = "earmark";
    /// The most characters in a name.
    pub const LONGEST_NAME: usize = 200;
    /// The most bytes in a profile.
    pub const LARGEST: usize = 4 << 20;

    /// One voice from several clips, which get the same level and a fair share of the minute.
    pub fn from_clips(name: &str, clips: &[Clip]) -> Result<Self> {
        let (mut speech, mut by_length) = (Vec::new(), Vec::from_iter(clips));
        by_length.sort_by_key(|clip| clip.speech.len());
        for (done, clip) in by_length.into_iter().enumerate() {
            let share = &clip.speech[..clip.speech.len().min((MOST_SAMPLES - speech.len()) / (clips.len() - done))];
            let (mean, level) = (share.iter().sum::<f32>() / share.len() as f32, variance(share).sqrt());
            speech.extend(share.iter().map(|x| (x - mean) / level));
        }
        if speech.len() < FEWEST_SAMPLES {
            return Err(Error::TooShort(speech.len() as f32 / MODEL_RATE as f32));
        }
        let scale = f32::from(i16::MAX) / speech.iter().fold(0.0, |peak, x| x.abs().max(peak));
        Self { name: String::new(), speech: speech.iter().map(|x| (x * scale).round() as i16).collect() }.renamed(name)
    }

    /// Reads a profile, or makes one from a clip and names it after the file.
    pub fn open(path: &Path) -> Result<Self> {
        let profile = if Self::is_profile(path) {
            let mut bytes = Vec::new();
            let read = File::open(path).and_then(|file| file.take(Self::LARGEST as u64 + 1).read_to_end(&mut bytes));
            read.map_err(Error::from).and_then(|_| Self::from_bytes(&bytes))
        } else {
            Self::from_clips(&Self::name_for(path), &[Clip::open(path, None, &|| false)?])
        };
        profile.map_err(|error| error.in_file(path))
    }

    /// Whether the file is meant as a profile rather than as audio.
    pub fn is_profile(path: &Path) -> bool {
        let mut magic = [0; MAGIC.len()];
        path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(Self::EXTENSION))
            || path.is_file()
                && File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
                && magic == *MAGIC
    }

    /// A valid name taken from a file's.
    pub fn name_for(path: &Path) -> String {
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        if stem.trim().is_empty() { "Voice".into() } else { stem.trim().chars().take(Self::LONGEST_NAME).collect() }
    }

    /// Writes the file whole or not at all.
    pub fn save(&self, path: &Path, replace: bool) -> Result<()> {
        NewFile::write(path, &self.to_bytes(), replace)
    }

    /// Any text at all.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The same voice under another name, without white space at its ends.
    pub fn renamed(self, name: &str) -> Result<Self> {
        let name = name.trim();
        if (1..=Self::LONGEST_NAME).contains(&name.chars().count()) {
            Ok(Self { name: name.into(), ..self })
        } else {
            Err(Error::Name)
        }
    }

    /// How much speech it holds.
    pub fn seconds(&self) -> f32 {
        self.speech.len() as f32 / MODEL_RATE as f32
    }

    /// Whether both hold the same speech, whatever their names.
    pub fn sounds_like(&self, other: &Self) -> bool {
        self.speech == other.speech
    }

    /// The speech as the model was trained to hear it.
    pub(crate) fn levelled(&self) -> Vec<f32> {
        let mut speech: Vec<_> = self.speech.iter().map(|&x| f32::from(x)).collect();
        let scale = SPEECH_RMS / variance(&speech).sqrt().max(1.0);
        speech.iter_mut().for_each(|x| *x *= scale);
        speech
    }

    /// The contents of the profile's file.
    pub fn to_bytes(&self) -> Vec<u8> {
        let (mut flac, samples) = (Cursor::new(Vec::new()), self.speech.iter().map(|&x| x.into()).collect::<Vec<_>>());
        FlacSampleWriter::new(
            &mut flac,
            Options::default().no_padding().no_seektable(),
            MODEL_RATE,
            16,
            1,
            Some(samples.len() as u64),
        )
        .and_then(|mut writer| writer.write(&samples).and_then(|()| writer.finalize()))
        .expect("16-bit mono is valid FLAC, and memory takes every write");
        let name = self.name.as_bytes();
        let mut bytes =
            [&MAGIC[..], &VERSION.to_le_bytes(), &(name.len() as u32).to_le_bytes(), name, flac.get_ref()].concat();
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes
    }

    /// The name in the first bytes of a profile, and what follows it.
    pub(super) fn split_name(bytes: &[u8]) -> Result<(&str, &[u8])> {
        let rest = bytes.strip_prefix(MAGIC).ok_or(Error::DamagedProfile("it does not start as a profile does"))?;
        let (version, rest) = rest.split_first_chunk().ok_or(ENDS_EARLY)?;
        match u32::from_le_bytes(*version) {
            VERSION => {}
            0 => return Err(Error::DamagedProfile("it has no version")),
            later => return Err(Error::LaterProfile(later)),
        }
        let (length, rest) = rest.split_first_chunk().ok_or(ENDS_EARLY)?;
        let (name, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize).ok_or(ENDS_EARLY)?;
        Ok((str::from_utf8(name).map_err(|_| Error::DamagedProfile("its name is not text"))?, rest))
    }

    /// Reads what [`Self::to_bytes`] of this or an earlier release wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (name, rest) = Self::split_name(bytes)?;
        if bytes.len() > Self::LARGEST {
            return Err(Error::DamagedProfile("it is larger than the limit of 4 MiB"));
        }
        let (flac, checksum) = rest.split_last_chunk().ok_or(ENDS_EARLY)?;
        if crc32fast::hash(&bytes[..bytes.len() - checksum.len()]) != u32::from_le_bytes(*checksum) {
            return Err(Error::DamagedProfile("it is cut short or has been changed"));
        }
        let speech = decode(flac).ok_or(Error::DamagedProfile("its speech cannot be decoded"))?;
        Self { name: String::new(), speech }.renamed(name)
    }
}

fn decode(flac: &[u8]) -> Option<Vec<i16>> {
    let reader = FlacSampleReader::new(flac).ok()?;
    let format = (reader.sample_rate(), reader.channel_count(), reader.bits_per_sample());
    let speech: Vec<_> =
        reader.into_iter().take(MOST_SAMPLES + 1).map(|x| x.ok().map(|x| x as i16)).collect::<Option<_>>()?;
    (format == (MODEL_RATE, 1, 16) && (FEWEST_SAMPLES..=MOST_SAMPLES).contains(&speech.len())).then_some(speech)
}
