//! The interface to whatever makes and reads real things.

mod backend;
mod budget;
mod directory;
mod error;

pub use backend::{Backend, Current, Desired, Found, Imported, Own, Planned, Recorded};
pub use budget::{Budget, Call, Caller, Limits, Urgency};
pub use directory::{Directory, Offer, Provisioner, Purpose, Served, Unserved};
pub use error::{Error, Failure, Left};
