use std::collections::BTreeMap;
use std::fmt;

use crate::allowance::Overdraft;
use crate::model::ResourceId;
use crate::value::text::listed;

/// Both count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

impl Position {
    pub const START: Self = Self { line: 1, column: 1 };

    /// Where one is after `text`, if it starts here.
    pub fn after(self, text: &str) -> Self {
        match text.rsplit_once('\n') {
            Some((_, last)) => {
                Self { line: self.line + text.matches('\n').count(), column: last.chars().count() + 1 }
            }
            None => {
                Self { column: self.column + text.trim_start_matches('\u{feff}').chars().count(), ..self }
            }
        }
    }
}

/// One reason why a file can't be planned.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Diagnostic {
    /// None where the cause lies outside the text, such as a missing ConfigMap.
    pub position: Option<Position>,
    pub message: String,
}

impl Diagnostic {
    pub fn new(message: impl Into<String>) -> Self {
        Self { position: None, message: message.into() }
    }

    pub fn at(position: Position, message: impl Into<String>) -> Self {
        Self { position: Some(position), message: message.into() }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(Position { line, column }) = self.position {
            write!(f, "line {line}, column {column}: ")?;
        }
        f.write_str(&self.message)
    }
}

impl From<Overdraft> for Diagnostic {
    fn from(overdraft: Overdraft) -> Self {
        Self::new(overdraft.to_string())
    }
}

/// Where several instances of a loop have the same error in the same place, one message names them.
pub fn folded(all: Vec<Diagnostic>) -> Vec<Diagnostic> {
    const NAMED: usize = 3;
    let mut groups: Vec<(Diagnostic, Vec<String>)> = Vec::new();
    let mut places = BTreeMap::new();
    for diagnostic in all {
        let of_instance =
            diagnostic.message.split_once("\"]: ").map(|(start, cause)| (format!("{start}\"]"), cause));
        match of_instance.filter(|(id, _)| id.trim_start_matches("data.").parse::<ResourceId>().is_ok()) {
            Some((id, cause)) => {
                let at = *places.entry((diagnostic.position, cause.to_owned())).or_insert_with(|| {
                    groups.push((
                        Diagnostic { position: diagnostic.position, message: cause.to_owned() },
                        Vec::new(),
                    ));
                    groups.len() - 1
                });
                groups[at].1.push(id);
            }
            None => groups.push((diagnostic, Vec::new())),
        }
    }
    let named = |(Diagnostic { position, message }, ids): (Diagnostic, Vec<String>)| {
        let message = if ids.is_empty() { message } else { format!("{}: {message}", listed(&ids, NAMED)) };
        Diagnostic { position, message }
    };
    groups.into_iter().map(named).collect()
}
