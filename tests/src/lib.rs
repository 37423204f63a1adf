//! What the whole-product tests, the demo and the benchmarks share.

pub mod audio;
pub mod engine;
pub mod host;
pub mod weights;

use std::path::{Path, PathBuf};

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("this crate is in the workspace")
}

/// Cargo's build folder, found from the running program, which is somewhere in its `release`.
pub fn target() -> PathBuf {
    let program = std::env::current_exe().expect("the program has a path");
    let profile = program.ancestors().find(|folder| folder.ends_with("release") || folder.ends_with("debug"));
    profile.and_then(Path::parent).expect("cargo built the program").into()
}

/// Something that `cargo xtask bundle` made.
pub fn bundled(name: &str) -> PathBuf {
    target().join("bundled").join(name)
}

/// This process's resident memory, on Linux.
pub fn resident_bytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?.split_whitespace().next()?;
    Some(1024 * kibibytes.parse::<u64>().ok()?)
}
