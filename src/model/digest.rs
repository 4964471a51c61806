use serde::Serialize;
use sha2::{Digest, Sha256};

/// SHA-256 of the content's JSON, in hexadecimal.
pub fn digest(content: &impl Serialize) -> String {
    let json = serde_json::to_vec(content).expect("our own types have text keys");
    hex::encode(Sha256::digest(json))
}
