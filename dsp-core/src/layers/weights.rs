//! Reads layers from a safetensors file, checking every shape.

use crate::kernels::{Dense, LANES, Matrix};
use crate::{Cpu, Error, Result};
use safetensors::{Dtype, SafeTensors};

/// A layer whose width is read from its shape is at most this wide, which is what the scratch space is sized for.
const WIDEST: usize = 192;

pub struct Weights<'a> {
    pub cpu: Cpu,
    file: SafeTensors<'a>,
}

/// A layer norm's gain and bias.
pub struct Norm {
    pub(super) gain: Vec<f32>,
    pub(super) bias: Vec<f32>,
}

impl Norm {
    /// The layer that gives the same on plainly normalised input as `dense` does after this norm.
    pub fn folded_into(&self, mut dense: Dense) -> Dense {
        dense.bias = dense.apply(&self.bias);
        for row in dense.weights.chunks_exact_mut(dense.inputs) {
            row.iter_mut().zip(&self.gain).for_each(|(weight, gain)| *weight *= gain);
        }
        dense
    }

    /// Normalises each row of `values`.
    pub fn apply(&self, cpu: Cpu, values: &mut [f32]) {
        cpu.layer_norm(values, &self.gain, &self.bias);
    }
}

impl<'a> Weights<'a> {
    pub fn parse(bytes: &'a [u8], cpu: Cpu) -> Result<Self> {
        Ok(Self { cpu, file: SafeTensors::deserialize(bytes).map_err(|error| Error::Weights(error.to_string()))? })
    }

    pub fn has(&self, name: &str) -> bool {
        self.file.tensor(name).is_ok()
    }

    /// The length of one axis of a tensor, which is the width of some layer.
    pub fn size(&self, name: &str, axis: usize) -> Result<usize> {
        let size = self.file.tensor(name).ok().and_then(|tensor| tensor.shape().get(axis).copied());
        size.filter(|size| (LANES..=WIDEST).contains(size) && size.is_multiple_of(LANES))
            .ok_or_else(|| Error::Weights(format!("{name} must be a multiple of {LANES} wide, up to {WIDEST}")))
    }

    pub fn tensor(&self, name: &str, shape: &[usize]) -> Result<Vec<f32>> {
        let tensor =
            self.file.tensor(name).ok().filter(|tensor| tensor.shape() == shape && tensor.dtype() == Dtype::F32);
        let tensor =
            tensor.ok_or_else(|| Error::Weights(format!("{name} must hold 32-bit floats in the shape {shape:?}")))?;
        Ok(tensor.data().as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect())
    }

    pub fn dense(&self, name: &str, inputs: usize, outputs: usize) -> Result<Dense> {
        let weights = self.tensor(&format!("{name}.weight"), &[outputs, inputs])?;
        Ok(Dense { inputs, weights, bias: self.tensor(&format!("{name}.bias"), &[outputs])? })
    }

    pub fn norm(&self, name: &str, width: usize) -> Result<Norm> {
        Ok(Norm {
            gain: self.tensor(&format!("{name}.weight"), &[width])?,
            bias: self.tensor(&format!("{name}.bias"), &[width])?,
        })
    }

    /// A PReLU's slope below zero.
    pub fn slope(&self, name: &str) -> Result<f32> {
        Ok(self.tensor(&format!("{name}.weight"), &[1])?[0])
    }

    pub fn pack(&self, dense: &Dense) -> Matrix {
        Matrix::new(self.cpu, dense)
    }

    pub fn matrix(&self, name: &str, inputs: usize, outputs: usize) -> Result<Matrix> {
        Ok(self.pack(&self.dense(name, inputs, outputs)?))
    }
}
