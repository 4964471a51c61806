//! The interface to whatever makes and reads real things.
//!
//! Every request goes through a `Call`, which keeps it within its Provisioner's budget and time-outs. A change
//! is sent only while this operator leads, and only if the caller's admission lets it. An error has no
//! `Display`: the only way to its message takes the secrets out.

mod backend;
mod budget;
mod call;
mod choice;
mod directory;
mod error;
mod function;
mod intake;
mod leader_guard;
mod read_health;
mod workspace;

pub use backend::{Backend, Current, Desired, Found, Imported, Links, Opened, Own, Planned, Recorded};
pub use budget::{Budget, Limits};
pub use call::{Admission, Call, CallKind, Caller, Dependency, Observer, Priority};
pub use choice::{Choice, Need, Unserved};
pub use directory::{Directory, Offer, ProviderVersion, Provisioner, Purpose, Served};
pub use error::{Error, Failure, PartialState, Taken};
pub use function::{answer, function_schema};
pub use intake::{Intake, TooMuch, read_each};
pub use leader_guard::LeaderGuard;
pub use read_health::ReadHealth;
pub use workspace::{Content, Disk, Site, Workspace, Workspaces, remove_abandoned_sites};
