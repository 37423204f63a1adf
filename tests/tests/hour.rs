//! An hour through the CLAP bundle, in a process of its own so that its memory can be read.

use earmark_tests::audio::{Scene, profile};
use earmark_tests::host::Plugin;
use earmark_tests::resident_bytes;

#[test]
fn an_hour_brings_no_drift_and_no_growth() {
    let (scene, mut plugin) = (Scene::new(48_000, 8.0), Plugin::keeping(&profile("john"), 48_000, 1).unwrap());
    let mut gains = Vec::with_capacity(450);
    let mut memory = None;
    // Each round ends with the latency's worth of silence, and is scored where the reported latency puts it.
    while gains.len() < gains.capacity() {
        gains.push(scene.gain_db(0, &plugin.render(&[&scene.mixture], &[512])[0]));
        if gains.len() == 10 {
            memory = resident_bytes();
        }
    }
    // Only the first round starts cold.
    assert!(gains[1..].iter().all(|&gain| (gain - gains[1]).abs() < 0.2 && gain > gains[0] - 0.5), "{gains:?}");
    assert!(resident_bytes() <= memory.map(|bytes| bytes + (1 << 20)));
}
