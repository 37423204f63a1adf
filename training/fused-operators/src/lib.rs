//! The slowest layers as single operators with their gradients, for training on a CPU with AVX2 or AVX-512.
//!
//! `earmark_training/fused` builds this crate for its own CPU, packs the weights and sizes every buffer; its test compares
//! values and gradients with PyTorch's own layers.
#![cfg(target_arch = "x86_64")]
// Each operator states its contract on its `Layer`, and indexes within the sizes given there.
#![allow(unsafe_op_in_unsafe_fn)]

mod depthwise;
mod lstm;
mod sru;
mod vectors;
