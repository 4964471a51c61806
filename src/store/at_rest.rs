//! The memory for records that stay decoded between reconciles. Any other keeps only its head.

use std::sync::Arc;

use super::manifest::Manifest;
use crate::allowance::{FairSemaphore, Permit};

const MIB: usize = 1 << 20;

pub struct AtRest {
    /// For records that lie in their head. This only saves decoding them, a third of a small check.
    small: Arc<FairSemaphore>,
    /// For those whose segments would have to be fetched again.
    large: Arc<FairSemaphore>,
}

impl Default for AtRest {
    fn default() -> Self {
        Self { small: FairSemaphore::new(8 * MIB, 8 * MIB), large: FairSemaphore::new(192 * MIB, 128 * MIB) }
    }
}

impl AtRest {
    /// None if there is no room.
    pub fn place(&self, manifest: &Manifest, weight: usize) -> Option<Permit> {
        let memory = if manifest.segments.is_empty() { &self.small } else { &self.large };
        let mut place = memory.empty_permit(manifest.environment.namespace.clone());
        place.try_grow_to(weight).then_some(place)
    }
}
