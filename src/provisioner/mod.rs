//! The interface to whatever makes and reads real things.
//!
//! Every request goes through a `Call`, which keeps it within its Provisioner's budget and time-outs. A change
//! is sent only while this operator leads, and only if the caller's admission lets it. An error has no
//! `Display`: the only way to its message takes the secrets out.

mod backend;
mod budget;
mod call;
mod directory;
mod error;
mod intake;
mod leader_guard;
mod read_health;

pub use backend::{Backend, Current, Desired, Found, Imported, Links, Own, Planned, Recorded};
pub use budget::{Budget, Limits};
pub use call::{Admission, Call, CallKind, Caller, Observer, Priority};
pub use directory::{Choice, Directory, Offer, Provisioner, Purpose, Served, Unserved};
pub use error::{Error, Failure, PartialState, Taken};
pub use intake::{Intake, TooMuch, read_each};
pub use leader_guard::LeaderGuard;
pub use read_health::ReadHealth;
