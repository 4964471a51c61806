//! Why an expression has no value.

use std::borrow::Cow;

use crate::model::Problem;
use crate::value::Path;
use crate::value::text::{mention, printable, shortened};

/// A failure with its place.
#[derive(Clone, Debug, PartialEq)]
pub struct Error {
    /// A byte offset into the source.
    pub at: usize,
    pub message: String,
}

impl Error {
    pub fn new(at: usize, message: impl Into<String>) -> Self {
        Self { at, message: message.into() }
    }

    /// An expression that has no place in a text has the offset zero, so its error is at `path`.
    pub fn problem(self, path: &Path) -> Problem {
        Problem { offset: Some(self.at).filter(|at| *at > 0), ..Problem::new(path.clone(), self.message) }
    }
}

/// The words are in two parts, so that what may quote a value can be left out.
#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    message: Cow<'static, str>,
    detail: Option<String>,
    /// A limit was passed. Nothing catches that.
    pub is_fatal: bool,
}

pub type Outcome<T> = Result<T, Failure>;

impl Failure {
    /// `message` must have nothing of a value in it.
    pub fn new(message: impl Into<Cow<'static, str>>) -> Self {
        Self { message: message.into(), detail: None, is_fatal: false }
    }

    pub fn fatal(message: impl Into<Cow<'static, str>>) -> Self {
        Self { is_fatal: true, ..Self::new(message) }
    }

    pub fn detail(self, detail: impl ToString) -> Self {
        Self { detail: Some(printable(&shortened(&detail.to_string(), 300))), ..self }
    }

    pub fn quoting(self, text: &str) -> Self {
        self.detail(mention(text))
    }

    /// Says where it happened.
    pub fn within(self, place: impl std::fmt::Display) -> Self {
        // Templates that call each other would repeat their places hundreds of times.
        const LONGEST: usize = 200;
        if self.message.len() > LONGEST {
            return self;
        }
        Self { message: format!("{place}: {}", self.message).into(), ..self }
    }

    pub fn words(&self, may_quote: bool) -> String {
        match &self.detail {
            Some(detail) if may_quote => format!("{}: {detail}", self.message),
            _ => self.message.to_string(),
        }
    }
}

pub fn fail<T>(message: impl Into<Cow<'static, str>>) -> Outcome<T> {
    Err(Failure::new(message))
}
