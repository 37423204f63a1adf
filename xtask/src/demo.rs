//! The main job, through the CLAP bundle.

use anyhow::Result;
use earmark_tests::audio::{self, Scene, VOICES};
use earmark_tests::host::Plugin;

const RATE: u32 = 48_000;

pub fn run() -> Result<()> {
    let (scene, folder) = (Scene::new(RATE, 8.0), earmark_tests::target().join("demo"));
    std::fs::create_dir_all(&folder)?;
    let mixture = folder.join("mixture.wav");
    audio::write(&mixture, &scene.mixture, RATE)?;
    println!("\nTwo synthetic voices (Piper text-to-speech, never trained on) talk at once: {}", mixture.display());
    for (index, voice) in VOICES.into_iter().enumerate() {
        let output = Plugin::keeping(&audio::profile(voice), RATE, 1)?.render_mono(&scene.mixture);
        let path = folder.join(format!("{voice}.wav"));
        audio::write(&path, &output, RATE)?;
        println!("Keeping {voice:<8} gains {:4.1} dB of SI-SDR: {}", scene.gain_db(index, &output), path.display());
    }
    Ok(())
}
