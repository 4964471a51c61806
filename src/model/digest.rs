use std::io::{BufWriter, Write};

use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::allowance::checkpoint;

/// SHA-256 of the content's JSON, in hexadecimal. The JSON is never in memory as a whole.
pub fn digest(content: &impl Serialize) -> String {
    let mut hash = Sha256::new();
    serde_json::to_writer(BufWriter::with_capacity(1024, Hashing(&mut hash)), content)
        .expect("our own types have text keys");
    hex::encode(hash.finalize())
}

struct Hashing<'a>(&'a mut Sha256);

impl Write for Hashing<'_> {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        checkpoint();
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
