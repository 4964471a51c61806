//! Refreshes, plans and applies one Environment, over the interfaces of backends and of the store.
//!
//! Refreshing and planning change nothing real. An apply makes only the approved steps, and only while its
//! gate is open. It saves each intent before the call and each result right after, so it can be
//! taken up again from its record after a crash at any point.

mod adopt;
mod apply;
mod configuration;
mod dependencies;
mod fingerprint;
mod import;
mod observe;
mod plan;
mod propose;
mod real_values;
mod record_writer;
mod refresh;
mod safeguards;
mod saving;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use apply::{
    Approval, Clearance, Gate, Held, Hold, Interrupted, Recheck, accept, apply, approve, open_all_creates,
};
pub use configuration::renew_credentials;
pub use fingerprint::UsedOutputs;
pub use import::{Freshness, Holding, OwnershipIndex, Sought};
pub use observe::{ObservedEstate, read_state};
#[cfg(test)]
pub use plan::plan;
pub use plan::{PlanRequest, Reviewed, plan_bounded};
pub use real_values::{corrections, draft};
pub use record_writer::{NoStore, RecordWriter, Store, StoreError};
pub use refresh::{Reality, read_data, refresh};
pub use safeguards::{final_file, safeguards};
pub use saving::{plan_and_save, refresh_and_save};

use crate::model::{Object, ResourceId};
use crate::provisioner::{Caller, Current, Desired, Directory, Error, Recorded};
use crate::record::{Entry, Intent, Soundness};
use crate::value::Path;

/// What every walk over one Environment needs.
pub struct Context {
    pub caller: Caller,
    pub directory: Directory,
    /// None leaves it to each type.
    pub compare_references: Option<bool>,
    pub ownership: Arc<dyn OwnershipIndex>,
}

impl Context {
    pub fn explain(&self, error: &Error) -> String {
        error.explain(&[&self.caller.secrets])
    }

    /// The settings of a resource in which a difference is no drift, since they hold a reference.
    fn uncompared<'a>(&self, intended: &'a Intent) -> &'a [Path] {
        let references = &intended.traits.references;
        let by_type = || self.directory.compares_references(&intended.provisioner, &intended.type_name);
        if references.is_empty() || self.compare_references.unwrap_or_else(by_type) {
            &[]
        } else {
            references
        }
    }
}

fn desired<'a>(id: &'a ResourceId, intended: &'a Intent) -> Desired<'a> {
    Desired {
        id,
        type_name: intended.type_name.name(),
        config: intended.sent(),
        ignored: intended.ignored(),
        upcoming: &[],
    }
}

fn recorded<'a>(id: &'a ResourceId, entry: &'a Entry) -> Recorded<'a> {
    let Desired { type_name, config, .. } = desired(id, &entry.intended);
    Recorded {
        id: entry.replaced_by.as_ref().unwrap_or(id),
        adopted: &entry.adopted,
        left_behind: &entry.intended.traits.left_behind,
        type_name,
        key: &entry.key,
        config,
        object: &entry.object,
        is_unfinished: matches!(entry.soundness, Soundness::Unfinished | Soundness::Tainted),
    }
}

fn current<'a>(id: &'a ResourceId, entry: &'a Entry, real: &'a Object) -> Current<'a> {
    Current { recorded: recorded(id, entry), real }
}
