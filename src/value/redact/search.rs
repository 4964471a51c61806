//! Searching a text for secrets: as it is, and in each view of it with escapes or base64 undone.
//!
//! A text has a bounded number of views, and none is longer than it is, so the cost is linear.

use std::collections::BTreeSet;
use std::ops::Range;

use ::base64::Engine;
use ::base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};

use super::base64;
use super::escapes::Escaping;

/// A shorter secret counts only as a word of its own, or it would match inside every other one.
pub const SHORTEST_FRAGMENT: usize = 6;
/// A line of a secret counts on its own from this length on.
pub const SHORTEST_LINE: usize = 16;
/// How many layers of encoding are undone, as in a URL within JSON within JSON.
const LAYERS: usize = 3;
const MOST_STEPS_FOR_A_BYTE: usize = 64;

pub struct Searcher {
    /// Sorted, so that a search needs no automaton, which would take many times their size.
    patterns: Vec<String>,
    shortest: usize,
    escapings: &'static [Escaping],
    /// By byte: whether undoing an escape of it can uncover a secret.
    is_worth_unescaping: [bool; 256],
    prefixes: Prefixes,
}

impl Searcher {
    pub fn new(secrets: &BTreeSet<String>) -> Self {
        use Escaping::{Backslash, Form, Html, Percent};
        let patterns: BTreeSet<String> = secrets.iter().flat_map(|secret| patterns(secret)).collect();
        let shortest = patterns.iter().map(String::len).min().unwrap_or(usize::MAX);
        let has_space = patterns.iter().any(|pattern| pattern.contains(' '));
        Self {
            escapings: if has_space {
                &[Backslash, Percent, Form, Html]
            } else {
                &[Backslash, Percent, Html]
            },
            is_worth_unescaping: worth_unescaping(&patterns, shortest),
            prefixes: Prefixes::of(&patterns, shortest),
            patterns: patterns.into_iter().collect(),
            shortest,
        }
    }

    /// The spans of `text` that hold a secret, in any order. They may overlap.
    pub fn find(&self, text: &str) -> Vec<Range<usize>> {
        self.in_views(text, LAYERS, true)
    }

    fn in_views(&self, text: &str, layers: usize, with_base64: bool) -> Vec<Range<usize>> {
        if text.len() < self.shortest {
            return Vec::new();
        }
        let mut spans = self.in_bytes(text.as_bytes());
        spans.retain(|span| span.len() >= SHORTEST_FRAGMENT || is_word(text, span));
        if layers == 0 {
            return spans;
        }
        if with_base64 {
            self.in_base64(text.as_bytes(), layers - 1, &mut spans);
        }
        // Each kind is undone on its own, since a secret may itself hold `%41` or `\n`.
        for view in self.escapings.iter().filter_map(|escaping| escaping.undo(text)) {
            if !view.escaped_bytes().any(|byte| self.is_worth_unescaping[usize::from(byte)]) {
                continue;
            }
            let has_new_base64 = view.escaped_bytes().any(|byte| base64::is_symbol(byte) || byte == b'\n');
            let found = self.in_views(&view.text, layers - 1, has_new_base64);
            spans.extend(found.iter().map(|span| view.origin(span)));
        }
        spans
    }

    fn in_base64(&self, text: &[u8], layers: usize, spans: &mut Vec<Range<usize>>) {
        let mut bytes = Vec::new();
        for run in base64::runs(text) {
            // The encoded part may come after other symbols, as in a URL's path.
            for start in run.clone().take(4) {
                let symbols = &text[start..run.end];
                if symbols.len() * 3 / 4 < self.shortest.max(SHORTEST_FRAGMENT) {
                    break;
                }
                base64::decode(symbols, &mut bytes);
                let found = match str::from_utf8(&bytes) {
                    Ok(decoded) => self.in_views(decoded, layers, true),
                    // An ordinary word decodes to noise, in which a short secret turns up by chance.
                    Err(_) => {
                        let mut found = self.in_bytes(&bytes);
                        found.retain(|span| span.len() >= SHORTEST_FRAGMENT);
                        found
                    }
                };
                if !found.is_empty() {
                    spans.extend(base64::origins(symbols, found).map(|it| start + it.start..start + it.end));
                }
            }
        }
    }

    fn in_bytes(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        let mut spans = Vec::new();
        let mut steps = 0;
        for start in self.prefixes.starts_in(bytes) {
            // Each round finds the greatest pattern up to `rest`. Any other that starts `rest` is within their
            // common part.
            let mut rest = &bytes[start..];
            while rest.len() >= self.shortest {
                let after = self.patterns.partition_point(|pattern| pattern.as_bytes() <= rest);
                let Some(pattern) = self.patterns[..after].last() else { break };
                let common = pattern.bytes().zip(rest).take_while(|(a, b)| a == *b).count();
                steps += common;
                if common == pattern.len() {
                    spans.push(start..start + common);
                }
                rest = &rest[..common.min(pattern.len() - 1)];
            }
            // A long secret that repeats itself could start at every byte. All of such a text counts as secret.
            if steps > MOST_STEPS_FOR_A_BYTE * bytes.len() {
                return std::iter::once(0..bytes.len()).collect();
            }
        }
        spans
    }
}

/// The bytes of the patterns, and those that a further layer of encoding is written in.
fn worth_unescaping(patterns: &BTreeSet<String>, shortest: usize) -> [bool; 256] {
    // Any character can be the boundary that makes a short secret a word.
    if shortest < SHORTEST_FRAGMENT {
        return [true; 256];
    }
    let mut table = [false; 256];
    let of_patterns = patterns.iter().flat_map(|pattern| pattern.bytes());
    let of_base64 = (0..128).filter(|byte| base64::is_symbol(*byte));
    for byte in of_patterns.chain(of_base64).chain(*b"\\%&#;{}\r\n") {
        table[usize::from(byte)] = true;
    }
    table
}

pub fn is_word(text: &str, span: &Range<usize>) -> bool {
    !text[..span.start].ends_with(char::is_alphanumeric)
        && !text[span.end..].starts_with(char::is_alphanumeric)
}

/// What to look for: the secret, its long lines, and the spellings that no view undoes.
fn patterns(secret: &str) -> Vec<String> {
    if secret.trim().is_empty() {
        return Vec::new();
    }
    let mut patterns = vec![secret.trim().to_owned()];
    if secret.trim() != secret {
        patterns.push(secret.to_owned());
    }
    // SQL and CSV double their quotes.
    for (quote, doubled) in [('\'', "''"), ('"', "\"\"")] {
        if secret.contains(quote) {
            patterns.push(secret.replace(quote, doubled));
        }
    }
    // Runs this short are not decoded.
    if secret.len() < SHORTEST_FRAGMENT {
        patterns.extend([STANDARD_NO_PAD.encode(secret), URL_SAFE_NO_PAD.encode(secret)]);
    }
    if secret.contains('\n') {
        // A key's armour lines are the same in every key and certificate.
        let is_telling = |line: &&str| line.len() >= SHORTEST_LINE && !line.starts_with("-----");
        patterns.extend(secret.lines().map(str::trim).filter(is_telling).map(str::to_owned));
    }
    patterns
}

/// Hashes of the patterns' first bytes. They rule out most places in a text for far less than a search costs.
struct Prefixes {
    /// That of the shortest pattern, up to eight.
    length: usize,
    hashes: Box<[u64; 1024]>,
}

impl Prefixes {
    fn of(patterns: &BTreeSet<String>, shortest: usize) -> Self {
        let length = shortest.clamp(1, 8);
        let mut prefixes = Self { length, hashes: Box::new([0; 1024]) };
        for pattern in patterns {
            let window = pattern.bytes().take(length).fold(0, |window, byte| (window << 8) | u64::from(byte));
            let (word, bit) = prefixes.place(window);
            prefixes.hashes[word] |= bit;
        }
        prefixes
    }

    /// The places at which a pattern may start.
    fn starts_in(&self, bytes: &[u8]) -> impl Iterator<Item = usize> {
        let mut window = 0;
        bytes.iter().enumerate().filter_map(move |(end, byte)| {
            window = (window << 8) | u64::from(*byte);
            let (word, bit) = self.place(window);
            if self.hashes[word] & bit == 0 { None } else { (end + 1).checked_sub(self.length) }
        })
    }

    fn place(&self, window: u64) -> (usize, u64) {
        let hash = (window & (u64::MAX >> (64 - 8 * self.length))).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 48;
        ((hash / 64) as usize, 1 << (hash % 64))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn every_place_of_every_pattern_is_found(
            secrets in prop::collection::btree_set("[ab]{1,6}", 1..8),
            text in "[abc]{0,30}",
        ) {
            let searcher = Searcher::new(&secrets);
            let spans = (0..text.len()).flat_map(|start| (start + 1..=text.len()).map(move |end| start..end));
            let expected: Vec<_> = spans.filter(|span| searcher.patterns.iter().any(|it| *it == text[span.clone()])).collect();
            let mut found = searcher.in_bytes(text.as_bytes());
            found.sort_by_key(|span| (span.start, span.end));
            prop_assert_eq!(found, expected);
        }
    }

    #[test]
    fn a_secret_that_repeats_itself_hides_a_text_that_does_too() {
        let searcher = Searcher::new(&BTreeSet::from(["a".repeat(900_000)]));
        assert!(searcher.find("the service is away").is_empty());
        assert_eq!(searcher.in_bytes("a".repeat(2_000_000).as_bytes()).pop(), Some(0..2_000_000));
    }
}
