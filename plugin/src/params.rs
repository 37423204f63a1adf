//! The parameters. Their ids and ranges are saved in projects and never change.

use crate::voice::VoiceSlot;
use dsp_core::Controls;
use nice_plug::prelude::*;
use std::sync::Arc;

const FULL_REDUCTION_DB: f32 = Controls::FULL_REDUCTION_DB;

#[derive(Clone, Copy, Enum, PartialEq)]
pub enum Output {
    #[id = "voice"]
    Voice,
    #[id = "removed"]
    Removed,
}

#[derive(Clone, Copy, Enum, PartialEq)]
pub enum Mode {
    #[id = "studio"]
    Studio,
    #[id = "live"]
    Live,
}

/// The extractor smooths every change, so none of these has a smoother.
#[derive(Params)]
pub struct EarmarkParams {
    #[id = "reduction"]
    pub reduction: FloatParam,
    #[id = "output"]
    pub output: EnumParam<Output>,
    #[id = "mode"]
    pub mode: EnumParam<Mode>,
    #[id = "gain"]
    pub gain: FloatParam,
    #[id = "bypass"]
    pub bypass: BoolParam,
    /// Steps with each new voice, since only a parameter's edit makes hosts offer to save the project.
    #[id = "voice_edits"]
    pub voice_edits: IntParam,
    #[nested]
    pub voice: Arc<VoiceSlot>,
}

fn decibels(text: &str) -> Option<f32> {
    text.to_lowercase().trim_end_matches("db").trim().parse().ok()
}

impl EarmarkParams {
    pub fn new(voice: Arc<VoiceSlot>) -> Self {
        Self {
            reduction: FloatParam::new(
                "Reduction",
                FULL_REDUCTION_DB,
                FloatRange::Linear { min: 0.0, max: FULL_REDUCTION_DB },
            )
            .with_step_size(0.1)
            .with_value_to_string(Arc::new(|value| {
                if value < FULL_REDUCTION_DB { format!("{value:.1} dB") } else { "Full".into() }
            }))
            .with_string_to_value(Arc::new(|text| {
                if text.trim().eq_ignore_ascii_case("full") { Some(FULL_REDUCTION_DB) } else { decibels(text) }
            })),
            output: EnumParam::new("Output", Output::Voice),
            mode: EnumParam::new("Mode", Mode::Studio).non_automatable(),
            gain: FloatParam::new("Gain", 0.0, FloatRange::Linear { min: -24.0, max: 24.0 })
                .with_step_size(0.1)
                .with_unit(" dB"),
            bypass: BoolParam::new("Bypass", false).make_bypass(),
            voice_edits: IntParam::new("Voice edits", 0, IntRange::Linear { min: 0, max: 99 })
                .non_automatable()
                .hide_in_generic_ui(),
            voice,
        }
    }

    pub fn controls(&self) -> Controls {
        Controls {
            reduction_db: self.reduction.value(),
            output: if self.output.value() == Output::Removed {
                dsp_core::Output::Removed
            } else {
                dsp_core::Output::Voice
            },
            gain_db: self.gain.value(),
            bypass: self.bypass.value(),
            mode: if self.mode.value() == Mode::Live { dsp_core::Mode::Live } else { dsp_core::Mode::Studio },
        }
    }
}
