//! Streams the audio of a recording, without its encoder's delay and padding.

mod codec;
mod mp4;
mod new_file;
mod wav;

pub use new_file::NewFile;

use crate::extractor::check_format;
use crate::{Error, Result};
use codec::Codec;
use std::fs::File;
use std::io::{ErrorKind, Read, Seek};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use symphonia::core::codecs::audio::{AudioCodecParameters, well_known as codecs};
use symphonia::core::errors::Error as SymphoniaError;
use symphonia::core::formats::{FormatReader, Track, TrackType};
use symphonia::core::io::{MediaSource, MediaSourceStream, ReadOnlySource};

/// Timestamps may run ahead of the audio by a first packet that decodes to nothing.
const LONGEST_PACKET_SECONDS: f64 = 0.2;

/// How a file stores its samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    /// Integers of this many bits.
    Integer(u32),
    /// Floats of this many bits. A lossy file counts as 32, since it can exceed full scale.
    Float(u32),
}

/// What a recording holds.
#[derive(Clone, Copy, Debug)]
pub struct Format {
    /// In Hz.
    pub rate: u32,
    /// How many there are.
    pub channels: usize,
    /// How samples are stored.
    pub depth: Depth,
    /// The length, where the file states one. For some formats it is an estimate.
    pub frames: Option<u64>,
}

/// Reads WAV, RF64, AIFF, CAF, FLAC, MP3, MP4, Ogg and Matroska, whatever the file is named.
pub struct AudioReader {
    container: Box<dyn FormatReader>,
    track: Track,
    codec: Codec,
    format: Format,
    samples: Vec<f32>,
    /// Whether `samples` is still to be handed out.
    fresh: bool,
    /// The frames decoded so far, of which those in `wanted` are the recording.
    position: u64,
    wanted: std::ops::Range<u64>,
    /// The time of the first packet, in seconds.
    first_time: Option<f64>,
}

fn unreadable(cause: impl ToString) -> Error {
    Error::Unreadable(cause.to_string())
}

/// A decoder's bug must not take a host down.
fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(unreadable("the decoder failed on it")))
}

impl AudioReader {
    /// Opens a file.
    pub fn open(path: &Path) -> Result<Self> {
        let mut file = File::open(path).map_err(unreadable)?;
        let facts = file.metadata()?;
        if facts.is_dir() {
            return Err(unreadable("it is a folder"));
        } else if !facts.is_file() {
            return Self::from_stream(file);
        } else if facts.len() == 0 {
            return Err(unreadable("the file is empty"));
        } else if let Some((header, length, frames)) = wav::as_stream(&mut file)? {
            let mut reader = Self::from_stream(wav::joined(header, file, length))?;
            reader.format.frames = Some(frames);
            return Ok(reader);
        }
        let edits = mp4::edits(&mut file, facts.len());
        file.rewind()?;
        guarded(|| Self::new(Box::new(file), &edits))
    }

    /// Reads from a pipe, in a format that needs no seeking.
    pub fn from_stream(stream: impl Read + Send + Sync + 'static) -> Result<Self> {
        guarded(|| Self::new(Box::new(ReadOnlySource::new(stream)), &[]))
    }

    fn new(source: Box<dyn MediaSource>, edits: &[mp4::Edit]) -> Result<Self> {
        let stream = MediaSourceStream::new(source, Default::default());
        let container =
            symphonia::default::get_probe().probe(&Default::default(), stream, Default::default(), Default::default());
        let container = container.map_err(|error| {
            unreadable(format!("it is not audio in a known format, or its start is damaged ({error})"))
        })?;
        let no_audio = || unreadable("it has no audio track in a known format");
        let track = container.default_track(TrackType::Audio).ok_or_else(no_audio)?.clone();
        let parameters = track.codec_params.as_ref().and_then(|parameters| parameters.audio()).ok_or_else(no_audio)?;
        let mut reader = Self {
            codec: Codec::new(parameters, container.format_info().short_name == "isomp4")?,
            format: Format { rate: 0, channels: 0, depth: depth(parameters), frames: track.num_frames },
            container,
            track,
            samples: Vec::new(),
            fresh: true,
            position: 0,
            wanted: 0..u64::MAX,
            first_time: None,
        };
        // Only decoded audio tells the true format of every codec.
        if !reader.decode_packet()? {
            return Err(unreadable("it holds no samples"));
        }
        check_format(reader.format.rate.into(), reader.format.channels)?;
        reader.wanted = reader.gapless_range(edits);
        Ok(reader)
    }

    /// The decoded frames that are neither delay nor padding. The MP3 and Vorbis decoders trim by themselves.
    fn gapless_range(&mut self, edits: &[mp4::Edit]) -> std::ops::Range<u64> {
        let (rate, stated) = (f64::from(self.format.rate), self.track.num_frames.filter(|&frames| frames > 0));
        let (frames_of, frames_per_tick) =
            (|seconds: f64| (seconds * rate).round() as u64, rate * self.seconds_per_tick());
        let opus_delay = if let Codec::Opus { delay, .. } = self.codec { Some(delay) } else { None };
        match self.container.format_info().short_name {
            "isomp4" => {
                let end = stated.map_or(u64::MAX, |ticks| (ticks as f64 * frames_per_tick).round() as u64);
                match edits.iter().find(|edit| edit.track == self.track.id) {
                    Some(edit) => {
                        let start = (edit.start as f64 * frames_per_tick).round() as u64;
                        start..edit.seconds.map_or(end, |seconds| end.min(start.saturating_add(frames_of(seconds))))
                    }
                    None => self.itunes_range().unwrap_or(opus_delay.unwrap_or(0)..u64::MAX),
                }
            }
            "caf" => {
                let start = self.track.delay.map_or(0, u64::from);
                start..stated.filter(|_| start > 0).map_or(u64::MAX, |frames| start + frames)
            }
            "matroska" => opus_delay.unwrap_or(frames_of(-self.first_time.unwrap_or(0.0)))..u64::MAX,
            _ => opus_delay.unwrap_or(0)..u64::MAX,
        }
    }

    /// Apple's encoders state the delay, the padding and the length in a tag, in hexadecimal.
    fn itunes_range(&mut self) -> Option<std::ops::Range<u64>> {
        let metadata = self.container.metadata();
        let tag =
            metadata.current()?.media.tags.iter().find(|tag| tag.raw.key.ends_with("iTunSMPB"))?.raw.value.to_string();
        let fields: Vec<_> = tag.split_whitespace().map_while(|field| u64::from_str_radix(field, 16).ok()).collect();
        let &[_, delay, _, length @ 1..=u64::MAX, ..] = &fields[..] else { return None };
        Some(delay..delay.saturating_add(length))
    }

    fn seconds_per_tick(&self) -> f64 {
        self.track
            .time_base
            .map_or(1.0 / f64::from(self.format.rate), |base| f64::from(base.numer.get()) / f64::from(base.denom.get()))
    }

    /// What the recording holds.
    pub fn format(&self) -> Format {
        self.format
    }

    /// The next samples, interleaved, or none at the end.
    pub fn next_samples(&mut self) -> Result<Option<&[f32]>> {
        if self.position >= self.wanted.end || !std::mem::take(&mut self.fresh) && !guarded(|| self.decode_packet())? {
            return Ok(None);
        }
        let (start, channels) = (self.position, self.format.channels);
        self.position += (self.samples.len() / channels) as u64;
        let index = |frame: u64| (frame.clamp(start, self.position) - start) as usize * channels;
        Ok(Some(&self.samples[index(self.wanted.start.min(self.wanted.end))..index(self.wanted.end)]))
    }

    fn damaged(&self, cause: impl std::fmt::Display) -> Error {
        let seconds = self.position / u64::from(self.format.rate.max(1));
        unreadable(format!("it is damaged at {}:{:02} ({cause})", seconds / 60, seconds % 60))
    }

    /// Fills `samples`, unless the audio has ended.
    fn decode_packet(&mut self) -> Result<bool> {
        let mut packet = loop {
            match self.container.next_packet() {
                Ok(Some(packet)) if packet.track_id == self.track.id => break packet,
                Ok(Some(_)) => {}
                Ok(None) => return self.check_end(),
                Err(SymphoniaError::IoError(error)) if error.kind() == ErrorKind::UnexpectedEof => {
                    return self.check_end();
                }
                Err(SymphoniaError::ResetRequired) => {
                    return Err(unreadable("it is several streams joined; convert it to one first"));
                }
                Err(error) => return Err(self.damaged(error)),
            }
        };
        // Joined MP3 files run on past the length in the first one's header, and all of that would count as padding.
        let padded_end =
            self.track.num_frames.zip(self.track.padding).map_or(0, |(frames, padding)| frames + u64::from(padding));
        if self.container.format_info().short_name == "mp3" && packet.pts.get() >= padded_end as i64 {
            packet.trim_end = Default::default();
        }
        let (rate, channels) = self.codec.decode(&packet, &mut self.samples).map_err(|cause| self.damaged(cause))?;
        if self.first_time.is_some() && (rate, channels) != (self.format.rate, self.format.channels) {
            return Err(self.damaged("its rate or channels change"));
        }
        (self.format.rate, self.format.channels) = (rate, channels);
        let time = packet.pts.get() as f64 * self.seconds_per_tick();
        let gap = time - *self.first_time.get_or_insert(time) - self.position as f64 / f64::from(rate);
        if self.skips_damage() && gap > LONGEST_PACKET_SECONDS {
            return Err(self.damaged(format!("{gap:.1} s are missing")));
        }
        Ok(true)
    }

    /// FLAC and Ogg readers skip what fails its checksum, which would shift all that follows.
    fn skips_damage(&self) -> bool {
        matches!(self.container.format_info().short_name, "flac" | "ogg")
    }

    fn check_end(&self) -> Result<bool> {
        // A piece of a longer stream counts its frames from that stream's start.
        let reached = self.position + self.track.start_ts.get().max(0) as u64;
        match self.track.num_frames.filter(|_| self.skips_damage()).map(|frames| frames.saturating_sub(reached)) {
            Some(missing @ 1..) if self.first_time.is_some() => {
                let seconds = missing as f64 / f64::from(self.format.rate);
                Err(unreadable(format!("it is damaged or cut short: {seconds:.2} s of its audio are missing")))
            }
            _ => Ok(false),
        }
    }
}

fn depth(parameters: &AudioCodecParameters) -> Depth {
    match parameters.codec {
        codecs::CODEC_ID_PCM_F64LE | codecs::CODEC_ID_PCM_F64BE => Depth::Float(64),
        codecs::CODEC_ID_PCM_F32LE | codecs::CODEC_ID_PCM_F32BE => Depth::Float(32),
        codecs::CODEC_ID_PCM_ALAW | codecs::CODEC_ID_PCM_MULAW => Depth::Integer(16),
        codecs::CODEC_ID_AAC | codecs::CODEC_ID_MP3 | codecs::CODEC_ID_VORBIS | codecs::CODEC_ID_OPUS => {
            Depth::Float(32)
        }
        // ALAC has its depth in a header of its own, which CAF wraps in 24 more bytes.
        codecs::CODEC_ID_ALAC => {
            let header = parameters.extra_data.as_deref().unwrap_or_default();
            let bits = header.get(if header.get(4..8) == Some(b"frma") { 29 } else { 5 });
            Depth::Integer(if bits == Some(&16) { 16 } else { 24 })
        }
        _ => parameters.bits_per_sample.filter(|bits| (8..=32).contains(bits)).map_or(Depth::Float(32), Depth::Integer),
    }
}
