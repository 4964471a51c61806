//! Finding secrets where a backend has echoed them.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::Value;

const REDACTED: &str = "(sensitive)";

/// A shorter secret counts only as a word of its own, or it would match inside every other one.
const SHORTEST_FRAGMENT: usize = 6;
/// A line of a secret counts on its own from this length on.
const SHORTEST_LINE: usize = 16;

#[derive(Default)]
pub struct Redactor {
    secrets: BTreeSet<String>,
    /// No spelling of a secret has fewer bytes.
    shortest: usize,
    /// Built at first use: most refreshes have nothing to redact.
    matcher: OnceLock<Option<AhoCorasick>>,
}

impl Redactor {
    /// Knows every text and number that is marked sensitive within `values`.
    pub fn of<'a>(values: impl IntoIterator<Item = &'a Value>) -> Self {
        let mut secrets = BTreeSet::new();
        let mut learn = |part: &Value| {
            if matches!(part, Value::Text(_) | Value::Number(_)) {
                secrets.insert(part.reveal_as_text());
            }
        };
        for value in values {
            value.walk(&mut |part| {
                if part.is_sensitive() {
                    part.walk(&mut learn);
                }
            });
        }
        let length = |secret: &String| {
            if secret.contains('\n') { secret.trim().len().min(SHORTEST_LINE) } else { secret.trim().len() }
        };
        Self {
            shortest: secrets.iter().map(length).min().unwrap_or(usize::MAX),
            secrets,
            matcher: OnceLock::new(),
        }
    }

    /// Frees what is built again at the next use.
    pub fn rest(&mut self) {
        self.matcher.take();
    }

    /// The text with every secret in it replaced.
    pub fn scrub(&self, text: &str) -> String {
        let mut spans = self.find(text);
        spans.sort_unstable();
        let (mut scrubbed, mut done) = (String::new(), 0);
        for (start, end) in spans {
            if start >= done {
                scrubbed.push_str(&text[done..start]);
                scrubbed.push_str(REDACTED);
            }
            done = done.max(end);
        }
        scrubbed + &text[done..]
    }

    /// Marks as sensitive each text that holds a secret, and each map with one in a key.
    pub fn taint(&self, value: Value) -> Value {
        let leaks = |text: &str| !self.find(text).is_empty();
        match value {
            _ if self.secrets.is_empty() => value,
            Value::Text(ref text) if leaks(text) => value.sensitive(),
            Value::Map(ref map) if map.keys().any(|key| key.len() >= 16 && leaks(key)) => value.sensitive(),
            Value::Map(map) => Value::map(map.into_iter().map(|(k, v)| (k, self.taint(v)))),
            Value::List(items) => Value::List(items.into_iter().map(|i| self.taint(i)).collect()),
            other => other,
        }
    }

    fn find(&self, text: &str) -> Vec<(usize, usize)> {
        if text.len() < self.shortest {
            return Vec::new();
        }
        let matcher = self.matcher.get_or_init(|| {
            let patterns: BTreeSet<_> = self.secrets.iter().flat_map(|s| spellings(s)).collect();
            // Most matchers search a few short texts, so the kind that is quickest to build wins.
            AhoCorasick::builder()
                .kind(Some(AhoCorasickKind::NoncontiguousNFA))
                .prefilter(false)
                .build(patterns)
                .ok()
        });
        let Some(matcher) = matcher else {
            return vec![(0, text.len())];
        };
        let is_word = |start: usize, end: usize| {
            !text[..start].ends_with(char::is_alphanumeric) && !text[end..].starts_with(char::is_alphanumeric)
        };
        (matcher.find_overlapping_iter(text))
            .map(|found| (found.start(), found.end()))
            .filter(|&(start, end)| end - start >= SHORTEST_FRAGMENT || is_word(start, end))
            .collect()
    }
}

/// The ways in which a program is likely to quote a secret.
fn spellings(secret: &str) -> impl Iterator<Item = String> {
    let json = serde_json::Value::from(secret).to_string();
    let encoded = [
        secret.trim().to_owned(),
        json[1..json.len() - 1].to_owned(),
        secret.escape_debug().to_string(),
        secret.replace('\'', "''"),
        secret.replace('"', "\"\""),
        utf8_percent_encode(secret, NON_ALPHANUMERIC).to_string(),
        url::form_urlencoded::byte_serialize(secret.as_bytes()).collect(),
        STANDARD_NO_PAD.encode(secret),
    ];
    // A key's armour lines are the same in every key and certificate.
    let lines =
        (secret.lines().map(str::trim)).filter(|l| l.len() >= SHORTEST_LINE && !l.starts_with("-----"));
    (encoded.into_iter().chain(lines.map(str::to_owned))).filter(|text| !text.trim().is_empty())
}

#[cfg(test)]
mod tests {
    use super::super::value;
    use super::*;

    fn redactor(secrets: &[&str]) -> Redactor {
        Redactor::of([&value!(secrets).sensitive()])
    }

    #[test]
    fn a_secret_is_found_however_it_is_quoted() {
        let redactor = redactor(&["p@ss \"word\"\n"]);
        let echoes = [
            "p@ss \"word\"",
            r#"p@ss \"word\"\n"#,
            "p%40ss%20%22word%22%0A",
            "p%40ss+%22word%22%0A",
            "cEBzcyAid29yZCIK",
        ];
        for echo in echoes {
            assert_eq!(redactor.scrub(&format!("bad <{echo}>")), "bad <(sensitive)>");
        }
    }

    #[test]
    fn overlapping_secrets_leave_no_rest() {
        let scrubbed = redactor(&["abcdefgh", "efghijkl"]).scrub("[abcdefghijkl]");
        assert_eq!(scrubbed, "[(sensitive)]");
    }

    #[test]
    fn short_and_empty_secrets_leave_other_words_alone() {
        let scrubbed = redactor(&["a", ""]).scrub("bad value: a");
        assert_eq!(scrubbed, "bad value: (sensitive)");
    }

    #[test]
    fn an_output_built_from_a_secret_becomes_sensitive() {
        let outputs = redactor(&["hunter2"]).taint(value!({"dsn": "u:hunter2@h", "host": "h"}));
        assert_eq!(format!("{outputs:?}"), r#"{"dsn": (sensitive), "host": "h"}"#);
    }
}
