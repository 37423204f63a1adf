//! `earmark pipewire`: a filter chain that appears as a microphone.

use crate::arguments::{Mode, Pipewire};
use anyhow::{Context, Result, ensure};
use serde_json::json;
use std::io::Write;
use std::path::PathBuf;

const PLUGIN_FILE: &str = "earmark_ladspa.so";

fn installed_plugin() -> Option<PathBuf> {
    let beside = std::env::current_exe().ok()?.parent()?.to_owned();
    let installed = directories::BaseDirs::new()?.home_dir().join(".ladspa");
    [beside.clone(), installed, beside.join("../bundled")]
        .into_iter()
        .map(|folder| folder.join(PLUGIN_FILE))
        .find(|path| path.is_file())
}

pub fn run(arguments: &Pipewire) -> Result<()> {
    let plugin = arguments.plugin.clone().or_else(installed_plugin);
    let plugin = plugin
        .with_context(|| format!("{PLUGIN_FILE} is not installed; run `cargo xtask install`, or give --plugin"))?;
    let plugin = plugin.canonicalize().with_context(|| plugin.display().to_string())?;
    ensure!(plugin.to_str().is_some(), "PipeWire needs the plugin's path to be valid UTF-8");
    let (label, positions) =
        if arguments.stereo { ("earmark_stereo", json!(["FL", "FR"])) } else { ("earmark_mono", json!(["MONO"])) };
    let mut capture = json!({ "node.name": "earmark_input", "node.passive": true });
    if let Some(source) = &arguments.source {
        capture["target.object"] = json!(source);
    }
    let node = json!({ "type": "ladspa", "name": "earmark", "plugin": plugin, "label": label, "control": { "Live": u8::from(arguments.mode == Mode::Live) } });
    let chain = json!({
        "name": "libpipewire-module-filter-chain",
        "args": {
            "node.description": "Earmark microphone",
            "media.name": "Earmark microphone",
            "audio.position": positions,
            "filter.graph": { "nodes": [node] },
            "capture.props": capture,
            "playback.props": { "node.name": "earmark_microphone", "media.class": "Audio/Source" },
        },
    });
    // Whole in itself, since not every distribution ships PipeWire's filter-chain.conf.
    let configuration = json!({
        "context.spa-libs": { "audio.convert.*": "audioconvert/libspa-audioconvert", "support.*": "support/libspa-support" },
        "context.modules": [
            { "name": "libpipewire-module-rt", "flags": ["ifexists", "nofail"] },
            { "name": "libpipewire-module-protocol-native" },
            { "name": "libpipewire-module-client-node" },
            { "name": "libpipewire-module-adapter" },
            chain,
        ],
    });
    Ok(writeln!(std::io::stdout(), "{configuration:#}")?)
}
