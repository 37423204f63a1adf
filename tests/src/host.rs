//! The built CLAP bundle in `clack-host`.

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use clack_extensions::audio_ports_config::PluginAudioPortsConfig;
use clack_extensions::gui::{GuiSize, HostGui, HostGuiImpl};
use clack_extensions::latency::{HostLatency, HostLatencyImpl, PluginLatency};
use clack_extensions::params::{ParamInfoBuffer, ParamInfoFlags, PluginParams};
use clack_extensions::state::PluginState;
use clack_host::events::event_types::ParamValueEvent;
use clack_host::prelude::*;
use dsp_core::Profile;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub const LARGEST_BLOCK: usize = 8_192;

struct Requests {
    restart: Arc<AtomicBool>,
}

impl SharedHandler<'_> for Requests {
    fn request_restart(&self) {
        self.restart.store(true, Ordering::Relaxed);
    }

    fn request_process(&self) {}

    fn request_callback(&self) {}
}

struct MainThread;

impl MainThreadHandler<'_> for MainThread {}

impl HostGuiImpl for Requests {
    fn resize_hints_changed(&self) {}

    fn request_resize(&self, _size: GuiSize) -> Result<(), HostError> {
        Ok(())
    }

    fn request_show(&self) -> Result<(), HostError> {
        Ok(())
    }

    fn request_hide(&self) -> Result<(), HostError> {
        Ok(())
    }

    fn closed(&self, _was_destroyed: bool) {}
}

impl HostLatencyImpl for MainThread {
    fn changed(&self) {}
}

struct Handlers;

impl HostHandlers for Handlers {
    type Shared<'a> = Requests;
    type MainThread<'a> = MainThread;
    type AudioProcessor<'a> = ();

    fn declare_extensions(builder: &mut HostExtensions<Self>, _shared: &Requests) {
        builder.register::<HostLatency>().register::<HostGui>();
    }
}

/// One instance of the plugin.
pub struct Plugin {
    processor: Option<StartedPluginAudioProcessor<Handlers>>,
    instance: PluginInstance<Handlers>,
    restart: Arc<AtomicBool>,
    ports: [AudioPorts; 2],
    inputs: Vec<Vec<f32>>,
    events: EventBuffer,
    /// What the plugin has told the host, such as its parameters' edits.
    pub reported: EventBuffer,
}

/// The JSON of a project that holds only `profile`.
pub fn project_with(profile: &[u8]) -> Vec<u8> {
    let state =
        serde_json::json!({ "version": "0.1.0", "params": {}, "fields": { "voice": BASE64_STANDARD.encode(profile) } });
    state.to_string().into_bytes()
}

impl Plugin {
    pub fn load() -> Result<Self> {
        let path = crate::bundled("Earmark.clap");
        // SAFETY: this is our own plugin, which follows the CLAP specification.
        let entry = unsafe { PluginEntry::load(&path) }
            .with_context(|| format!("{}: run `cargo xtask bundle`", path.display()))?;
        let (restart, info) = (Arc::<AtomicBool>::default(), HostInfo::new("Earmark's tests", "Earmark", "", "1")?);
        let requests = Requests { restart: restart.clone() };
        let instance = PluginInstance::new(|_| requests, |_| MainThread, &entry, c"earmark.earmark", &info)?;
        let ports = [AudioPorts::with_capacity(2, 1), AudioPorts::with_capacity(2, 1)];
        Ok(Self {
            processor: None,
            instance,
            restart,
            ports,
            inputs: Vec::new(),
            events: EventBuffer::new(),
            reported: EventBuffer::new(),
        })
    }

    /// An active instance that keeps `voice`.
    pub fn keeping(voice: &Profile, rate: u32, channels: usize) -> Result<Self> {
        let mut plugin = Self::load()?;
        plugin.restore(&project_with(&voice.to_bytes()))?;
        plugin.activate(rate, channels)?;
        Ok(plugin)
    }

    pub fn activate(&mut self, rate: u32, channels: usize) -> Result<()> {
        self.deactivate();
        let handle = self.instance.plugin_handle();
        let layouts: PluginAudioPortsConfig = handle.get_extension().context("no port layouts")?;
        layouts.select(&handle, ClapId::new(u32::from(channels == 1)))?;
        let configuration = PluginAudioConfiguration {
            sample_rate: rate.into(),
            min_frames_count: 1,
            max_frames_count: LARGEST_BLOCK as u32,
        };
        let stopped = self.instance.activate(|_, _| (), configuration)?;
        self.processor = Some(stopped.start_processing().ok().context("processing did not start")?);
        self.inputs = vec![vec![0.0; LARGEST_BLOCK]; channels];
        self.restart.store(false, Ordering::Relaxed);
        Ok(())
    }

    fn deactivate(&mut self) {
        if let Some(processor) = self.processor.take() {
            self.instance.deactivate(processor.stop_processing());
        }
    }

    /// For extensions that only some tests use.
    pub fn handle(&mut self) -> PluginMainThreadHandle<'_> {
        self.instance.call_on_main_thread_callback();
        self.instance.plugin_handle()
    }

    pub fn latency(&mut self) -> usize {
        let handle = self.instance.plugin_handle();
        handle.get_extension::<PluginLatency>().map_or(0, |latency| latency.get(&handle) as usize)
    }

    /// Whether the plugin has asked to be restarted, as it must for a new latency.
    pub fn wants_restart(&mut self) -> bool {
        self.instance.call_on_main_thread_callback();
        self.restart.load(Ordering::Relaxed)
    }

    /// The project's JSON.
    pub fn save(&mut self) -> Result<Vec<u8>> {
        let (handle, mut bytes) = (self.instance.plugin_handle(), Vec::new());
        handle.get_extension::<PluginState>().context("no state")?.save(&handle, &mut bytes)?;
        Ok(bytes.split_off(size_of::<u64>()))
    }

    /// nice-plug puts the length before the JSON.
    pub fn restore(&mut self, json: &[u8]) -> Result<()> {
        let (handle, bytes) = (self.instance.plugin_handle(), [&(json.len() as u64).to_le_bytes(), json].concat());
        Ok(handle.get_extension::<PluginState>().context("no state")?.load(&handle, &mut &bytes[..])?)
    }

    /// A parameter's id and flags.
    pub fn parameter(&mut self, name: &str) -> (ClapId, ParamInfoFlags) {
        let (handle, mut buffer) = (self.instance.plugin_handle(), ParamInfoBuffer::new());
        let params: PluginParams = handle.get_extension().expect("the plugin has parameters");
        let find = |index| {
            params
                .get_info(&handle, index, &mut buffer)
                .filter(|info| info.name == name.as_bytes())
                .map(|info| (info.id, info.flags))
        };
        (0..params.count(&handle)).find_map(find).expect("a parameter of that name")
    }

    /// Sets a parameter with the next block, from its text.
    pub fn set(&mut self, name: &str, text: &str) {
        let (id, text) = (self.parameter(name).0, std::ffi::CString::new(text).expect("plain text"));
        let handle = self.instance.plugin_handle();
        let value = handle.get_extension::<PluginParams>().and_then(|params| params.text_to_value(&handle, id, &text));
        self.events.push(&ParamValueEvent::new(0, id, Pckn::match_all(), value.expect("a valid value")));
    }

    /// One callback on `range` of each channel.
    pub fn process_block(&mut self, channels: &mut [Vec<f32>], range: std::ops::Range<usize>) {
        self.inputs
            .iter_mut()
            .zip(&*channels)
            .for_each(|(input, channel)| input[..range.len()].copy_from_slice(&channel[range.clone()]));
        let [input_ports, output_ports] = &mut self.ports;
        let inputs = AudioPortBufferType::f32_input_only(
            self.inputs.iter_mut().map(|input| InputChannel::variable(&mut input[..range.len()])),
        );
        let outputs =
            AudioPortBufferType::f32_output_only(channels.iter_mut().map(|channel| &mut channel[range.clone()]));
        let inputs = input_ports.with_input_buffers([AudioPortBuffer { latency: 0, channels: inputs }]);
        let mut outputs = output_ports.with_output_buffers([AudioPortBuffer { latency: 0, channels: outputs }]);
        let processor = self.processor.as_mut().expect("the plugin is active");
        processor
            .process(&inputs, &mut outputs, &self.events.as_input(), &mut self.reported.as_output(), None, None)
            .expect("processing succeeds");
        self.events.clear();
    }

    /// The output as it comes, in blocks of the given sizes, repeated.
    pub fn process(&mut self, mut channels: Vec<Vec<f32>>, blocks: &[usize]) -> Vec<Vec<f32>> {
        let (length, mut done, mut sizes) = (channels[0].len(), 0, blocks.iter().cycle());
        while done < length
            && let Some(size) = sizes.next()
        {
            let end = length.min(done + size);
            self.process_block(&mut channels, done..end);
            done = end;
        }
        channels
    }

    /// The output with the reported latency taken out, as a host's render has it.
    pub fn render(&mut self, channels: &[&[f32]], blocks: &[usize]) -> Vec<Vec<f32>> {
        let latency = self.latency();
        let padded = channels.iter().map(|channel| [channel, &vec![0.0; latency][..]].concat()).collect();
        self.process(padded, blocks).into_iter().map(|mut channel| channel.split_off(latency)).collect()
    }

    pub fn render_mono(&mut self, input: &[f32]) -> Vec<f32> {
        self.render(&[input], &[128]).remove(0)
    }
}

impl Drop for Plugin {
    fn drop(&mut self) {
        self.deactivate();
    }
}
