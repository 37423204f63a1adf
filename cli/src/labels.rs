//! Who speaks when, as a label file for Audacity.

use crate::printable;
use dsp_core::Frame;
use std::fmt::Write;
use std::ops::Range;

/// A turn goes on over a pause that is shorter than this.
const LONGEST_PAUSE_FRAMES: u64 = 30;
/// Anything shorter is more likely a mistake than a word.
const SHORTEST_TURN_FRAMES: u64 = 15;

/// One voice's turns, in frames.
#[derive(Default)]
pub struct Turns {
    frame: u64,
    turns: Vec<Range<u64>>,
}

impl Turns {
    pub fn hear(&mut self, activity: &[f32]) {
        for &probability in activity {
            self.frame += 1;
            match self.turns.last_mut() {
                _ if probability < 0.5 => {}
                Some(turn) if self.frame - turn.end <= LONGEST_PAUSE_FRAMES => turn.end = self.frame,
                _ => self.turns.push(self.frame - 1..self.frame),
            }
        }
    }
}

/// Lines of start, end and name, with tabs between them. `rate` gives the frames' exact length.
pub fn audacity_labels<'a>(voices: impl Iterator<Item = (&'a str, &'a Turns)>, rate: u32, seconds: f64) -> String {
    let frame_seconds = Frame::samples(rate.into()) as f64 / f64::from(rate);
    let mut turns: Vec<_> = voices.flat_map(|(name, voice)| voice.turns.iter().map(move |turn| (turn, name))).collect();
    turns.retain(|(turn, _)| turn.end - turn.start >= SHORTEST_TURN_FRAMES);
    turns.sort_by_key(|(turn, _)| turn.start);
    turns.into_iter().fold(String::new(), |mut text, (turn, name)| {
        let [start, end] = [turn.start, turn.end].map(|frame| (frame as f64 * frame_seconds).min(seconds));
        _ = writeln!(text, "{start:.6}\t{end:.6}\t{}", printable(name));
        text
    })
}
