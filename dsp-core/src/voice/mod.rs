//! From a recording of someone to a stored voice.

mod clip;
mod library;
mod profile;
mod speech;

pub use clip::{Clip, Recorder, parse_time};
pub use library::{Library, VOICE_VARIABLE};
pub use profile::Profile;
