//! What `moved`, `removed` and `prevent-destroy` mean for each recorded resource.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::Expander;
use crate::config::file::{File, destination, route};
use crate::model::{Problem, ResourceId};
use crate::value::Path;
use crate::value::text::printable;

/// Those of the file and of all its modules, with whole ids.
#[derive(Default)]
pub struct Statements {
    /// Each old id with the move's path and the new id.
    pub(super) moves: BTreeMap<ResourceId, (Path, ResourceId)>,
    /// Each with whether it is to be destroyed.
    removals: BTreeMap<ResourceId, bool>,
    /// The blocks of resources and of modules.
    pub(super) protected: BTreeSet<ResourceId>,
    /// The moves that reach into a module, by their old ids, each with the sources that vouch for its author.
    intruding: BTreeMap<ResourceId, Vec<Arc<str>>>,
    /// The blocks of all resources, also of those that have no instance.
    declared: BTreeSet<ResourceId>,
}

impl Statements {
    /// Those of a joomiz.yaml whose ids start with `prefix`.
    pub fn add(&mut self, written: &File, prefix: &str, place: &Path) {
        let handovers = &written.handovers;
        for (from, (index, to)) in &handovers.moved {
            self.moves.insert(from.within(prefix), (place.child("moved").child(*index), to.within(prefix)));
        }
        self.removals.extend(
            handovers.removed.iter().map(|id| (id.within(prefix), !handovers.forgotten.contains(id))),
        );
    }

    /// `prefix` has no keys.
    pub fn declare(&mut self, written: &File, prefix: &str) {
        for (id, resource) in &written.resources {
            self.declared.insert(id.within(prefix));
            self.protected.extend(resource.lifecycle.prevent_destroy.then(|| id.within(prefix)));
        }
    }

    /// Whether `id` is to be destroyed, if it is removed. The entry that says most of it wins.
    fn removal(&self, id: &ResourceId) -> Option<bool> {
        let starts: Vec<_> = id.enclosing().collect();
        starts.into_iter().rev().find_map(|start| {
            let start = ResourceId::verbatim(start);
            let steps: Vec<_> = start.steps().collect();
            // An entry may leave out the keys of the modules below its own.
            (1..=steps.len())
                .rev()
                .find_map(|kept| {
                    let rest = steps[kept..].iter().map(|step| step.split('[').next().unwrap_or(step));
                    self.removals
                        .get(&*steps[..kept].iter().copied().chain(rest).collect::<Vec<_>>().join("."))
                        .copied()
                })
                .or_else(|| self.removals.get(&start.block()).copied())
        })
    }
}

impl Expander<'_> {
    /// Those of the current module, and its notes.
    pub(super) fn note_statements(&mut self) {
        let scope = &self.scopes[self.current];
        let placed = scope.placed;
        self.statements.add(&placed.module.written, &scope.prefix, &placed.path);
        let of_terraform = placed.module.declarations.terraform.iter().flat_map(|it| &it.moves);
        let of_yaml = placed.module.written.handovers.moved.iter().map(|(from, (_, to))| (from, to));
        for (from, to) in of_terraform.map(|(from, to)| (from, to)).chain(of_yaml) {
            if from.is_in_a_module() || to.is_in_a_module() {
                let is_whole = |id: &ResourceId| id.is_module() && id.steps().count() == 1;
                if !is_whole(from) || !is_whole(to) {
                    self.statements.intruding.insert(from.within(&scope.prefix), placed.vouchers.clone());
                }
            }
        }
        if self.scopes_of[scope.place].first() == Some(&self.current) {
            self.statements.declare(&placed.module.written, &placed.prefix);
        }
        let Some(terraform) = &placed.module.declarations.terraform else { return };
        let whole = |id: &ResourceId| id.within(&scope.prefix);
        for (index, (from, to)) in terraform.moves.iter().enumerate() {
            self.statements.moves.insert(whole(from), (placed.path.child("moved").child(index), whole(to)));
        }
        self.statements
            .removals
            .extend(terraform.removals.iter().map(|(id, destroys)| (whole(id), *destroys)));
        let source = if placed.source.is_empty() { String::new() } else { format!(" ({})", placed.source) };
        self.file.notes.extend(terraform.notes.iter().map(|note| format!("{note}{source}")));
        // Where it is a root module, Terraform would read these.
        if let Some(home) = placed.home.as_ref().filter(|_| placed.workspace == scope.place) {
            let files =
                home.package.folder.below(&home.directory).into_iter().filter(|it| is_read_unasked(it));
            let why = "is not read; give its values as the module's inputs";
            self.file.notes.extend(files.map(|name| format!("{}{source} {why}", printable(&name))));
        }
        for (index, (id, _)) in terraform.removals.iter().enumerate() {
            let block = id.within(&placed.prefix);
            let is_called = self.tree.modules.iter().any(|it| it.prefix.strip_suffix('.') == Some(&block));
            if is_called || self.order.behind.contains_key(&block) {
                let message = format!("{id} is removed, but still declared; delete one of the two");
                self.refuse(Problem::new(placed.path.child("removed").child(index), message));
            }
        }
    }
}

fn is_read_unasked(path: &str) -> bool {
    let name = path.strip_suffix(".json").unwrap_or(path);
    !name.contains('/') && (name == "terraform.tfvars" || name.ends_with(".auto.tfvars"))
}

/// Gives each recorded resource what the file says of all instances, or of a whole module.
pub fn cover_recorded(file: &mut Arc<File>, statements: &Statements, recorded: &BTreeSet<ResourceId>) {
    let in_modules = file.resources.keys().filter(|id| id.starts_with("module.") && !recorded.is_empty());
    let by_count: BTreeMap<_, _> = in_modules.map(|id| (id.without_zeros(), id.clone())).collect();
    for id in recorded {
        let is_in_the_file = file.resources.contains_key(id);
        let mut moved = destination(&statements.moves, id).map(|(path, new)| (path.clone(), new));
        let new = moved.as_ref().map_or(id, |(_, new)| new);
        if !is_in_the_file
            && !file.resources.contains_key(new)
            && let Some(twin) = with_its_count(new, &by_count, file)
        {
            moved = (twin != *id && !recorded.contains(&twin)).then(|| (twin.path(), twin)).or(moved);
        }
        let last = moved.as_ref().filter(|_| !is_in_the_file).map_or(id, |(_, new)| new).clone();
        if !is_in_the_file && file.resources.contains_key(&last) {
            withdraw_offers(file, statements, id, &last);
        }
        // An instance whose key is lost together with the move is deleted under its old id. A typing error is reported.
        let has_a_place = |(path, new): &(Path, ResourceId)| {
            file.resources.contains_key(new)
                || file.pending_around(new).is_some()
                || path.key(0) == Some("moved") && !statements.declared.contains(&new.block())
        };
        let is_new =
            |(_, new): &(Path, ResourceId)| file.handovers.moved.get(id).is_none_or(|(_, it)| it != new);
        if let Some((path, new)) = moved.filter(|it| is_new(it) && has_a_place(it)) {
            let file = Arc::make_mut(file);
            file.handovers.moved.insert(id.clone(), (0, new));
            file.move_paths.insert(id.clone(), path);
        }
        if is_in_the_file {
            continue;
        }
        let removal = statements.removal(&last).filter(|_| !file.handovers.removed.contains(id));
        if let Some(destroys) = removal {
            let own = &mut Arc::make_mut(file).handovers;
            own.removed.insert(id.clone());
            own.forgotten.extend((!destroys).then(|| id.clone()));
        }
        let is_protected = last.block().enclosing().any(|it| statements.protected.contains(it));
        if is_protected && !file.resources.contains_key(&last) {
            Arc::make_mut(file).protected_instances.insert(id.clone());
        }
    }
    let is_kept =
        |id: &&ResourceId| (id.is_instance() || id.is_in_a_module()) && file.resources.contains_key(*id);
    if let Some(id) = statements.removals.keys().find(is_kept).filter(|_| file.errors.is_empty()) {
        let why = if id.is_in_a_module() { "its module still has it" } else { "for-each still has its key" };
        let message = format!("{id} is removed, but {why}; delete one of the two");
        let errors = file.diagnose(vec![Problem::new(Path::of(["removed"]), message)]);
        Arc::make_mut(file).errors = errors;
    }
}

/// A caller must not give one object of a vetted module the place of another, so a move of its making ends the offer.
fn withdraw_offers(file: &mut Arc<File>, statements: &Statements, old: &ResourceId, new: &ResourceId) {
    let taken = route(&statements.moves, old).0;
    for vouchers in taken.into_iter().filter_map(|(from, _)| statements.intruding.get(from)) {
        let resource = Arc::make_mut(file).resources.get_mut(new);
        if let Some(requirement) = resource.and_then(|it| it.requirement.as_mut()) {
            Arc::make_mut(requirement).sources.retain(|it| vouchers.contains(it));
        }
    }
}

/// As in Terraform, `a` becomes `a[0]` when its block gets a `count`, and the reverse.
fn with_its_count(
    id: &ResourceId,
    by_count: &BTreeMap<String, ResourceId>,
    file: &File,
) -> Option<ResourceId> {
    id.enclosing().filter(|_| id.is_in_a_module()).find_map(|start| {
        let twin = by_count.get(&ResourceId::verbatim(start).without_zeros())?;
        let is_whole = start.len() == id.len();
        (is_whole || file.pending.contains_key(twin))
            .then(|| ResourceId::verbatim(&format!("{twin}{}", &id[start.len()..])))
    })
}
