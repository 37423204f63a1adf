//! Earmark as a VST3 and CLAP plugin. This file holds only the lifecycle.

mod editor;
mod monitor;
mod params;
mod voice;

use dsp_core::{Controls, Extractor, Library, Model};
use editor::Panel;
use monitor::{Monitor, MonitorFeed};
use nice_plug::prelude::*;
use nice_plug_egui::{EguiEditor, EguiEditorState};
use params::EarmarkParams;
use std::sync::Arc;
use std::time::{Duration, Instant};
use voice::{AudioSide, VoiceSlot};

/// On Linux nice-plug reports each parameter change from a shared thread, and aborts if the instance is
/// gone by then. Deactivation waits until the last change is this old.
const REPORTING_TIME: Duration = Duration::from_millis(50);

pub struct Earmark {
    params: Arc<EarmarkParams>,
    editor_state: Arc<EguiEditorState>,
    /// Where the audio thread picks up a new voice, and leaves the input while a voice is learned.
    voice: AudioSide,
    feed: MonitorFeed,
    /// The other end of `feed`, until the editor takes it.
    monitor: Option<Monitor>,
    /// There is one while the plugin is active.
    extractor: Option<Extractor>,
    controls: Controls,
    last_change: Option<Instant>,
}

impl Default for Earmark {
    fn default() -> Self {
        let (slot, voice) = VoiceSlot::new(Library::from_environment());
        let (feed, monitor) = monitor::channel();
        Self {
            params: Arc::new(EarmarkParams::new(slot)),
            editor_state: editor::default_state(),
            voice,
            feed,
            monitor: Some(monitor),
            extractor: None,
            controls: Controls::default(),
            last_change: None,
        }
    }
}

const fn layout(channels: u32) -> AudioIOLayout {
    AudioIOLayout {
        main_input_channels: NonZeroU32::new(channels),
        main_output_channels: NonZeroU32::new(channels),
        ..AudioIOLayout::const_default()
    }
}

impl Plugin for Earmark {
    const NAME: &'static str = "Earmark";
    const VENDOR: &'static str = "Earmark";
    const URL: &'static str = "";
    const EMAIL: &'static str = "";
    const VERSION: &'static str = env!("CARGO_PKG_VERSION");
    const AUDIO_IO_LAYOUTS: &'static [AudioIOLayout] = &[layout(2), layout(1)];
    // The result must not depend on where the host's blocks end.
    const SAMPLE_ACCURATE_AUTOMATION: bool = true;

    type Editor = EguiEditor<Panel>;
    type SysExMessage = ();
    type BackgroundTask = ();

    fn params(&self) -> Arc<dyn Params> {
        self.params.clone()
    }

    fn editor(&mut self, _executor: AsyncExecutor<Self>) -> Option<Self::Editor> {
        editor::create(
            self.editor_state.clone(),
            Panel::new(self.params.clone(), self.monitor.take()?, Library::of_user().ok()),
        )
    }

    fn activate(
        &mut self,
        layout: &AudioIOLayout,
        config: &BufferConfig,
        context: &mut impl ActivateContext<Self>,
    ) -> bool {
        let channels = layout.main_output_channels.map_or(0, |count| count.get() as usize);
        self.controls = self.params.controls();
        self.extractor = Extractor::new(Model::shipped(), config.sample_rate.into(), channels)
            .inspect_err(|error| self.params.voice.report(error))
            .ok();
        let Some(extractor) = &mut self.extractor else { return false };
        self.params.voice.connect(config.sample_rate.round() as u32, channels);
        extractor.set_controls(self.controls);
        context.set_latency_samples(extractor.latency() as u32);
        true
    }

    fn reset(&mut self) {
        if let Some(extractor) = &mut self.extractor {
            extractor.reset();
        }
    }

    fn process(
        &mut self,
        buffer: &mut Buffer,
        _aux: &mut AuxiliaryBuffers,
        context: &mut impl ProcessContext<Self>,
    ) -> ProcessStatus {
        let Some(extractor) = &mut self.extractor else { return ProcessStatus::Error("not active") };
        let controls = self.params.controls();
        if controls != self.controls {
            (self.controls, self.last_change) = (controls, Some(Instant::now()));
            extractor.set_controls(controls);
            context.set_latency_samples(extractor.latency() as u32);
        }
        self.voice.update(extractor);

        let channels = buffer.as_slice();
        if channels.len() != extractor.channels() || channels.iter().any(|channel| channel.len() != channels[0].len()) {
            channels.iter_mut().for_each(|channel| channel.fill(0.0));
            return ProcessStatus::Normal;
        }
        self.voice.offer(channels);
        if self.editor_state.is_open() {
            self.feed.watch(extractor, channels);
        } else {
            extractor.process(channels);
        }
        ProcessStatus::Tail(extractor.latency() as u32)
    }

    fn deactivate(&mut self) {
        if let Some(change) = self.last_change.take() {
            std::thread::sleep(REPORTING_TIME.saturating_sub(change.elapsed()));
        }
    }
}

impl ClapPlugin for Earmark {
    const CLAP_ID: &'static str = "earmark.earmark";
    const CLAP_DESCRIPTION: Option<&'static str> = Some("Keeps one voice and removes everything else");
    const CLAP_MANUAL_URL: Option<&'static str> = None;
    const CLAP_SUPPORT_URL: Option<&'static str> = None;
    const CLAP_FEATURES: &'static [ClapFeature] =
        &[ClapFeature::AudioEffect, ClapFeature::Restoration, ClapFeature::Mono, ClapFeature::Stereo];
}

impl Vst3Plugin for Earmark {
    const VST3_CLASS_ID: [u8; 16] = *b"EarmarkKeepVoice";
    const VST3_SUBCATEGORIES: &'static [Vst3SubCategory] = &[Vst3SubCategory::Fx, Vst3SubCategory::Restoration];
}

nice_export_clap!(Earmark);
nice_export_vst3!(Earmark);
