//! A statement about reality that should hold.

use serde::Serialize;

use crate::expr::Expr;
use crate::value::revealed;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Check {
    #[serde(serialize_with = "revealed")]
    pub value: Expr,
    /// All of them have to hold.
    #[serde(serialize_with = "revealed")]
    pub comparisons: Vec<(Comparison, Expr)>,
    pub message: Option<String>,
    /// A module's `error_message`, which stands in the place of ours.
    #[serde(skip)]
    pub explanation: Option<Expr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum Comparison {
    Equals,
    NotEquals,
    AtLeast,
    AtMost,
    Matches,
}

impl Check {
    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        self.comparisons.iter().map(|(_, expr)| expr).chain([&self.value]).chain(&self.explanation)
    }

    pub fn map(&self, mut new: impl FnMut(&Expr) -> Expr) -> Self {
        Self {
            value: new(&self.value),
            comparisons: self.comparisons.iter().map(|(kind, expr)| (*kind, new(expr))).collect(),
            message: self.message.clone(),
            explanation: self.explanation.as_ref().map(new),
        }
    }
}

impl Comparison {
    pub const ALL: [Self; 5] = [Self::Equals, Self::NotEquals, Self::AtLeast, Self::AtMost, Self::Matches];

    pub fn key(self) -> &'static str {
        match self {
            Self::Equals => "equals",
            Self::NotEquals => "not-equals",
            Self::AtLeast => "at-least",
            Self::AtMost => "at-most",
            Self::Matches => "matches",
        }
    }
}
