//! Giving an expression its value.
//!
//! A failure is noted and the work goes on with an unknown value, so all errors come at once.

mod access;
mod run;

use self::run::Run;
use super::ast::Node;
use super::budget::Budget;
use super::failure::Error;
use super::folder::Folder;
use super::functions::Patterns;
use super::value::{Marks, Value};

/// Evaluates the expressions of one file, within one budget.
#[derive(Default)]
pub struct Evaluator {
    pub purity: Purity,
    pub occasion: Option<super::occasion::Occasion>,
    pub(super) budget: Budget,
    patterns: Patterns,
}

/// What the functions give whose result depends on the clock or on chance.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Purity {
    /// An unknown value, so that a plan stays the same while it waits.
    #[default]
    Pure,
    Impure,
}

/// What an evaluation can reach.
#[derive(Clone, Copy, Default)]
pub struct Given<'a> {
    /// A value that could not be found is an error only where it is used, and `try` catches that.
    pub inputs: &'a [Result<Value, String>],
    /// Without one, what is read from files is unknown.
    pub folder: Option<&'a Folder>,
}

impl Evaluator {
    /// One that has only so many steps.
    pub fn with_steps(steps: usize) -> Self {
        Self { budget: Budget::with_steps(steps), ..Self::default() }
    }

    pub fn evaluate(&mut self, node: &Node, given: Given<'_>) -> Result<Value, Vec<Error>> {
        let mut run = Run::new(self, given);
        run.has_seen_marks = given.inputs.iter().flatten().any(|input| input.facts().marks != Marks::NONE);
        let value = run.value(node);
        let failures = run.fatal.map_or(run.failures, |fatal| vec![fatal]);
        if failures.is_empty() {
            return Ok(value);
        }
        Err(failures
            .iter()
            .map(|(at, failure)| Error::new(*at, failure.words(!run.has_seen_marks)))
            .collect())
    }

    /// Whether the budget is used up. Every further evaluation fails.
    pub fn is_spent(&self) -> bool {
        self.budget.is_spent()
    }
}
