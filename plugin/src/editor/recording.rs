//! The outline of a recording, in which to select a passage. The audio itself stays in the file.

use dsp_core::{AudioReader, Error, Result};
use std::path::{Path, PathBuf};

pub const LONGEST_HOURS: u64 = 4;
const PEAKS_PER_SECOND: u32 = 50;

pub struct Recording {
    pub path: PathBuf,
    pub seconds: f64,
    peaks: Vec<f32>,
}

impl Recording {
    pub fn open(path: &Path, cancelled: &dyn Fn() -> bool) -> Result<Self> {
        // A pipe or a device could block for ever, and could not be read again.
        if path.exists() && !path.is_file() {
            return Err(Error::Unreadable("it is not a file".into()));
        }
        let mut reader = AudioReader::open(path)?;
        let format = reader.format();
        let too_long = |frames: u64| frames > LONGEST_HOURS * 3_600 * u64::from(format.rate);
        let (span, mut samples_read, mut peaks) =
            ((format.rate / PEAKS_PER_SECOND) as usize * format.channels, 0, Vec::new());
        while let Some(mut samples) = reader.next_samples()? {
            if too_long(format.frames.unwrap_or(0).max((samples_read / format.channels) as u64)) {
                return Err(Error::Unreadable(format!(
                    "it is longer than {LONGEST_HOURS} hours. Export a shorter part of it"
                )));
            } else if cancelled() {
                return Err(Error::Cancelled);
            }
            while let Some(part) =
                samples.split_off(..samples.len().min(span - samples_read % span)).filter(|part| !part.is_empty())
            {
                peaks.resize(samples_read / span + 1, 0.0);
                peaks[samples_read / span] =
                    part.iter().fold(peaks[samples_read / span], |peak: f32, sample| peak.max(sample.abs().min(1.0)));
                samples_read += part.len();
            }
        }
        let loudest = peaks.iter().fold(1e-4, |loudest, peak| peak.max(loudest));
        peaks.iter_mut().for_each(|peak| *peak /= loudest);
        Ok(Self { path: path.into(), seconds: (samples_read / format.channels) as f64 / f64::from(format.rate), peaks })
    }

    /// The peak between two times, where the loudest of the recording is one.
    pub fn peak(&self, from: f64, to: f64) -> f32 {
        let index = |seconds: f64| (seconds / self.seconds * self.peaks.len() as f64) as usize;
        self.peaks.iter().take(index(to) + 1).skip(index(from)).fold(0.0, |loudest, peak| peak.max(loudest))
    }
}
