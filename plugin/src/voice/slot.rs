//! The voice that an instance keeps, shared by the host's main thread, the editor and the jobs.
//! The audio thread never comes here.

use super::audio_side::{AudioSide, Senders, Tap, mailboxes};
use super::learn::Learning;
use super::saved::{self, Fields};
use dsp_core::{Error, Model, Profile, Result, Speaker, VOICE_VARIABLE, Voice};
use nice_plug::prelude::{ParamPtr, Params};
use parking_lot::{Mutex, MutexGuard};
use std::sync::Arc;

#[derive(Clone, Default)]
pub enum Kept {
    /// No voice has been enrolled.
    #[default]
    Everyone,
    Voice(Arc<Profile>),
    /// A voice was saved or named but cannot be loaded, for this reason.
    Nobody(String),
}

#[derive(Clone, Default, PartialEq)]
pub enum Activity {
    #[default]
    Idle,
    Working(&'static str),
    Learning(Learning),
}

#[derive(Clone)]
pub enum Notice {
    Warning(String),
    Error(String),
}

/// What the panel shows.
#[derive(Clone, Default)]
pub struct Status {
    pub kept: Kept,
    pub activity: Activity,
    pub notice: Option<Notice>,
    /// How often the user has changed the voice.
    pub edits: u64,
}

/// A voice in all its forms.
#[derive(Clone)]
pub(super) struct Loaded {
    kept: Kept,
    voice: Voice,
    /// What the project gets. For a voice that could not be loaded, it is just what the project had.
    fields: Fields,
}

impl Loaded {
    fn new(profile: Result<Option<Profile>, String>, fields: Fields) -> Self {
        let (voice, kept) = match profile {
            Ok(None) => (Voice::Everyone, Kept::Everyone),
            Ok(Some(profile)) => {
                (Voice::Enrolled(Speaker::new(&Model::shipped(), &profile)), Kept::Voice(profile.into()))
            }
            Err(reason) => (Voice::Nobody, Kept::Nobody(reason)),
        };
        Self { kept, voice, fields }
    }

    pub fn enrolled(profile: Profile) -> Self {
        let fields = saved::encode(Some(&profile));
        Self::new(Ok(Some(profile)), fields)
    }
}

pub(super) struct Inner {
    pub status: Status,
    /// The number of the one job whose results still count.
    pub job: u64,
    /// The rate and channels of the track, once the plugin has been active.
    pub format: Option<(u32, usize)>,
    voice: Voice,
    fields: Fields,
    senders: Senders,
}

impl Inner {
    pub fn install(&mut self, loaded: Loaded) {
        (self.status.kept, self.voice, self.fields) = (loaded.kept, loaded.voice, loaded.fields);
        self.senders.voices.write(self.voice.clone());
    }

    pub fn set_tap(&mut self, tap: Tap) {
        self.senders.taps.write(tap);
    }

    pub fn cancel_job(&mut self) {
        self.job += 1;
        (self.status.activity, self.status.notice) = (Activity::Idle, None);
        self.set_tap(None);
    }
}

pub struct VoiceSlot {
    inner: Mutex<Inner>,
    /// What the instance keeps unless a project or the user gives it a voice.
    initial: Loaded,
}

impl VoiceSlot {
    /// `from_environment` is the voice that the rig names for every new instance, if it names one.
    pub fn new(from_environment: Option<Result<Profile>>) -> (Arc<Self>, AudioSide) {
        let initial = match from_environment {
            None => Loaded::new(Ok(None), saved::encode(None)),
            Some(Ok(profile)) => Loaded::enrolled(profile),
            Some(Err(error)) => {
                eprintln!("Earmark is silent, because {VOICE_VARIABLE} cannot be loaded: {error}");
                Loaded::new(Err(format!("{VOICE_VARIABLE}: {error}")), saved::encode(None))
            }
        };
        let (senders, audio_side) = mailboxes();
        let mut inner = Inner {
            status: Status::default(),
            job: 0,
            format: None,
            voice: Voice::Nobody,
            fields: Fields::new(),
            senders,
        };
        inner.install(initial.clone());
        (Arc::new(Self { inner: Mutex::new(inner), initial }), audio_side)
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, Inner> {
        self.inner.lock()
    }

    pub fn status(&self) -> Status {
        self.lock().status.clone()
    }

    pub fn report(&self, error: &Error) {
        self.lock().status.notice = Some(Notice::Error(error.to_string()));
    }

    pub fn dismiss_notice(&self) {
        self.lock().status.notice = None;
    }

    /// Sends the voice to a new extractor, which takes it before its first block.
    pub fn connect(&self, rate: u32, channels: usize) {
        let inner = &mut *self.lock();
        inner.format = Some((rate, channels));
        inner.senders.voices.write(inner.voice.clone());
    }
}

// SAFETY: there are no parameters here, so no pointer has to stay valid.
unsafe impl Params for VoiceSlot {
    fn param_map(&self) -> Vec<(String, ParamPtr, String)> {
        Vec::new()
    }

    fn serialize_fields(&self) -> Fields {
        self.lock().fields.clone()
    }

    /// Pools on the host's thread, so that the voice is ready before any block that follows, however fast the host renders.
    fn deserialize_fields(&self, fields: &Fields) {
        let mut inner = self.lock();
        if inner.fields == *fields {
            return;
        }
        inner.cancel_job();
        // The host may be playing meanwhile, and must not hear the wrong voices.
        inner.senders.voices.write(Voice::Nobody);
        let loaded = match saved::decode(fields) {
            Ok(None) => self.initial.clone(),
            profile => {
                let profile = profile.map_err(|error| error.to_string());
                Loaded::new(
                    profile.inspect_err(|reason| eprintln!("Earmark is silent, because {reason}")),
                    fields.clone(),
                )
            }
        };
        inner.install(loaded);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use dsp_core::Extractor;
    use earmark_tests::audio::profile;

    #[test]
    fn a_track_that_is_playing_is_silent_while_its_voice_is_restored() {
        let (slot, mut audio_side) = VoiceSlot::new(None);
        let (fields, mut extractor) =
            (saved::encode(Some(&profile("john"))), Extractor::new(Model::shipped(), 16_000.0, 1).unwrap());
        let mut next_voice = || loop {
            // Swapping twice shows what was taken up; the placeholder stays if nothing was.
            extractor.swap_voice(&mut Voice::Everyone);
            audio_side.update(&mut extractor);
            let mut voice = Voice::Everyone;
            extractor.swap_voice(&mut voice);
            if !matches!(voice, Voice::Everyone) {
                return voice;
            }
        };
        // Seeing the moment takes this thread's turn on a core, which a busy machine may not give at once.
        let was_silent = (0..50).any(|_| {
            let first = std::thread::scope(|scope| {
                scope.spawn(|| slot.deserialize_fields(&fields));
                next_voice()
            });
            slot.lock().install(slot.initial.clone());
            matches!(first, Voice::Nobody)
        });
        assert!(was_silent);
    }
}
