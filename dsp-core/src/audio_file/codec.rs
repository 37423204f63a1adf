//! Packets to interleaved samples, by Symphonia or, for Opus, which it lacks, by `opus-pure`.

use super::unreadable;
use crate::Result;
use opus_pure::{MAX_PACKET_SAMPLES, OpusMSDecoder};
use symphonia::core::codecs::audio::well_known::CODEC_ID_OPUS;
use symphonia::core::codecs::audio::{AudioCodecParameters, AudioDecoder, AudioDecoderOptions};
use symphonia::core::packet::Packet;

const OPUS_RATE: u32 = 48_000;

pub enum Codec {
    Symphonia(Box<dyn AudioDecoder>),
    Opus { decoder: Box<OpusMSDecoder>, gain: f32, delay: u64, order: &'static [usize] },
}

impl Codec {
    /// Ogg and Matroska store an Opus header little-endian, and MP4 big-endian.
    pub fn new(parameters: &AudioCodecParameters, in_mp4: bool) -> Result<Self> {
        let undecodable =
            |cause: &dyn std::fmt::Display| unreadable(format!("Earmark cannot decode its audio ({cause})"));
        if parameters.codec != CODEC_ID_OPUS {
            let decoder =
                symphonia::default::get_codecs().make_audio_decoder(parameters, &AudioDecoderOptions::default());
            return decoder.map(Self::Symphonia).map_err(|error| undecodable(&error));
        }
        // The layout is that of RFC 7845, section 5.1.
        let header = parameters
            .extra_data
            .as_deref()
            .filter(|header| header.len() >= 19)
            .ok_or_else(|| undecodable(&"no Opus header"))?;
        let word =
            |at: usize| (if in_mp4 { u16::from_be_bytes } else { u16::from_le_bytes })([header[at], header[at + 1]]);
        let decoder =
            OpusMSDecoder::new(OPUS_RATE as i32, header[9].into(), header[18]).map_err(|error| undecodable(&error))?;
        let layout = decoder.layout();
        if header[18] != 0
            && !header[19..].starts_with(
                &[&[layout.nb_streams as u8, layout.nb_coupled_streams as u8], &layout.mapping[..]].concat(),
            )
        {
            return Err(undecodable(&"an unusual Opus channel mapping"));
        }
        // Surround comes in Vorbis's order, and goes out in WAV's.
        let order: &[usize] = match (header[18], header[9]) {
            (1, 3 | 5) => &[0, 2, 1],
            (1, 6) => &[0, 2, 1, 5, 3, 4],
            (1, 7) => &[0, 2, 1, 6, 5, 3, 4],
            (1, 8) => &[0, 2, 1, 7, 5, 6, 3, 4],
            _ => &[],
        };
        let gain = 10f32.powf(f32::from(word(16) as i16) / (20.0 * 256.0));
        Ok(Self::Opus { decoder: decoder.into(), gain, delay: word(10).into(), order })
    }

    /// Replaces `samples`, and returns their rate and number of channels.
    pub fn decode(&mut self, packet: &Packet, samples: &mut Vec<f32>) -> Result<(u32, usize), String> {
        match self {
            Self::Symphonia(decoder) => {
                let audio = decoder.decode(packet).map_err(|error| error.to_string())?;
                audio.copy_to_vec_interleaved(samples);
                Ok((audio.spec().rate(), audio.num_planes()))
            }
            Self::Opus { decoder, gain, order, .. } => {
                samples.resize(MAX_PACKET_SAMPLES * decoder.channels(), 0.0);
                let frames =
                    decoder.decode(&packet.data, MAX_PACKET_SAMPLES, samples).map_err(|error| error.to_string())?;
                samples.truncate(frames.saturating_sub(packet.trim_end.get() as usize) * decoder.channels());
                samples.iter_mut().for_each(|sample| *sample *= *gain);
                for frame in samples.chunks_exact_mut(decoder.channels()).filter(|_| !order.is_empty()) {
                    let decoded = frame.to_vec();
                    frame.iter_mut().zip(*order).for_each(|(sample, &from)| *sample = decoded[from]);
                }
                Ok((OPUS_RATE, decoder.channels()))
            }
        }
    }
}
