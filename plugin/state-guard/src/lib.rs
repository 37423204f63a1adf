//! Lets the plugin see a saved state that does not parse. This is not Zstandard, and compresses nothing.
//!
//! nice-plug refuses such a state without telling the plugin, which would then let every voice through
//! and overwrite the remains at the next save. Its one hook on the raw bytes is the optional `zstd`
//! step, so the workspace patches this crate in under that name.

use nice_plug_core::plugin::PluginState;
use std::io::Result;

pub const DEFAULT_COMPRESSION_LEVEL: i32 = 0;

/// Saves state as the plain JSON that it is.
pub fn encode_all(state: &[u8], _level: i32) -> Result<Vec<u8>> {
    Ok(state.to_vec())
}

/// Returns a damaged state as a valid one that holds the remains in a field, and no voice.
pub fn decode_all(state: &[u8]) -> Result<Vec<u8>> {
    // Some hosts hand over nothing for a plugin that was never saved.
    if state.is_empty() || serde_json::from_slice::<PluginState>(state).is_ok() {
        return Ok(state.to_vec());
    }
    let fields = [("remains".into(), String::from_utf8_lossy(state).into())].into();
    Ok(serde_json::to_vec(&PluginState { version: String::new(), params: Default::default(), fields })?)
}
