use crate::{Clip, MOST_CHANNELS, Profile};
use std::path::{Path, PathBuf};

/// The result of anything here that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why something failed, in words for the user.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)] // Each message says it.
#[non_exhaustive]
pub enum Error {
    #[error("{}: {cause}", path.display())]
    In { path: PathBuf, cause: Box<Error> },
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("unreadable: {0}")]
    Unreadable(String),
    #[error("the sample rate is {0} Hz, and Earmark takes 8,000 to 192,000")]
    Rate(f64),
    #[error("there are {0} channels, and Earmark takes 1 to {MOST_CHANNELS}")]
    Channels(usize),
    #[error("the clip is silent, or holds only steady noise. Choose a passage with speech, or turn the microphone up")]
    Silent,
    #[error("too short: {0:.1} s of speech. Earmark needs 1.5 s, and does best with 10 s or more")]
    TooShort(f32),
    #[error("too long: a clip may last {} minutes. Select a passage where the voice is alone", Clip::LONGEST_SECONDS / 60)]
    TooLong,
    #[error("the passage starts after the end of the recording")]
    PastTheEnd,
    #[error("the saved voice is damaged: {0}. Load it again from its clip or from a backup")]
    DamagedProfile(&'static str),
    #[error("the voice was saved by a later version of Earmark, in format {0}. Update Earmark to use it")]
    LaterProfile(u32),
    #[error("a voice's name needs 1 to {} characters", Profile::LONGEST_NAME)]
    Name,
    #[error("the library already has a voice named {0:?}")]
    NameTaken(String),
    #[error("{0:?} is neither a file nor a voice in the library")]
    UnknownVoice(String),
    #[error(
        "no voice is chosen. Set {} to a clip or profile, or run `earmark voices default NAME`",
        crate::VOICE_VARIABLE
    )]
    NoDefaultVoice,
    #[error("this user has no data folder for the voice library")]
    NoDataFolder,
    #[error("cancelled")]
    Cancelled,
    #[error("the weights do not fit: {0}")]
    Weights(String),
}

impl Error {
    /// Names the file that the error is about.
    pub fn in_file(self, path: &Path) -> Self {
        Self::In { path: path.into(), cause: Box::new(self) }
    }
}
