//! What a module says must hold: validations, preconditions and postconditions.

use serde::{Deserialize, Serialize};

use super::resolve::Resolver;
use super::syntax::{Expr, Formula, Reference, Scope};
use crate::lang::{Kind, Node};
use crate::value::text::{printable, shortened};
use crate::value::{Path, RealTexts, Shape, Value, holds_secrets, revealed};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct Condition {
    #[serde(serialize_with = "revealed")]
    pub holds: Expr,
    #[serde(serialize_with = "revealed")]
    pub message: Expr,
    /// Which one it is, for people: `the precondition at main.tf:12`.
    pub title: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct Conditions {
    #[serde(serialize_with = "revealed")]
    pub before: Vec<Condition>,
    /// These can refer to the resource itself.
    #[serde(serialize_with = "revealed")]
    pub after: Vec<Condition>,
}

holds_secrets!(Condition, Conditions);

impl Conditions {
    pub fn is_empty(&self) -> bool {
        self.before.is_empty() && self.after.is_empty()
    }

    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        self.before.iter().chain(&self.after).flat_map(Condition::exprs)
    }
}

impl Condition {
    pub fn exprs(&self) -> [&Expr; 2] {
        [&self.holds, &self.message]
    }

    pub fn map(&self, mut new: impl FnMut(&Expr) -> Expr) -> Self {
        Self { holds: new(&self.holds), message: new(&self.message), title: self.title.clone() }
    }

    /// Returns false while it can't be told. The error says why it doesn't hold.
    pub fn check(&self, resolver: &mut Resolver, scope: &impl Scope) -> Result<bool, String> {
        let earlier = resolver.problems.len();
        let value = resolver.resolve(&self.holds, &Shape::Bool, &Path::default(), &as_real_text(scope)).value;
        let problem = resolver.problems.drain(earlier..).next();
        let why = match (value.reveal(), problem) {
            (_, Some(problem)) => problem.message,
            (Value::Bool(true), _) => return Ok(true),
            (Value::Unknown, _) => return Ok(false),
            _ => explanation(&self.message, resolver, scope),
        };
        Err(format!("{} fails: {why}", self.title))
    }
}

/// Anybody may have typed what was read, so no message is to quote it.
fn as_real_text(scope: &impl Scope) -> impl Scope {
    |reference: &Reference| {
        let value = scope.lookup(reference)?;
        Ok(RealTexts(value.texts().into_iter().map(str::to_owned).collect()).mark(value))
    }
}

/// A module's `error_message`, with a word in the place of each part that is not to be shown.
pub fn explanation(message: &Expr, resolver: &mut Resolver, scope: &impl Scope) -> String {
    let part = |formula: &Formula, node: &Node| {
        Expr::Formula(Box::new(Formula { node: node.clone(), ..formula.clone() }))
    };
    let parts = match message {
        Expr::Formula(formula) if let Kind::Template(parts) = formula.node.kind() => {
            parts.iter().map(|node| part(formula, node)).collect()
        }
        other => vec![other.clone()],
    };
    let earlier = resolver.problems.len();
    let shown = parts.iter().map(|part| {
        match resolver.resolve(part, &Shape::Text, &Path::default(), &as_real_text(scope)).value {
            value if value.holds_sensitive() => "(sensitive)".to_owned(),
            value if value.holds_real_text() => "(real text)".to_owned(),
            Value::Text(text) => text,
            _ => "(unknown)".to_owned(),
        }
    });
    let text: String = shown.collect();
    resolver.problems.truncate(earlier);
    shortened(&printable(&text.split_whitespace().collect::<Vec<_>>().join(" ")), 500).into_owned()
}
