use std::time::Duration;

use crate::model::{Object, Problem};
use crate::value::text::{printable, shortened};
use crate::value::{Path, Redactor};

/// Several times what is ever shown.
const LONGEST_KEPT: usize = 4096;

/// Why a call failed. A backend may quote a secret, so the only way to a message is `explain`.
#[derive(Clone)]
pub enum Error {
    /// A retry can help.
    Transient {
        message: String,
        retry_after: Option<Duration>,
    },
    Permanent(String),
    /// The settings are wrong. The paths start within them.
    Rejected(Vec<Problem>),
    /// The name of a new object is another's.
    Taken(Box<Taken>),
    /// It can be planned only once the changes that it depends on are applied.
    Deferred(String),
    /// The call was not made, or not repeated, because the caller is stopping.
    Stopped,
}

#[derive(Clone)]
pub struct Taken {
    /// What to say unless one of the Environment's own resources turns out to hold the object.
    pub problem: Problem,
    /// The key with which the object is marked.
    pub mark: Option<String>,
    pub external_id: String,
}

impl Error {
    pub fn transient(message: impl Into<String>) -> Self {
        Self::Transient { message: message.into(), retry_after: None }
    }

    pub fn no_such_object() -> Self {
        Self::refusal("there is no object of this id")
    }

    /// The settings as a whole are wrong.
    pub fn refusal(message: impl Into<String>) -> Self {
        Self::Rejected(vec![Problem::new(Path::default(), message)])
    }

    /// What is wrong with the settings, if that is the cause.
    pub fn problems(&self) -> Option<&[Problem]> {
        match self {
            Self::Rejected(problems) => Some(problems),
            Self::Taken(taken) => Some(std::slice::from_ref(&taken.problem)),
            _ => None,
        }
    }

    /// For a backend that knows of secrets which the engine doesn't.
    pub fn scrubbed(self, secrets: &Redactor) -> Self {
        self.with_messages(|message| *message = secrets.scrub(message))
    }

    /// Cuts each long message, once `secrets` are out of it. No other secret may be in it.
    pub(super) fn abridged(self, secrets: &Redactor) -> Self {
        self.with_messages(|message| {
            if message.len() > LONGEST_KEPT {
                *message = shortened(&secrets.scrub(message), LONGEST_KEPT).into_owned();
            }
        })
    }

    fn with_messages(mut self, edit: impl Fn(&mut String)) -> Self {
        match &mut self {
            Self::Transient { message, .. } | Self::Permanent(message) | Self::Deferred(message) => {
                edit(message)
            }
            Self::Taken(taken) => edit(&mut taken.problem.message),
            Self::Rejected(problems) => problems.iter_mut().for_each(|it| edit(&mut it.message)),
            Self::Stopped => {}
        }
        self
    }

    /// One printable line without any of `secrets`.
    pub fn explain(&self, secrets: &[&Redactor]) -> String {
        // Cutting comes last, or half of a secret could stay.
        shortened(&printable(self.message(secrets).trim()), 600).into_owned()
    }

    /// The whole text, to become part of another error.
    pub fn message(&self, secrets: &[&Redactor]) -> String {
        let problem = |problem: &Problem| {
            if problem.path.is_empty() {
                problem.message.clone()
            } else {
                format!("{}: {}", problem.path, problem.message)
            }
        };
        let message = match self {
            Self::Transient { message, .. } | Self::Permanent(message) | Self::Deferred(message) => message,
            Self::Taken(taken) => &problem(&taken.problem),
            Self::Rejected(problems) => &problems.iter().map(problem).collect::<Vec<_>>().join("; "),
            Self::Stopped => "the call was not made because Joomiz is stopping",
        };
        secrets.iter().fold(message.to_owned(), |text, secrets| secrets.scrub(&text))
    }
}

impl std::fmt::Debug for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Error").finish_non_exhaustive()
    }
}

/// A create or an update that failed.
#[derive(Debug)]
pub struct Failure {
    pub error: Error,
    pub left: PartialState,
}

/// What a failed call has left behind.
#[derive(Debug)]
pub enum PartialState {
    Unknown,
    /// The call certainly had no effect.
    Nothing,
    /// An object that an update can mend.
    Unfinished(Box<Object>),
    /// A new object that only a replacement can mend.
    Tainted(Box<Object>),
}

impl Failure {
    pub fn without_effect(error: Error) -> Self {
        Self { error, left: PartialState::Nothing }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { error, left: PartialState::Unknown }
    }
}
