//! Background work on an instance's voice, on threads of its own. A new job cancels the one before.

use super::slot::{Activity, Inner, Loaded, Notice, VoiceSlot};
use dsp_core::{Error, Profile, Result};
use std::sync::Arc;
use std::thread::JoinHandle;

pub struct Jobs {
    slot: Arc<VoiceSlot>,
    threads: Vec<JoinHandle<()>>,
}

/// A running job's access to the slot, which ends when the job is cancelled.
pub struct Job {
    slot: Arc<VoiceSlot>,
    number: u64,
}

impl Jobs {
    pub fn new(slot: Arc<VoiceSlot>) -> Self {
        Self { slot, threads: Vec::new() }
    }

    /// The panel shows `activity` until `work` ends, and then its error if it has one.
    pub fn start(&mut self, activity: Activity, work: impl FnOnce(&Job) -> Result<()> + Send + 'static) {
        let mut inner = self.slot.lock();
        inner.cancel_job();
        let job = Job { slot: self.slot.clone(), number: inner.job };
        let thread = std::thread::Builder::new().name("earmark-voice".into()).spawn(move || {
            let result = work(&job);
            _ = job.update(|inner| {
                inner.status.activity = Activity::Idle;
                inner.set_tap(None);
                if let Err(error) = result {
                    inner.status.notice = Some(Notice::Error(error.to_string()));
                }
            });
        });
        self.threads.retain(|thread| !thread.is_finished());
        match thread {
            Ok(thread) => {
                inner.status.activity = activity;
                self.threads.push(thread);
            }
            Err(error) => inner.status.notice = Some(Notice::Error(error.to_string())),
        }
    }

    pub fn cancel(&self) {
        self.slot.lock().cancel_job();
    }
}

impl Drop for Jobs {
    fn drop(&mut self) {
        self.cancel();
        self.threads.drain(..).for_each(|thread| _ = thread.join());
    }
}

impl Job {
    pub(super) fn update<T>(&self, change: impl FnOnce(&mut Inner) -> T) -> Result<T> {
        let mut inner = self.slot.lock();
        if inner.job == self.number { Ok(change(&mut inner)) } else { Err(Error::Cancelled) }
    }

    pub fn is_cancelled(&self) -> bool {
        self.update(|_| ()).is_err()
    }

    pub fn warn(&self, text: String) -> Result<()> {
        self.update(|inner| inner.status.notice = Some(Notice::Warning(text)))
    }

    /// Pools a voice and makes it the instance's.
    pub fn keep(&self, profile: Profile) -> Result<()> {
        let loaded = Loaded::enrolled(profile);
        self.update(|inner| {
            inner.install(loaded);
            inner.status.edits += 1;
        })
    }
}
