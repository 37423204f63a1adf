//! AR-BSNet with a chunked lookahead: its weights here, the enrollment and the running network beside them.

mod guide;
mod network;
#[cfg(test)]
mod parity;
mod speaker;

pub(crate) use network::{CHUNK, Network};
pub use speaker::Speaker;

use crate::kernels::{Dense, Matrix};
use crate::layers::{BANDS, BandSplit, BiLstm, MaskDecoder, Norm, Scratch, TimeLstm, Weights, load_mlp};
use crate::signal::{BINS, FEATURES, Plane};
use crate::{Cpu, Error, Result};
use guide::Guide;
use std::sync::{Arc, LazyLock};

static SHIPPED_WEIGHTS: &[u8] = include_bytes!("../../../assets/ar-bsnet.safetensors");

struct Block {
    fuse: Dense,
    across_bands: BiLstm,
    along_time: TimeLstm,
}

/// The part of an MLP that follows the average over an enrollment, and its norm.
struct PoolOutput {
    project: Dense,
    norm: Norm,
}

/// Trained weights, packed for one instruction set and shared by any number of extractors.
pub struct Model {
    cpu: Cpu,
    width: usize,
    encoder: BandSplit,
    band_identity: Vec<f32>,
    loudness: Vec<f32>,
    lookahead: BiLstm,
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
    activity: Matrix,
}

impl Model {
    /// The weights that are built into this crate, on the fastest instruction set.
    pub fn shipped() -> Arc<Self> {
        static MODEL: LazyLock<Arc<Model>> = LazyLock::new(|| Model::shipped_for(Cpu::best()));
        MODEL.clone()
    }

    /// A copy of the shipped weights for one instruction set.
    pub fn shipped_for(cpu: Cpu) -> Arc<Self> {
        Self::from_safetensors(SHIPPED_WEIGHTS, cpu).expect("the tests load the shipped weights")
    }

    /// Loads a checkpoint of the trainer. The layers' sizes come from the file.
    pub fn from_safetensors(bytes: &[u8], cpu: Cpu) -> Result<Arc<Self>> {
        let weights = &Weights::parse(bytes, cpu)?;
        let (width, timbre_width) = (weights.size("loudness", 0)?, weights.size("timbre_norm.weight", 0)?);
        let pool_output = |name: &str, outputs: usize| -> Result<PoolOutput> {
            let project = weights.dense(
                &format!("{name}.project"),
                weights.size(&format!("{name}.expand.weight"), 0)?,
                outputs,
            )?;
            Ok(PoolOutput { project, norm: weights.norm(&format!("{name}_norm"), outputs)? })
        };
        let block_names =
            (0..).map(|n| format!("blocks.{n}")).take_while(|name| weights.has(&format!("{name}.fuse.weight")));
        let blocks = block_names.map(|name| {
            Ok(Block {
                fuse: weights.dense(&format!("{name}.fuse"), width, 2 * width)?,
                across_bands: BiLstm::load(weights, &format!("{name}.across_bands"), width)?,
                along_time: TimeLstm::load(weights, &format!("{name}.along_time"), width)?,
            })
        });
        let blocks: Vec<_> = blocks.collect::<Result<_>>()?;
        if blocks.is_empty() {
            return Err(Error::Weights("it has no blocks".into()));
        }
        Ok(Arc::new(Self {
            cpu,
            width,
            encoder: BandSplit::load(weights, "encoder", FEATURES, width)?,
            band_identity: weights.tensor("band_identity", &[BANDS * width])?,
            loudness: weights.tensor("loudness", &[width])?,
            lookahead: BiLstm::load(weights, "lookahead", width)?,
            feedback: weights.matrix("feedback", width, width)?,
            cue: BandSplit::load(weights, "cue", 2, width)?,
            cue_sharpness: weights.tensor("cue_log_temperature", &[1])?[0].exp(),
            pool: weights.matrix("pool.expand", width, weights.size("pool.expand.weight", 0)?)?,
            pool_output: pool_output("pool", width)?,
            timbre: load_mlp(weights, "timbre", None, BINS, timbre_width)?,
            timbre_output: pool_output("timbre", timbre_width)?,
            blocks,
            guide: Guide::load(weights, width, timbre_width)?,
            decoder: MaskDecoder::load(weights, "decoder", width)?,
            activity: weights
                .pack(&weights.norm("activity_norm", width)?.folded_into(weights.dense("activity", width, 1)?)),
        }))
    }

    pub(crate) fn cpu(&self) -> Cpu {
        self.cpu
    }

    /// The encoder that mixture, enrollment and feedback share.
    fn encode(&self, features: &[Plane; FEATURES], x: &mut [f32], scratch: &mut Scratch) {
        x.copy_from_slice(&self.band_identity);
        self.encoder.add_to(features, x, scratch);
    }
}
