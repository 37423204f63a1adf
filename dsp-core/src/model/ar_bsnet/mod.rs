//! AR-BSNet: its weights here, the enrollment and the running network beside them.

mod enrolled;
mod guide;
mod refiner;
mod stream;

use super::recogniser::EVIDENCE;
use super::speaker::PoolOutput;
use super::{Enrolled, Layout, STUDIO_CHUNK, Separator, Stream};
use crate::kernels::{Dense, Matrix};
use crate::layers::{BANDS, BandSplit, BiLstm, MaskDecoder, Scratch, TimeLstm, Weights, load_mlp};
use crate::signal::{BINS, FEATURES, Plane};
use crate::{Cpu, Error, Result};
use enrolled::Owner;
use guide::Guide;
use refiner::Refiner;
use std::sync::Arc;

/// The bands below 1.5 kHz, which get more blocks ahead of the last.
const DEEP_BANDS: usize = 6;

struct Block {
    /// How many of the lowest bands it works on.
    bands: usize,
    fuse: Dense,
    across_bands: BiLstm,
    along_time: TimeLstm,
}

impl Block {
    fn load_all(weights: &Weights, list: &str, bands: usize, width: usize) -> Result<Vec<Self>> {
        let names = (0..).map(|n| format!("{list}.{n}")).take_while(|name| weights.has(&format!("{name}.fuse.weight")));
        let load = |name| {
            Ok(Self {
                bands,
                fuse: weights.dense(&format!("{name}.fuse"), width, 2 * width)?,
                across_bands: BiLstm::load(weights, &format!("{name}.across_bands"), width)?,
                along_time: TimeLstm::load(weights, &format!("{name}.along_time"), width)?,
            })
        };
        names.map(load).collect()
    }
}

pub struct ArBsNet {
    width: usize,
    encoder: BandSplit,
    band_identity: Vec<f32>,
    loudness: Vec<f32>,
    evidence: [Matrix; 2],
    feedback: Matrix,
    cue: BandSplit,
    cue_sharpness: f32,
    pool: Matrix,
    pool_output: PoolOutput,
    timbre: [Matrix; 2],
    timbre_output: PoolOutput,
    blocks: Vec<Block>,
    guide: Guide,
    decoder: MaskDecoder,
    refiner: Refiner,
}

impl ArBsNet {
    pub fn load(weights: &Weights) -> Result<Self> {
        let (width, timbre_width) = (weights.size("loudness", 0)?, weights.size("timbre_norm.weight", 0)?);
        let mut blocks = Block::load_all(weights, "blocks", BANDS, width)?;
        let last = blocks.pop().ok_or_else(|| Error::Weights("it has no blocks".into()))?;
        blocks.extend(Block::load_all(weights, "deep_blocks", DEEP_BANDS, width)?.into_iter().chain([last]));
        let pool = weights.matrix("pool.expand", width, weights.size("pool.expand.weight", 0)?)?;
        let timbre = load_mlp(weights, "timbre", None, BINS, timbre_width)?;
        Ok(Self {
            width,
            encoder: BandSplit::load(weights, "encoder", FEATURES, width)?,
            band_identity: weights.tensor("band_identity", &[BANDS * width])?,
            loudness: weights.tensor("loudness", &[width])?,
            evidence: load_mlp(weights, "evidence", None, EVIDENCE, width)?,
            feedback: weights.matrix("feedback", width, width)?,
            cue: BandSplit::load(weights, "cue", 2, width)?,
            cue_sharpness: weights.tensor("cue_log_temperature", &[1])?[0].exp(),
            pool_output: PoolOutput::load(weights, "pool", pool.outputs(), width)?,
            pool,
            timbre_output: PoolOutput::load(weights, "timbre", timbre[0].outputs(), timbre_width)?,
            timbre,
            blocks,
            guide: Guide::load(weights, width, timbre_width)?,
            decoder: MaskDecoder::load(weights, "decoder", width)?,
            refiner: Refiner::load(weights, width)?,
        })
    }

    /// The encoder that mixture, enrollment and feedback share.
    fn encode(&self, features: &[Plane; FEATURES], x: &mut [f32], scratch: &mut Scratch) {
        x.copy_from_slice(&self.band_identity);
        self.encoder.add_to(features, x, scratch);
    }
}

impl Separator for ArBsNet {
    fn layout(&self) -> Layout {
        Layout { chunk: STUDIO_CHUNK, bands: BANDS, width: self.width }
    }

    fn enroll(&self, speech: &[f32], _voice_print: &[f32], scratch: &mut Scratch) -> Box<Enrolled> {
        Box::new(Owner::pool(self, speech, scratch))
    }

    fn start(self: Arc<Self>, cpu: Cpu, channels: usize) -> Box<dyn Stream> {
        Box::new(stream::Running::new(self, cpu, channels))
    }
}
