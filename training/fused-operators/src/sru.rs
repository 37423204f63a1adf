//! The recurrence of a group of simple recurrent units, after their matrix product.

use crate::vectors::*;

/// The functions that take it need the CPU that the crate is built for, each direction's units a multiple of 16, and
/// every pointer valid for the shape written beside it.
#[repr(C)]
pub struct Layer {
    steps: usize,
    rows: usize,
    units: usize,
    /// The second direction has the upper half of the units.
    directions: usize,
    /// `[steps, rows, 3, units]`: the candidate, the forget gate and the output gate.
    projected: *const Element,
    /// `[steps, rows, units]`: what a closed output gate lets through.
    skipped: *const Element,
    /// `[4, units]`: the cell's weight in the forget gate and in the output gate, and their biases.
    weights: *const f32,
    /// `[steps, rows, units]`: the cells that each step starts from.
    cells: *mut f32,
}

/// One vector of units at one step.
struct Step {
    candidate: Vector,
    forget: Vector,
    shown: Vector,
    cell: Vector,
}

impl Layer {
    /// For each vector of units that a turn advances: its first unit, and its row among all steps.
    fn turn(&self, turn: usize) -> impl Iterator<Item = (usize, usize)> {
        let &Self { steps, rows, units, directions, .. } = self;
        (0..units).step_by(LANES).flat_map(move |unit| {
            let step = if unit * directions < units { turn } else { steps - 1 - turn };
            (0..rows).map(move |row| (unit, step * rows + row))
        })
    }
}

#[inline(always)]
unsafe fn step(layer: &Layer, index: usize, unit: usize, earlier: Vector) -> Step {
    let part = |n: usize| load_elements(layer.projected.add((3 * index + n) * layer.units + unit));
    let weight = |n: usize| load(layer.weights.add(n * layer.units + unit));
    let gate = |n: usize| sigmoid(plus_product(add(part(1 + n), weight(2 + n)), weight(n), earlier));
    let (candidate, forget) = (part(0), gate(0));
    Step { candidate, forget, shown: gate(1), cell: plus_product(candidate, forget, sub(earlier, candidate)) }
}

/// Writes the output, shaped like `layer.skipped`, and fills `layer.cells`.
///
/// # Safety
/// See [`Layer`].
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sru_forward(layer: &Layer, output: *mut Element) {
    let mut cells = vec![zero(); layer.rows * layer.units / LANES];
    for turn in 0..layer.steps {
        for (earlier, (unit, index)) in cells.iter_mut().zip(layer.turn(turn)) {
            let at = index * layer.units + unit;
            let (Step { shown, cell, .. }, skipped) =
                (step(layer, index, unit, *earlier), load_elements(layer.skipped.add(at)));
            store(layer.cells.add(at), std::mem::replace(earlier, cell));
            store_elements(output.add(at), plus_product(skipped, shown, sub(cell, skipped)));
        }
    }
}

/// Writes the gradients of the projected and the skipped values, and adds to the weights'.
///
/// # Safety
/// See [`Layer`]. [`sru_forward`] has run on it; each gradient is shaped like its values.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sru_backward(
    layer: &Layer,
    output_gradient: *const Element,
    projected_gradient: *mut Element,
    skipped_gradient: *mut Element,
    weight_gradient: *mut f32,
) {
    let mut carried = vec![zero(); layer.rows * layer.units / LANES];
    for turn in (0..layer.steps).rev() {
        for (carried, (unit, index)) in carried.iter_mut().zip(layer.turn(turn)) {
            let at = index * layer.units + unit;
            let (earlier, upstream) = (load(layer.cells.add(at)), load_elements(output_gradient.add(at)));
            let Step { candidate, forget, shown, cell } = step(layer, index, unit, earlier);
            let through_cell = plus_product(*carried, upstream, shown);
            let gates = [
                mul(mul(through_cell, sub(earlier, candidate)), minus_product(forget, forget, forget)),
                mul(mul(upstream, sub(cell, load_elements(layer.skipped.add(at)))), minus_product(shown, shown, shown)),
            ];
            let parts = projected_gradient.add(3 * index * layer.units + unit);
            store_elements(parts, minus_product(through_cell, through_cell, forget));
            store_elements(skipped_gradient.add(at), minus_product(upstream, upstream, shown));
            *carried = mul(through_cell, forget);
            for (n, gate) in gates.into_iter().enumerate() {
                let [weight, bias] = [n, 2 + n].map(|row| weight_gradient.add(row * layer.units + unit));
                store_elements(parts.add((1 + n) * layer.units), gate);
                store(weight, plus_product(load(weight), gate, earlier));
                store(bias, add(load(bias), gate));
                *carried = plus_product(*carried, gate, load(layer.weights.add(n * layer.units + unit)));
            }
        }
    }
}
