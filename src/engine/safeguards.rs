//! What a file says against losing a resource is recorded at once: also if the file is invalid or its
//! plan waits, since the file may be gone by the time that it matters.

use std::sync::Arc;

use crate::config::File;
use crate::record::{Edit, Entry, Record};

pub fn safeguards(file: &File, record: &Record) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (id, entry) in &record.resources {
        let resource =
            file.resources.get(id).or_else(|| file.resources.get(&file.handovers.moved.get(id)?.1));
        let is_protected =
            entry.intended.is_protected() || resource.is_some_and(|it| it.lifecycle.prevent_destroy);
        // A file with errors may just have lost its `removed`, so only a valid one takes that back.
        let is_leaving = file.handovers.forgotten.contains(id) || entry.is_leaving && !file.errors.is_empty();
        if is_protected != entry.intended.is_protected() || is_leaving != entry.is_leaving {
            let mut entry = Entry { is_leaving, ..(**entry).clone() };
            entry.intended.traits.lifecycle.prevent_destroy = is_protected;
            edits.push(Edit::Put(id.clone(), Arc::new(entry)));
        }
    }
    edits
}

/// The file that destroys all that was not to be forgotten.
pub fn final_file(record: &Record) -> File {
    let mut file = File::default();
    file.handovers.forgotten =
        record.resources.iter().filter(|(_, it)| it.is_leaving).map(|(id, _)| id.clone()).collect();
    file
}
