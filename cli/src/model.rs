//! The model that `--model` and `--weights` stand for.

use crate::arguments::Common;
use anyhow::{Context, Result, bail};
use dsp_core::{Architecture, Cpu, Model};
use std::sync::Arc;

pub fn load_model(common: &Common) -> Result<Arc<Model>> {
    let named = common.model.map(Architecture::from);
    let Some(path) = &common.weights else { return Ok(Model::built_in(named.unwrap_or_default())) };
    let load = || {
        let model = Model::from_safetensors(&std::fs::read(path)?, Cpu::best())?;
        if let Some(named) = named
            && named != model.architecture()
        {
            bail!("these are weights of {}, but --model asks for {}", model.architecture().name(), named.name());
        }
        model.check_mode(common.mode.into())?;
        Ok(model)
    };
    load().with_context(|| path.display().to_string())
}
