//! SwiftNet's cost and lookahead, on random weights.

use super::{BLOCK, RATE, engine_cost, paced};
use anyhow::Result;
use dsp_core::{Cpu, Mode, Model};
use earmark_tests::audio::{Scene, profile};
use earmark_tests::engine::{extractor, reaches};
use earmark_tests::weights::random_swiftnet;

pub fn run() -> Result<()> {
    for (size, chunk, passes) in [("compact", 4, &[1, 4, 12]), ("published", 11, &[1, 6, 12])] {
        let weights = random_swiftnet(size).to_bytes();
        for cpu in Cpu::available().into_iter().take(2) {
            let cost = engine_cost(&Model::from_safetensors(&weights, cpu)?, &profile("john"), Mode::Studio, RATE, 1)?;
            println!("SwiftNet, {size}, on {}: {:.2}% of a core", cpu.name(), 100.0 * cost);
        }
        let mut running = extractor(&Model::from_safetensors(&weights, Cpu::best())?, RATE, 1, Mode::Studio);
        let mut audio = Scene::new(RATE, 10.0).mixture;
        println!("  {}", paced(audio.len(), BLOCK, |range| running.process(&mut [&mut audio[range]])));
        for &passes in passes {
            let model = Model::from_safetensors(&random_swiftnet(size).with_passes(passes).to_bytes(), Cpu::best())?;
            let reaches = reaches(&mut extractor(&model, 16_000, 1, Mode::Studio), chunk);
            let milliseconds = Vec::from_iter(reaches.into_iter().map(|samples| samples as f32 / 16.0));
            println!("  {passes} passes change the output this many ms back, by phase: {milliseconds:.1?}");
        }
    }
    Ok(())
}
