//! What a file says against losing a resource is recorded at once: also if the file is invalid or its
//! plan waits, since the file may be gone by the time that it matters.

use std::sync::Arc;

use crate::config::File;
use crate::model::ResourceId;
use crate::record::{Creating, Edit, Entry, Intent, Record};

pub fn safeguards(file: &File, record: &Record) -> Vec<Edit> {
    // Whether the resource is to be protected, and to be leaving.
    let wanted = |id: &ResourceId, intended: &Intent, is_leaving: bool| {
        let new_id =
            file.handovers.moved.get(id).filter(|_| !file.resources.contains_key(id)).map(|(_, new)| new);
        let is_protected =
            intended.is_protected() || file.protects(id) || new_id.is_some_and(|id| file.protects(id));
        // A file with errors may just have lost its `removed`, so only a valid one takes that back.
        (is_protected, file.handovers.forgotten.contains(id) || is_leaving && !file.errors.is_empty())
    };
    let mut edits = Vec::new();
    for (id, entry) in &record.resources {
        let (is_protected, is_leaving) = wanted(id, &entry.intended, entry.is_leaving);
        if is_protected != entry.intended.is_protected() || is_leaving != entry.is_leaving {
            let mut entry = Entry { is_leaving, ..(**entry).clone() };
            entry.intended.traits.lifecycle.prevent_destroy = is_protected;
            edits.push(Edit::Put(id.clone(), Arc::new(entry)));
        }
    }
    for (id, open) in &record.creating {
        let (is_protected, is_leaving) = wanted(id, &open.intended, open.is_leaving);
        if is_protected != open.intended.is_protected() || is_leaving != open.is_leaving {
            let mut open = Creating { is_leaving, ..(**open).clone() };
            open.intended.traits.lifecycle.prevent_destroy = is_protected;
            edits.push(Edit::BeginCreate(id.clone(), Arc::new(open)));
        }
    }
    edits
}

/// The file that destroys all that was not to be forgotten.
pub fn final_file(record: &Record) -> File {
    let recorded = record.resources.iter().filter(|(_, it)| it.is_leaving).map(|(id, _)| id);
    let open = record.creating.iter().filter(|(_, it)| it.is_leaving).map(|(id, _)| id);
    let mut file = File::default();
    file.handovers.forgotten = recorded.chain(open).cloned().collect();
    file
}
