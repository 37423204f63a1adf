//! Drives the panel as a user does, with a stand-in for the host and the audio thread.

use super::dialog::Purpose;
use super::*;
use crate::monitor::{self, MonitorFeed};
use crate::voice::{Activity, AudioSide, Kept, VoiceSlot};
use dsp_core::{Extractor, Model, Profile};
use earmark_tests::audio::{self, Scene};
use egui::{Key, Role};
use egui_kittest::Harness;
use egui_kittest::kittest::Queryable;
use parking_lot::Mutex;
use std::path::Path;

const RATE: u32 = 16_000;

/// Records each edit as the parameter's name and its new value's text.
#[derive(Default)]
struct Host(Mutex<Vec<(String, String)>>);

impl GuiContextInner for Host {
    fn plugin_api(&self) -> PluginApi {
        PluginApi::Clap
    }

    unsafe fn raw_begin_set_parameter(&self, _param: ParamPtr) {}

    unsafe fn raw_set_parameter_normalized(&self, param: ParamPtr, value: f32) {
        // SAFETY: the panel that owns the parameter is the caller.
        self.0.lock().push(unsafe { (param.name().into(), param.normalized_value_to_string(value, true)) });
    }

    unsafe fn raw_end_set_parameter(&self, _param: ParamPtr) {}

    fn get_state(&self) -> PluginState {
        unreachable!("the panel leaves the state to the host")
    }

    fn set_state(&self, _state: PluginState) {
        unreachable!("the panel leaves the state to the host")
    }

    fn request_restart(&self) {}
}

struct Rig {
    ui: Harness<'static, Panel>,
    host: Arc<Host>,
    slot: Arc<VoiceSlot>,
    audio: (AudioSide, MonitorFeed, Extractor),
    library: Library,
    folder: tempfile::TempDir,
}

impl Rig {
    fn new() -> Self {
        let ((slot, audio_side), (feed, monitor)) = (VoiceSlot::new(None), monitor::channel());
        let (host, folder) = (Arc::<Host>::default(), tempfile::tempdir().unwrap());
        let library = Library::at(folder.path().join("voices"));
        let panel = Panel::new(Arc::new(EarmarkParams::new(slot.clone())), monitor, Some(library.clone()));
        let context = host.clone();
        let builder = Harness::builder()
            .with_size(vec2(SMALLEST.width, SMALLEST.height))
            .with_context_setup(theme::apply)
            .with_max_steps(2);
        let ui =
            builder.build_ui_state(move |ui, panel: &mut Panel| panel.show(ui, &ParamSetter::new(&*context)), panel);
        slot.connect(RATE, 1);
        Self {
            ui,
            host,
            slot,
            audio: (audio_side, feed, Extractor::new(Model::shipped(), RATE.into(), 1).unwrap()),
            library,
            folder,
        }
    }

    /// One callback, which must not allocate or free whatever the panel has set going.
    fn play(&mut self, samples: &[f32]) {
        let ((side, feed, extractor), mut block) = (&mut self.audio, samples.to_vec());
        let counted = allocation_counter::measure(|| {
            side.update(extractor);
            side.offer(&[&mut block]);
            feed.watch(extractor, &mut [&mut block]);
        });
        assert_eq!((counted.count_total, counted.count_current), (0, 0));
    }

    fn shows(&self, text: &str) -> bool {
        self.ui.query_all_by_label_contains(text).next().is_some()
    }

    #[track_caller]
    fn wait_for(&mut self, text: &str, mut meanwhile: impl FnMut(&mut Self)) {
        for _ in 0..3_000 {
            meanwhile(self);
            self.ui.step();
            if self.shows(text) {
                return;
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        panic!("the panel never showed {text:?}: {:?}", self.ui);
    }

    #[track_caller]
    fn expect(&mut self, text: &str) {
        self.wait_for(text, |rig| rig.play(&[]));
        while matches!(self.slot.status().activity, Activity::Working(_)) {
            std::thread::sleep(Duration::from_millis(5));
        }
        self.ui.run_steps(2);
    }

    #[track_caller]
    fn click(&mut self, label: &str) {
        self.ui.get_by_label(label).click();
        self.ui.run_steps(2);
    }

    fn enter(&mut self, field: &str, text: &str) {
        self.ui.get_by_role_and_label(Role::TextInput, field).focus();
        self.ui.step();
        self.ui.key_press_modifiers(egui::Modifiers::COMMAND, Key::A);
        self.ui.get_by_role_and_label(Role::TextInput, field).type_text(text);
        self.ui.key_press(Key::Enter);
        self.ui.run_steps(2);
    }

    fn open(&mut self, path: &Path) {
        if self.ui.state().desk.view != View::Clip {
            self.click("From a file");
        }
        self.enter("File", &format!("\"{}\"", path.display()));
    }

    fn open_samples(&mut self, name: &str, samples: &[f32]) {
        let path = self.folder.path().join(name);
        audio::write(&path, samples, RATE).unwrap();
        self.open(&path);
    }

    fn kept(&self) -> Option<Arc<Profile>> {
        if let Kept::Voice(profile) = self.slot.status().kept { Some(profile) } else { None }
    }

    fn edits(&self) -> Vec<String> {
        self.host.0.lock().drain(..).map(|(name, value)| format!("{name}: {value}")).collect()
    }
}

fn speech(seconds: f32) -> Vec<f32> {
    let [speech, _] = Scene::new(RATE, seconds).voices;
    speech
}

#[test]
fn learning_from_the_track_fills_the_ring_and_marks_the_project() {
    let (mut rig, speech) = (Rig::new(), speech(8.0));
    assert!(rig.shows("the audio passes unchanged") && rig.shows("Latency 96 ms"));
    rig.click("Learn");
    rig.wait_for("Listening: 0 of 10 s", |rig| rig.play(&[0.0; 800]));
    let mut blocks = speech.chunks(800).cycle();
    rig.wait_for("Keep talking", |rig| rig.play(blocks.next().unwrap()));
    rig.edits();
    rig.wait_for("Ready: keeping My voice", |rig| rig.play(blocks.next().unwrap()));
    assert_eq!(rig.edits(), ["Voice edits: 2"]);
    assert!(rig.library.get("My voice").unwrap() == *rig.kept().unwrap());
    rig.wait_for("This voice is speaking", |rig| rig.play(blocks.next().unwrap()));
    rig.wait_for("This voice is not speaking", |rig| rig.play(&[0.0; 800]));
}

#[test]
fn learning_nothing_is_an_error_and_cancelling_is_not() {
    let mut rig = Rig::new();
    rig.click("Learn");
    rig.click("Done");
    rig.expect("silent");
    rig.click("Learn");
    rig.click("Cancel");
    assert!(rig.shows("No voice yet") && rig.kept().is_none());
}

#[test]
fn a_bad_clip_says_why_and_keeps_the_current_voice() {
    let mut rig = Rig::new();
    rig.open(&audio::enrollment("john"));
    rig.expect("s of speech");
    rig.click("Use this voice");
    rig.expect("Ready: keeping john-enroll");

    rig.open(&earmark_tests::repository().join("Cargo.toml"));
    rig.expect("unreadable");
    rig.open_samples("nothing.wav", &[0.0; 50_000]);
    rig.expect("the clip is silent");
    rig.open_samples("word.wav", &speech(0.8));
    rig.expect("Too short");
    rig.click("Use this voice");
    rig.expect("Still keeping john-enroll");
    assert!(*rig.kept().unwrap() == audio::profile("john"));

    rig.open_samples("loud.wav", &Vec::from_iter(speech(3.0).iter().map(|x| (20.0 * x).clamp(-1.0, 1.0))));
    rig.expect("clipped");
    rig.click("Use this voice");
    rig.expect("Ready: keeping loud");
}

#[test]
fn passages_of_a_long_recording_and_another_clip_make_one_voice() {
    let mut rig = Rig::new();
    rig.open_samples("interview.wav", &[vec![0.0; 90 * RATE as usize], speech(10.0)].concat());
    rig.expect("the clip is silent");
    let waveform = rig.ui.get_by_label("Waveform").rect();
    let [from, to] = [0.91, 0.96].map(|share| waveform.lerp_inside(vec2(share, 0.5)));
    rig.ui.hover_at(from);
    rig.ui.drag_at(from);
    rig.ui.hover_at(to);
    rig.ui.drop_at(to);
    rig.expect("s of speech");
    rig.click("Add another");
    rig.open_samples("more.wav", &speech(3.0));
    rig.expect("in 2 clips");
    rig.enter("Name", "Guest");
    rig.click("Use this voice");
    rig.expect("Ready: keeping Guest");
    assert!((7.0..8.1).contains(&rig.kept().unwrap().seconds()));
}

#[test]
fn the_library_chooses_renames_exports_imports_and_asks_before_deleting() {
    let mut rig = Rig::new();
    rig.library.add(&audio::profile("john")).unwrap();
    rig.click("Library");
    rig.ui.get_by_label_contains("john-enroll").click();
    rig.ui.run_steps(2);
    rig.click("Use");
    rig.expect("Ready: keeping john-enroll");

    rig.click("Library");
    rig.click("Rename");
    rig.enter("New name", "../Host <b>");
    rig.expect("Ready: keeping ../Host <b>");
    let exported = rig.folder.path().join("host.earmark");
    rig.ui.state_mut().desk.use_file(Purpose::Export("../Host <b>".into()), exported.clone());

    rig.click("Delete");
    rig.click("Cancel");
    assert_eq!(rig.library.names().unwrap(), ["../Host <b>"]);
    rig.click("Delete");
    rig.click("Yes, delete");
    assert!(rig.library.names().unwrap().is_empty() && rig.kept().is_some());

    rig.ui.state_mut().desk.use_file(Purpose::Import, exported);
    rig.expect("in use");
    assert!(rig.library.get("../Host <b>").unwrap() == *rig.kept().unwrap());
}

#[test]
fn a_damaged_saved_voice_is_shown_as_an_error() {
    let mut rig = Rig::new();
    rig.slot.deserialize_fields(&[("voice".into(), "RUFSTUFS".into())].into());
    rig.expect("Silent: the voice cannot be loaded");
    assert!(rig.shows("The saved voice is damaged"));
}

#[test]
fn the_keyboard_reaches_every_control() {
    let mut rig = Rig::new();
    let mut tab_to = |role: Role, label: &str, key: Key| {
        let reached = (0..20).any(|_| {
            rig.ui.key_press(Key::Tab);
            rig.ui.run_steps(2);
            rig.ui.get_by_role_and_label(role, label).is_focused()
        });
        assert!(reached, "Tab never reaches {label}");
        rig.ui.key_press(key);
        rig.ui.run_steps(2);
    };
    tab_to(Role::Slider, "Reduction", Key::ArrowDown);
    tab_to(Role::Button, "Removed", Key::Enter);
    tab_to(Role::Button, "Live", Key::Space);
    tab_to(Role::SpinButton, "Gain", Key::ArrowUp);
    tab_to(Role::Button, "Learn", Key::Enter);
    assert_eq!(rig.edits()[..4], ["Reduction: 59.0 dB", "Output: Removed", "Mode: Live", "Gain: 0.1 dB"]);
    assert!(rig.shows("Listening"));
}
