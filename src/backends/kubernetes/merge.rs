//! The object that an update leads to.
//!
//! Server-side apply removes only what no other manager owns, so it can't take back what a person added
//! or `kubectl apply` once wrote. This works out the whole new object, which one patch then writes.

use serde_json::Value as Json;

use super::baseline::Baseline;
use super::manifest::is_placeholder;
use super::owners::{Identity, Keys, Owners, Role};
use super::place::Place;
use super::replicas;
use crate::value::{Path, Value};

/// In a Pod's spec the server fills each of these from the other, so neither can change or go alone.
const ACCOUNT_FIELDS: [&str; 2] = ["serviceAccountName", "serviceAccount"];

pub struct Merged {
    pub object: Json,
    pub effects: Effects,
}

/// Paths are those of the real settings.
#[derive(Default)]
pub struct Effects {
    /// Something goes that an apply alone might leave.
    pub needs_patch: bool,
    pub removed: Vec<(Path, Place)>,
    /// What a person changed outside the manifest, with the inherited value that it goes back to.
    pub restored: Vec<(Path, Json)>,
    /// What has left the manifest but stays, with the controller that has taken it over.
    pub kept: Vec<(Path, String)>,
    /// The manifest's empty values that a controller has filled. They are not sent.
    pub placeholders: Vec<Place>,
}

/// The three versions of the settings, in the form in which they are sent. A null in `wanted` is unknown.
#[derive(Clone, Copy)]
pub struct Versions<'a> {
    pub recorded: &'a Json,
    pub real: &'a Json,
    pub wanted: &'a Json,
}

pub fn merge(versions: Versions<'_>, live: &Json, owners: Owners<'_>, baseline: &Baseline) -> Merged {
    let mut object = live.clone();
    let mut effects = Effects::default();
    let root = Spot { path: Path::default(), place: Place::default(), versions, owners, baseline };
    root.merge(&mut object, &mut effects);
    Merged { object, effects }
}

struct Spot<'a> {
    path: Path,
    place: Place,
    versions: Versions<'a>,
    owners: Owners<'a>,
    baseline: &'a Baseline,
}

impl Spot<'_> {
    fn field(&self, name: &str) -> Self {
        let Versions { recorded, real, wanted } = self.versions;
        Self {
            path: self.path.child(name),
            place: self.place.field(name),
            versions: Versions { recorded: &recorded[name], real: &real[name], wanted: &wanted[name] },
            owners: self.owners.field(name),
            baseline: self.baseline,
        }
    }

    fn item(&self, identity: &Identity) -> Self {
        let Versions { recorded, real, wanted } = self.versions;
        let [recorded, real, wanted] = [recorded, real, wanted].map(|list| identity.within(list));
        Self {
            path: self.path.child(identity.position(self.versions.real).unwrap_or_default()),
            place: self.place.item(identity),
            versions: Versions { recorded, real, wanted },
            owners: self.owners.item(identity),
            baseline: self.baseline,
        }
    }

    fn merge(&self, live: &mut Json, effects: &mut Effects) {
        let wanted = self.versions.wanted;
        let name = self.place.last_field().unwrap_or_default();
        if self.owners.is_atomic()
            && is_placeholder(name, self.path.len() == 1, &Value::from(wanted.clone()), &self.owners)
        {
            return effects.placeholders.push(self.place.clone());
        }
        match (live, wanted, self.owners.keys()) {
            (_, Json::Null, _) => {}
            (Json::Object(fields), Json::Object(wanted), _) => {
                let account = fields.get(ACCOUNT_FIELDS[0]).cloned();
                fields.retain(|name, value| {
                    wanted.contains_key(name) || self.field(name).stays(value, effects)
                });
                for name in wanted.keys() {
                    self.field(name).merge(fields.entry(name).or_insert(Json::Null), effects);
                }
                let has_other_account =
                    ACCOUNT_FIELDS.iter().any(|name| fields.get(*name) != account.as_ref());
                if account.is_some() && has_other_account && fields.contains_key("containers") {
                    let is_outdated = |name: &str, value: &Json| {
                        ACCOUNT_FIELDS.contains(&name) && Some(value) == account.as_ref()
                    };
                    fields.retain(|name, value| wanted.contains_key(name) || !is_outdated(name, value));
                    effects.needs_patch = true;
                }
            }
            (Json::Array(items), Json::Array(wanted), Some(keys)) => {
                self.merge_items(items, wanted, &keys, effects)
            }
            (live, wanted, _) => *live = wanted.clone(),
        }
    }

    /// The manifest's items take the places of their live counterparts, in the manifest's order.
    fn merge_items(&self, items: &mut Vec<Json>, wanted: &[Json], keys: &Keys, effects: &mut Effects) {
        let live = Json::Array(std::mem::take(items));
        let mut ours = Vec::new();
        for identity in wanted.iter().filter(|it| !it.is_null()).map(|it| keys.identity(it)) {
            let mut item = identity.within(&live).clone();
            let is_new = item.is_null();
            self.item(&identity).merge(&mut item, effects);
            ours.push((item, is_new));
        }
        let mut ours = ours.into_iter();
        for (at, item) in live.as_array().into_iter().flatten().enumerate() {
            let identity = keys.identity(item);
            let spot = self.item(&identity);
            if spot.versions.wanted.is_null() {
                let mut item = item.clone();
                if spot.stays_whole(&mut item, effects) {
                    items.push(item);
                }
            } else if identity.position(&live) == Some(at) {
                for (item, is_new) in ours.by_ref() {
                    items.push(item);
                    if !is_new {
                        break;
                    }
                }
            } else {
                effects.needs_patch = true;
            }
        }
        items.extend(ours.map(|(item, _)| item));
    }

    /// For a value that the manifest doesn't have. It loses the parts that the real settings show.
    fn stays(&self, live: &mut Json, effects: &mut Effects) -> bool {
        if self.versions.real.is_null() {
            return true;
        }
        let stays = match (live, self.owners.keys()) {
            (Json::Object(fields), _) if !self.owners.is_atomic() => {
                fields.retain(|name, value| self.field(name).stays(value, effects));
                // The defaults within a map of ours go with it.
                let is_ours = self.owners.has(Role::Joomiz);
                fields.keys().any(|name| !is_ours || self.owners.field(name).has_others())
            }
            (Json::Array(items), Some(keys)) => {
                items.retain_mut(|item| self.item(&keys.identity(item)).stays_whole(item, effects));
                !items.is_empty()
            }
            (live, _) => match self.owners.controller() {
                Some(owner)
                    if owner.role == Role::Autoscaler || self.versions.real != self.versions.recorded =>
                {
                    effects.kept.push((self.path.clone(), owner.name.to_owned()));
                    true
                }
                None if self.is_autoscaled()
                    && !self.owners.has_others()
                    && self.versions.real != self.versions.recorded =>
                {
                    effects.kept.push((self.path.clone(), "autoscaler".to_owned()));
                    true
                }
                _ => self.stays_whole(live, effects),
            },
        };
        effects.needs_patch |= !stays;
        stays
    }

    fn is_autoscaled(&self) -> bool {
        self.baseline.is_autoscaled && self.path == replicas::path()
    }

    fn stays_whole(&self, live: &mut Json, effects: &mut Effects) -> bool {
        if self.versions.real.is_null() {
            return true;
        }
        effects.needs_patch = true;
        let inherited = self.baseline.inherited.as_ref().and_then(|it| it.at(&self.place));
        // An autoscaler's old value is no good now, and may be 0.
        let default = self.baseline.defaults.to_restore(&self.place).filter(|_| !self.is_autoscaled());
        let earlier = inherited.or(default);
        match earlier.filter(|_| self.versions.recorded.is_null()) {
            Some(inherited) => {
                *live = inherited.clone();
                effects.restored.push((self.path.clone(), inherited.clone()));
                true
            }
            None => {
                effects.removed.push((self.path.clone(), self.place.clone()));
                false
            }
        }
    }
}

/// The outermost parts of `object` that `manifest` doesn't set.
pub fn unwritten(object: &Json, manifest: &Json, owners: &Owners<'_>, path: &Path) -> Vec<Path> {
    let within = |value: &Json, written: &Json, owners: Owners<'_>, path: Path| match written {
        Json::Null => vec![path],
        _ => unwritten(value, written, &owners, &path),
    };
    match (object, owners.keys()) {
        (Json::Object(fields), _) => (fields.iter())
            .flat_map(|(name, value)| within(value, &manifest[name], owners.field(name), path.child(&**name)))
            .collect(),
        (Json::Array(items), Some(keys)) => (items.iter().enumerate())
            .flat_map(|(at, item)| {
                let identity = keys.identity(item);
                within(item, identity.within(manifest), owners.item(&identity), path.child(at))
            })
            .collect(),
        _ => Vec::new(),
    }
}
