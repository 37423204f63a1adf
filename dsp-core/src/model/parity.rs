//! Holds the streaming engine to PyTorch, on the vectors that `earmark_training.export` writes.

use crate::{Controls, Cpu, Extractor, Mode, Model, Speaker, Voice};
use safetensors::SafeTensors;

#[test]
fn every_instruction_set_matches_pytorch_in_both_modes() {
    let vectors = SafeTensors::deserialize(include_bytes!("../../tests/data/parity.safetensors")).unwrap();
    let vector = |name| -> Vec<f32> {
        vectors.tensor(name).unwrap().data().as_chunks().0.iter().map(|&x| f32::from_le_bytes(x)).collect()
    };
    for cpu in Cpu::available() {
        let model = Model::shipped_for(cpu);
        for (mode, name) in [(Mode::Studio, "studio"), (Mode::Live, "live")] {
            let mut extractor = Extractor::new(model.clone(), 16_000.0, 1).unwrap();
            extractor.set_controls(Controls { mode, ..Controls::default() });
            extractor.swap_voice(&mut Voice::Enrolled(Speaker::pool(&model, &vector("enrollment"))));
            let (mut audio, expected) = (vector("mixture"), vector(name));
            audio.resize(audio.len() + extractor.latency(), 0.0);
            extractor.process(&mut [&mut audio]);

            let error: f32 = audio[extractor.latency()..].iter().zip(&expected).map(|(a, b)| (a - b).powi(2)).sum();
            let agreement_db = 10.0 * (expected.iter().map(|x| x * x).sum::<f32>() / error).log10();
            println!("{} {name}: {agreement_db:.1} dB", cpu.name());
            assert!(agreement_db > 50.0, "{} in {name} agrees to only {agreement_db} dB", cpu.name());
        }
    }
}
