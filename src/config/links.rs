//! Other Environments, as far as they matter to one file.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::file::File;
use crate::expr::{Formula, Reference};
use crate::model::{EnvironmentId, ResourceId};
use crate::value::Value;
use crate::value::text::listed;

#[derive(Clone, Default)]
pub struct Links {
    /// Those that the file names. A preview lacks those that only its candidate does.
    pub producers: BTreeMap<EnvironmentId, Result<Shared, Awaited>>,
    pub consumers: Vec<Consumer>,
    /// Why `spec.dependsOn` lets no plan start, if it doesn't.
    pub unmet_dependency: Option<String>,
    /// Such as a cycle.
    pub errors: Vec<String>,
}

/// The applied outputs of a producer that this Environment may use.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Shared {
    /// By name. One that has no value just now is unknown.
    pub outputs: Value,
    pub real_texts: BTreeSet<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Awaited {
    NotApplied,
    /// Or it doesn't exist, which another namespace is not told.
    NotShared,
}

#[derive(Clone, Debug)]
pub struct Consumer {
    pub id: EnvironmentId,
    /// Empty for all.
    pub outputs: Vec<String>,
}

/// The outputs of one producer that a file refers to.
#[derive(Default)]
pub struct UsedKeys<'a> {
    pub named: BTreeSet<&'a str>,
    /// Those that it doesn't only `try`.
    pub needed: BTreeSet<&'a str>,
    pub takes_all: bool,
}

impl File {
    /// For each of its `environments` that it refers to.
    pub fn used_keys(&self) -> BTreeMap<&ResourceId, UsedKeys<'_>> {
        let mut used = BTreeMap::<_, UsedKeys>::new();
        if self.environments.is_empty() {
            return used;
        }
        let catches =
            |it: &&Formula| it.node.calls().iter().any(|(call, _)| matches!(&*call.name, "try" | "can"));
        let catching = self.formulas().map(|(_, formula)| formula).filter(catches);
        let optional: HashSet<_> = catching.flat_map(Formula::references).map(std::ptr::from_ref).collect();
        for (_, reference) in self.references() {
            let Reference::Output { resource, path } = reference else { continue };
            if resource.is_environment() {
                let keys = used.entry(resource).or_default();
                keys.takes_all |= path.is_empty();
                keys.named.extend(path.key(0));
                keys.needed
                    .extend(path.key(0).filter(|_| !optional.contains(&std::ptr::from_ref(reference))));
            }
        }
        used
    }
}

impl Links {
    /// None if `id` stands for no Environment that is known here.
    pub fn producer<'a>(
        &self,
        file: &'a File,
        id: &ResourceId,
    ) -> Option<(&'a EnvironmentId, &Result<Shared, Awaited>)> {
        let environment = file.environments.get(id)?.as_ref()?;
        Some((environment, self.producers.get(environment)?))
    }

    /// The first few consumers that pass the `test`, in words.
    pub fn name_consumers(&self, test: impl Fn(&Consumer) -> bool) -> Option<String> {
        const NAMED: usize = 10;
        let ids: Vec<_> = self.consumers.iter().filter(|it| test(it)).map(|it| &it.id).collect();
        if ids.is_empty() { None } else { Some(listed(&ids, NAMED)) }
    }
}
