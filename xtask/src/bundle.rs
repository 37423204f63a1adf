//! Builds the products.

use crate::{cargo, run};
use anyhow::Result;
use earmark_tests::{bundled, target};
use std::env::consts::{DLL_PREFIX, DLL_SUFFIX, EXE_SUFFIX};
use std::path::PathBuf;
use std::process::Command;

pub fn program(name: &str) -> PathBuf {
    target().join(format!("release/{name}{EXE_SUFFIX}"))
}

pub fn ladspa_name() -> String {
    format!("earmark_ladspa{DLL_SUFFIX}")
}

pub fn plugins() -> Result<()> {
    // As a whole, so that the tests find the same features built.
    run(cargo().args(["build", "--release", "--workspace", "--exclude", "xtask"]))?;
    nice_plug_xtask::bundle(&target(), "earmark-plugin", &["--release".into()], false)?;
    // A new file rather than new contents, which would crash a host that has the old one loaded.
    let ladspa = std::fs::read(target().join(format!("release/{DLL_PREFIX}{}", ladspa_name())))?;
    Ok(dsp_core::NewFile::write(&bundled(&ladspa_name()), &ladspa, true)?)
}

pub fn can_build_standalone() -> bool {
    !cfg!(target_os = "linux")
        || Command::new("pkg-config").args(["alsa", "jack"]).status().is_ok_and(|status| status.success())
}

pub fn standalone() -> Result<()> {
    run(cargo().args([
        "build",
        "--release",
        "--workspace",
        "--exclude",
        "xtask",
        "--features",
        "standalone",
        "--bin",
        "earmark-standalone",
    ]))?;
    println!("Built {}", program("earmark-standalone").display());
    Ok(())
}
