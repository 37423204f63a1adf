//! Keeps one enrolled voice and removes every other voice and noise, live.
//!
//! An [`Extractor`] takes 1 to 8 channels at 8 to 192 kHz and guarantees that:
//!
//! - processing, resetting, and changing the voice or the controls never allocate, free or lock;
//! - any split of the stream into blocks gives the same samples;
//! - the delay is constant and equals [`Extractor::latency`];
//! - the output is finite whatever the input holds.
//!
//! Everything else here allocates, and belongs off the audio thread. A [`Profile`] is a voice as it is
//! stored, and a [`Speaker`] is that voice pooled for one [`Model`].
//!
//! ```
//! use dsp_core::{Extractor, Model, Profile, Speaker, Voice};
//!
//! # let clip = concat!(env!("CARGO_MANIFEST_DIR"), "/../assets/demo/john-enroll.flac").as_ref();
//! let model = Model::shipped();
//! let profile = Profile::open(clip)?;
//! let mut extractor = Extractor::new(model.clone(), 48_000.0, 2)?;
//! extractor.swap_voice(&mut Voice::Enrolled(Speaker::new(&model, &profile)));
//! assert_eq!(extractor.latency(), 4_608);
//!
//! // On the audio thread:
//! let (mut left, mut right) = ([0.0; 128], [0.0; 128]);
//! extractor.process(&mut [&mut left, &mut right]);
//! # Ok::<(), dsp_core::Error>(())
//! ```
#![deny(missing_docs, unsafe_code)]

mod audio_file;
mod error;
mod extractor;
mod kernels;
mod layers;
mod model;
mod signal;
mod voice;

pub use audio_file::{AudioReader, Depth, Format, NewFile};
pub use error::{Error, Result};
pub use extractor::{Controls, Extractor, Frame, MOST_CHANNELS, Mode, Output, RATES, Voice};
pub use kernels::Cpu;
pub use model::{Model, Speaker};
pub use voice::{Clip, Library, Profile, Recorder, VOICE_VARIABLE, parse_time};
