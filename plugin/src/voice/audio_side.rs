//! The audio thread's ends of two mailboxes. Each holds only the latest value, so it is never full, and
//! whatever it replaces is freed by the sender.

use dsp_core::{Extractor, Voice};
use rtrb::Producer;
use triple_buffer::{Input, Output, TripleBuffer};

/// Where the input goes, interleaved, while a voice is learned.
pub type Tap = Option<Producer<f32>>;

pub struct AudioSide {
    voices: Output<Voice>,
    taps: Output<Tap>,
}

pub struct Senders {
    pub voices: Input<Voice>,
    pub taps: Input<Tap>,
}

pub fn mailboxes() -> (Senders, AudioSide) {
    let ((send_voices, voices), (send_taps, taps)) = (TripleBuffer::default().split(), TripleBuffer::default().split());
    (Senders { voices: send_voices, taps: send_taps }, AudioSide { voices, taps })
}

impl AudioSide {
    /// Puts a new voice to work, leaving the old one in the mailbox.
    pub fn update(&mut self, extractor: &mut Extractor) {
        if self.voices.update() {
            extractor.swap_voice(self.voices.output_buffer_mut());
        }
    }

    /// Passes the input on if someone is listening.
    pub fn offer(&mut self, channels: &[&mut [f32]]) {
        self.taps.update();
        if let Some(tap) = self.taps.output_buffer_mut()
            && let Ok(space) = tap.write_chunk_uninit(channels.len() * channels[0].len())
        {
            space.fill_from_iter(
                (0..channels[0].len()).flat_map(|frame| channels.iter().map(move |channel| channel[frame])),
            );
        }
    }
}
