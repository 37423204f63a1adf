//! Packets to interleaved samples, by Symphonia or, for Opus, which it lacks, by `opus-decoder`.

use super::unreadable;
use crate::Result;
use opus_decoder::OpusMultistreamDecoder;
use symphonia::core::codecs::audio::well_known::CODEC_ID_OPUS;
use symphonia::core::codecs::audio::{AudioCodecParameters, AudioDecoder, AudioDecoderOptions};
use symphonia::core::packet::Packet;

pub const OPUS_RATE: u32 = 48_000;
const LONGEST_OPUS_PACKET: usize = 5_760;

pub enum Codec {
    Symphonia(Box<dyn AudioDecoder>),
    Opus { decoder: OpusMultistreamDecoder, channels: usize, gain: f32, delay: u64 },
}

impl Codec {
    /// Ogg and Matroska store an Opus header little-endian, and MP4 big-endian.
    pub fn new(parameters: &AudioCodecParameters, in_mp4: bool) -> Result<Self> {
        if parameters.codec != CODEC_ID_OPUS {
            let decoder =
                symphonia::default::get_codecs().make_audio_decoder(parameters, &AudioDecoderOptions::default());
            return decoder
                .map(Self::Symphonia)
                .map_err(|error| unreadable(format!("Earmark cannot decode its audio ({error})")));
        }
        // The layout is that of RFC 7845, section 5.1.
        let header = parameters
            .extra_data
            .as_deref()
            .filter(|header| header.len() >= 19)
            .ok_or_else(|| unreadable("its Opus header is missing"))?;
        let word =
            |at: usize| (if in_mp4 { u16::from_be_bytes } else { u16::from_le_bytes })([header[at], header[at + 1]]);
        let channels = usize::from(header[9]);
        let decoder = match &header[18..] {
            [1..=255, streams, coupled, mapping @ ..] => {
                OpusMultistreamDecoder::new(OPUS_RATE, channels, usize::from(*streams), usize::from(*coupled), mapping)
            }
            _ => OpusMultistreamDecoder::new(OPUS_RATE, channels, 1, channels / 2, &[0, 1][..channels.min(2)]),
        };
        let gain = 10f32.powf(f32::from(word(16) as i16) / (20.0 * 256.0));
        Ok(Self::Opus { decoder: decoder.map_err(unreadable)?, channels, gain, delay: word(10).into() })
    }

    /// Replaces `samples`, and returns their rate and number of channels.
    pub fn decode(&mut self, packet: &Packet, samples: &mut Vec<f32>) -> Result<(u32, usize), String> {
        match self {
            Self::Symphonia(decoder) => {
                let audio = decoder.decode(packet).map_err(|error| error.to_string())?;
                audio.copy_to_vec_interleaved(samples);
                Ok((audio.spec().rate(), audio.num_planes()))
            }
            Self::Opus { decoder, channels, gain, .. } => {
                samples.resize(LONGEST_OPUS_PACKET * *channels, 0.0);
                let frames = decoder.decode_float(&packet.data, samples, false).map_err(|error| error.to_string())?;
                samples.truncate(frames.saturating_sub(packet.trim_end.get() as usize) * *channels);
                samples.iter_mut().for_each(|sample| *sample *= *gain);
                Ok((OPUS_RATE, *channels))
            }
        }
    }
}
