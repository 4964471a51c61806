use std::collections::{BTreeMap, BTreeSet};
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
    /// A module's file. None for the Environment's own.
    pub file: Option<String>,
    /// None where the cause lies outside the text, such as a missing ConfigMap.
    pub position: Option<Position>,
    pub message: String,
}

impl Diagnostic {
    pub fn new(message: impl Into<String>) -> Self {
        Self { file: None, position: None, message: message.into() }
    }

    pub fn at(position: Position, message: impl Into<String>) -> Self {
        Self { file: None, position: Some(position), message: message.into() }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(file) = &self.file {
            write!(f, "{file}, ")?;
        }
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

/// Where several instances have the same error in the same place, one message names them.
pub fn folded(all: impl IntoIterator<Item = (Diagnostic, Option<ResourceId>)>) -> Vec<Diagnostic> {
    const NAMED: usize = 3;
    let mut groups = BTreeMap::<_, BTreeSet<_>>::new();
    for (diagnostic, instance) in all {
        groups.entry(diagnostic).or_default().extend(instance);
    }
    let named = |(diagnostic, ids): (Diagnostic, BTreeSet<_>)| match &Vec::from_iter(ids)[..] {
        [] => diagnostic,
        ids => {
            Diagnostic { message: format!("{}: {}", listed(ids, NAMED), diagnostic.message), ..diagnostic }
        }
    };
    groups.into_iter().map(named).collect()
}
