//! What all models share: a recogniser, a chunked lookahead and a judge, around one of two separators.

mod ar_bsnet;
mod bleed_gate;
mod judge;
mod network;
#[cfg(test)]
mod parity;
mod recogniser;
mod speaker;
mod swiftnet;

pub(crate) use network::Network;
pub use speaker::Speaker;

use crate::layers::{BiLstm, Scratch, Weights};
use crate::signal::{ComplexBins, FEATURES, Observation, Plane, Spectrum};
use crate::{Cpu, Result};
use ar_bsnet::ArBsNet;
use judge::Judge;
use recogniser::{Evidence, Recogniser};
use std::any::Any;
use std::sync::{Arc, LazyLock};
use swiftnet::SwiftNet;

static SHIPPED_WEIGHTS: &[u8] = include_bytes!("../../../assets/ar-bsnet.safetensors");

/// The frames of a lookahead that fit Studio mode's 96 ms.
pub const STUDIO_CHUNK: usize = 4;

/// A separator's state is `bands` rows of `width` per frame, and its lookahead sees `chunk` frames together.
#[derive(Clone, Copy)]
struct Layout {
    chunk: usize,
    bands: usize,
    width: usize,
}

impl Layout {
    fn frame(self) -> usize {
        self.bands * self.width
    }

    /// No layer has more rows, or more inputs or outputs over all of them, than a chunk or AR-BSNet's widest gates.
    fn scratch(self, cpu: Cpu) -> Scratch {
        let rows = self.chunk.max(STUDIO_CHUNK) * self.bands;
        Scratch::new(cpu, rows, self.width.max((1usize << 14).div_ceil(rows)))
    }
}

/// What a [`Separator`] has made of a voice. Only that separator's streams are given it.
type Enrolled = dyn Any + Send + Sync;

/// The weights of one architecture.
trait Separator: Send + Sync {
    fn layout(&self) -> Layout;
    fn enroll(&self, speech: &[f32], voice_print: &[f32], scratch: &mut Scratch) -> Box<Enrolled>;
    fn start(self: Arc<Self>, cpu: Cpu, channels: usize) -> Box<dyn Stream>;
}

/// The newest frame, as every separator is told of it.
struct Heard<'a> {
    spectra: &'a [Spectrum],
    observation: &'a Observation,
    features: &'a [Plane; FEATURES],
    evidence: &'a Evidence,
}

/// One frame's turn in a [`Stream`].
struct Turn<'a> {
    /// The frame's place in its chunk.
    slot: usize,
    /// The frame's state, which is all that the lookahead reads and changes.
    x: &'a mut [f32],
    enrolled: &'a Enrolled,
    scratch: &'a mut Scratch,
}

/// A running separator, in steps small enough to spread over a host's callbacks.
trait Stream: Send + Sync {
    /// How many steps come before the lookahead, and how many after it.
    fn steps(&self) -> [usize; 2];
    fn before_lookahead(&mut self, step: usize, heard: &Heard, turn: Turn);
    /// The last step leaves the mask, and the state that the judge reads.
    fn after_lookahead(&mut self, step: usize, looked_ahead: bool, mask: &mut ComplexBins, turn: Turn);
    fn forget(&mut self);
}

/// Trained weights, packed for one instruction set and shared by any number of extractors.
pub struct Model {
    cpu: Cpu,
    recogniser: Recogniser,
    separator: Arc<dyn Separator>,
    lookahead: Vec<BiLstm>,
    judge: Judge,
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

    /// Loads a checkpoint of the trainer: AR-BSNet or SwiftNet. The layers' sizes come from the file.
    pub fn from_safetensors(bytes: &[u8], cpu: Cpu) -> Result<Arc<Self>> {
        let weights = &Weights::parse(bytes, cpu)?;
        let recogniser = Recogniser::load(weights)?;
        let (separator, lookahead): (Arc<dyn Separator>, Vec<_>) = if weights.has("sizes") {
            let swiftnet = SwiftNet::load(weights, recogniser.print_width())?;
            let names = (0..swiftnet.sizes.lookahead_layers).map(|n| format!("lookahead.{n}")).collect();
            (Arc::new(swiftnet), names)
        } else {
            (Arc::new(ArBsNet::load(weights)?), vec!["lookahead".into()])
        };
        let width = separator.layout().width;
        let lookahead = lookahead.iter().map(|name| BiLstm::load(weights, name, width)).collect::<Result<_>>()?;
        Ok(Arc::new(Self { cpu, recogniser, separator, lookahead, judge: Judge::load(weights, width)? }))
    }

    pub(crate) fn cpu(&self) -> Cpu {
        self.cpu
    }

    /// The frames that the lookahead sees together.
    pub(crate) fn chunk(&self) -> usize {
        self.separator.layout().chunk
    }
}
