//! One update of a live object: what is sent for it, and what that does beyond the manifest.

use serde_json::{Value as Json, json};

use super::address::Location;
use super::api::{Answer, Api, Run};
use super::baseline::Baseline;
use super::manifest::{self, is_secret, secret_marks, wire_form};
use super::merge::{Effects, Merged, Versions, merge, unwritten};
use super::place::{self, Place};
use super::replicas;
use super::view::Viewer;
use crate::model::Remark;
use crate::provisioner::{Caller, Current};
use crate::value::text::looks_like_a_name;
use crate::value::{Difference, Path, PathStep, Value};

pub struct Update<'a> {
    api: &'a Api,
    caller: &'a Caller,
    pub location: Location,
    real: &'a Value,
    pub live: Json,
    /// What is applied.
    pub body: Json,
    /// The whole object afterwards.
    merged: Json,
    effects: Effects,
    /// The parts of `merged` that no manifest sets, and that could be in the way.
    pub unwritten: Vec<Path>,
}

impl<'a> Update<'a> {
    pub fn new(
        (api, viewer): (&'a Api, &Viewer),
        caller: &'a Caller,
        (location, live): (Location, Json),
        manifest: &Value,
        current: Current<'a>,
    ) -> Self {
        let baseline: Baseline = current.real.held().unwrap_or_default();
        let mut body = manifest::body(manifest, &location, current.recorded.key);
        let versions = Versions {
            recorded: &wire_form(&current.recorded.object.settings),
            real: &wire_form(&current.real.settings),
            wanted: &body,
        };
        let owners = viewer.owners(&live, &baseline);
        let Merged { object: merged, effects } = merge(versions, &live, owners.clone(), &baseline);
        let mut unwritten = unwritten(&merged, &body, &owners, &Path::default());
        let is_content = |path: &Path| path.len() > 1 && !path.starts_with(&Path::of(["metadata"]));
        unwritten.retain(|path| is_content(path) && !place::get(&merged, path).is_null());
        for placeholder in &effects.placeholders {
            let path = placeholder.path(&body);
            place::remove(&mut body, &path);
        }
        replicas::claim(&mut body, &merged, &owners);
        Self { api, caller, location, real: &current.real.settings, live, body, merged, effects, unwritten }
    }

    /// A dry run, in which `cleared` is taken out as well.
    pub async fn rehearse(&self, cleared: &[Path]) -> Answer<Json> {
        if self.effects.needs_patch || !cleared.is_empty() {
            self.api.patch(self.caller, &self.location, &self.patch(cleared).into(), Run::Dry).await
        } else {
            self.api.apply(self.caller, &self.location, &self.body, Run::Dry).await
        }
    }

    /// The patch makes the whole change at once. The apply after it only takes over the fields.
    pub async fn carry_out(&self, cleared: &[Difference]) -> Answer<Json> {
        let is_in_the_way = |it: &&Difference| {
            it.after.is_null() && *place::get(&self.merged, &it.path) == it.before.reveal_json()
        };
        let cleared: Vec<_> = cleared.iter().filter(is_in_the_way).map(|it| it.path.clone()).collect();
        if self.effects.needs_patch || !cleared.is_empty() {
            let mut patch = self.patch(&cleared);
            let version = &self.live["metadata"]["resourceVersion"];
            patch.push(json!({"op": "add", "path": "/metadata/resourceVersion", "value": version}));
            if let Err(refusal) =
                self.api.patch(self.caller, &self.location, &patch.into(), Run::Real).await?
            {
                return Ok(Err(refusal));
            }
        }
        self.api.apply(self.caller, &self.location, &self.body, Run::Real).await
    }

    fn patch(&self, cleared: &[Path]) -> Vec<Json> {
        let mut target = self.merged.clone();
        let mut cleared = cleared.to_vec();
        cleared.sort();
        for path in cleared.iter().rev() {
            place::remove(&mut target, path);
        }
        let mut patch = operations("", &self.live, &target);
        patch.retain(|it| it["path"] != "/metadata");
        patch.extend(operations("/metadata", &self.live["metadata"], &target["metadata"]));
        patch
    }

    /// The path among the real settings, which have a Secret's `data` as the file writes it.
    fn setting(&self, path: &Path) -> Path {
        match &path[..] {
            [_, key] if is_secret(self.real) && !self.real.has(path) => {
                Path::of(["stringData"]).child(key.clone())
            }
            _ => path.clone(),
        }
    }

    pub fn removed(&self) -> Vec<Place> {
        self.effects.removed.iter().map(|(_, place)| place.clone()).collect()
    }

    /// The settings that leave the manifest and are not removed. `result` is the answer to a dry run.
    pub fn not_removed(&self, result: &Json) -> Vec<Path> {
        let restored = self.effects.restored.iter().map(|(path, _)| path);
        let kept = self.effects.kept.iter().map(|(path, _)| path);
        let is_refilled = |place: &Place| place.within(&self.live) == place.within(result);
        let refilled =
            self.effects.removed.iter().filter(|(_, place)| is_refilled(place)).map(|(path, _)| path);
        restored.chain(kept).chain(refilled).map(|path| self.setting(path)).collect()
    }

    /// What changes outside the manifest.
    pub fn side_effects(&self, cleared: &[Path]) -> Vec<Difference> {
        let restored = self.effects.restored.iter().map(|(path, inherited)| {
            let before = self.real.get(path).unwrap_or_default();
            let after = Value::from(inherited.clone()).sensitive_if(before.holds_sensitive());
            Difference { path: path.clone(), before, after, in_set: false }
        });
        let merged = secret_marks(self.real).put_on(self.merged.clone().into());
        let cleared = cleared.iter().map(|path| Difference {
            path: path.clone(),
            before: merged.get(path).unwrap_or_default(),
            after: Value::Null,
            in_set: false,
        });
        restored.chain(cleared).collect()
    }

    /// What becomes of the settings that leave the manifest. `result` is the answer to a dry run.
    pub fn remarks(&self, result: &Json) -> Vec<Remark> {
        let kept = self.effects.kept.iter().map(|(path, manager)| {
            let manager = if looks_like_a_name(manager) { manager } else { "a controller" };
            Remark { path: self.setting(path), text: format!("stays as it is, since {manager} manages it") }
        });
        let refilled = self.effects.removed.iter().filter_map(|(path, place)| {
            let is_secret = self.real.get(path).is_some_and(|it| it.holds_sensitive());
            let (before, after) = (place.within(&self.live), place.within(result));
            let text = match after {
                _ if before == after => "stays as it is, since the API server fills it in".to_owned(),
                _ if Value::from(after.clone()).is_empty() || is_secret => return None,
                Json::Number(_) | Json::Bool(_) => format!("falls back to {after}"),
                _ if matches!(path.last(), Some(PathStep::Key(_))) => "falls back to its default".to_owned(),
                _ => return None,
            };
            Some(Remark { path: self.setting(path), text })
        });
        kept.chain(refilled).collect()
    }
}

/// The JSON patch that gives the map at `pointer` the fields of `new`.
pub fn operations(pointer: &str, old: &Json, new: &Json) -> Vec<Json> {
    let path = |name: &str| format!("{pointer}/{}", name.replace('~', "~0").replace('/', "~1"));
    let gone = old.as_object().into_iter().flatten().filter(|(name, _)| new.get(name).is_none());
    let changed = new.as_object().into_iter().flatten().filter(|(name, value)| old[*name] != **value);
    let removals = gone.map(|(name, _)| json!({"op": "remove", "path": path(name)}));
    removals
        .chain(changed.map(|(name, value)| json!({"op": "add", "path": path(name), "value": value})))
        .collect()
}
