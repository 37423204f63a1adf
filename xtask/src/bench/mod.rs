//! Speed and memory, on the demo's speech. Costs are the best of several rounds, as shares of one core.

mod swiftnet;

use crate::{bundle, python};
use anyhow::{Context, Result, ensure};
use dsp_core::{Clip, Controls, Cpu, Extractor, Mode, Model, Profile, Recorder, Speaker, Voice};
use earmark_tests::audio::{self, Scene};
use earmark_tests::host::Plugin;
use earmark_tests::resident_bytes;
use std::ops::Range;
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

const RATE: u32 = 48_000;
const BLOCK: usize = 128;
const SECONDS: f32 = 8.0;
const ROUNDS: usize = 7;
const FRAME_SECONDS: f64 = 0.016;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Part {
    Instances,
    Kernels,
    Peers,
    Formats,
    Callbacks,
    Enrolling,
    Swiftnet,
    Command,
}

pub fn run(wanted: &[Part]) -> Result<()> {
    for part in
        <Part as clap::ValueEnum>::value_variants().iter().filter(|part| wanted.is_empty() || wanted.contains(part))
    {
        println!();
        match part {
            Part::Instances => instances()?,
            Part::Kernels => kernels()?,
            Part::Peers => peers()?,
            Part::Formats => formats()?,
            Part::Callbacks => callbacks()?,
            Part::Enrolling => enrolling()?,
            Part::Swiftnet => swiftnet::run()?,
            Part::Command => command()?,
        }
    }
    Ok(())
}

fn timed(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

fn best(round: impl FnMut() -> f64) -> f64 {
    std::iter::repeat_with(round).take(ROUNDS).fold(f64::MAX, f64::min)
}

fn engine_cost(model: &Arc<Model>, voice: &Profile, mode: Mode, rate: u32, channels: usize) -> Result<f64> {
    let (mut extractor, mixture) =
        (Extractor::new(model.clone(), rate.into(), channels)?, Scene::new(rate, SECONDS).mixture);
    extractor.set_controls(Controls { mode, ..Controls::default() });
    extractor.swap_voice(&mut Voice::Enrolled(Speaker::new(model, voice)));
    Ok(best(|| {
        let mut audio = vec![mixture.clone(); channels];
        timed(|| extractor.process(&mut audio)) / f64::from(SECONDS)
    }))
}

/// The cost of each plugin, when they take turns block by block as a host's tracks do.
fn plugin_cost(plugins: &mut [Plugin], input: &[Vec<f32>]) -> f64 {
    best(|| {
        let mut tracks = vec![input.to_vec(); plugins.len()];
        let time = timed(|| {
            for start in (0..input[0].len() - BLOCK + 1).step_by(BLOCK) {
                plugins
                    .iter_mut()
                    .zip(&mut tracks)
                    .for_each(|(plugin, track)| plugin.process_block(track, start..start + BLOCK));
            }
        });
        time / f64::from(SECONDS) / plugins.len() as f64
    })
}

fn instances() -> Result<()> {
    let create = || timed(|| Plugin::load().and_then(|mut plugin| plugin.activate(RATE, 2)).expect("the bundle loads"));
    println!(
        "Creating and activating an instance: {:.1} ms for the first, then {:.1} ms",
        1e3 * create(),
        1e3 * best(create)
    );
    let (voice, mixture) = (audio::profile("john"), [Scene::new(RATE, SECONDS).mixture]);
    let mut plugins = vec![Plugin::keeping(&voice, RATE, 1)?];
    let (one, before) = (plugin_cost(&mut plugins, &mixture), resident_bytes());
    for _ in 1..16 {
        plugins.push(Plugin::keeping(&voice, RATE, 1)?);
        plugins.last_mut().context("just added")?.render_mono(&mixture[0][..RATE as usize]);
    }
    if let (Some(before), Some(after)) = (before, resident_bytes()) {
        println!("Memory per further instance: {:.2} MB", after.saturating_sub(before) as f64 / 15e6);
    }
    println!("16 instances: {:.2} times the cost of one, each", plugin_cost(&mut plugins, &mixture) / one);
    Ok(())
}

fn kernels() -> Result<()> {
    let rate = |work: &dyn Fn() -> usize| {
        let mut done = 0;
        let time = best(|| timed(|| done = work()));
        done as f64 / time / 1e9
    };
    for cpu in Cpu::available().into_iter().take(2) {
        let peak = rate(&|| cpu.multiply_in_registers(10_000_000));
        print!("{}: peak {peak:.0} GMAC/s of 16-bit products; the matrix kernel reaches", cpu.name());
        for shape in [[20, 96, 384], [20, 64, 192], [1, 48, 192]] {
            print!(" {:.0}% on {shape:?}", 100.0 * rate(&|| cpu.multiply_matrices(shape, 20_000)) / peak);
        }
        let cost = engine_cost(&Model::shipped_for(cpu), &audio::profile("john"), Mode::Studio, RATE, 1)?;
        println!("; the engine takes {:.3}% of a core", 100.0 * cost);
    }
    Ok(())
}

fn peers() -> Result<()> {
    let mixture = earmark_tests::target().join("bench-mixture.wav");
    audio::write(&mixture, &Scene::new(RATE, SECONDS).mixture, RATE)?;
    let mut command = Command::new(python("bench")?);
    command.arg("benchmarks/peers.py").arg(earmark_tests::bundled("Earmark.vst3")).arg(mixture);
    let output = command.env(dsp_core::VOICE_VARIABLE, audio::enrollment("john")).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let costs: serde_json::Value = serde_json::from_slice(&output.stdout)?;
    let cost = |name: &str| costs[name].as_f64().context("a cost from peers.py");
    let (voice, denoiser, vst3, onnx) =
        (audio::profile("john"), cost("deepfilternet")?, cost("vst3")?, cost("onnxruntime")?);
    println!("DeepFilterNet3: {:.2}% of a core", 100.0 * denoiser);
    println!("VST3, Studio, 48 kHz, block {BLOCK}: {:.2}%, {:.1} times less", 100.0 * vst3, denoiser / vst3);
    for cpu in Cpu::available().into_iter().take(2) {
        let model = Model::shipped_for(cpu);
        let (studio, frames) =
            (engine_cost(&model, &voice, Mode::Studio, RATE, 1)?, engine_cost(&model, &voice, Mode::Live, 16_000, 1)?);
        println!(
            "Engine on {}, Studio, 48 kHz: {:.2}%, {:.1} times less",
            cpu.name(),
            100.0 * studio,
            denoiser / studio
        );
        let [own, peer] = [frames, onnx].map(|cost| 1e6 * FRAME_SECONDS * cost);
        println!(
            "Engine on {}, a frame in Live mode: {own:.0} µs, against ONNX Runtime's {peer:.0}: {:.1} times faster",
            cpu.name(),
            peer / own
        );
    }
    Ok(())
}

fn formats() -> Result<()> {
    let (voice, speech) = (audio::profile("john"), |rate| Scene::new(rate, SECONDS).mixture);
    let cost = |rate, input: &[Vec<f32>]| {
        Plugin::keeping(&voice, rate, input.len()).map(|plugin| plugin_cost(&mut [plugin], input))
    };
    let scaled = |gain: f32| speech(RATE).iter().map(|x| x * gain).collect();
    let mono = cost(RATE, &[speech(RATE)])?;
    println!("CLAP, mono speech, 48 kHz, block {BLOCK}: {:.2}% of a core", 100.0 * mono);
    let cases = [
        ("Stereo", RATE, vec![speech(RATE), scaled(0.5)]),
        ("44.1 kHz", 44_100, vec![speech(44_100)]),
        ("192 kHz", 192_000, vec![speech(192_000)]),
        ("Silence", RATE, vec![scaled(0.0)]),
        ("Denormals", RATE, vec![scaled(1e-38)]),
    ];
    cases.into_iter().try_for_each(|(name, rate, input)| {
        cost(rate, &input).map(|cost| println!("{name}: {:.2} times that", cost / mono))
    })
}

fn callbacks() -> Result<()> {
    for (mode, block) in [("Studio", 128), ("Live", 128), ("Studio", 32), ("Live", 32)] {
        let (mut plugin, mut audio) =
            (Plugin::keeping(&audio::profile("john"), RATE, 1)?, [Scene::new(RATE, 15.0).mixture]);
        plugin.set("Mode", mode);
        let shares = paced(audio[0].len(), block, |range| plugin.process_block(&mut audio, range));
        println!("{mode}, {shares}");
    }
    Ok(())
}

/// Calls `process` for each block at real-time pace, and describes the shares of a block's duration that it took.
fn paced(samples: usize, block: usize, mut process: impl FnMut(Range<usize>)) -> String {
    let (period, start, mut shares) = (block as f64 / f64::from(RATE), Instant::now(), Vec::new());
    for index in 0..samples / block {
        // Sleeping, as a host's thread does, lets the caches and the clock go cold.
        std::thread::sleep(Duration::from_secs_f64(index as f64 * period).saturating_sub(start.elapsed()));
        shares.push(100.0 * timed(|| process(index * block..(index + 1) * block)) / period);
    }
    shares.sort_by(f64::total_cmp);
    let (high, worst) = (shares[shares.len() * 999 / 1000], shares[shares.len() - 1]);
    format!("block {block}, at real-time pace: {high:.1}% of the block at the 99.9th percentile, {worst:.1}% at worst")
}

fn enrolling() -> Result<()> {
    let model = Model::shipped();
    for seconds in [10.0, 60.0] {
        let [speech, _] = Scene::new(RATE, seconds).voices;
        let enroll = || -> Result<Profile> {
            let mut recorder = Recorder::new(RATE, 1)?;
            recorder.push(&speech);
            let clips: [Clip; 1] = [recorder.finish()?];
            let profile = Profile::from_clips("bench", &clips)?;
            std::hint::black_box((profile.to_bytes(), Speaker::new(&model, &profile)));
            Ok(profile)
        };
        let cost = engine_cost(&model, &enroll()?, Mode::Studio, RATE, 1)?;
        println!(
            "Enrolling {seconds} s: {:.0} ms; it then runs in {:.3}% of a core",
            1e3 * best(|| timed(|| drop(enroll()))),
            100.0 * cost
        );
    }
    Ok(())
}

fn command() -> Result<()> {
    let engine = engine_cost(&Model::shipped(), &audio::profile("john"), Mode::Studio, RATE, 2)?;
    let mut script = Command::new(python("bench")?);
    script
        .arg("benchmarks/command.py")
        .arg(bundle::program("earmark"))
        .arg(audio::enrollment("john"))
        .arg(engine.to_string());
    crate::run(&mut script)
}
