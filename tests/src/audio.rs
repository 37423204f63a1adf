//! The synthetic demo voices at any rate, and measures of a result.

use anyhow::Result;
use dsp_core::{AudioReader, Profile};
use rubato::audioadapter_buffers::direct::InterleavedSlice;
use rubato::{Fft, FixedSync, Resampler};
use std::path::{Path, PathBuf};

pub const VOICES: [&str; 2] = ["john", "ljspeech"];

fn demo_file(voice: &str, part: &str) -> PathBuf {
    crate::repository().join(format!("assets/demo/{voice}-{part}.flac"))
}

pub fn enrollment(voice: &str) -> PathBuf {
    demo_file(voice, "enroll")
}

pub fn profile(voice: &str) -> Profile {
    Profile::open(&enrollment(voice)).expect("the demo's clips enroll")
}

/// A file's interleaved samples and their rate.
pub fn read(path: &Path) -> Result<(Vec<f32>, u32)> {
    let (mut reader, mut all) = (AudioReader::open(path)?, Vec::new());
    while let Some(samples) = reader.next_samples()? {
        all.extend(samples);
    }
    Ok((all, reader.format().rate))
}

pub fn write(path: &Path, samples: &[f32], rate: u32) -> Result<()> {
    let format = hound::WavSpec {
        channels: 1,
        sample_rate: rate,
        bits_per_sample: 32,
        sample_format: hound::SampleFormat::Float,
    };
    let mut writer = hound::WavWriter::create(path, format)?;
    samples.iter().try_for_each(|&sample| writer.write_sample(sample))?;
    Ok(writer.finalize()?)
}

/// Both voices saying something other than their enrollments, at the same length.
pub struct Scene {
    pub voices: [Vec<f32>; 2],
    pub mixture: Vec<f32>,
}

impl Scene {
    pub fn new(rate: u32, seconds: f32) -> Self {
        let voices = VOICES.map(|voice| -> Vec<f32> {
            let (speech, own_rate) = read(&demo_file(voice, "speech")).expect("the demo's speech is readable");
            let input = InterleavedSlice::new(&speech, 1, speech.len()).expect("mono");
            let mut resampler =
                Fft::new(own_rate as usize, rate as usize, 1024, 1, FixedSync::Both).expect("a valid rate");
            let speech = resampler.process_all(&input, speech.len(), None).expect("sized by the input").take_data();
            speech.into_iter().cycle().take((seconds * rate as f32) as usize).collect()
        });
        Self { mixture: voices[0].iter().zip(&voices[1]).map(|(a, b)| a + b).collect(), voices }
    }

    /// How much nearer `output` is to one voice than the mixture was, in dB of SI-SDR.
    pub fn gain_db(&self, voice: usize, output: &[f32]) -> f64 {
        si_sdr(output, &self.voices[voice]) - si_sdr(&self.mixture, &self.voices[voice])
    }
}

fn dot(a: &[f32], b: &[f32]) -> f64 {
    a.iter().zip(b).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum()
}

pub fn si_sdr(estimate: &[f32], target: &[f32]) -> f64 {
    let explained = dot(estimate, target).powi(2) / dot(target, target);
    10.0 * (explained / (dot(estimate, estimate) - explained).max(1e-20)).log10()
}

pub fn largest_difference(a: &[f32], b: &[f32]) -> f32 {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).max_by(f32::total_cmp).unwrap_or(0.0)
}
