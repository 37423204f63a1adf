//! Layers of simple recurrent units in two groups of channels, after a layer norm.

use super::{Norm, Scratch, Weights};
use crate::Result;
use crate::kernels::{Dense, Floats, Matrix, zeros};

const GROUPS: usize = 2;

#[derive(Clone, Copy, PartialEq)]
pub enum Axis {
    /// Every band takes one step per frame.
    Time,
    /// Both ways along one frame from zero state, each step reading this many bands.
    Bands(usize),
}

struct Layer {
    project: Matrix,
    gates: Vec<f32>,
}

pub struct GroupedSru {
    axis: Axis,
    /// Of one group.
    width: usize,
    norm: Norm,
    groups: [Vec<Layer>; GROUPS],
}

/// The cells of every group and layer.
pub struct SruState(Floats);

impl SruState {
    pub fn clear(&mut self) {
        self.0.fill(0.0);
    }
}

impl Axis {
    fn window(self) -> usize {
        if let Self::Bands(window) = self { window } else { 1 }
    }
}

impl GroupedSru {
    pub fn load(weights: &Weights, name: &str, channels: usize, layers: usize, axis: Axis) -> Result<Self> {
        let width = channels / GROUPS;
        let mut groups = [const { Vec::new() }; GROUPS];
        for layer in 0..layers {
            let inputs = if layer == 0 { axis.window() * width } else { width };
            // Where the widths differ, a fourth part projects the input that skips the cell.
            let shape = [if inputs == width { 3 } else { 4 } * width, inputs];
            let gates = weights.tensor(&format!("{name}.layers.{layer}.gates"), &[GROUPS, 4, width])?;
            for (group, (layers, gates)) in groups.iter_mut().zip(gates.chunks_exact(4 * width)).enumerate() {
                let project = weights.tensor(&format!("{name}.layers.{layer}.groups.{group}.weight"), &shape)?;
                layers.push(Layer { project: weights.pack(&Dense::unbiased(project, inputs)), gates: gates.into() });
            }
        }
        Ok(Self { axis, width, norm: weights.norm(&format!("{name}.norm"), channels)?, groups })
    }

    pub fn new_state(&self, bands: usize) -> SruState {
        let rows = if self.axis == Axis::Time { bands } else { 1 };
        SruState(zeros(GROUPS * self.groups[0].len() * rows * self.width))
    }

    /// Returns the start of `out`, with a row for each place of the window. `out` is as long as `x`.
    pub fn apply<'a>(&self, x: &[f32], state: &mut SruState, out: &'a mut [f32], scratch: &mut Scratch) -> &'a [f32] {
        let (cpu, width, window) = (scratch.cpu, self.width, self.axis.window());
        let rows = x.len() / (GROUPS * width) + 1 - window;
        let (normalised, rest) = scratch.hidden.split_at_mut(x.len());
        let (values, space) = rest.split_at_mut(rows * width);
        normalised.copy_from_slice(x);
        self.norm.apply(cpu, normalised);
        if self.axis != Axis::Time {
            state.clear();
        }
        let cells_per_group = state.0.len() / GROUPS;
        for (group, (layers, cells)) in self.groups.iter().zip(state.0.chunks_exact_mut(cells_per_group)).enumerate() {
            let windows = if window > 1 { &mut space[..rows * window * width] } else { &mut *values };
            for (n, part) in windows.chunks_exact_mut(width).enumerate() {
                part.copy_from_slice(&normalised[((n / window + n % window) * GROUPS + group) * width..][..width]);
            }
            for (layer, cells) in layers.iter().zip(cells.chunks_exact_mut(cells_per_group / layers.len())) {
                let inputs = layer.project.inputs();
                let input = scratch.input.of(if inputs > width { &space[..rows * inputs] } else { values }, inputs);
                let projected = &*layer.project.apply(input, space);
                if inputs > width {
                    for (skipped, row) in values.chunks_exact_mut(width).zip(projected.chunks_exact(4 * width)) {
                        skipped.copy_from_slice(&row[3 * width..]);
                    }
                }
                let forward_units = if self.axis == Axis::Time { width } else { width / 2 };
                cpu.sru(0..rows, 0..forward_units, (projected, &layer.gates), cells, values);
                cpu.sru((0..rows).rev(), forward_units..width, (projected, &layer.gates), cells, values);
            }
            for (row, values) in out.chunks_exact_mut(GROUPS * width).zip(values.chunks_exact(width)) {
                row[group * width..][..width].copy_from_slice(values);
            }
        }
        &out[..rows * GROUPS * width]
    }
}
