//! A record as bytes: its edits as lines of JSON, in gzip members that simply follow each other.

use std::io::{self, BufWriter, Read, Write};

use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;

use super::{Edit, Record};
use crate::value::Revealed;

/// Raise it whenever an earlier release would misread or lose part of a record, and keep reading
/// every earlier one.
pub const FORMAT: u32 = 3;

/// Says where and not what: the text around the damage may be a secret.
#[derive(Debug, thiserror::Error)]
#[error("its edit number {0} can't be read")]
pub struct Damaged(usize);

/// Bytes to append to a log.
pub fn encode(edits: &[Edit]) -> Vec<u8> {
    let write = || -> io::Result<Vec<u8>> {
        let mut lines = BufWriter::new(GzEncoder::new(Vec::new(), Compression::default()));
        for edit in edits {
            serde_json::to_writer(&mut lines, &Revealed(edit))?;
            lines.write_all(b"\n")?;
        }
        lines.into_inner()?.finish()
    };
    write().expect("edits have text keys, and memory takes every write")
}

pub fn decode(log: &[u8]) -> Result<Record, Damaged> {
    replay(Record::default(), log)
}

/// The `record` after the edits of `log`.
pub fn replay(mut record: Record, log: &[u8]) -> Result<Record, Damaged> {
    let mut lines = Vec::new();
    MultiGzDecoder::new(log)
        .read_to_end(&mut lines)
        .map_err(|_| Damaged(lines.split(|byte| *byte == b'\n').count()))?;
    let mut json = serde_json::Deserializer::from_slice(&lines);
    // Values were bounded on their way in, but an edit wraps them in more levels.
    json.disable_recursion_limit();
    for (edit, number) in json.into_iter().zip(1..) {
        record.edit(edit.map_err(|_| Damaged(number))?);
    }
    Ok(record)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::expr::{Expr, MAX_NESTING};
    use crate::value::value;

    fn outputs(expr: Expr) -> Edit {
        Edit::Outputs(BTreeMap::from([("it".to_owned(), expr)]))
    }

    #[test]
    fn appended_edits_are_replayed_in_order() {
        let secret = Expr::Literal(value!("hunter2").sensitive());
        let log = [encode(&[outputs(Expr::List(vec![]))]), encode(&[]), encode(&[outputs(secret.clone())])];
        assert_eq!(decode(&log.concat()).unwrap().outputs["it"], secret);
    }

    /// The edits of a release, each of which must be written back as it was.
    fn released(log: &str) -> Vec<Edit> {
        let read = |line: &str| {
            let edit: Edit = serde_json::from_str(line).unwrap();
            assert_eq!(
                serde_json::json!(Revealed(&edit)),
                serde_json::from_str::<serde_json::Value>(line).unwrap()
            );
            edit
        };
        log.lines().map(read).collect()
    }

    /// It has a step of each kind, and entries that were imported, triggered and replaced.
    #[test]
    fn every_form_of_format_2_is_read_whole() {
        assert!(released(include_str!("format-2.jsonl")).len() > 20);
    }

    /// Taken in the middle of a second apply, with a database, a provider's resources and a ConfigMap.
    #[test]
    fn a_log_of_format_1_is_read_whole() {
        let edits = released(include_str!("format-1.jsonl"));
        let record = decode(&encode(&edits)).unwrap();
        assert_eq!((record.resources.len(), record.creating.len(), record.applies.len()), (3, 1, 2));
        assert!(
            record.approved.is_some() && record.resources["db"].object.outputs.field("url").is_sensitive()
        );
        assert_eq!(decode(&encode(&record.snapshot())).unwrap(), record);
    }

    #[test]
    fn the_deepest_file_is_read_back() {
        let deep = (0..MAX_NESTING).fold(Expr::Literal(value!(1)), |inner, _| Expr::List(vec![inner]));
        assert_eq!(decode(&encode(&[outputs(deep.clone())])).unwrap().outputs["it"], deep);
    }

    #[test]
    fn a_cut_log_is_damaged_and_never_empty() {
        let log = encode(&[outputs(Expr::Literal(value!(1)))]);
        for length in 0..log.len() {
            assert!(decode(&log[..length]).is_err(), "{length} bytes");
        }
    }
}
