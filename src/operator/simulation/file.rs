//! A joomiz.yaml as data, for people to edit.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value as Json, json};

use super::estate::{OBSERVED, location};
use super::module::{Module, block_of};
use crate::model::ResourceId;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Resource {
    /// No two resources ever get the same name, so it tells whom an unrecorded thing was made for.
    pub name: String,
    pub is_keyed: bool,
    pub size: i64,
    pub zone: u8,
    /// The id of the resource whose output it refers to.
    pub uses: Option<String>,
    pub has_secret: bool,
    /// Unless it uses a resource or a Secret.
    pub reads_the_peer: bool,
    pub creates_first: bool,
    pub is_protected: bool,
    /// It has a `ready-when`, which a change by hand can spoil.
    pub waits: bool,
    /// Its `for-each` or `enabled` is known only once what it uses exists.
    pub is_gated: bool,
}

/// Under this key a file has each instance written out, for the promises. Joomiz ignores it.
pub const FLAT: &str = "x-flat";

pub const PEERS_NOTE: &str = "${{ environments.peer.outputs.NOTE }}";

fn name(id: &str) -> &str {
    id.split('[').next().unwrap()
}

/// The expression for the id of a resource's thing.
fn thing_of(id: &str) -> String {
    block_of(id)
        .map_or_else(|| format!("resources.{id}.outputs.id"), |name| format!("modules.m.outputs.{name}"))
}

impl Resource {
    fn settings(&self) -> Json {
        let note = match &self.uses {
            Some(used) if self.zone == 0 => format!("${{{{ {} }}}}", thing_of(used)),
            Some(used) => format!("${{{{ lower({}) }}}}", thing_of(used)),
            None if self.has_secret && self.zone == 0 => "${{ secrets.app.key }}".to_owned(),
            None if self.has_secret => "${{ trimspace(secrets.app.key) }}".to_owned(),
            None if self.reads_the_peer => PEERS_NOTE.to_owned(),
            None => "none".to_owned(),
        };
        json!({"name": self.name, "size": self.size, "zone": self.zone, "note": note})
    }

    /// All but its settings.
    fn entry(&self) -> Json {
        let mut entry = json!({"type": if self.is_keyed { "keyed/thing" } else { "blind/thing" }});
        entry["lifecycle"] =
            json!({"create-before-destroy": self.creates_first, "prevent-destroy": self.is_protected});
        if self.waits {
            entry["lifecycle"]["ready-when"] = json!("self.settings.size < 100");
        }
        if let Some(used) = self.uses.as_ref().filter(|_| self.is_gated) {
            entry["enabled"] = json!(format!("${{{{ {} != \"\" }}}}", thing_of(used)));
        }
        entry
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Model {
    pub resources: BTreeMap<String, Resource>,
    /// The last move only, as the old id and the new one.
    pub moved: Option<(String, String)>,
    pub forgotten: BTreeSet<String>,
    /// The thing's id for each resource.
    pub imports: BTreeMap<String, String>,
    /// The same for imports from a state.
    pub adoptions: BTreeMap<String, String>,
    pub observes: bool,
    /// The name of its only output.
    pub output: Option<String>,
    /// It has further resources, whose references come to more than any file may take.
    pub is_bloated: bool,
}

impl Model {
    pub fn take_out(&mut self, id: &str) -> Option<Resource> {
        self.imports.remove(id);
        self.adoptions.remove(id);
        self.moved.take_if(|(_, new)| new == id);
        for other in self.resources.values_mut() {
            other.uses.take_if(|used| used == id);
        }
        self.resources.remove(id)
    }

    pub fn put(&mut self, id: &str, resource: Resource) {
        self.forgotten.remove(id);
        self.moved.take_if(|(old, _)| old == id);
        self.resources.insert(id.to_owned(), resource);
    }

    pub fn rename(&mut self, old: &str, new: &str) {
        for other in self.resources.values_mut().filter(|it| it.uses.as_deref() == Some(old)) {
            other.uses = Some(new.to_owned());
        }
        let resource = self.take_out(old).unwrap();
        self.put(new, resource);
        self.moved = Some((old.to_owned(), new.to_owned()));
    }

    /// The instances of a loop share all but their settings, and the loop must not lead back to itself.
    pub fn align_loops(&mut self) {
        let mut firsts = BTreeMap::new();
        for (id, it) in &mut self.resources {
            let first = firsts.entry(name(id).to_owned()).or_insert_with(|| it.clone()).clone();
            *it = Resource { name: it.name.clone(), size: it.size, zone: it.zone, ..first };
        }
        for start in firsts.keys() {
            let next = |at: &String| {
                Some(name(self.resources.iter().find(|(id, _)| name(id) == at)?.1.uses.as_ref()?).to_owned())
            };
            if std::iter::successors(next(start), next).take(firsts.len()).any(|at| at == *start) {
                self.resources
                    .iter_mut()
                    .filter(|(id, _)| name(id) == start)
                    .for_each(|(_, it)| it.uses = None);
            }
        }
    }

    pub fn module(&self) -> Module {
        let mut module = Module::default();
        for (id, it) in self.resources.iter().filter(|(id, _)| block_of(id).is_some()) {
            let mut entry = it.entry();
            entry["settings"] = it.settings();
            module.add(id, &entry);
        }
        module
    }

    pub fn text(&self) -> String {
        let mut file = json!({"resources": {}, FLAT: {}});
        for (id, it) in &self.resources {
            file[FLAT][id] =
                json!({"settings": it.settings(), "is_protected": it.is_protected, "uses": it.uses});
            if block_of(id).is_some() {
                file["modules"]["m"] = self.module().call();
                continue;
            }
            let entry = &mut file["resources"][name(id)];
            if entry.is_null() {
                *entry = it.entry();
            }
            entry["settings"] = it.settings();
            if let Some(key) = id.parse::<ResourceId>().unwrap().key() {
                entry["for-each"][key] = entry["settings"].take();
                entry["settings"] = json!("${{ each.value }}");
            }
        }
        let adoptions = self
            .adoptions
            .iter()
            .map(|(to, id)| json!({"to": to, "from": format!("thing.{id}"), "state": location(id)}));
        let lists: [(_, Vec<_>); 3] = [
            ("moved", self.moved.iter().map(|(from, to)| json!({"from": from, "to": to})).collect()),
            ("removed", self.forgotten.iter().map(|id| json!({"from": id, "destroy": false})).collect()),
            (
                "imports",
                self.imports.iter().map(|(to, id)| json!({"to": to, "id": id})).chain(adoptions).collect(),
            ),
        ];
        for (key, list) in lists.into_iter().filter(|(_, list)| !list.is_empty()) {
            file[key] = list.into();
        }
        if self.observes {
            file["observe"] = json!({"old": {"state": location(OBSERVED)}});
        }
        if let Some(name) = &self.output {
            file["outputs"] = json!({name: "fixed"});
        }
        for n in (0..8).filter(|_| self.is_bloated) {
            let note = match n {
                0 => "x".repeat(100),
                _ => format!("${{{{ resources.z{}.settings.note }}}}", n - 1).repeat(4),
            };
            file["resources"][format!("z{n}")] = json!({"type": "keyed/thing", "settings": {"note": note}});
        }
        file.to_string()
    }
}

/// The file of the second Environment.
#[derive(Default)]
pub struct Peer {
    pub note: u16,
    /// It uses the outputs of the first.
    pub consumes: bool,
    /// It is invalid, and so not Ready.
    pub is_broken: bool,
}

impl Peer {
    pub fn spec(&self) -> Json {
        let mut file = json!({"resources": {}, "outputs": {"NOTE": format!("peer-{}", self.note)}});
        if self.consumes {
            file["outputs"]["ALL"] = json!("${{ environments.test.outputs }}");
        }
        if self.is_broken {
            file["typo"] = json!(1);
        }
        json!({"joomizYaml": file.to_string(), "interval": "10m"})
    }
}
