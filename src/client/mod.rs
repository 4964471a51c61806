//! What the commands ask of the API server. The operator is reached only through it: a request is an
//! annotation or a Preview, and its answer is a status.
//!
//! Nothing here prints, reads standard input or handles a signal. What a person should hear of while a
//! request runs goes to a callback. What is read from a Secret is checked against a digest in a status.

mod apply;
mod cancel;
mod details;
pub mod groups;
pub mod history;
pub mod hold;
mod preview;
mod refresh;
mod remote;
mod staleness;
mod wait;

pub use apply::{ApplyEnd, approve, approve_and_follow, override_policies, status_after, withdraw_command};
pub use cancel::{CancelEnd, CancelEvent, Cancellation, cancel};
pub use preview::preview;
pub use refresh::{plan_status, refresh};
pub use remote::{Remote, Selection};
pub use staleness::Operators;

pub type Error = Box<dyn std::error::Error>;

/// The API server's own words, if the error is an answer of it.
pub fn message(error: &Error) -> String {
    error.downcast_ref().map_or_else(|| error.to_string(), crate::k8s::describe)
}
