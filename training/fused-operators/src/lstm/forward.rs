use super::{KEPT, Layer};
use crate::vectors::*;

/// Writes the layer's output, shaped like its input.
///
/// # Safety
/// See [`Layer`]. `gates` is `[directions, hidden / 16, (WIDTH + hidden) / 2, 4, 16]`, `gate_bias`
/// `[directions, 4, hidden]`, `projection` `[directions, hidden / 2, WIDTH]` and `bias` `[WIDTH]`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lstm_forward(
    layer: &Layer,
    gates: *const u32,
    gate_bias: *const f32,
    projection: *const u32,
    bias: *const f32,
    output: *mut Element,
) {
    let &Layer { steps, hidden, tile, .. } = layer;
    let mut buffers = [
        Buffer::of::<u16>(steps * tile * WIDTH),
        Buffer::of::<f32>(steps * tile * WIDTH),
        Buffer::of::<u16>(2 * tile * hidden),
        Buffer::of::<f32>(tile * hidden),
    ];
    let (normalised, sums) = (buffers[0].start::<u16>(), buffers[1].start::<f32>());
    let (states, cells) = (buffers[2].start::<u16>(), buffers[3].start::<f32>());
    let panel_size = (WIDTH + hidden) / 2 * 4 * LANES;

    for sequences in Vec::from_iter(0..layer.outer * layer.inner).chunks(tile) {
        let offsets = layer.rows(sequences);
        for &(row, offset) in &offsets {
            let mut values = load_row(layer.input, offset);
            for (n, &value) in values.iter().enumerate() {
                store(sums.add(row * WIDTH + n * LANES), add(value, load(bias.add(n * LANES))));
            }
            normalise(&mut values);
            for (n, &value) in values.iter().enumerate() {
                store_factors(normalised.add(row * WIDTH + n * LANES), value);
            }
        }
        for direction in 0..layer.directions {
            cells.write_bytes(0, tile * hidden);
            let mut kept = layer.kept_of(sequences[0], direction);
            for turn in 0..steps {
                let first_row = layer.step(direction, turn) * tile;
                let (state, earlier) =
                    (states.add(turn % 2 * tile * hidden), states.add((turn + 1) % 2 * tile * hidden));
                for unit in (0..hidden).step_by(LANES) {
                    let weights = gates.add((direction * hidden + unit) / LANES * panel_size);
                    let mut biases = [zero(); 4];
                    for (gate, value) in biases.iter_mut().enumerate() {
                        *value = load(gate_bias.add((direction * 4 + gate) * hidden + unit));
                    }
                    for first in (0..tile).step_by(ROWS) {
                        let mut tile_sums = [biases; ROWS];
                        accumulate(
                            &mut tile_sums,
                            Left::rows(normalised, WIDTH).skip(first_row + first),
                            weights,
                            4 * LANES,
                            WIDTH / 2,
                        );
                        if turn > 0 {
                            let recurrent = weights.add(WIDTH / 2 * 4 * LANES);
                            accumulate(
                                &mut tile_sums,
                                Left::rows(earlier, hidden).skip(first),
                                recurrent,
                                4 * LANES,
                                hidden / 2,
                            );
                        }
                        for (m, [input, forget, candidate, out]) in tile_sums.into_iter().enumerate() {
                            let at = (first + m) * hidden + unit;
                            let (input, forget, candidate, out) =
                                (sigmoid(input), sigmoid(forget), tanh(candidate), sigmoid(out));
                            let cell = plus_product(mul(input, candidate), forget, load(cells.add(at)));
                            store(cells.add(at), cell);
                            store_factors(state.add(at), mul(out, tanh(cell)));
                            if !layer.kept.is_null() {
                                for (n, value) in [input, forget, candidate, out, cell].into_iter().enumerate() {
                                    store_f16(kept.add(n * LANES), value);
                                }
                                kept = kept.add(KEPT * LANES);
                            }
                        }
                    }
                }
                let weights = projection.add(direction * hidden / 2 * WIDTH);
                add_product(
                    sums.add(first_row * WIDTH),
                    [tile, WIDTH, hidden / 2],
                    Left::rows(state, hidden),
                    weights,
                    WIDTH,
                );
            }
        }
        for (row, offset) in offsets {
            let Some(offset) = offset else { continue };
            for n in (0..WIDTH).step_by(LANES) {
                store_elements(output.add(offset + n), load(sums.add(row * WIDTH + n)));
            }
        }
    }
    std::arch::x86_64::_mm_sfence();
}
