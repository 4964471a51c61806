//! Values in words. This is the only place where a value becomes text for people.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::model::Action;
use crate::value::text::{is_name, is_name_char, printable, quoted, shortened};
use crate::value::{Path, PathStep, Value};

const LONGEST_VALUE: usize = 300;
pub const REAL_TEXT: &str = "(real text)";
pub const SENSITIVE: &str = "(sensitive)";
pub const UNSET: &str = "unset";

/// How much a document shows.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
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
    pub fn hides(self, text: &str) -> bool {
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
            Value::Null => UNSET.to_owned(),
            Value::Unknown => "(known after apply)".to_owned(),
            Value::Sensitive(_) => SENSITIVE.to_owned(),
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

    /// A text without quotes.
    pub fn plain(self, text: &str) -> String {
        self.cut(printable(text))
    }
}
