//! Base64, gzip, character sets, URLs and CSV.

use std::io::{Read, Write};

use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use base64::prelude::*;
use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};
use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::signature::{Function, GIVES_ANY, GIVES_TEXT, TEXT};
use super::texts::of_texts;
use crate::lang::budget::{MAX_WEIGHT_MIB, check_weight};
use crate::lang::failure::{Failure, Outcome, fail};
use crate::lang::value::{Entries, Type, Value, normal};

const IN_A_QUERY: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~').remove(b' ');

pub const FUNCTIONS: &[Function] = &[
    of_texts!("base64encode", GIVES_TEXT, |text| BASE64_STANDARD.encode(text)),
    of_texts!("base64decode", GIVES_TEXT, |text| utf8(from_base64(text)?)?),
    Function::new("base64gzip", &[TEXT], GIVES_TEXT, |args, host| {
        host.budget().spend(1000).and(host.budget().spend_bytes(32 * args[0].weight()))?;
        let mut gzip = GzEncoder::new(Vec::new(), Compression::default());
        let packed = gzip.write_all(args[0].text().as_bytes()).and_then(|()| gzip.finish());
        Ok(BASE64_STANDARD.encode(packed.map_err(|error| Failure::new(error.to_string()))?).into())
    }),
    Function::new("base64gunzip", &[TEXT], GIVES_TEXT, |args, host| {
        let mut bytes = Vec::new();
        let packed = from_base64(args[0].text())?;
        let read =
            MultiGzDecoder::new(&packed[..]).take((MAX_WEIGHT_MIB as u64 + 1) << 20).read_to_end(&mut bytes);
        check_weight(bytes.len()).and(host.budget().spend_bytes(20_000 + bytes.len()))?;
        read.map_err(|error| Failure::new("this is not gzip data").detail(error))?;
        Ok(utf8(bytes)?.into())
    }),
    of_texts!("textencodebase64", GIVES_TEXT, |text, name| BASE64_STANDARD
        .encode(Charset::named(name)?.encode(text)?)),
    of_texts!("textdecodebase64", GIVES_TEXT, |text, name| Charset::named(name)?
        .decode(&from_base64(text)?)?),
    of_texts!("urlencode", GIVES_TEXT, |text| utf8_percent_encode(text, IN_A_QUERY)
        .to_string()
        .replace(' ', "+")),
    of_texts!("urldecode", GIVES_TEXT, |text| from_query(text)?),
    of_texts!("csvdecode", GIVES_ANY, |text| from_csv(text)?),
];

pub fn from_base64(text: &str) -> Outcome<Vec<u8>> {
    const LENIENT: GeneralPurpose = GeneralPurpose::new(
        &base64::alphabet::STANDARD,
        GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
    );
    LENIENT.decode(text.replace(['\r', '\n'], "")).map_err(|_| Failure::new("this text is not base64"))
}

pub fn utf8(bytes: Vec<u8>) -> Outcome<String> {
    String::from_utf8(bytes).map_err(|_| Failure::new("the result is not UTF-8 text"))
}

fn from_query(text: &str) -> Outcome<String> {
    let is_escape = |after: &str| after.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    if !text.split('%').skip(1).all(is_escape) {
        return fail("a % is not followed by two hexadecimal digits");
    }
    utf8(percent_decode_str(&text.replace('+', " ")).collect())
}

/// `encoding_rs` follows the web, which writes no UTF-16 and reads Latin-1 and ASCII as Windows does.
enum Charset {
    /// Each character below this is one byte.
    Below(u32),
    Utf16 {
        is_little_endian: bool,
        has_order_mark: bool,
    },
    Other(&'static Encoding),
}

impl Charset {
    fn named(name: &str) -> Outcome<Self> {
        Ok(match name.trim().to_ascii_lowercase().as_str() {
            "us-ascii" => Self::Below(0x80),
            "iso-8859-1" | "iso_8859-1" | "latin1" | "l1" => Self::Below(0x100),
            "utf-16" => Self::Utf16 { is_little_endian: false, has_order_mark: true },
            "utf-16be" => Self::Utf16 { is_little_endian: false, has_order_mark: false },
            "utf-16le" => Self::Utf16 { is_little_endian: true, has_order_mark: false },
            label => Encoding::for_label_no_replacement(label.as_bytes())
                .filter(|encoding| encoding.output_encoding() == *encoding)
                .map(Self::Other)
                .ok_or_else(|| Failure::new("there is no such encoding").quoting(name))?,
        })
    }

    fn encode(&self, text: &str) -> Outcome<Vec<u8>> {
        let bytes = match *self {
            Self::Below(end) => text.chars().map(|c| Some(c as u8).filter(|_| u32::from(c) < end)).collect(),
            Self::Utf16 { is_little_endian, has_order_mark } => {
                let units = has_order_mark.then_some(0xfeff).into_iter().chain(text.encode_utf16());
                Some(
                    units
                        .flat_map(if is_little_endian { u16::to_le_bytes } else { u16::to_be_bytes })
                        .collect(),
                )
            }
            Self::Other(encoding) => match encoding.encode(text) {
                (bytes, _, false) => Some(bytes.into_owned()),
                (.., true) => None,
            },
        };
        bytes.ok_or_else(|| Failure::new("the text has a character that this encoding lacks"))
    }

    fn decode(&self, bytes: &[u8]) -> Outcome<String> {
        let text = match *self {
            Self::Below(end) => bytes
                .iter()
                .map(|byte| if u32::from(*byte) < end { char::from(*byte) } else { '\u{fffd}' })
                .collect(),
            Self::Utf16 { has_order_mark: true, .. } => UTF_16BE.decode(bytes).0,
            Self::Utf16 { is_little_endian: true, .. } => UTF_16LE.decode_without_bom_handling(bytes).0,
            Self::Utf16 { .. } => UTF_16BE.decode_without_bom_handling(bytes).0,
            Self::Other(encoding) => encoding.decode_without_bom_handling(bytes).0,
        };
        if text.contains('\u{fffd}') {
            fail("these bytes are no text in that encoding")
        } else {
            Ok(text.into_owned())
        }
    }
}

fn from_csv(text: &str) -> Outcome<Value> {
    let invalid = |error: csv::Error| Failure::new("this text is not CSV").detail(error);
    let mut reader = csv::Reader::from_reader(text.as_bytes());
    let names: Vec<_> = reader.headers().map_err(invalid)?.iter().map(normal).collect();
    let row_type = Type::object(names.iter().map(|name| (name.clone(), Type::Text)));
    if names.is_empty() || row_type.fixed_length() != Some(names.len()) {
        return fail("the first line must give each column a name of its own");
    }
    let mut weight = 0;
    let rows = reader.records().map(|record| {
        let cells = record.map_err(invalid)?;
        let row =
            Value::object(names.iter().cloned().zip(cells.iter().map(Value::from)).collect::<Entries>());
        weight += row.weight();
        check_weight(weight).map(|()| row)
    });
    Ok(Value::list(row_type, rows.collect::<Outcome<_>>()?))
}
