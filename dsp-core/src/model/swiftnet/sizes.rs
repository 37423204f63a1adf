//! A SwiftNet's shape, as its weights state it.

use crate::kernels::LANES;
use crate::layers::Weights;
use crate::signal::BINS;
use crate::{Error, Result};

pub struct Sizes {
    pub channels: usize,
    pub hidden: usize,
    pub passes: usize,
    pub chunk: usize,
    pub band_bins: usize,
    pub sru_layers: usize,
    pub attention_frames: usize,
    pub lookahead_layers: usize,
}

/// Each size's name, what it is a multiple of, and its limit.
const LIMITS: [(&str, usize, usize); 9] = [
    ("channels", 2 * LANES, 512),
    ("hidden", 4 * LANES, 256),
    ("passes", 1, 24),
    ("chunk", 1, 16),
    ("band_bins", 1, 8),
    ("sru_layers", 1, 8),
    ("attention_frames", LANES, 128),
    ("lookahead_layers", 1, 4),
    ("lookahead_hidden", LANES, 192),
];

impl Sizes {
    pub fn load(weights: &Weights) -> Result<Self> {
        let stated = weights.tensor("sizes", &[LIMITS.len()])?;
        let sizes: [usize; LIMITS.len()] = std::array::from_fn(|n| stated[n] as usize);
        for (size, (name, unit, most)) in sizes.into_iter().zip(LIMITS) {
            if !(1..=most).contains(&size) || !size.is_multiple_of(unit) {
                return Err(Error::Weights(format!("{name} is {size}, and must be a multiple of {unit} up to {most}")));
            }
        }
        let [channels, hidden, passes, chunk, band_bins, sru_layers, attention_frames, lookahead_layers, _] = sizes;
        if hidden > channels || !band_bins.is_power_of_two() {
            return Err(Error::Weights("hidden must be at most channels, and band_bins a power of two".into()));
        }
        Ok(Self { channels, hidden, passes, chunk, band_bins, sru_layers, attention_frames, lookahead_layers })
    }

    pub fn bands(&self) -> usize {
        BINS / self.band_bins
    }
}
