//! Ties a plan's id to its content.
//!
//! A plan waits in the status, since no record exists before the first approval. A plain digest
//! there would let its readers guess at secrets, and its writers put another plan under an id.

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

pub struct Sealer(Hmac<Sha256>);

impl Sealer {
    pub fn new(key: &[u8]) -> Self {
        Self(Hmac::new_from_slice(key).expect("HMAC takes a key of any length"))
    }

    pub fn seal(&self, id: &str, content: &str) -> String {
        let mac = self.0.clone().chain_update(id).chain_update("\n").chain_update(content);
        hex::encode(&mac.finalize().into_bytes()[..16])
    }
}
