//! The layers that models are built from. Weights are shared; whatever changes lives in a state or a scratch.

mod attention;
mod bands;
mod convolution;
mod lstm;
mod sru;
mod weights;

pub use attention::{Attention, AttentionState};
pub use bands::{BANDS, BandSplit, LOW_BAND_BINS, LOW_BANDS, LOW_BINS, MaskDecoder};
pub use convolution::{Convolution, ConvolutionState, Depthwise, History};
pub use lstm::{BiLstm, BiLstmScratch, Lstm, LstmState, TimeLstm};
pub use sru::{Axis, GroupedSru, SruState};
pub use weights::{Norm, Weights};

use crate::kernels::{Floats, LANES, Matrix, Quantised, Rows, zeros};
use crate::{Cpu, Result};

/// Space that any layer may overwrite. Sharing it keeps it in the first-level cache.
pub struct Scratch {
    pub cpu: Cpu,
    pub input: Quantised,
    pub hidden: Floats,
}

impl Scratch {
    pub fn new(cpu: Cpu, rows: usize, width: usize) -> Self {
        let width = width.next_multiple_of(LANES);
        Self { cpu, input: Quantised::new(cpu, rows, width), hidden: zeros(rows * width) }
    }

    /// Adds the first layer of an MLP to a weighted `sum`. The second is linear, so it can follow the average.
    pub fn add_expanded(&mut self, expand: &Matrix, x: &[f32], weight: f32, sum: &mut [f32]) {
        let hidden = expand.apply(self.input.of(x, expand.inputs()), &mut self.hidden);
        self.cpu.silu(hidden);
        self.cpu.add_scaled(sum, hidden, weight);
    }

    /// The two layers of an MLP. `first` quantises the input, which is free again for the second.
    pub fn mlp<'a>(
        &mut self,
        [expand, project]: &[Matrix; 2],
        first: impl FnOnce(&mut Quantised) -> Rows,
        out: &'a mut [f32],
    ) -> &'a mut [f32] {
        let hidden = expand.apply(first(&mut self.input), &mut self.hidden);
        self.cpu.silu(hidden);
        project.apply(self.input.of(hidden, project.inputs()), out)
    }
}

/// Loads an MLP, with the layer norm before it if there is one.
pub fn load_mlp(
    weights: &Weights,
    name: &str,
    norm: Option<&Norm>,
    inputs: usize,
    outputs: usize,
) -> Result<[Matrix; 2]> {
    let hidden = weights.size(&format!("{name}.expand.weight"), 0)?;
    let expand = weights.dense(&format!("{name}.expand"), inputs, hidden)?;
    let expand = if let Some(norm) = norm { norm.folded_into(expand) } else { expand };
    Ok([weights.pack(&expand), weights.matrix(&format!("{name}.project"), hidden, outputs)?])
}
