//! Walks the graph to refresh, plan and apply, over the provisioner and store interfaces.

mod apply;
mod check;
mod decide;
mod ledger;
mod order;
mod plan;
mod refresh;
mod retry;
mod settle;
mod step;

pub use apply::{Halt, apply, approve};
pub use ledger::{Ledger, Store, StoreError};
pub use plan::plan;
pub use refresh::{Reality, refresh};

use crate::model::{Object, ResourceId};
use crate::provisioner::{Caller, Current, Desired, Directory, Error, Recorded};
use crate::record::{Entry, Intended, Soundness};
use crate::value::Redactor;

/// What every walk over one Environment needs.
pub struct Context {
    pub caller: Caller,
    pub directory: Directory,
    /// Every secret that a backend has been given for this Environment, as far as known at the start.
    pub secrets: Redactor,
    pub compare_references: bool,
}

impl Context {
    fn explain(&self, error: &Error) -> String {
        error.explain(&[&self.secrets])
    }
}

fn desired<'a>(id: &'a ResourceId, intended: &'a Intended) -> Desired<'a> {
    Desired { id, type_name: intended.type_name.name(), config: &intended.config }
}

fn recorded<'a>(id: &'a ResourceId, entry: &'a Entry) -> Recorded<'a> {
    let Desired { type_name, config, .. } = desired(id, &entry.intended);
    Recorded {
        id,
        type_name,
        key: &entry.key,
        config,
        object: &entry.object,
        is_unfinished: entry.soundness != Soundness::Whole,
    }
}

fn current<'a>(id: &'a ResourceId, entry: &'a Entry, real: &'a Object) -> Current<'a> {
    Current { recorded: recorded(id, entry), real }
}
