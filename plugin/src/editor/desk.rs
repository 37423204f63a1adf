//! What the panel's buttons do to voices. The views only draw this and call it.

use super::dialog::{Dialog, Purpose};
use super::recording::Recording;
use crate::voice::{Activity, Job, Jobs, Kept, Learning, VoiceSlot, learn};
use dsp_core::{Clip, Error, Library, Profile, Result};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, channel};

const LEARNED_NAME: &str = "My voice";
/// How much of a long recording is selected at first.
const FIRST_SELECTION_SECONDS: f64 = 60.0;

#[derive(Clone, Copy, PartialEq)]
pub enum View {
    Display,
    Clip,
    Library,
}

/// A voice that is being put together from files.
#[derive(Default)]
pub struct Draft {
    pub name: String,
    pub typed_path: String,
    /// The passages that have been set aside already.
    pub clips: Vec<Clip>,
    pub recording: Option<Recording>,
    /// In seconds.
    pub selection: Range<f64>,
    /// The part of the recording that is drawn.
    pub visible: Range<f64>,
    /// The selection's speech, once it has been read and found usable.
    pub selected: Option<Clip>,
}

enum Found {
    Recording(Recording),
    Passage(Clip),
}

pub struct Desk {
    pub view: View,
    pub draft: Draft,
    /// Set when the user starts to change the voice, until the host has been told.
    pub change_started: bool,
    slot: Arc<VoiceSlot>,
    jobs: Jobs,
    library: Option<Library>,
    dialog: Option<Dialog>,
    /// From the latest job that reads a file.
    found: Option<Receiver<Found>>,
    learning_done: Arc<AtomicBool>,
}

/// Makes a new voice the instance's, and adds it to the library. The project keeps it even if the library cannot.
fn keep_new(job: &Job, library: Result<Library>, profile: Profile) -> Result<()> {
    if job.is_cancelled() {
        return Err(Error::Cancelled);
    }
    match library.and_then(|library| library.add_numbered(profile.clone())) {
        Ok(stored) => job.keep(stored),
        Err(error) => job
            .keep(profile)
            .and_then(|()| job.warn(format!("it is saved with this project only, not in the library: {error}"))),
    }
}

fn warn_of_clipping(job: &Job, clips: &[Clip]) -> Result<()> {
    if clips.iter().any(Clip::is_clipped) { job.warn(Clip::CLIPPING_ADVICE.into()) } else { Ok(()) }
}

impl Desk {
    pub fn new(slot: Arc<VoiceSlot>, library: Option<Library>) -> Self {
        Self {
            view: View::Display,
            draft: Draft::default(),
            change_started: false,
            jobs: Jobs::new(slot.clone()),
            slot,
            library,
            dialog: None,
            found: None,
            learning_done: Arc::default(),
        }
    }

    pub fn library(&self) -> Result<Library> {
        self.library.clone().ok_or(Error::NoDataFolder)
    }

    /// Does something quick to the library, and shows its error if it has one.
    pub fn in_library<T>(&self, action: impl FnOnce(Library) -> Result<T>) -> Option<T> {
        self.slot.dismiss_notice();
        self.library().and_then(action).inspect_err(|error| self.slot.report(error)).ok()
    }

    fn change_voice(&mut self, activity: Activity, work: impl FnOnce(&Job) -> Result<()> + Send + 'static) {
        self.change_started = true;
        self.jobs.start(activity, work);
    }

    pub fn cancel(&mut self) {
        self.jobs.cancel();
        (self.view, self.draft, self.found) = (View::Display, Draft::default(), None);
    }

    pub fn start_learning(&mut self) {
        (self.view, self.learning_done) = (View::Display, Arc::default());
        let (done, library) = (self.learning_done.clone(), self.library());
        self.change_voice(Activity::Learning(Learning::default()), move |job| {
            let clips = [learn(job, &done)?];
            warn_of_clipping(job, &clips)?;
            keep_new(job, library, Profile::from_clips(LEARNED_NAME, &clips)?)
        });
    }

    pub fn finish_learning(&self) {
        self.learning_done.store(true, Ordering::Relaxed);
    }

    pub fn choose(&mut self, name: String) {
        let library = self.library();
        self.view = View::Display;
        self.change_voice(Activity::Working("Loading the voice"), move |job| job.keep(library?.get(&name)?));
    }

    pub fn rename(&mut self, name: &str, new_name: &str) -> bool {
        let Some(renamed) = self.in_library(|library| library.rename(name, new_name)) else { return false };
        if matches!(self.slot.status().kept, Kept::Voice(kept) if kept.name() == name && kept.sounds_like(&renamed)) {
            self.change_voice(Activity::Working("Renaming the voice"), move |job| job.keep(renamed));
        }
        true
    }

    pub fn ask_for_file(&mut self, purpose: Purpose) {
        if self.dialog.is_none() {
            self.dialog = Dialog::open(purpose).map_err(|error| self.slot.report(&error.into())).ok();
        }
    }

    /// Takes a path as people paste it: in quotes, or starting from their home folder.
    pub fn open_typed_path(&mut self) {
        let typed = self.draft.typed_path.trim().trim_matches(['"', '\'']);
        let from_home = typed.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest)));
        self.open(from_home.unwrap_or(typed.into()));
    }

    /// A profile becomes the voice at once; a recording is shown first.
    fn open(&mut self, path: PathBuf) {
        if path.is_file() && Profile::is_profile(&path) {
            let library = self.library();
            self.cancel();
            self.change_voice(Activity::Working("Loading the voice"), move |job| {
                keep_new(job, library, Profile::open(&path)?)
            });
        } else {
            self.find("Reading the recording", move |job| {
                Recording::open(&path, &|| job.is_cancelled())
                    .map(Found::Recording)
                    .map_err(|error| error.in_file(&path))
            });
        }
    }

    fn find(&mut self, doing: &'static str, work: impl FnOnce(&Job) -> Result<Found> + Send + 'static) {
        let (sender, receiver) = channel();
        self.found = Some(receiver);
        self.jobs.start(Activity::Working(doing), move |job| work(job).map(|found| _ = sender.send(found)));
    }

    /// Reads the selection, so that the user hears at once what is wrong with it.
    pub fn check_selection(&mut self) {
        let Some(recording) = &self.draft.recording else { return };
        let (path, passage, mut clips) =
            (recording.path.clone(), self.draft.selection.clone(), self.draft.clips.clone());
        self.draft.selected = None;
        self.find("Checking the passage", move |job| {
            clips.push(Clip::open(&path, Some(passage), &|| job.is_cancelled())?);
            match Profile::from_clips(LEARNED_NAME, &clips) {
                Err(error) => job.warn(format!("{error}. Select more, or add another clip"))?,
                Ok(_) => warn_of_clipping(job, &clips)?,
            }
            Ok(Found::Passage(clips.remove(clips.len() - 1)))
        });
    }

    pub fn set_selection_aside(&mut self) {
        self.draft.clips.extend(self.draft.selected.take());
    }

    pub fn use_draft(&mut self) {
        let clips: Vec<_> = self.draft.clips.iter().chain(&self.draft.selected).cloned().collect();
        match Profile::from_clips(&self.draft.name, &clips) {
            Err(error) => self.slot.report(&error),
            Ok(profile) => {
                let library = self.library();
                self.cancel();
                self.change_voice(Activity::Working("Learning the voice"), move |job| {
                    warn_of_clipping(job, &clips)?;
                    keep_new(job, library, profile)
                });
            }
        }
    }

    /// Acts on what dialogs and jobs have come back with.
    pub fn collect_results(&mut self) {
        match self.dialog.take_if(|dialog| dialog.is_closed()).and_then(Dialog::choice) {
            Some((purpose, path)) => self.use_file(purpose, path),
            None => match self.found.as_ref().and_then(|found| found.try_recv().ok()) {
                Some(Found::Passage(clip)) => self.draft.selected = Some(clip),
                Some(Found::Recording(recording)) => self.show_recording(recording),
                None => {}
            },
        }
    }

    pub fn use_file(&mut self, purpose: Purpose, path: PathBuf) {
        match purpose {
            Purpose::Enroll => {
                self.draft.typed_path = path.to_string_lossy().into();
                self.open(path);
            }
            Purpose::Import => {
                let library = self.library();
                self.jobs.start(Activity::Working("Importing the voice"), move |_| {
                    library?.add_numbered(Profile::open(&path)?).map(drop)
                });
            }
            // The dialog has asked before naming a file that exists.
            Purpose::Export(name) => _ = self.in_library(|library| library.get(&name)?.save(&path, true)),
        }
    }

    fn show_recording(&mut self, recording: Recording) {
        if self.draft.clips.is_empty() {
            self.draft.name = Profile::name_for(&recording.path);
        }
        (self.draft.selection, self.draft.visible) =
            (0.0..recording.seconds.min(FIRST_SELECTION_SECONDS), 0.0..recording.seconds);
        (self.draft.recording, self.view) = (Some(recording), View::Clip);
        self.check_selection();
    }
}
