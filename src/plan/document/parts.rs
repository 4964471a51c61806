//! What differs within a long text: by structure for JSON and YAML, and otherwise by line.

use serde::{Deserialize, Serialize};

use crate::config::Structure;
use crate::plan::Detail;
use crate::value::{Matching, RealTexts, Shape, Value, differences, lines};

/// Both values are in words, and None if they are missing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Part {
    /// A path within the text, or `line 12`.
    pub place: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<String>,
}

/// A text, and whether the document has to hide it.
#[derive(Clone, Copy)]
pub struct Text<'a> {
    pub text: &'a str,
    pub is_hidden: bool,
}

impl<'a> Text<'a> {
    /// None for anything but a text that is no secret.
    pub fn of(value: &'a Value, detail: Detail) -> Option<Self> {
        let Value::Text(text) = value.under_real_mark() else { return None };
        Some(Self { text, is_hidden: value.is_real_text() && !detail.shows_real_text() })
    }

    /// A single line is taken for JSON only if it looks like it, since almost any text is YAML.
    fn structure(self) -> Option<Structure> {
        let is_likely = self.text.trim_start().starts_with(['{', '[']) || self.text.trim().contains('\n');
        if is_likely { Structure::of(self.text) } else { None }
    }

    /// What a structure would leave out: comments, and the quotes around a key such as `"on"`.
    fn remarks(self) -> Vec<&'a str> {
        let is_json = self.text.trim_start().starts_with(['{', '[']);
        let of_line = |line: &'a str| {
            let key = line.split_once(':').map(|(key, _)| key.trim_start_matches([' ', '-']));
            [key.filter(|it| it.ends_with(['"', '\''])), line.split_once('#').map(|(_, comment)| comment)]
        };
        self.text.lines().filter(|_| !is_json).flat_map(of_line).flatten().collect()
    }
}

/// Empty if the texts are best shown whole.
pub fn parts(before: Text<'_>, after: Text<'_>, detail: Detail) -> Vec<Part> {
    if before.is_hidden && after.is_hidden {
        return Vec::new();
    }
    let structural = by_structure(before, after, detail).unwrap_or_default();
    let has_lines = [before, after].iter().any(|it| it.text.trim_end().contains('\n'));
    if structural.is_empty() && has_lines { by_line(before, after, detail) } else { structural }
}

fn by_structure(before: Text<'_>, after: Text<'_>, detail: Detail) -> Option<Vec<Part>> {
    let (old, new) = (before.structure()?, after.structure()?);
    if before.remarks() != after.remarks() || old.spellings != new.spellings {
        return None;
    }
    let (old, new) = (old.value, new.value);
    // Of a hidden text, only what the other has too may show.
    let real_texts = RealTexts(match (before.is_hidden, after.is_hidden) {
        (true, _) => (&old.texts() - &new.texts()).into_iter().map(str::to_owned).collect(),
        (_, true) => (&new.texts() - &old.texts()).into_iter().map(str::to_owned).collect(),
        _ => Default::default(),
    });
    let words = |value: &Value, side: Text<'_>| match value {
        Value::Null => None,
        _ if side.is_hidden => Some(detail.value(&Value::from("").real_if(true))),
        _ => Some(detail.value(value)),
    };
    let found = lines(&differences(&old, &new, &Shape::Exact), &old, &new, &Shape::Exact);
    let parts = found.into_iter().map(|line| real_texts.mark_line(line)).map(|line| Part {
        place: detail.named_path(&line).unwrap_or_else(|| detail.path(&line.difference.path)),
        before: words(&line.difference.before, before),
        after: words(&line.difference.after, after),
    });
    Some(parts.collect())
}

fn by_line(before: Text<'_>, after: Text<'_>, detail: Detail) -> Vec<Part> {
    let [old, new] = [before, after].map(|it| it.text.split('\n').collect::<Vec<_>>());
    let words =
        |line: Option<&str>, side: Text<'_>| Some(detail.value(&Value::from(line?).real_if(side.is_hidden)));
    let mut parts = Vec::new();
    for pair in Matching::of(&old, &new).pairs {
        let (old_line, new_line) = (pair.old.map(|at| old[at]), pair.new.map(|at| new[at]));
        if old_line != new_line {
            let place = format!("line {}", pair.new.or(pair.old).unwrap_or_default() + 1);
            parts.push(Part { place, before: words(old_line, before), after: words(new_line, after) });
        }
    }
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(before: &str, after: &str, hides_after: bool) -> Vec<String> {
        let found = parts(
            Text { text: before, is_hidden: false },
            Text { text: after, is_hidden: hides_after },
            Detail::Public,
        );
        let side = |it: Option<String>| it.unwrap_or("-".to_owned());
        found.into_iter().map(|it| format!("{}: {} {}", it.place, side(it.before), side(it.after))).collect()
    }

    #[test]
    fn texts_are_compared_by_structure_or_by_line() {
        let policy = r#"{"Statement": [{"Sid": "Read", "Principal": {"AWS": "team"}}]}"#;
        let public = r#"{"Statement":[{"Principal":{"AWS":"*"},"Sid":"Read"}]}"#;
        assert_eq!(shown(policy, public, false), [r#"Statement[Read].Principal.AWS: "team" "*""#]);
        assert_eq!(shown(policy, public, true), [r#"Statement[Read].Principal.AWS: "team" (real text)"#]);
        assert_eq!(shown("a: 1\npin: 2\n", "pin: 4711\na: 1\n", true), ["pin: 2 (real text)"]);
        assert_eq!(
            shown("a: 1\nb: 2\n", "#cloud-config\na: 1\nb: 2\n", false),
            [r##"line 1: - "#cloud-config""##]
        );
        assert_eq!(shown("set -e\nls\nexit", "set -e\nrm\nexit", true), [r#"line 2: "ls" (real text)"#]);
        assert_eq!(shown("small", "large", false), [""; 0]);
    }

    #[test]
    fn a_change_that_the_structure_misses_is_shown_by_line() {
        for (before, after) in [
            ("otlp:", "jaeger:"),
            ("a: 'no'", "a: no"),
            ("a: '0644'", "a: 0644"),
            ("a: 1.10", "a: 1.1"),
            ("a: ['22:22']", "a: [22:22]"),
            ("'on': 1", "on: 1"),
        ] {
            let found = shown(&format!("v: 1\n{before}\n"), &format!("v: 2\n{after}\n"), false);
            assert!(found.iter().any(|it| it.starts_with("line 2") && it.contains(after)), "{found:?}");
        }
        assert_eq!(shown(r#"{"a": 1, "b": null}"#, r#"{"a": 2, "c": null}"#, false), [""; 0]);
        assert_eq!(shown("a: 1\nb: no\n", "a: 2\nb: no\n", false), ["a: 1 2"]);
    }
}
