//! What the operator hands to the command line through a Secret, since no status may hold it.

use std::io::{BufReader, BufWriter};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use sha2::{Digest, Sha256};

use super::status::{Check, Drift, Plan};
use crate::config::Correction;
use crate::value::Path;

/// What one refresh has found.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PlanStatus {
    pub drift: Drift,
    pub plan: Plan,
    pub checks: Vec<Check>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Details {
    /// Keeps those who see only the digest from guessing at real text.
    pub salt: String,
    /// With nothing cut, and real text hidden. None if the status has all of it.
    pub uncut: Option<PlanStatus>,
    /// With real text shown too.
    pub real: Option<PlanStatus>,
    pub corrections: Vec<Correction>,
    pub draft: Option<Drafted>,
}

#[derive(Serialize, Deserialize)]
pub struct Drafted {
    pub settings: Json,
    /// The settings that were left out.
    pub sensitive: Vec<Path>,
}

impl Details {
    /// The key under which the parts of a Secret hold them, as gzipped JSON in base64: like all else there, it is text.
    pub const KEY: &str = "details";

    pub fn part_name(first: &str, index: usize) -> String {
        if index == 0 { first.to_owned() } else { format!("{first}-{}", index + 1) }
    }

    pub fn encode(&self) -> Vec<u8> {
        let write = || -> std::io::Result<_> {
            let mut json = BufWriter::new(GzEncoder::new(Vec::new(), Compression::fast()));
            serde_json::to_writer(&mut json, self)?;
            json.into_inner()?.finish()
        };
        STANDARD.encode(write().expect("details have text keys, and memory takes every write")).into_bytes()
    }

    /// Editors can write Secrets but no status, so the status vouches for the Secret.
    pub fn digest(bytes: &[u8]) -> String {
        hex::encode(Sha256::digest(bytes))
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        serde_json::from_reader(BufReader::new(GzDecoder::new(&STANDARD.decode(bytes).ok()?[..]))).ok()
    }
}
