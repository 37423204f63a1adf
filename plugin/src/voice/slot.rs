//! The voice that an instance keeps, shared by the host's main thread, the editor, the jobs and the switcher.
//! The audio thread never comes here.

use super::audio_side::{AudioSide, Senders, Tap, mailboxes};
use super::learn::Learning;
use super::saved::{self, Fields};
use super::switcher::Choice;
use dsp_core::{Architecture, Error, Extractor, Model, Profile, Result, Speaker, Standby, VOICE_VARIABLE, Voice};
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
    /// The model that `voice` is for.
    architecture: Architecture,
    voice: Voice,
    /// What the project gets. For a voice that could not be loaded, it is just what the project had.
    fields: Fields,
}

impl Loaded {
    fn new(kept: Kept, fields: Fields, architecture: Architecture) -> Self {
        let voice = match &kept {
            Kept::Everyone => Voice::Everyone,
            Kept::Voice(profile) => Voice::Enrolled(Speaker::new(&Model::built_in(architecture), profile)),
            Kept::Nobody(_) => Voice::Nobody,
        };
        Self { kept, architecture, voice, fields }
    }

    pub fn enrolled(profile: Profile, architecture: Architecture) -> Self {
        let fields = saved::encode(Some(&profile));
        Self::new(Kept::Voice(profile.into()), fields, architecture)
    }

    fn pooled_for(self, architecture: Architecture) -> Self {
        if architecture == self.architecture { self } else { Self::new(self.kept, self.fields, architecture) }
    }
}

pub(super) struct Inner {
    pub status: Status,
    /// The number of the one job whose results still count.
    pub job: u64,
    /// The rate and channels of the track, once the plugin has been active.
    pub format: Option<(u32, usize)>,
    /// The latest that the audio thread was sent.
    loaded: Loaded,
    choice: Arc<Choice>,
    senders: Senders,
}

impl Inner {
    /// Sends the audio thread a voice for the chosen model, and that model if it has another.
    pub fn install(&mut self, loaded: Loaded) {
        let loaded = loaded.pooled_for(self.choice.get());
        if loaded.architecture != self.loaded.architecture
            && let Some((_, channels)) = self.format
        {
            self.senders.models.write(Some(Standby::new(Model::built_in(loaded.architecture), channels)));
        }
        self.senders.voices.write(loaded.voice.clone());
        (self.status.kept, self.loaded) = (loaded.kept.clone(), loaded);
    }

    /// The old model goes on keeping the voice until the chosen one is ready.
    pub fn follow_choice(&mut self) {
        if self.choice.get() != self.loaded.architecture {
            self.install(self.loaded.clone());
        }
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
    pub choice: Arc<Choice>,
    /// What the instance keeps unless a project or the user gives it a voice.
    initial: Loaded,
}

impl VoiceSlot {
    /// `from_environment` is the voice that the rig names for every new instance, if it names one.
    pub fn new(from_environment: Option<Result<Profile>>) -> (Arc<Self>, AudioSide) {
        let choice = Arc::<Choice>::default();
        let unsaved = |kept| Loaded::new(kept, saved::encode(None), choice.get());
        let initial = match from_environment {
            None => unsaved(Kept::Everyone),
            Some(Ok(profile)) => Loaded::enrolled(profile, choice.get()),
            Some(Err(error)) => {
                eprintln!("Earmark is silent, because {VOICE_VARIABLE} cannot be loaded: {error}");
                unsaved(Kept::Nobody(format!("{VOICE_VARIABLE}: {error}")))
            }
        };
        let (senders, audio_side) = mailboxes();
        let status = Status { kept: initial.kept.clone(), ..Status::default() };
        let inner = Inner { status, job: 0, format: None, loaded: initial.clone(), choice: choice.clone(), senders };
        (Arc::new(Self { inner: Mutex::new(inner), choice, initial }), audio_side)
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

    /// Makes an extractor of the chosen model, which takes the voice before its first block.
    pub fn connect(&self, rate: f64, channels: usize) -> Result<Extractor> {
        let inner = &mut *self.lock();
        inner.follow_choice();
        let extractor = Extractor::new(Model::built_in(inner.loaded.architecture), rate, channels)?;
        inner.format = Some((rate.round() as u32, channels));
        // Any that is waiting was made for the extractor before.
        inner.senders.models.write(None);
        inner.senders.voices.write(inner.loaded.voice.clone());
        Ok(extractor)
    }
}

// SAFETY: there are no parameters here, so no pointer has to stay valid.
unsafe impl Params for VoiceSlot {
    fn param_map(&self) -> Vec<(String, ParamPtr, String)> {
        Vec::new()
    }

    fn serialize_fields(&self) -> Fields {
        self.lock().loaded.fields.clone()
    }

    /// Pools on the host's thread, so that the voice is ready before any block that follows, however fast the host renders.
    fn deserialize_fields(&self, fields: &Fields) {
        let mut inner = self.lock();
        // nice-plug has restored the parameters by now, the model among them.
        if inner.loaded.fields == *fields {
            return inner.follow_choice();
        }
        inner.cancel_job();
        // The host may be playing meanwhile, and must not hear the wrong voices.
        inner.senders.voices.write(Voice::Nobody);
        let restored = |kept| Loaded::new(kept, fields.clone(), self.choice.get());
        let loaded = match saved::decode(fields) {
            Ok(None) => self.initial.clone(),
            Ok(Some(profile)) => restored(Kept::Voice(profile.into())),
            Err(error) => {
                eprintln!("Earmark is silent, because {error}");
                restored(Kept::Nobody(error.to_string()))
            }
        };
        inner.install(loaded);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use dsp_core::Mode;
    use earmark_tests::audio::{Scene, profile};
    use earmark_tests::engine::{extractor, run};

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

    #[test]
    fn a_voice_that_was_pooled_before_a_switch_is_pooled_again() {
        let (slot, mut audio_side) = VoiceSlot::new(None);
        let (mut running, mixture) = (slot.connect(16_000.0, 1).unwrap(), Scene::new(16_000, 1.0).mixture);
        let learned = Loaded::enrolled(profile("john"), slot.choice.get());
        slot.choice.set(Architecture::SwiftNet);
        slot.lock().follow_choice();
        slot.lock().install(learned);
        audio_side.update(&mut running);
        let mut expected = extractor(&Model::built_in(Architecture::SwiftNet), 16_000, 1, Mode::Studio);
        assert!(run(&mut running, &mixture) == run(&mut expected, &mixture));
    }
}
