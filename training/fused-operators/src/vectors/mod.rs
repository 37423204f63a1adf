//! Activations, the layer norm and the matrix product, on the primitives of the CPU that the crate is built for.

/// Functions that need the CPU that the crate is built for, and pointers valid for what they read or write.
macro_rules! primitives {
    ($($(#[$attribute:meta])* fn $name:ident($($argument:ident: $kind:ty),*) $(-> $result:ty)? $body:block)*) => {
        $($(#[$attribute])* #[inline(always)] pub unsafe fn $name($($argument: $kind),*) $(-> $result)? $body)*
    };
}

#[allow(dead_code, reason = "all are compiled, so that any machine checks them")]
mod avx2;
#[allow(dead_code, reason = "as above")]
mod avx512;
#[allow(dead_code, reason = "as above")]
mod bfloat16;
#[allow(dead_code, reason = "as above")]
mod fixed_point;

#[cfg(not(target_feature = "avx512dq"))]
pub use avx2::*;
#[cfg(target_feature = "avx512dq")]
pub use avx512::*;
#[cfg(target_feature = "avx512bf16")]
pub use bfloat16::*;
#[cfg(not(target_feature = "avx512bf16"))]
pub use fixed_point::*;

pub const LANES: usize = 16;
/// The channels of the residual stream.
pub const WIDTH: usize = 64;
pub const VECTORS: usize = WIDTH / LANES;
/// The rows of one register tile.
pub const ROWS: usize = 6;

pub type Row = [Vector; VECTORS];

/// Zeroed memory on a cache line.
pub struct Buffer(Vec<std::arch::x86_64::__m512>);

impl Buffer {
    pub fn of<T>(count: usize) -> Self {
        // SAFETY: all zero bits are a valid vector.
        Self(vec![unsafe { std::mem::zeroed() }; (count * size_of::<T>()).div_ceil(64)])
    }

    pub fn start<T>(&mut self) -> *mut T {
        self.0.as_mut_ptr().cast()
    }
}

/// The left factors of a product. The pair `k` of row `m` lies at `start + m * row + k * pair`.
#[derive(Clone, Copy)]
pub struct Left {
    pub start: *const u32,
    pub row: usize,
    pub pair: usize,
    /// Multiplies what [`add_product`] adds.
    pub gain: f32,
}

impl Left {
    pub fn rows(start: *const u16, width: usize) -> Self {
        Self { start: start.cast(), row: width / 2, pair: 1, gain: 1.0 }
    }

    pub fn skip(self, rows: usize) -> Self {
        Self { start: self.start.wrapping_add(rows * self.row), ..self }
    }

    unsafe fn at(self, m: usize, k: usize) -> i32 {
        *self.start.add(m * self.row + k * self.pair) as i32
    }
}

primitives! {
    fn zero() -> Vector { splat(0.0) }
    fn load(from: *const f32) -> Vector { from.cast::<Vector>().read_unaligned() }
    fn store(to: *mut f32, value: Vector) { to.cast::<Vector>().write_unaligned(value) }

    /// Zero without an offset.
    fn load_row(rows: *const Element, offset: Option<usize>) -> Row {
        let mut row = [zero(); VECTORS];
        if let Some(offset) = offset {
            for (n, vector) in row.iter_mut().enumerate() {
                *vector = load_elements(rows.add(offset + n * LANES));
            }
        }
        row
    }

    /// `1 / (1 + 2^power)`, to about 1e-4.
    fn logistic(power: Vector) -> Vector {
        let fraction = fraction(power);
        let mut mantissa = splat(0.078_024_52);
        for coefficient in [0.226_067_16, 0.695_833_56, 0.999_925_2] {
            mantissa = plus_product(splat(coefficient), mantissa, fraction);
        }
        logistic_of_parts(mantissa, power)
    }

    fn sigmoid(x: Vector) -> Vector { logistic(mul(x, splat(-std::f32::consts::LOG2_E))) }

    fn tanh(x: Vector) -> Vector {
        plus_product(splat(-1.0), splat(2.0), logistic(mul(x, splat(-2.0 * std::f32::consts::LOG2_E))))
    }

    fn mean_product(a: &Row, b: &Row) -> f32 {
        let mut sum = zero();
        for (&a, &b) in a.iter().zip(b) {
            sum = plus_product(sum, a, b);
        }
        total(sum) / WIDTH as f32
    }

    /// Gives a row zero mean and unit variance, and returns the scale that it took.
    fn normalise(row: &mut Row) -> f32 {
        let mean = mean_product(row, &[splat(1.0); VECTORS]);
        for vector in row.iter_mut() {
            *vector = add(*vector, splat(-mean));
        }
        let scale = 1.0 / (mean_product(row, row) + 1e-5).sqrt();
        for vector in row {
            *vector = mul(*vector, splat(scale));
        }
        scale
    }

    /// The gradient of a row that [`normalise`] turned into `normalised`.
    fn before_normalising(gradient: &Row, normalised: &Row, scale: f32) -> Row {
        let (mean, along) = (mean_product(gradient, &[splat(1.0); VECTORS]), mean_product(gradient, normalised));
        let mut result = *gradient;
        for (value, &normalised) in result.iter_mut().zip(normalised) {
            *value = mul(minus_product(sub(*value, splat(mean)), normalised, splat(along)), splat(scale));
        }
        result
    }
}

unsafe fn panel<const N: usize>(
    out: *mut f32,
    [rows, columns, pairs]: [usize; 3],
    left: Left,
    right: *const u32,
    stride: usize,
) {
    for first in (0..rows).step_by(ROWS) {
        let mut sums = [[zero(); N]; ROWS];
        accumulate(&mut sums, left.skip(first), right, stride, pairs);
        for (m, row) in sums.iter().enumerate() {
            for (n, &sum) in row.iter().enumerate() {
                let to = out.add((first + m) * columns + n * LANES);
                store(to, plus_product(load(to), sum, splat(left.gain)));
            }
        }
    }
}

/// `out += left * right` for a shape of `[rows, columns, pairs]`, in whole register tiles.
pub unsafe fn add_product(out: *mut f32, shape: [usize; 3], left: Left, right: *const u32, stride: usize) {
    let mut first = 0;
    while first < shape[1] {
        let remaining = (shape[1] - first) / LANES;
        // Narrow panels leave the multipliers waiting, so 5 or 6 vectors split evenly.
        let vectors = if matches!(remaining, 5 | 6) { 3 } else { remaining.min(4) };
        let panel = [panel::<1>, panel::<2>, panel::<3>, panel::<4>][vectors - 1];
        panel(out.add(first), shape, left, right.add(first), stride);
        first += vectors * LANES;
    }
}
