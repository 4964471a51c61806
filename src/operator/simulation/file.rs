//! A joomiz.yaml as data, for people to edit.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value as Json, json};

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
    pub creates_first: bool,
    pub is_protected: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Model {
    pub resources: BTreeMap<String, Resource>,
    /// The last move only, as the old id and the new one.
    pub moved: Option<(String, String)>,
    pub forgotten: BTreeSet<String>,
    /// The thing's id for each resource.
    pub imports: BTreeMap<String, String>,
    /// The name of its only output.
    pub output: Option<String>,
    /// It has further resources, whose references come to more than any file may take.
    pub is_bloated: bool,
}

impl Model {
    pub fn take_out(&mut self, id: &str) -> Option<Resource> {
        self.imports.remove(id);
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

    pub fn text(&self) -> String {
        let resource = |it: &Resource| {
            let note = match &it.uses {
                Some(used) => format!("${{{{ resources.{used}.outputs.id }}}}"),
                None if it.has_secret => "${{ secrets.app.key }}".to_owned(),
                None => "none".to_owned(),
            };
            let mut resource = json!({
                "type": if it.is_keyed { "keyed/thing" } else { "blind/thing" },
                "settings": {"name": it.name, "size": it.size, "zone": it.zone, "note": note},
            });
            if it.creates_first || it.is_protected {
                resource["lifecycle"] =
                    json!({"create-before-destroy": it.creates_first, "prevent-destroy": it.is_protected});
            }
            resource
        };
        let mut file =
            json!({"resources": self.resources.iter().map(|(id, it)| (id, resource(it))).collect::<Json>()});
        let lists: [(_, Vec<_>); 3] = [
            ("moved", self.moved.iter().map(|(from, to)| json!({"from": from, "to": to})).collect()),
            ("removed", self.forgotten.iter().map(|id| json!({"from": id, "destroy": false})).collect()),
            ("imports", self.imports.iter().map(|(to, id)| json!({"to": to, "id": id})).collect()),
        ];
        for (key, list) in lists.into_iter().filter(|(_, list)| !list.is_empty()) {
            file[key] = list.into();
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
