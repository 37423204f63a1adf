//! Follows the Model parameter. A host may set it on the audio thread, so the work is left to a thread of the instance's.

use super::VoiceSlot;
use dsp_core::Architecture;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle, Thread};
use std::time::Duration;

const POLL: Duration = Duration::from_millis(1);

/// The model that is wanted. Nothing here allocates or locks.
#[derive(Default)]
pub struct Choice {
    architecture: AtomicUsize,
    changes: AtomicUsize,
    /// How many of the changes the switcher has dealt with.
    followed: AtomicUsize,
    switcher: OnceLock<Thread>,
    is_over: AtomicBool,
}

impl Choice {
    pub fn get(&self) -> Architecture {
        Architecture::ALL[self.architecture.load(SeqCst)]
    }

    pub fn set(&self, architecture: Architecture) {
        self.architecture.store(architecture as usize, SeqCst);
        self.changes.fetch_add(1, SeqCst);
        if let Some(switcher) = self.switcher.get() {
            switcher.unpark();
        }
    }
}

/// The thread, which sleeps between changes. An instance has at most one.
pub struct Switcher {
    choice: Arc<Choice>,
    thread: Option<JoinHandle<()>>,
}

impl Switcher {
    pub fn start(slot: Arc<VoiceSlot>) -> std::io::Result<Self> {
        let choice = slot.choice.clone();
        let thread = thread::Builder::new().name("earmark-model".into()).spawn(move || {
            let choice = &slot.choice;
            choice.switcher.get_or_init(thread::current);
            while !choice.is_over.load(SeqCst) {
                // A write, so that a change which this does not count is sure to find the thread to wake.
                let changes = choice.changes.fetch_add(0, SeqCst);
                slot.lock().follow_choice();
                choice.followed.store(changes, SeqCst);
                thread::park();
            }
        })?;
        Ok(Self { choice, thread: Some(thread) })
    }

    /// Returns once the audio thread has been sent the chosen model.
    pub fn wait(&self) {
        while self.choice.followed.load(SeqCst) != self.choice.changes.load(SeqCst)
            && self.thread.as_ref().is_some_and(|thread| !thread.is_finished())
        {
            thread::sleep(POLL);
        }
    }
}

impl Drop for Switcher {
    fn drop(&mut self) {
        self.choice.is_over.store(true, SeqCst);
        if let Some(thread) = self.thread.take() {
            thread.thread().unpark();
            _ = thread.join();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use dsp_core::{Mode, Model};
    use earmark_tests::audio::{Scene, profile};
    use earmark_tests::engine::{extractor, run, switch};

    #[test]
    fn the_audio_thread_asks_for_a_model_and_takes_it_up_without_allocating_or_freeing() {
        let (slot, mut audio_side) = VoiceSlot::new(Some(Ok(profile("john"))));
        let (mut running, switcher) = (slot.connect(16_000.0, 1).unwrap(), Switcher::start(slot.clone()).unwrap());
        let (mut expected, mixture) =
            (extractor(&Model::shipped(), 16_000, 1, Mode::Studio), Scene::new(16_000, 1.0).mixture);
        for architecture in Architecture::ALL.into_iter().cycle().take(8) {
            let mut audio = mixture.clone();
            let counted = allocation_counter::measure(|| {
                slot.choice.set(architecture);
                switcher.wait();
                audio_side.update(&mut running);
                running.process(&mut [&mut audio]);
            });
            assert_eq!((counted.count_total, counted.count_current), (0, 0));
            switch(&mut expected, &Model::built_in(architecture));
            assert!(audio == run(&mut expected, &mixture), "{architecture:?}");
        }
        drop(switcher);
        assert_eq!(Arc::strong_count(&slot), 1, "the thread has ended");
    }
}
