use super::{KEPT, Layer};
use crate::vectors::*;
use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};

/// The row pairs of one product that stay in the first-level cache together.
const PAIRS_AT_ONCE: usize = 120;

/// The weights transposed, and the sums for their gradients. All have a leading `[directions]`.
#[repr(C)]
pub struct Weights {
    /// `[2 * hidden, WIDTH]`
    input: *const u32,
    /// `[2 * hidden, hidden]`
    recurrent: *const u32,
    /// `[WIDTH / 2, hidden]`
    projection: *const u32,
    /// `[WIDTH + hidden + ROWS, 4 * hidden]`; the bias follows the weights.
    gate_gradient: *mut f32,
    /// `[hidden + ROWS, WIDTH]`; the bias follows the weights.
    projection_gradient: *mut f32,
}

/// The sequences to go back through, and what multiplies each one's gradient.
#[repr(C)]
pub struct Sample {
    count: usize,
    sequences: *const usize,
    gains: *const f32,
}

/// Rows of factors, interleaved two by two.
struct Paired {
    start: *mut u32,
    stride: usize,
    _memory: Buffer,
}

impl Paired {
    unsafe fn new(rows: usize, columns: usize) -> Self {
        // The spare cache line spreads the rows over the cache's sets. Its ones yield the bias's gradient.
        let stride = columns + LANES;
        let mut memory = Buffer::of::<u32>(rows / 2 * stride);
        let paired = Self { start: memory.start(), stride, _memory: memory };
        (0..rows).step_by(2).for_each(|row| *paired.at(row, columns) = ONES);
        paired
    }

    unsafe fn at(&self, row: usize, column: usize) -> *mut u32 {
        self.start.add(row / 2 * self.stride + column)
    }

    /// `out += gain * transpose(self) * right`, summed over `rows`.
    unsafe fn add_outer_products(&self, right: &Paired, rows: usize, gain: f32, out: *mut f32) {
        for first in (0..rows).step_by(2 * PAIRS_AT_ONCE) {
            let shape = [self.stride - LANES + 1, right.stride - LANES, PAIRS_AT_ONCE.min((rows - first) / 2)];
            add_product(
                out,
                shape,
                Left { start: self.at(first, 0), row: 1, pair: self.stride, gain },
                right.at(first, 0),
                right.stride,
            );
        }
    }
}

/// One unit vector's step back: returns the four gates' gradients and the state that went forward.
#[inline(always)]
unsafe fn step_back(
    kept: *const u16,
    earlier_cell: Vector,
    state_gradient: Vector,
    cell_gradient: *mut f32,
) -> ([Vector; 4], Vector) {
    let [input, forget, candidate, out, cell] = [0, 1, 2, 3, 4].map(|n| load_f16(kept.add(n * LANES)));
    let squashed = tanh(cell);
    let state = mul(out, squashed);
    let through_cell = plus_product(load(cell_gradient), state_gradient, minus_product(out, state, squashed));
    store(cell_gradient, mul(through_cell, forget));
    let gradients = [
        mul(mul(through_cell, candidate), minus_product(input, input, input)),
        mul(mul(through_cell, earlier_cell), minus_product(forget, forget, forget)),
        mul(mul(through_cell, input), minus_product(splat(1.0), candidate, candidate)),
        mul(state_gradient, minus_product(state, state, out)),
    ];
    (gradients, state)
}

/// Turns the output's gradient into the input's, and adds to the weights'.
///
/// # Safety
/// See [`Layer`] and [`Weights`]. `lstm_forward` has filled `layer.kept`, and `gradient` is shaped like the input.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lstm_backward(layer: &Layer, weights: &Weights, sample: &Sample, gradient: *mut Element) {
    let &Layer { steps, hidden, tile, .. } = layer;
    let rows = steps * tile;
    let mut buffers = [
        Buffer::of::<u16>(rows * WIDTH),
        Buffer::of::<f32>(rows * WIDTH),
        Buffer::of::<u16>(tile * 4 * hidden),
        Buffer::of::<f32>(tile * hidden),
        Buffer::of::<f32>(tile * hidden),
    ];
    let (upstream, normalised_gradient) = (buffers[0].start::<u16>(), buffers[1].start::<f32>());
    let (gate_gradient, state_gradient, cell_gradient) =
        (buffers[2].start::<u16>(), buffers[3].start::<f32>(), buffers[4].start::<f32>());
    let (gate_inputs, gate_gradients) = (Paired::new(rows, WIDTH + hidden), Paired::new(rows, 4 * hidden));
    let (states, upstream_pairs) = (Paired::new(rows, hidden), Paired::new(rows, WIDTH));

    for first in (0..sample.count).step_by(tile) {
        let sequences = std::slice::from_raw_parts(sample.sequences.add(first), tile.min(sample.count - first));
        let offsets = layer.rows(sequences);
        // Spare rows borrow the last sequence's gain and activations, and have no gradient.
        let stand_in = |row: usize| (row % tile).min(sequences.len() - 1);
        let weighted = |(row, offset), gain: f32| {
            let gain = splat(gain * *sample.gains.add(first + stand_in(row)));
            let mut values = load_row(gradient, offset);
            values.iter_mut().for_each(|value| *value = mul(*value, gain));
            values
        };
        let gain = fitting_gain(offsets.iter().map(|&each| weighted(each, 1.0)));
        for &[(row, upper), (next, lower)] in offsets.as_chunks().0 {
            let mut inputs = [load_row(layer.input, upper), load_row(layer.input, lower)];
            let gradients = [weighted((row, upper), gain), weighted((next, lower), gain)];
            normalise(&mut inputs[0]);
            normalise(&mut inputs[1]);
            for n in 0..VECTORS {
                store_pairs(gate_inputs.at(row, n * LANES), [inputs[0][n], inputs[1][n]]);
                store_pairs(upstream_pairs.at(row, n * LANES), [gradients[0][n], gradients[1][n]]);
                store_factors(upstream.add(row * WIDTH + n * LANES), gradients[0][n]);
                store_factors(upstream.add((row + 1) * WIDTH + n * LANES), gradients[1][n]);
            }
        }
        normalised_gradient.write_bytes(0, rows * WIDTH);

        for direction in 0..layer.directions {
            state_gradient.write_bytes(0, tile * hidden);
            cell_gradient.write_bytes(0, tile * hidden);
            let starts: Vec<_> = (0..tile).map(|row| layer.kept_of(sequences[stand_in(row)], direction)).collect();
            for turn in (0..steps).rev() {
                let first_row = layer.step(direction, turn) * tile;
                let projection = weights.projection.add(direction * WIDTH / 2 * hidden);
                add_product(
                    state_gradient,
                    [tile, hidden, WIDTH / 2],
                    Left::rows(upstream, WIDTH).skip(first_row),
                    projection,
                    hidden,
                );
                let turn_size = tile * hidden * KEPT;
                for unit in (0..hidden).step_by(LANES) {
                    for pair in (0..tile).step_by(2) {
                        let mut both = [([zero(); 4], zero()); 2];
                        for (row, result) in (pair..).zip(&mut both) {
                            let (at, kept) =
                                (row * hidden + unit, starts[row].add(turn * turn_size + unit * tile * KEPT));
                            for line in 0..3 {
                                _mm_prefetch::<_MM_HINT_T1>(
                                    kept.wrapping_sub(2 * turn_size).wrapping_add(line * 2 * LANES).cast(),
                                );
                            }
                            let earlier_cell =
                                if turn > 0 { load_f16(kept.sub(turn_size).add(4 * LANES)) } else { zero() };
                            *result =
                                step_back(kept, earlier_cell, load(state_gradient.add(at)), cell_gradient.add(at));
                            store(state_gradient.add(at), zero());
                            for (gate, &value) in result.0.iter().enumerate() {
                                store_factors(gate_gradient.add((row * 4 + gate) * hidden + unit), value);
                            }
                        }
                        let [(upper, upper_state), (lower, lower_state)] = both;
                        for gate in 0..4 {
                            store_pairs(
                                gate_gradients.at(first_row + pair, gate * hidden + unit),
                                [upper[gate], lower[gate]],
                            );
                        }
                        store_pairs(states.at(first_row + pair, unit), [upper_state, lower_state]);
                        // The last state feeds no step, and the first step is fed zero.
                        let (next, fed) =
                            if turn + 1 < steps { (turn + 1, [upper_state, lower_state]) } else { (0, [zero(); 2]) };
                        store_pairs(gate_inputs.at(layer.step(direction, next) * tile + pair, WIDTH + unit), fed);
                    }
                }
                let gates = Left::rows(gate_gradient, 4 * hidden);
                let input = weights.input.add(direction * 2 * hidden * WIDTH);
                add_product(normalised_gradient.add(first_row * WIDTH), [tile, WIDTH, 2 * hidden], gates, input, WIDTH);
                if turn > 0 {
                    add_product(
                        state_gradient,
                        [tile, hidden, 2 * hidden],
                        gates,
                        weights.recurrent.add(direction * 2 * hidden * hidden),
                        hidden,
                    );
                }
            }
            gate_inputs.add_outer_products(
                &gate_gradients,
                rows,
                1.0 / gain,
                weights.gate_gradient.add(direction * (WIDTH + hidden + ROWS) * 4 * hidden),
            );
            states.add_outer_products(
                &upstream_pairs,
                rows,
                1.0 / gain,
                weights.projection_gradient.add(direction * (hidden + ROWS) * WIDTH),
            );
        }

        for (row, offset) in offsets {
            let Some(at) = offset else { continue };
            let mut input = load_row(layer.input, offset);
            let scale = normalise(&mut input);
            let of_normalised = normalised_gradient.add(row * WIDTH).cast::<Row>().read();
            for (n, value) in before_normalising(&of_normalised, &input, scale / gain).into_iter().enumerate() {
                let skipped = load_elements(gradient.add(at + n * LANES));
                store_elements(gradient.add(at + n * LANES), add(skipped, value));
            }
        }
    }
}
