//! Learns a voice from the track as it plays.

use super::{Activity, Job};
use dsp_core::{Clip, Error, Recorder, Result};
use rtrb::{Consumer, RingBuffer};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

/// The seconds of speech at which the ring is full and learning ends by itself.
pub const LEARN_SECONDS: f32 = 10.0;
/// Learning also ends after this much audio, however little of it is speech.
const PATIENCE_SECONDS: f32 = 120.0;
/// Enough for a host that renders many times faster than real time.
const QUEUED_SECONDS: usize = 4;
const POLL: Duration = Duration::from_millis(30);

#[derive(Clone, Default, PartialEq)]
pub struct Learning {
    pub speech_seconds: f32,
    pub clipped: bool,
}

/// Listens until there is enough speech or `done` is set.
pub fn learn(job: &Job, done: &AtomicBool) -> Result<Clip> {
    let mut listening: Option<(_, Consumer<f32>, Recorder)> = None;
    let mut speech_seconds = 0.0;
    while speech_seconds < LEARN_SECONDS {
        let is_last = done.load(Ordering::Relaxed);
        // The host may start the track, or change its format, at any time.
        if let Some(format @ (rate, channels)) = job.update(|inner| inner.format)?
            && listening.as_ref().is_none_or(|(heard, ..)| *heard != format)
        {
            let (tap, input) = RingBuffer::new(QUEUED_SECONDS * rate as usize * channels);
            job.update(|inner| inner.set_tap(Some(tap)))?;
            listening = Some((format, input, Recorder::new(rate, channels)?));
        }
        if let Some((_, input, recorder)) = &mut listening
            && let Ok(samples) = input.read_chunk(input.slots())
            && !samples.is_empty()
        {
            recorder.push(&Vec::from_iter(samples));
            speech_seconds = recorder.speech_seconds();
            let progress = Learning { speech_seconds, clipped: recorder.is_clipped() };
            job.update(|inner| inner.status.activity = Activity::Learning(progress))?;
            if recorder.seconds() > PATIENCE_SECONDS {
                break;
            }
        }
        if is_last {
            break;
        }
        std::thread::sleep(POLL);
    }
    job.update(|inner| inner.status.activity = Activity::Working("Learning the voice"))?;
    listening.ok_or(Error::Silent)?.2.finish()
}
