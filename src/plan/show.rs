//! Values in words. This is the only place where a value becomes text for people.

use serde::{Deserialize, Serialize};

use crate::model::{Action, Remark};
use crate::value::text::{is_name, is_name_char, looks_like_a_name, printable, quoted, shortened};
use crate::value::{Line, Path, PathStep, Value};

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

impl Detail {
    pub fn shows_real_text(self) -> bool {
        self == Self::Full
    }

    fn cut(self, text: String) -> String {
        match self {
            Self::Public if text.len() > LONGEST_VALUE => shortened(&text, LONGEST_VALUE).into_owned(),
            _ => text,
        }
    }

    /// A key that was added by hand is real text, but its drift can't be named without it. So such a key
    /// shows if it looks like a name, and is hidden otherwise.
    fn key(self, key: &str, is_real_text: bool) -> &str {
        if is_real_text && !looks_like_a_name(key) && !self.shows_real_text() { REAL_TEXT } else { key }
    }

    pub(super) fn path(self, path: &Path) -> String {
        let step = |(position, step): (usize, &PathStep)| match step {
            PathStep::Key(key) => self.key(key, path.is_real_key(position)).into(),
            index => index.clone(),
        };
        match path.is_empty() {
            true => "settings".to_owned(),
            false => self.cut(path.iter().enumerate().map(step).collect::<Path>().to_string()),
        }
    }

    /// The line's path with each item that has a name shown by that, as in `env[HOST].value`.
    pub(super) fn named_path(self, Line { difference, names, .. }: &Line) -> Option<String> {
        let shown_name = |position: usize| {
            let (_, name) = names.iter().find(|(step, _)| *step == position)?;
            let text = name.reveal_as_text();
            let is_plain = text.chars().all(|c| is_name_char(c) || "./:".contains(c));
            match self.key(&text, name.is_real_text()) {
                REAL_TEXT => None,
                // A bare number would read as an index.
                _ if matches!(name, Value::Number(_)) => Some(format!("[#{text}]")),
                _ if is_plain && text.parse::<usize>().is_err() => Some(format!("[{text}]")),
                _ => Some(format!("[{}]", quoted(&text))),
            }
        };
        let path = &difference.path;
        let step = |(position, step): (usize, &PathStep)| match step {
            PathStep::Index(index) => shown_name(position).unwrap_or_else(|| format!("[{index}]")),
            PathStep::Key(key) => match self.key(key, path.is_real_key(position)) {
                key if !is_name(key) => format!("[{}]", quoted(key)),
                key if position == 0 => key.to_owned(),
                key => format!(".{key}"),
            },
        };
        let named = self.cut(path.iter().enumerate().map(step).collect());
        if names.is_empty() || named == self.path(path) { None } else { Some(named) }
    }

    pub fn remark(self, Remark { path, text }: &Remark) -> String {
        if path.is_empty() { text.clone() } else { format!("{} {text}", self.path(path)) }
    }

    pub fn value(self, value: &Value) -> String {
        self.cut(self.whole(value))
    }

    fn whole(self, value: &Value) -> String {
        match value.under_real_mark() {
            Value::Null => UNSET.to_owned(),
            Value::Unknown => "(known after apply)".to_owned(),
            Value::Sensitive(_) => SENSITIVE.to_owned(),
            Value::Bool(value) => value.to_string(),
            Value::Number(number) => number.to_string(),
            Value::Real(_) => REAL_TEXT.to_owned(),
            Value::Text(_) if value.is_real_text() && !self.shows_real_text() => REAL_TEXT.to_owned(),
            Value::Text(text) => quoted(text),
            Value::List(items) => {
                format!("[{}]", items.iter().map(|item| self.whole(item)).collect::<Vec<_>>().join(", "))
            }
            Value::Map(map) => {
                let entry = |(key, item): (&String, &Value)| match self.key(key, value.has_real_key(key)) {
                    key if is_name(key) => format!("{key}: {}", self.whole(item)),
                    key => format!("{}: {}", quoted(key), self.whole(item)),
                };
                format!("{{{}}}", map.iter().map(entry).collect::<Vec<_>>().join(", "))
            }
        }
    }

    /// A text without quotes.
    pub(super) fn plain(self, text: &str) -> String {
        self.cut(printable(text))
    }
}

/// The verb and its past participle.
pub(super) fn verb(action: Action) -> (&'static str, &'static str) {
    match action {
        Action::Create => ("create", "created"),
        Action::Update => ("update", "updated"),
        Action::Delete => ("delete", "deleted"),
        Action::Replace => ("replace", "replaced"),
        Action::Read => ("read", "read"),
        Action::Import => ("import", "imported"),
        Action::Move => ("move", "moved"),
        Action::Forget => ("forget", "forgotten"),
        Action::Unprotect => ("unprotect", "unprotected"),
        Action::Accept => ("record", "recorded"),
    }
}
