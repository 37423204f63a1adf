//! The vectors that `earmark_training.export` writes, and the random weights that they describe.

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use std::collections::BTreeMap;

/// Each tensor's shape and values.
pub struct Tensors(BTreeMap<String, (Vec<usize>, Vec<f32>)>);

impl Tensors {
    pub fn read(name: &str) -> Self {
        let bytes = std::fs::read(crate::repository().join(format!("dsp-core/tests/data/{name}.safetensors")));
        let bytes = bytes.expect("the vectors are committed");
        let file = SafeTensors::deserialize(&bytes).expect("the trainer wrote them");
        let values = |tensor: &TensorView| tensor.data().as_chunks().0.iter().map(|&x| f32::from_le_bytes(x)).collect();
        Self(file.iter().map(|(name, tensor)| (name.into(), (tensor.shape().into(), values(&tensor)))).collect())
    }

    pub fn get(&self, name: &str) -> &[f32] {
        &self.0[name].1
    }

    /// A SwiftNet with another entry at `index` of its sizes.
    pub fn with_size(mut self, index: usize, size: usize) -> Self {
        self.0.get_mut("sizes").expect("a SwiftNet").1[index] = size as f32;
        self
    }

    pub fn with_passes(self, passes: usize) -> Self {
        self.with_size(2, passes)
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let views = self.0.iter().map(|(name, (shape, values))| {
            (name, TensorView::new(Dtype::F32, shape.clone(), bytemuck::cast_slice(values)).expect("shaped as stated"))
        });
        safetensors::serialize(views, None).expect("plain tensors")
    }
}

/// At the size `compact` or `published`. A recipe is a centre, a spread and a shape.
pub fn random_swiftnet(size: &str) -> Tensors {
    let tensors = Tensors::read(&format!("swiftnet-{size}")).0.into_iter().map(|(name, (shape, values))| {
        let (Some(name), [centre, spread, shape @ ..]) = (name.strip_prefix("recipe."), &values[..]) else {
            return (name, (shape, values));
        };
        let shape: Vec<_> = shape.iter().map(|&size| size as usize).collect();
        let first = 7919 * name.bytes().map(u32::from).sum::<u32>();
        let uniform = |n: u32| (n.wrapping_mul(n).wrapping_mul(2_654_435_761) >> 8) as f32 / (1 << 23) as f32 - 1.0;
        let values = (first..).take(shape.iter().product()).map(|n| centre + spread * uniform(n)).collect();
        (name.into(), (shape, values))
    });
    Tensors(tensors.collect())
}
