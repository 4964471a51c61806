//! The limit on all settings of a file together.
//!
//! A record keeps about four copies of each value, and an apply more. So a file that just fits the allowance
//! could be planned, but its apply would take several times as much.

use crate::model::{Problem, ResourceId};
use crate::record::Record;
use crate::value::Value;

const MOST_MIB: usize = 12;

/// The bytes that are left. None once a resource has gone past them.
pub struct Room(Option<usize>);

impl Room {
    /// A record from before this limit may keep its size.
    pub fn for_record(record: &Record) -> Self {
        let recorded = record.resources.values().map(|entry| entry.intended.config.weight()).sum();
        Self(Some((MOST_MIB << 20).max(recorded)))
    }

    /// Returns whether the settings fit. Only the first that don't are a problem.
    pub fn take(&mut self, id: &ResourceId, settings: &Value, problems: &mut Vec<Problem>) -> bool {
        let Some(left) = self.0 else { return false };
        self.0 = left.checked_sub(settings.weight());
        if self.0.is_none() {
            let message = format!(
                "with this one, the settings of all resources come to more than {MOST_MIB} MiB; each alias or \
                 reference makes a copy of its value, so use fewer of large values, or split the file among Environments"
            );
            problems.push(Problem::new(id.path(), message));
        }
        self.0.is_some()
    }
}
