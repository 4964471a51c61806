//! `imports`, `moved`, `removed` and `prevent-destroy`, for instances.

use std::sync::Arc;

use super::{Expander, Given};
use crate::config::IMPORT_ID;
use crate::config::file::{File, destination};
use crate::expr::Expr;
use crate::model::{Problem, ResourceId};
use crate::value::{Path, Value};

impl Expander<'_> {
    pub(super) fn imports(&mut self) {
        self.file.handovers.imports.clear();
        for (to, (index, written)) in &self.written.handovers.imports {
            let path = Path::of(["imports"]).child(*index);
            let id = self.steady(written, &path.child("id"));
            let is_wanted = id != Expr::Literal(Value::Null) && id != Expr::Literal("".into());
            let is_disabled = self.expanded.get(&to.declared()).is_none_or(Vec::is_empty);
            if id.references().iter().any(|(_, it)| !it.is_plain()) {
                self.refuse(Problem::new(path.child("id"), IMPORT_ID));
            } else if self.file.resources.contains_key(to) {
                self.file.handovers.imports.insert(to.clone(), (*index, id));
            } else if is_wanted && !is_disabled && !self.file.pending.contains_key(to.name()) {
                // A mistyped key would make a second object where one was to be taken over.
                let message = match to.is_instance() {
                    true => format!("there is no instance {to}"),
                    false => format!(r#"{to} has for-each, so name one instance: {to}["key"]"#),
                };
                self.refuse(Problem::new(path.child("to"), message));
            }
        }
    }
}

/// Gives each recorded instance what the file says of all instances of its resource.
pub fn cover_recorded(file: &mut Arc<File>, written: &File, given: &Given) {
    let handovers = &written.handovers;
    for id in &given.recorded {
        let moved = destination(&handovers.moved, id);
        let is_in_the_file = file.resources.contains_key(id);
        let last = moved.as_ref().filter(|_| !is_in_the_file).map_or(id, |(_, new)| new).clone();
        // An instance whose key is lost together with the move is deleted under its old id.
        let has_a_place = |new: &ResourceId| {
            file.resources.contains_key(new)
                || file.pending.contains_key(new.name())
                || !written.resources.contains_key(new.name())
        };
        if let Some(moved) = moved.filter(|it| file.handovers.moved.get(id) != Some(it) && has_a_place(&it.1))
        {
            Arc::make_mut(file).handovers.moved.insert(id.clone(), moved);
        }
        if is_in_the_file {
            continue;
        }
        // An entry for the instance itself wins over one for all.
        let removal = [&*last, last.name()].into_iter().find(|it| handovers.removed.contains(*it));
        if let Some(removal) = removal.filter(|_| !handovers.removed.contains(id)) {
            let own = &mut Arc::make_mut(file).handovers;
            own.removed.insert(id.clone());
            own.forgotten.extend(handovers.forgotten.contains(removal).then(|| id.clone()));
        }
        let is_protected = written.resources.get(last.name()).is_some_and(|it| it.lifecycle.prevent_destroy);
        if is_protected && !file.resources.contains_key(&last) {
            Arc::make_mut(file).protected_instances.insert(id.clone());
        }
    }
    let is_kept = |id: &&ResourceId| id.is_instance() && file.resources.contains_key(*id);
    if let Some(id) = handovers.removed.iter().find(is_kept) {
        let message = format!("{id} is removed, but for-each still has its key; delete one of the two");
        let errors = file.diagnose(vec![Problem::new(Path::of(["removed"]), message)]);
        Arc::make_mut(file).errors = errors;
    }
}
