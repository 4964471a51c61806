//! Finding secrets where a backend has echoed them.
//!
//! A secret is found as it is, and under up to three layers of backslash escapes, URL quoting, HTML
//! escapes and base64, in any order. The cost is linear in the text. A secret of less than six bytes
//! counts only as a word of its own, so that it doesn't hide ordinary text. What a backend has
//! hashed, compressed or encrypted can't be found.

mod base64;
mod escapes;
mod search;

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;

use self::search::{SHORTEST_FRAGMENT, SHORTEST_LINE, Searcher, is_word};
use super::Value;

const REDACTED: &str = "(sensitive)";

/// A key of this length that holds a secret is unlikely to be the name of a setting.
const LONG_KEY: usize = 16;

#[derive(Default)]
pub struct Redactor {
    secrets: BTreeSet<String>,
    /// No spelling of a secret has fewer bytes.
    shortest: usize,
    /// Built at first use: most refreshes have nothing to redact.
    searcher: Mutex<Option<Arc<Searcher>>>,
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
        secrets.retain(|secret| !secret.trim().is_empty());
        let length = |secret: &String| {
            if secret.contains('\n') { secret.trim().len().min(SHORTEST_LINE) } else { secret.trim().len() }
        };
        Self {
            shortest: secrets.iter().map(length).min().unwrap_or(usize::MAX),
            secrets,
            searcher: Mutex::default(),
        }
    }

    /// Frees what is built again at the next use.
    pub fn rest(&self) {
        self.searcher.lock().take();
    }

    /// The text with every secret in it replaced.
    pub fn scrub(&self, text: &str) -> String {
        let mut spans = self.find(text);
        spans.sort_unstable_by_key(|span| span.start);
        let mut scrubbed = String::new();
        let mut done = 0;
        for Range { start, end } in spans {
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
        if self.secrets.is_empty() { value } else { self.taint_part(value, true) }
    }

    fn taint_part(&self, value: Value, is_top: bool) -> Value {
        match value {
            Value::Text(ref text) if !self.find(text).is_empty() => value.sensitive(),
            Value::Map(ref map) if map.keys().any(|key| self.key_leaks(key, is_top)) => value.sensitive(),
            Value::Map(map) => Value::map(map.into_iter().map(|(key, it)| (key, self.taint_part(it, false)))),
            Value::List(items) => {
                Value::List(items.into_iter().map(|it| self.taint_part(it, false)).collect())
            }
            other => other,
        }
    }

    /// A key hides its whole map, and a secret such as `app` or `database` is also an ordinary key.
    /// So the more a secret looks like a plain word, the more it takes. Top-level keys name settings.
    fn key_leaks(&self, key: &str, is_top: bool) -> bool {
        self.find(key).iter().any(|span| {
            let is_plain = key[span.clone()].chars().all(|c| c.is_ascii_lowercase() || c == '-' || c == '_');
            let is_short = span.len() < SHORTEST_FRAGMENT;
            match (is_plain, is_short) {
                (false, false) => true,
                (false, true) => span.len() == key.len(),
                (true, false) => key.len() >= LONG_KEY || (!is_top && is_word(key, span)),
                (true, true) => false,
            }
        })
    }

    fn find(&self, text: &str) -> Vec<Range<usize>> {
        if self.secrets.is_empty() || text.len() < self.shortest {
            return Vec::new();
        }
        let searcher =
            self.searcher.lock().get_or_insert_with(|| Arc::new(Searcher::new(&self.secrets))).clone();
        searcher.find(text)
    }
}

#[cfg(test)]
mod tests {
    use ::base64::Engine;
    use ::base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
    use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
    use proptest::prelude::*;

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
    fn a_secret_is_found_in_the_escapes_of_other_languages() {
        let redactor = redactor(&["a&b/c?ä> 😀+"]);
        let echoes = [
            r"a\u0026b/c?ä\u003e 😀+",
            r"a&b/c?\u00e4> \ud83d\ude00+",
            r"a&b\/c?\u00e4> \ud83d\ude00+",
            r"a\u0026b/c?\u00E4\u003E \uD83D\uDE00\u002B",
            r"a&b\\\/c?\\u00e4> \\ud83d\\ude00+",
            r"a&b/c?\xe4> \U0001f600+",
            r"a&b/c?\xc3\xa4> \xf0\x9f\x98\x80+",
            r"a&b/c?\u{e4}> \u{1f600}+",
            "a%26b/c%3F%C3%A4%3E%20%F0%9F%98%80%2B",
            "a%26b%2fc%3f%c3%a4%3e+%f0%9f%98%80%2b",
            "a&b/c?%C3%A4%3E%20%F0%9F%98%80+",
            "a%2526b%252Fc%253F%25C3%25A4%253E%2520%25F0%259F%2598%2580%252B",
            "a&amp;b/c?ä&gt; 😀&#43;",
            "a&amp;b&#x2F;c?&auml;&gt; &#128512;+",
            r"a\u0026amp;b/c?ä\u0026gt; 😀+",
        ];
        for echo in echoes {
            assert_eq!(
                redactor.scrub(&format!(r"100%\n <{echo}> &lt;")),
                r"100%\n <(sensitive)> &lt;",
                "{echo}"
            );
        }
    }

    #[test]
    fn a_secret_is_found_anywhere_within_base64() {
        for secret in ["a&b/c?ä>", "x1y"] {
            let redactor = redactor(&[secret]);
            for user in ["bob:", "dave:", "alice:"] {
                for engine in [STANDARD, URL_SAFE_NO_PAD] {
                    let encoded = engine.encode(format!("{user}{secret}@host"));
                    let scrubbed = redactor.scrub(&format!("Basic {encoded}"));
                    let before = &encoded[..user.len() * 4 / 3];
                    let after = &encoded[((user.len() + secret.len()) * 4).div_ceil(3)..];
                    assert_eq!(scrubbed, format!("Basic {before}(sensitive){after}"));
                }
            }
        }
        let redactor = redactor(&["a&b/c?ä>"]);
        let login = STANDARD.encode("user:a&b/c?ä>");
        let long = STANDARD.encode(format!("{}a&b/c?ä>", "x".repeat(53)));
        let echoes = [
            format!("/v1/token/{login}"),
            login.replace('/', r"\/"),
            STANDARD.encode(format!(r#"{{"auth": "{login}"}}"#)),
            format!("{}\r\n{}", &long[..76], &long[76..]),
        ];
        for echo in echoes {
            assert_has_secret(&redactor, &echo);
        }
    }

    #[track_caller]
    fn assert_has_secret(redactor: &Redactor, text: &str) {
        assert!(redactor.scrub(text).contains(REDACTED), "{text}");
    }

    fn encoded(text: &str, encoding: usize) -> String {
        match encoding {
            0 => text.encode_utf16().map(|unit| format!("\\u{unit:04X}")).collect(),
            1 => serde_json::Value::from(text).to_string(),
            2 => utf8_percent_encode(text, NON_ALPHANUMERIC).to_string(),
            3 => text.replace('&', "&amp;").replace('<', "&lt;").replace('\'', "&#39;"),
            4 => STANDARD.encode(text),
            _ => URL_SAFE_NO_PAD.encode(format!("user:{text}")),
        }
    }

    proptest! {
        #[test]
        fn any_secret_is_found_under_any_three_layers(
            secret in r"[!-~ä😀]{3}[ -~]{0,9}[!-~ä😀]{3}",
            layers in prop::collection::vec(0..6usize, 0..=3),
        ) {
            let echo = layers.iter().fold(secret.clone(), |text, encoding| encoded(&text, *encoding));
            assert_has_secret(&redactor(&[&secret]), &format!("got {echo}."));
        }

        #[test]
        fn broken_escapes_are_only_text(text in r"(\\u|\\x|\\U|\\|%|&#|&|;|\{|\}|d83d|c3|a4|YQ|[ä😀a +\n]){0,40}") {
            let scrubbed = redactor(&["ä", "a a", "\u{c3}"]).scrub(&text);
            prop_assert!(scrubbed == text || scrubbed.contains(REDACTED));
            prop_assert_eq!(redactor(&["hunter2"]).scrub(&text), text);
        }
    }

    #[test]
    fn a_secret_as_a_key_hides_its_map_and_an_ordinary_key_does_not() {
        let cases = [
            ("a&b/c?ä>", "a&b/c?ä>", true),
            ("hunter2", "x-hunter2", true),
            ("swordfish", "swordfish", true),
            ("4711", "4711", true),
            ("a&b", "a%26b", true),
            ("1", "zone-1", false),
            ("app", "app", false),
            ("name", "app.kubernetes.io/name", false),
            ("postgres", "postgresql", false),
        ];
        for (secret, key, is_hidden) in cases {
            let tainted = redactor(&[secret]).taint(value!({"tags": {key: true}}));
            assert_eq!(tainted.field("tags").is_sensitive(), is_hidden, "{secret} in {key}");
        }
        assert!(!redactor(&["database"]).taint(value!({"database": "shop"})).holds_sensitive());
        assert!(redactor(&["hunter2"]).taint(value!({"hunter2": "shop"})).is_sensitive());
    }

    #[test]
    fn short_secrets_are_not_found_in_what_words_decode_to() {
        let text = "the connection-limit of database shop_production exceeds MaxConnectionsPerInstance";
        for letter in ('a'..='z').chain('0'..='9').chain('!'..=',') {
            assert_eq!(redactor(&[&letter.to_string()]).scrub(text), text);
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
