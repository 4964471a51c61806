//! Which entries of `moved` are still to be carried out.

use std::collections::{BTreeMap, BTreeSet};

use crate::config::File;
use crate::model::{Problem, ResourceId};
use crate::record::Record;
use crate::value::text::{hint, mention};

/// The new id for each old one.
pub fn due(file: &File, record: &Record, problems: &mut Vec<Problem>) -> BTreeMap<ResourceId, ResourceId> {
    let mut due = BTreeMap::new();
    let mut taken = BTreeSet::new();
    for (from, (_, to)) in
        file.handovers.moved.iter().filter(|(from, _)| record.resources.contains_key(*from))
    {
        let is_pending = |id: &ResourceId| file.pending_around(id).is_some();
        let is_in_the_file = file.resources.contains_key(from) && !is_pending(from);
        let problem = match (is_in_the_file, record.resources.contains_key(to)) {
            // Only a later plan knows whether there is such an instance.
            (_, is_done) if is_pending(to) || is_done && is_pending(from) => continue,
            // The old id has been given to a new resource since.
            (true, is_done) if is_done || !file.resources.contains_key(to) => continue,
            (false, _) if file.handovers.removed.contains(from) => continue,
            (true, _) => {
                format!("{from} is moved to {to}, but is still under resources; delete one of the two")
            }
            (false, false) if !file.resources.contains_key(to) => {
                format!(
                    "there is no resource {}{}",
                    mention(to),
                    hint(to, file.resources.keys().map(|id| &**id))
                )
            }
            (false, false) if taken.insert(to) => {
                due.insert(from.clone(), to.clone());
                continue;
            }
            (false, _) => format!("{from} can't be moved, since another recorded resource has the id {to}"),
        };
        problems.push(Problem::new(file.move_path(from), problem));
    }
    // An open create moves too, so that its warning and its key go with the resource.
    for (from, (_, to)) in &file.handovers.moved {
        let is_only_open = record.creating.contains_key(from) && !record.resources.contains_key(from);
        let is_renamed = !file.resources.contains_key(from) && file.resources.contains_key(to);
        let is_free = !record.resources.contains_key(to) && !record.creating.contains_key(to);
        if is_only_open && is_renamed && is_free && taken.insert(to) {
            due.insert(from.clone(), to.clone());
        }
    }
    due
}
