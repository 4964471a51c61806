//! Reading the parts of a text that could be base64, in the standard or the URL-safe alphabet.

use std::ops::Range;

const NO_SYMBOL: u8 = u8::MAX;

/// Encoders break lines after 60, 64 or 76 symbols.
const SHORTEST_WRAPPED_LINE: usize = 60;

const VALUES: [u8; 256] = {
    let alphabet = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    let mut values = [NO_SYMBOL; 256];
    let mut value = 0;
    while value < alphabet.len() {
        values[alphabet[value] as usize] = value as u8;
        value += 1;
    }
    values[b'-' as usize] = 62;
    values[b'_' as usize] = 63;
    values
};

pub fn is_symbol(byte: u8) -> bool {
    VALUES[usize::from(byte)] != NO_SYMBOL
}

/// The longest stretches of symbols. One goes on past the end of a line that looks wrapped.
pub fn runs(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end + text[end..].iter().position(|byte| is_symbol(*byte))?;
        end = start;
        loop {
            let line = text[end..].iter().take_while(|byte| is_symbol(**byte)).count();
            end += line;
            match text[end..] {
                [b'\n', ..] if line >= SHORTEST_WRAPPED_LINE => end += 1,
                [b'\r', b'\n', ..] if line >= SHORTEST_WRAPPED_LINE => end += 2,
                _ => return Some(start..end),
            }
        }
    })
}

/// Replaces the content of `bytes` by what a run decodes to.
pub fn decode(run: &[u8], bytes: &mut Vec<u8>) {
    bytes.clear();
    let mut rest = run;
    while let Some((group, after)) = rest.split_first_chunk::<4>() {
        let [a, b, c, d] = group.map(|byte| VALUES[usize::from(byte)]);
        if (a | b | c | d) == NO_SYMBOL {
            break;
        }
        bytes.extend_from_slice(&[(a << 2) | (b >> 4), (b << 4) | (c >> 2), (c << 6) | d]);
        rest = after;
    }
    // The last symbols, or all from the first line break on.
    let mut bits = 0u16;
    let mut count = 0;
    for value in rest.iter().map(|byte| VALUES[usize::from(*byte)]).filter(|value| *value != NO_SYMBOL) {
        bits = (bits << 6) | u16::from(value);
        count += 6;
        if count >= 8 {
            count -= 8;
            bytes.push((bits >> count) as u8);
        }
    }
}

/// For each span of the decoded bytes, the part of the run that holds any of its bits.
pub fn origins(run: &[u8], spans: Vec<Range<usize>>) -> impl Iterator<Item = Range<usize>> {
    let symbols: Vec<usize> = (0..run.len()).filter(|position| is_symbol(run[*position])).collect();
    spans.into_iter().filter_map(move |span| {
        let covered = symbols.get(span.start * 4 / 3..(span.end * 4).div_ceil(3))?;
        Some(*covered.first()?..*covered.last()? + 1)
    })
}
