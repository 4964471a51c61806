//! A record as a file: a header, then its edits, each a line of JSON.

use std::io::{BufReader, Read};

use serde::{Deserialize, Serialize};

use super::log::FORMAT;
use super::{Edit, Record};
use crate::model::EnvironmentId;
use crate::value::Revealed;

#[derive(Serialize, Deserialize)]
struct Header {
    format: u32,
    environment: EnvironmentId,
    /// A file that has lost its end must not pass for a smaller record.
    edits: usize,
}

/// Says where and not what: the text around the damage may be a secret.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("this is not the output of `joomiz record export`")]
    Foreign,
    #[error("it has format {0}, and this version of Joomiz reads up to format {FORMAT}")]
    Newer(u32),
    #[error("it is damaged or cut short at line {0}")]
    Damaged(usize),
}

pub fn write(environment: &EnvironmentId, record: &Record) -> String {
    let edits = record.snapshot();
    let header = Header { format: FORMAT, environment: environment.clone(), edits: edits.len() };
    let lines = [serde_json::to_string(&header)]
        .into_iter()
        .chain(edits.iter().map(|edit| serde_json::to_string(&Revealed(edit))));
    lines.map(|line| line.expect("edits have text keys") + "\n").collect()
}

pub fn read(input: impl Read) -> Result<(EnvironmentId, Record), Error> {
    let mut json = serde_json::Deserializer::from_reader(BufReader::new(input));
    json.disable_recursion_limit();
    let header = Header::deserialize(&mut json).map_err(|_| Error::Foreign)?;
    if header.format > FORMAT {
        return Err(Error::Newer(header.format));
    }
    let mut record = Record::default();
    for line in (2..).take(header.edits) {
        record.edit(Edit::deserialize(&mut json).map_err(|_| Error::Damaged(line))?);
    }
    json.end().map_err(|_| Error::Damaged(header.edits + 2))?;
    Ok((header.environment, record))
}
