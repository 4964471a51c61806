//! Values in words. This is the only place where a value becomes text for people.

use std::collections::BTreeSet;

use crate::model::Action;
use crate::value::text::{is_name, is_name_char, printable, quoted, shortened};
use crate::value::{Difference, Path, PathStep, Value};

const LONGEST_VALUE: usize = 300;
const REAL_TEXT: &str = "(real text)";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Detail {
    /// For status, events and logs: real text is hidden, and long values are cut.
    Public,
    /// For a plan that is too large for the status: real text is hidden, and nothing is cut.
    Uncut,
    /// For the plan Secret: only sensitive values are hidden.
    Full,
}

pub const CREATES_FIRST: &str = "+/-";

pub fn symbol(action: Action) -> &'static str {
    match action {
        Action::Create => "+",
        Action::Update => "~",
        Action::Delete => "-",
        Action::Replace => "-/+",
        Action::Read => "<=",
        Action::Import => "import:",
        Action::Move => "move:",
        Action::Forget => "forget:",
        Action::Unprotect => "unprotect:",
        Action::Accept => "accept:",
    }
}

/// The words for one resource's values.
#[derive(Clone, Copy)]
pub struct Wording<'a> {
    pub detail: Detail,
    /// The texts that somebody unknown typed.
    pub foreign: &'a BTreeSet<String>,
}

impl Wording<'_> {
    fn hides(self, text: &str) -> bool {
        self.detail != Detail::Full && self.foreign.contains(text)
    }

    fn cut(self, text: String) -> String {
        match self.detail {
            Detail::Public if text.len() > LONGEST_VALUE => shortened(&text, LONGEST_VALUE).into_owned(),
            _ => text,
        }
    }

    /// A key added by hand is real text too, but drift can't be named without it: so it shows
    /// while it looks like a name.
    fn key(self, key: &str) -> &str {
        let is_plain = key.len() <= 63 && key.chars().all(|c| is_name_char(c) || "./:".contains(c));
        if self.hides(key) && !is_plain { REAL_TEXT } else { key }
    }

    pub fn path(self, path: &Path) -> String {
        let step = |step: &PathStep| match step {
            PathStep::Key(key) => self.key(key).into(),
            index => index.clone(),
        };
        match path.is_empty() {
            true => "settings".to_owned(),
            false => self.cut(path.iter().map(step).collect::<Path>().to_string()),
        }
    }

    pub fn value(self, value: &Value) -> String {
        self.cut(self.whole(value))
    }

    fn whole(self, value: &Value) -> String {
        match value {
            Value::Null => "unset".to_owned(),
            Value::Unknown => "(known after apply)".to_owned(),
            Value::Sensitive(_) => "(sensitive)".to_owned(),
            Value::Bool(value) => value.to_string(),
            Value::Number(number) => number.to_string(),
            Value::Text(text) if self.hides(text) => REAL_TEXT.to_owned(),
            Value::Text(text) => quoted(text),
            Value::List(items) => {
                format!("[{}]", items.iter().map(|item| self.whole(item)).collect::<Vec<_>>().join(", "))
            }
            Value::Map(map) => {
                let entry = |(key, value): (&String, &Value)| match self.key(key) {
                    key if is_name(key) => format!("{key}: {}", self.whole(value)),
                    key => format!("{}: {}", quoted(key), self.whole(value)),
                };
                format!("{{{}}}", map.iter().map(entry).collect::<Vec<_>>().join(", "))
            }
        }
    }

    /// The recorded and the real side of a drift, each if it is there and may be shown.
    pub fn sides(self, drift: &Difference) -> (Option<String>, Option<String>) {
        let side = |value: &Value| match value {
            Value::Null | Value::Sensitive(_) => None,
            Value::Text(text) => (!self.hides(text)).then(|| self.cut(printable(text))),
            other => Some(self.value(other)),
        };
        (side(&drift.before), side(&drift.after).filter(|_| !self.is_real_text(drift)))
    }

    fn is_real_text(self, drift: &Difference) -> bool {
        self.detail != Detail::Full && matches!(drift.after, Value::Text(_))
    }

    /// `storage-gb: recorded 20, real 21`.
    pub fn drift(self, drift: &Difference) -> String {
        let Difference { before, after, .. } = drift;
        let words = match (self.value(before), self.value(after)) {
            _ if before.is_sensitive() || after.is_sensitive() => "differs (sensitive)".to_owned(),
            (_, real) if drift.in_set && before.is_null() => format!("added {real}"),
            (recorded, _) if drift.in_set => format!("removed {recorded}"),
            (recorded, _) if self.is_real_text(drift) && recorded == REAL_TEXT => "differs".to_owned(),
            (recorded, _) if self.is_real_text(drift) => format!("differs (recorded {recorded})"),
            (recorded, real) => format!("recorded {recorded}, real {real}"),
        };
        format!("{}: {words}", self.path(&drift.path))
    }

    /// `~ storage-gb: 21 -> 20`.
    pub fn change(self, change: &Difference) -> String {
        let Difference { path, before, after, .. } = change;
        let path = self.path(path);
        match (before.is_null(), after.is_null()) {
            (true, _) => format!("+ {path}: {}", self.value(after)),
            (_, true) => format!("- {path}: {}", self.value(before)),
            _ => format!("~ {path}: {} -> {}", self.value(before), self.value(after)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::{Shape, differences, value};

    #[test]
    fn drift_shows_numbers_and_hides_real_text() {
        let foreign = ["typed", "run this!", "team"].map(str::to_owned).into();
        let shape = Shape::object([("rules", Shape::Set(Box::default()))]);
        let secret = Value::map([("key", value!("a").sensitive())]);
        let cases = [
            (value!({"size": 20}), value!({"size": 21}), "size: recorded 20, real 21"),
            (value!({"on": true}), value!({}), "on: recorded true, real unset"),
            (value!({"plan": "small"}), value!({"plan": "typed"}), r#"plan: differs (recorded "small")"#),
            (value!({"size": 20}), value!({"size": "typed"}), "size: differs (recorded 20)"),
            (value!({"plan": "typed"}), value!({"plan": "other"}), "plan: differs"),
            (secret, value!({"key": "typed"}), "key: differs (sensitive)"),
            (value!({}), value!({"tags": {"team": "typed"}}), "tags.team: differs (recorded unset)"),
            (
                value!({}),
                value!({"tags": {"run this!": 1}}),
                r#"tags["(real text)"]: recorded unset, real 1"#,
            ),
            (
                value!({"rules": [{"port": 80}]}),
                value!({"rules": [{"port": 22, "note": "typed"}, {"port": 80}]}),
                "rules: added {note: (real text), port: 22}",
            ),
        ];
        for (recorded, real, expected) in cases {
            let wording = Wording { detail: Detail::Public, foreign: &foreign };
            let lines: Vec<_> =
                differences(&recorded, &real, &shape).iter().map(|d| wording.drift(d)).collect();
            assert_eq!(lines, [expected]);
        }
    }
}
