//! A live object as settings: the fields that a file sets, spelled as the file spells them, and what people added.

use globset::GlobSet;
use serde_json::Value as Json;

use super::additions::additions;
use super::baseline::{Baseline, Inherited};
use super::defaults::{Defaults, Evidence};
use super::manifest::{self, is_ordered, is_placeholder, is_secret, secret_marks, wire_form, with_texts};
use super::owners::{Keys, Owners, Role, applied_fields};
use super::place::Place;
use super::quantity::{self, Reading};
use super::replicas::{self, unsigned_scale};
use crate::model::{Authors, Object, State};
use crate::value::text::looks_like_a_name;
use crate::value::{Map, Marks, Path, PathStep, Shape, Value, differences};

/// Reads live objects, knowing which field managers are people.
pub struct Viewer {
    pub people: GlobSet,
}

impl Viewer {
    pub fn owners<'a>(&self, live: &'a Json, baseline: &'a Baseline) -> Owners<'a> {
        Owners::of(live, &self.people, &baseline.fields)
    }

    /// The baseline after `manifest` was applied, and the server answered with `live`. `removed` is what
    /// the update took out.
    pub fn baseline(&self, manifest: &Value, live: &Json, earlier: &Baseline, removed: &[Place]) -> Baseline {
        let with_texts = &*with_texts(live, manifest);
        let owners = Owners::of(with_texts, &self.people, &Json::Null);
        let sent = wire_form(manifest);
        let evidence = Evidence { earlier: &earlier.defaults, removed };
        let defaults = Defaults::of(&sent, live, &owners, evidence);
        let root = Spot::root(&Json::Null, &Json::Null, with_texts, owners, Spelling::Server);
        Baseline {
            uid: live["metadata"]["uid"].clone(),
            sent: manifest.reveal_json(),
            stored: root.view(manifest).reveal_json(),
            fields: applied_fields(with_texts),
            inherited: Some(earlier.inherited.clone().unwrap_or_default().outside(&sent)),
            defaults,
            has_failed: false,
            is_autoscaled: earlier.is_autoscaled,
        }
    }

    /// Takes all that the object has beyond the manifest into the baseline.
    pub fn inherit(&self, manifest: &Value, live: &Json, baseline: &mut Baseline) {
        let manifest = wire_form(manifest);
        let owners = self.owners(live, baseline);
        let mut all = additions(&manifest, live, &owners);
        all.extend(unsigned_scale(&manifest, live, &owners, &baseline.defaults));
        let evidence = Evidence { earlier: &baseline.defaults, removed: &[] };
        let defaults = Defaults::of(&manifest, live, &owners, evidence);
        baseline.inherited = Some(Inherited::of(all));
        baseline.defaults = defaults;
    }

    /// `template` with the live value wherever that means something else.
    pub fn written(&self, template: &Value, live: &Json, baseline: &Baseline) -> Value {
        let live = &*with_texts(live, template);
        let owners = self.owners(live, baseline);
        Spot::root(&baseline.sent, &baseline.stored, live, owners, Spelling::File).view(template)
    }

    /// Whether the object is scaled by somebody unknown, who counts as a person.
    fn has_unsigned_scale(&self, template: &Value, live: &Json, baseline: &Baseline) -> bool {
        let may_be_scaled = live["spec"]["replicas"].is_number() && !template.has(&replicas::path());
        if !may_be_scaled || baseline.is_autoscaled || self.people.is_empty() {
            return false;
        }
        unsigned_scale(&wire_form(template), live, &self.owners(live, baseline), &baseline.defaults).is_some()
    }

    /// What `written` gives, and what people have added.
    pub fn settings(&self, template: &Value, live: &Json, baseline: &Baseline) -> Value {
        let mut settings = self.written(template, live, baseline);
        let owners = self.owners(live, baseline);
        let may_have_additions =
            owners.has(Role::Person) || self.has_unsigned_scale(template, live, baseline);
        let Some(inherited) = baseline.inherited.as_ref().filter(|_| may_have_additions) else {
            return settings;
        };
        let manifest = wire_form(template);
        let mut additions = additions(&manifest, live, &owners);
        additions
            .retain(|it| inherited.at(&it.place).is_some() || !baseline.defaults.has(&it.place, it.value));
        if !baseline.is_autoscaled {
            additions.extend(unsigned_scale(&manifest, live, &owners, &baseline.defaults));
        }
        for addition in additions.into_iter().filter(|it| inherited.is_drift(it)) {
            settings.set(&addition.place.path(&settings.reveal_json()), addition.value.clone().into());
        }
        secret_marks(&settings).put_on(settings)
    }

    /// For each setting in which `real` differs from `recorded`, the other field manager that wrote it last.
    pub fn authors(&self, recorded: &Value, real: &Value, live: &Json) -> Authors {
        let changed = differences(recorded, real, &Shape::Exact);
        if changed.is_empty() {
            return Authors::default();
        }
        let live = with_texts(live, recorded);
        let owners = Owners::of(&live, &self.people, &Json::Null);
        let real = real.reveal_json();
        let author = |path: Path| {
            let owners = owners_at(owners.clone(), &real, &path);
            let name = owners.iter().filter(|it| it.role != Role::Joomiz).max_by_key(|it| it.time)?.name;
            // Whoever edits an object chooses this name freely.
            Some((path, if looks_like_a_name(name) { name } else { "(real text)" }.to_owned()))
        };
        Authors(changed.into_iter().filter_map(|it| author(it.path)).collect())
    }
}

fn owners_at<'a>(owners: Owners<'a>, value: &Json, path: &[PathStep]) -> Owners<'a> {
    match (path, owners.keys()) {
        ([], _) => owners,
        _ if owners.is_atomic() => owners,
        ([PathStep::Key(name), rest @ ..], _) => owners_at(owners.field(name), &value[&**name], rest),
        ([PathStep::Index(at), rest @ ..], Some(keys)) => {
            owners_at(owners.item(&keys.identity(&value[at])), &value[at], rest)
        }
        _ => Owners::default(),
    }
}

pub fn object(settings: Value, mut live: Json, baseline: &Baseline) -> Object {
    if let Some(metadata) = live["metadata"].as_object_mut() {
        metadata.remove("managedFields");
        // This annotation is a copy of the whole object, secrets and all.
        if let Some(annotations) = metadata.get_mut("annotations").and_then(Json::as_object_mut) {
            annotations.remove(manifest::LAST_APPLIED);
        }
    }
    let external_id = manifest::external_id(&live);
    let mut marks = Marks::of([&settings]);
    if is_secret(&settings) {
        marks.add(&Path::of(["data"]));
    }
    Object { external_id, outputs: marks.put_on(live.into()), settings, state: State::holding(baseline) }
}

/// How a view gives a live value that means the same as the template's.
#[derive(Clone, Copy, PartialEq)]
enum Spelling {
    Server,
    File,
}

/// The same place in each of the trees.
#[derive(Clone)]
struct Spot<'a> {
    name: &'a str,
    /// How many maps it is within.
    depth: usize,
    sent: &'a Json,
    stored: &'a Json,
    live: &'a Json,
    owners: Owners<'a>,
    reading: Reading,
    /// Within a value that one manager owns as a whole, so that an apply replaces all of it.
    is_atomic: bool,
    spelling: Spelling,
}

impl<'a> Spot<'a> {
    fn root(
        sent: &'a Json,
        stored: &'a Json,
        live: &'a Json,
        owners: Owners<'a>,
        spelling: Spelling,
    ) -> Self {
        Self {
            name: "",
            depth: 0,
            sent,
            stored,
            live,
            owners,
            reading: Reading::Plain,
            is_atomic: false,
            spelling,
        }
    }

    fn view(&self, template: &'a Value) -> Value {
        let was_stored = self.spelling == Spelling::Server || !self.stored.is_null();
        let viewed = match (template.reveal(), self.live) {
            _ if is_placeholder(self.name, self.depth == 1, template, &self.owners) => template.clone(),
            (Value::Map(_), Json::Null) if was_stored => Value::Null,
            (Value::Map(map), Json::Object(_) | Json::Null) => self.entries(map),
            (Value::List(items), Json::Array(live)) => Value::List(match self.owners.keys() {
                Some(keys) => self.keyed_items(items, &keys),
                None => self.placed_items(items, live),
            }),
            (template, live) => self.scalar(template, live),
        };
        viewed.sensitive_if(template.is_sensitive())
    }

    fn entries(&self, map: &'a Map) -> Value {
        let is_atomic = self.is_atomic || self.owners.is_atomic();
        let own = map.iter().map(|(name, part)| {
            let spot = Spot {
                name,
                depth: self.depth + 1,
                sent: &self.sent[name],
                stored: &self.stored[name],
                live: &self.live[name],
                owners: self.owners.field(name),
                reading: self.reading.under(name),
                is_atomic,
                spelling: self.spelling,
            };
            (name, spot.view(part))
        });
        // In an atomic value, an added key is drift, unless the server filled it in at the last apply.
        let is_added = |(name, live): &(&String, &Json)| {
            is_atomic && !map.contains_key(*name) && **live != self.stored[*name]
        };
        let added = self.live.as_object().into_iter().flatten().filter(is_added);
        Value::map(own.chain(added.map(|(name, live)| (name, live.clone().into()))))
    }

    fn scalar(&self, template: &Value, live: &Json) -> Value {
        if self.spelling == Spelling::Server {
            return live.clone().into();
        }
        // While the server holds what it stored at the apply, it holds what was sent. But one number or
        // boolean is never a spelling of another.
        let is_another_value = match (self.sent, live) {
            (Json::Number(sent), Json::Number(live)) => sent.as_f64() != live.as_f64(),
            (Json::Bool(sent), Json::Bool(live)) => sent != live,
            _ => false,
        };
        let is_as_sent = live == self.stored && !self.sent.is_null() && !is_another_value;
        let meant = Value::from(if is_as_sent { self.sent } else { live }.clone());
        let is_same = self.reading == Reading::Quantities && quantity::are_equal(template, &meant);
        if is_same { template.clone() } else { meant }
    }

    /// Others may add to a list with keys. An item that is gone leaves a gap.
    fn keyed_items(&self, items: &'a [Value], keys: &Keys) -> Vec<Value> {
        let view = |item: &'a Value| {
            let identity = keys.identity(&item.reveal_json());
            let Some(at) = identity.position(self.live) else { return (None, Value::Null) };
            let spot = Spot {
                sent: identity.within(self.sent),
                stored: identity.within(self.stored),
                live: &self.live[at],
                owners: self.owners.item(&identity),
                ..self.clone()
            };
            (Some(at), spot.view(item))
        };
        let mut viewed: Vec<_> = items.iter().map(view).collect();
        if is_ordered(self.name) {
            let mut present: Vec<_> = viewed.iter().filter(|(at, _)| at.is_some()).cloned().collect();
            present.sort_by_key(|(at, _)| *at);
            for (slot, item) in viewed.iter_mut().filter(|(at, _)| at.is_some()).zip(present) {
                *slot = item;
            }
        }
        viewed.into_iter().map(|(_, item)| item).collect()
    }

    /// A list without keys is ours as a whole.
    fn placed_items(&self, items: &'a [Value], live: &[Json]) -> Vec<Value> {
        let view = |(at, item): (usize, &'a Value)| {
            let spot = Spot {
                sent: &self.sent[at],
                stored: &self.stored[at],
                live: &self.live[at],
                owners: Owners::default(),
                is_atomic: true,
                ..self.clone()
            };
            if spot.live.is_null() && !spot.stored.is_null() { Value::Null } else { spot.view(item) }
        };
        let mut viewed: Vec<_> = items.iter().enumerate().map(view).collect();
        let rest = live.get(items.len()..).unwrap_or_default();
        let is_from_the_server = self.stored.as_array().and_then(|it| it.get(items.len()..)) == Some(rest)
            && self.sent[items.len()].is_null();
        if !is_from_the_server {
            viewed.extend(rest.iter().cloned().map(Value::from));
        }
        viewed
    }
}
