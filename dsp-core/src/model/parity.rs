//! Holds the streaming engine to PyTorch, on the vectors that `earmark_training.export` writes.

use crate::{Controls, Cpu, Extractor, Mode, Model, Speaker, Voice};
use earmark_tests::weights::{Tensors, random_swiftnet};
use std::sync::Arc;

fn assert_parity(vectors: &str, model: impl Fn(Cpu) -> Arc<Model>) {
    let (inputs, outputs) = (Tensors::read("parity"), Tensors::read(vectors));
    for cpu in Cpu::available() {
        let model = model(cpu);
        for (mode, name) in [(Mode::Studio, "studio"), (Mode::Live, "live")] {
            let mut extractor = Extractor::new(model.clone(), 16_000.0, 1).unwrap();
            extractor.set_controls(Controls { mode, ..Controls::default() });
            extractor.swap_voice(&mut Voice::Enrolled(Speaker::pool(&model, inputs.get("enrollment"))));
            let (mut audio, expected) = (inputs.get("mixture").to_vec(), outputs.get(name));
            audio.resize(audio.len() + extractor.latency(), 0.0);
            extractor.process(&mut [&mut audio]);

            let error: f32 = audio[extractor.latency()..].iter().zip(expected).map(|(a, b)| (a - b).powi(2)).sum();
            let agreement_db = 10.0 * (expected.iter().map(|x| x * x).sum::<f32>() / error).log10();
            println!("{vectors} {} {name}: {agreement_db:.1} dB", cpu.name());
            assert!(agreement_db > 50.0, "{} in {name} agrees to only {agreement_db} dB", cpu.name());
        }
    }
}

#[test]
fn ar_bsnet_matches_pytorch_on_every_instruction_set_in_both_modes() {
    assert_parity("parity", Model::shipped_for);
}

#[test]
fn swiftnet_matches_pytorch_at_both_sizes() {
    for size in ["compact", "published"] {
        let weights = random_swiftnet(size).to_bytes();
        assert_parity(&format!("swiftnet-{size}"), |cpu| Model::from_safetensors(&weights, cpu).unwrap());
    }
}
