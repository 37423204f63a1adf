//! Writes WAV, RF64 and FLAC.

use crate::arguments::Container;
use anyhow::Result;
use dsp_core::{Depth, Format};
use flac_codec::encode::{FlacSampleWriter, Options};
use std::fs::File;
use std::io::{BufWriter, Seek, Write};

/// The bytes of an RF64 file's `ds64` chunk, for which a plain file keeps room.
const LONG_SIZES: usize = 28;

enum Sink<'a> {
    Pipe(std::io::Stdout),
    Wav(&'a mut File),
    Flac(Box<FlacSampleWriter<BufWriter<&'a mut File>>>),
}

pub struct Writer<'a> {
    sink: Sink<'a>,
    format: Format,
    bytes_written: u64,
    /// How many samples were beyond full scale, and held at it.
    pub clipped: u64,
}

/// The input's depth, as nearly as the container can store it.
pub fn stored_depth(depth: Depth, container: Container) -> Depth {
    match (depth, container) {
        (Depth::Integer(bits), Container::Wav) => Depth::Integer(bits.next_multiple_of(8)),
        (Depth::Integer(bits), Container::Flac) => Depth::Integer(bits.next_multiple_of(8).min(24)),
        (Depth::Float(_), Container::Wav) => depth,
        (Depth::Float(_), Container::Flac) => Depth::Integer(24),
    }
}

fn full_scale(bits: u32) -> f64 {
    (1u64 << (bits - 1)) as f64
}

/// The nearest integer of that many bits; overload saturates.
fn quantise(sample: f32, bits: u32) -> i32 {
    // Adding this rounds to a whole number in one instruction on every CPU.
    const ROUNDER: f64 = 6_755_399_441_055_744.0;
    let scale = full_scale(bits);
    ((f64::from(sample) * scale).clamp(-scale, scale - 1.0) + ROUNDER).to_bits() as i32
}

/// What a file of `depth` will hold for `sample`.
pub fn as_stored(sample: f32, depth: Depth) -> f32 {
    if let Depth::Integer(bits) = depth {
        (f64::from(quantise(sample, bits)) / full_scale(bits)) as f32
    } else {
        sample
    }
}

/// A WAV header for `length` bytes of samples, or for a stream of unknown length.
fn wav_header(format: Format, length: Option<u64>) -> Vec<u8> {
    let (tag, bits): (u16, _) = match format.depth {
        Depth::Integer(bits) => (1, bits as u16),
        Depth::Float(bits) => (3, bits as u16),
    };
    let (channels, frame) = (format.channels as u16, format.channels as u16 * bits / 8);
    let rates = [format.rate, format.rate * u32::from(frame)].map(u32::to_le_bytes).concat();
    let description =
        [&tag.to_le_bytes()[..], &channels.to_le_bytes(), &rates, &frame.to_le_bytes(), &bits.to_le_bytes()].concat();
    let chunk = |id: &[u8; 4], body: &[u8]| [id, &(body.len() as u32).to_le_bytes()[..], body].concat();
    let after_size =
        length.map(|length| (4 + 8 + LONG_SIZES + 8 + description.len() + 8) as u64 + length.next_multiple_of(2));
    let (magic, sizes, spare) = match after_size.zip(length) {
        Some((all, data)) if all >= u64::from(u32::MAX) => {
            let long = [&[all, data, data / u64::from(frame)].map(u64::to_le_bytes).concat()[..], &[0; 4]].concat();
            (b"RF64", [u32::MAX; 2], chunk(b"ds64", &long))
        }
        sizes => (
            b"RIFF",
            sizes.map_or([u32::MAX; 2], |(all, data)| [all as u32, data as u32]),
            chunk(b"JUNK", &[0; LONG_SIZES]),
        ),
    };
    [
        magic,
        &sizes[0].to_le_bytes()[..],
        b"WAVE",
        &spare,
        &chunk(b"fmt ", &description),
        b"data",
        &sizes[1].to_le_bytes(),
    ]
    .concat()
}

fn pack<const N: usize>(samples: &[f32], encode: impl Fn(f32) -> [u8; N]) -> Vec<u8> {
    samples.iter().map(|&sample| encode(sample)).collect::<Vec<_>>().into_flattened()
}

impl<'a> Writer<'a> {
    /// Without a file it writes a WAV stream to standard output.
    pub fn new(file: Option<&'a mut File>, container: Container, input: Format) -> Result<Self> {
        let format = Format { depth: stored_depth(input.depth, container), ..input };
        let sink = match (file, container, format.depth) {
            (None, ..) => Sink::Pipe(std::io::stdout()),
            (Some(file), Container::Flac, Depth::Integer(bits)) => {
                let options = Options::default().fast_channel_correlation(true);
                Sink::Flac(Box::new(FlacSampleWriter::new(
                    BufWriter::new(file),
                    options,
                    format.rate,
                    bits,
                    format.channels as u8,
                    None,
                )?))
            }
            (Some(file), ..) => Sink::Wav(file),
        };
        let mut writer = Self { sink, format, bytes_written: 0, clipped: 0 };
        writer.write_bytes(&wav_header(format, None))?;
        Ok(writer)
    }

    fn write_bytes(&mut self, bytes: &[u8]) -> std::io::Result<()> {
        match &mut self.sink {
            Sink::Pipe(pipe) => pipe.write_all(bytes).and_then(|()| pipe.flush()),
            Sink::Wav(file) => file.write_all(bytes),
            Sink::Flac(_) => Ok(()),
        }
    }

    /// Appends interleaved samples.
    pub fn write(&mut self, samples: &[f32]) -> Result<()> {
        if let Depth::Integer(bits) = self.format.depth {
            self.clipped += samples.iter().filter(|sample| sample.abs() > 1.0).count() as u64;
            if let Sink::Flac(flac) = &mut self.sink {
                return Ok(flac.write(&samples.iter().map(|&sample| quantise(sample, bits)).collect::<Vec<_>>())?);
            }
        }
        let bytes = match self.format.depth {
            Depth::Float(64) => pack(samples, |x| f64::from(x).to_le_bytes()),
            Depth::Float(_) => pack(samples, f32::to_le_bytes),
            Depth::Integer(8) => pack(samples, |x| [(quantise(x, 8) + 128) as u8]),
            Depth::Integer(16) => pack(samples, |x| (quantise(x, 16) as i16).to_le_bytes()),
            Depth::Integer(24) => pack(samples, |x| *quantise(x, 24).to_le_bytes().first_chunk::<3>().expect("3 of 4")),
            Depth::Integer(_) => pack(samples, |x| quantise(x, 32).to_le_bytes()),
        };
        self.bytes_written += bytes.len() as u64;
        Ok(self.write_bytes(&bytes)?)
    }

    pub fn finish(self) -> Result<()> {
        match self.sink {
            Sink::Pipe(_) => {}
            Sink::Wav(file) => {
                file.write_all(&[0][..self.bytes_written as usize % 2])?;
                file.rewind()?;
                file.write_all(&wav_header(self.format, Some(self.bytes_written)))?;
            }
            Sink::Flac(flac) => flac.finalize()?,
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overload_saturates() {
        assert_eq!([1.0, 7.0, -7.0, -0.5].map(|x| quantise(x, 16)), [32_767, 32_767, -32_768, -16_384]);
        assert_eq!([7.0, -7.0].map(|x| quantise(x, 32)), [i32::MAX, i32::MIN]);
    }

    #[test]
    fn a_file_past_four_gigabytes_becomes_rf64() {
        let (format, length) = (Format { rate: 48_000, channels: 2, depth: Depth::Integer(24), frames: None }, 6 << 30);
        let header = wav_header(format, Some(length));
        assert_eq!((&header[..4], header.len()), (&b"RF64"[..], wav_header(format, None).len()));
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(&header).unwrap();
        file.as_file().set_len(header.len() as u64 + length).unwrap();
        assert_eq!(dsp_core::AudioReader::open(file.path()).unwrap().format().frames, Some(1 << 30));
    }
}
