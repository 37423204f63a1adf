//! An instance's voice: how it is saved, changed in the background, and handed to the audio thread.

mod audio_side;
mod jobs;
mod learn;
mod saved;
mod slot;

pub use audio_side::AudioSide;
pub use jobs::{Job, Jobs};
pub use learn::{LEARN_SECONDS, Learning, learn};
pub use slot::{Activity, Kept, Notice, Status, VoiceSlot};
