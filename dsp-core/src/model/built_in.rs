//! The two architectures, and the weights of each that are built into this crate.

use super::Model;
use crate::Cpu;
use std::sync::{Arc, OnceLock};

static AR_BSNET_WEIGHTS: &[u8] = include_bytes!("../../../assets/ar-bsnet.safetensors");
static SWIFTNET_WEIGHTS: &[u8] = include_bytes!("../../../assets/swiftnet.safetensors");

/// A kind of [`Model`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Architecture {
    /// AR-BSNet.
    #[default]
    ArBsNet,
    /// SwiftNet-Lookahead.
    SwiftNet,
}

impl Architecture {
    /// Every one, in the order of their declaration.
    pub const ALL: [Self; 2] = [Self::ArBsNet, Self::SwiftNet];

    /// Its name for the user.
    pub const fn name(self) -> &'static str {
        match self {
            Self::ArBsNet => "AR-BSNet",
            Self::SwiftNet => "SwiftNet",
        }
    }
}

impl Model {
    /// The built-in weights of an architecture on the fastest instruction set, unpacked when they are first asked for.
    ///
    /// All built-in models have both modes, at the same latencies.
    pub fn built_in(architecture: Architecture) -> Arc<Self> {
        static MODELS: [OnceLock<Arc<Model>>; Architecture::ALL.len()] = [const { OnceLock::new() }; _];
        MODELS[architecture as usize].get_or_init(|| Self::built_in_for(architecture, Cpu::best())).clone()
    }

    /// A copy of an architecture's built-in weights for one instruction set.
    pub fn built_in_for(architecture: Architecture, cpu: Cpu) -> Arc<Self> {
        let weights = match architecture {
            Architecture::ArBsNet => AR_BSNET_WEIGHTS,
            Architecture::SwiftNet => SWIFTNET_WEIGHTS,
        };
        Self::from_safetensors(weights, cpu).expect("the tests load the built-in weights")
    }

    /// [`Self::built_in`] of the default architecture.
    pub fn shipped() -> Arc<Self> {
        Self::built_in(Architecture::default())
    }

    /// [`Self::built_in_for`] of the default architecture.
    pub fn shipped_for(cpu: Cpu) -> Arc<Self> {
        Self::built_in_for(Architecture::default(), cpu)
    }
}
