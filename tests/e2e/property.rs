//! Over random files, edits, drift and failures: an apply does what its plan showed, and after one
//! that succeeded the plan is empty.

use std::collections::{BTreeMap, BTreeSet};

use rand::prelude::*;
use serde_json::{Value, json};

use crate::support::*;

const SEEDS: u64 = 6;
const ROUNDS: usize = 12;

/// A resource keeps its number through every move, and its objects carry that as a tag.
#[derive(Default)]
struct Model {
    resources: BTreeMap<u32, Resource>,
    moved: Vec<Value>,
    removed: Vec<Value>,
    imports: Vec<Value>,
    count: u32,
}

struct Resource {
    version: u32,
    settings: Value,
    lifecycle: Value,
    /// An earlier resource that it refers to, and whether that is as a trigger.
    uses: Option<(u32, bool)>,
}

impl Model {
    fn id(&self, number: u32) -> String {
        format!("r{number}_{}", self.resources[&number].version)
    }

    fn file(&self) -> String {
        let resources = self.resources.iter().map(|(number, it)| {
            let (mut settings, mut lifecycle) = (it.settings.clone(), it.lifecycle.clone());
            match it.uses.filter(|(used, _)| self.resources.contains_key(used)) {
                Some((used, true)) => {
                    lifecycle["replace-triggered-by"] =
                        json!([format!("resources.{}.outputs.url", self.id(used))])
                }
                Some((used, false)) => {
                    settings["note"] = format!("${{{{ resources.{}.outputs.url }}}}", self.id(used)).into()
                }
                None => {}
            }
            (self.id(*number), json!({"type": "mock/queue", "settings": settings, "lifecycle": lifecycle}))
        });
        json!({"resources": Value::from_iter(resources), "moved": self.moved, "removed": self.removed, "imports": self.imports}).to_string()
    }

    fn add(&mut self, rng: &mut StdRng, mock: &Mock) {
        self.count += 1;
        let (number, settings) = (self.count, json!({"size": 1, "tags": {"number": self.count.to_string()}}));
        let uses = self.resources.keys().choose(rng).map(|used| (*used, rng.random_bool(0.3)));
        if rng.random_bool(0.3) {
            mock.put_by_hand(
                &format!("q-{number}"),
                Some(json!({"size": rng.random_range(1..3), "retention": 30, "tags": settings["tags"]})),
            );
            self.imports.push(json!({"to": format!("r{number}_0"), "id": format!("q-{number}")}));
        }
        self.resources.insert(number, Resource { version: 0, settings, lifecycle: json!({}), uses });
    }

    fn edit(&mut self, rng: &mut StdRng, mock: &Mock) {
        let Some(&number) = self.resources.keys().choose(rng).filter(|_| self.resources.len() > 2) else {
            return self.add(rng, mock);
        };
        let (id, it) = (self.id(number), self.resources.get_mut(&number).unwrap());
        match rng.random_range(0..10) {
            0 => self.add(rng, mock),
            1 => it.settings["size"] = json!([Some(2), Some(3), None].choose(rng)),
            2 => it.settings["tags"]["team"] = json!([Some("a"), Some("b"), None].choose(rng)),
            3 => it.settings["note"] = json!([Some("a"), Some("b"), None].choose(rng)),
            4 | 5 => it.settings["region"] = json!(["eu", "us", "ap"].choose(rng)),
            6 => it.lifecycle["create-before-destroy"] = json!(rng.random_bool(0.8)),
            7 => {
                it.lifecycle["ignore-changes"] =
                    json!([&["size"][..], &["note", "retention"], &[]].choose(rng))
            }
            8 => {
                it.version += 1;
                self.moved.push(json!({"from": id, "to": self.id(number)}));
            }
            _ => {
                self.resources.remove(&number);
                self.removed.push(json!({"from": id, "destroy": rng.random_bool(0.7)}));
            }
        }
    }
}

fn drift(rng: &mut StdRng, mock: &Mock) {
    let mut all: Vec<_> = mock.snapshot().into_iter().collect();
    // External ids are random, and would make the run differ from its seed's last one.
    all.sort_by_key(|(_, settings)| settings["tags"].to_string());
    let Some((id, mut settings)) = all.choose(rng).cloned() else { return };
    match rng.random_range(0..5) {
        0 if !id.starts_with("q-") => return mock.put_by_hand(&id, None),
        1 => settings["retention"] = json!(rng.random_range(8..99)),
        2 => settings["note"] = json!("by hand"),
        3 => settings["tags"]["owner"] = json!("somebody"),
        _ => settings["size"] = json!(rng.random_range(4..9)),
    }
    mock.put_by_hand(&id, Some(settings));
}

/// Each leaf as a plan would spell it.
fn leaves(settings: &Value) -> BTreeMap<String, String> {
    let tags = settings["tags"]
        .as_object()
        .into_iter()
        .flatten()
        .map(|(key, it)| (format!("tags.{key}"), it.to_string()));
    let others = settings.as_object().unwrap().iter().filter(|(key, _)| *key != "tags");
    others.map(|(key, it)| (key.clone(), it.to_string())).chain(tags).collect()
}

type Snapshot = BTreeMap<String, Value>;

fn check(plan: &Value, before: &Snapshot, after: &Snapshot, has_succeeded: bool) -> Result<(), String> {
    let ensure = |holds: bool, what: String| holds.then_some(()).ok_or(what);
    let changes = plan["changes"].as_array().unwrap();
    let shown = |settings: &Value, actions: &[&str]| {
        let prefix = format!("r{}_", settings["tags"]["number"].as_str().unwrap());
        let is_it = |it: &&Value| {
            it["id"].as_str().unwrap().starts_with(&prefix)
                && actions.iter().any(|action| it["action"] == *action)
        };
        changes.iter().find(is_it).ok_or(format!("the plan has no {actions:?} of {prefix}"))
    };
    let mut done = Vec::new();
    for id in before
        .keys()
        .chain(after.keys())
        .filter(|id| before.get(*id) != after.get(*id))
        .collect::<BTreeSet<_>>()
    {
        let (change, old, new) = match (before.get(id), after.get(id)) {
            (Some(old), None) => {
                done.push((shown(old, &["delete", "replace"])?["id"].to_string(), "deleted"));
                continue;
            }
            (None, Some(new)) => (shown(new, &["create", "replace"])?, None, leaves(new)),
            (old, new) => (shown(new.unwrap(), &["update"])?, old.map(leaves), leaves(new.unwrap())),
        };
        done.push((change["id"].to_string(), "put"));
        let lines = change["settings"].as_array().cloned().unwrap_or_default();
        for path in old
            .iter()
            .flat_map(|old| old.keys().chain(new.keys()).filter(|path| old.get(*path) != new.get(*path)))
        {
            ensure(
                lines.iter().any(|it| it["path"] == **path),
                format!("{path} of {} changed unshown", change["id"]),
            )?;
        }
        // What the plan shows as unset or hidden, the service may fill in.
        for line in
            lines.iter().filter(|it| it["after"].as_str().is_some_and(|after| !after.starts_with('(')))
        {
            let now = new.get(line["path"].as_str().unwrap());
            ensure(line["after"] == json!(now), format!("{} has {now:?} against {line}", change["id"]))?;
        }
    }
    let count = |what| done.iter().filter(|(_, it)| *it == what).count();
    let planned = |actions: &[&str]| {
        changes.iter().filter(|it| actions.iter().any(|action| it["action"] == *action)).count()
    };
    let absent = plan["text"].as_str().unwrap().matches("# already absent").count();
    let is_all_done = count("put") == planned(&["create", "update", "replace"])
        && count("deleted") + absent == planned(&["delete", "replace"]);
    ensure(!has_succeeded || is_all_done, format!("only {done:?} was done"))
}

#[test]
fn an_apply_does_what_its_plan_showed_and_leaves_nothing_to_do() {
    let mock = Mock::start();
    let team = Team::new("property").with_mock(&mock).allowing_imports("mock");
    let mut results = BTreeSet::new();
    for seed in 0..std::env::var("PROPERTY_SEEDS").map_or(SEEDS, |seeds| seeds.parse().unwrap()) {
        mock.snapshot().keys().for_each(|id| mock.put_by_hand(id, None));
        let (rng, mut model) =
            (&mut StdRng::seed_from_u64(seed), Model { count: seed as u32 * 100, ..Model::default() });
        let environment = team.environment(&format!("seed-{seed}"), "resources: {}");
        for round in 0..ROUNDS {
            (0..rng.random_range(1..5)).for_each(|_| model.edit(rng, &mock));
            (0..rng.random_range(0..3)).for_each(|_| drift(rng, &mock));
            environment.edit_file(&model.file());
            let mut status = environment.refresh();
            if status["drift"]["acceptId"].is_string() && rng.random_bool(0.25) {
                status = environment.accept();
                assert_eq!(status["drift"]["count"], 0);
            }
            // An edit may well ask an import to replace its object.
            assert!(
                status["phase"] != "Invalid" || status.text().contains("would be replaced at once"),
                "seed {seed}: {}",
                status.text()
            );
            let Some(changes) = status["plan"]["changes"].as_array() else { continue };
            let victim = changes
                .choose(rng)
                .filter(|_| rng.random_bool(0.3))
                .map(|it| format!(" {}", it["id"].as_str().unwrap()));
            let fault: fn(u16, String) -> Fault =
                if rng.random_bool(0.5) { Fault::Reply } else { Fault::ReplyAfter };
            let verb = *["create", "update", "delete", ""].choose(rng).unwrap();
            mock.inject(move |name, _| {
                victim
                    .as_ref()
                    .filter(|it| name.starts_with(verb) && name.ends_with(*it))
                    .map(|_| fault(422, String::new()))
            });

            let before = mock.snapshot();
            let outcome = environment.apply();
            let has_succeeded = outcome["lastApply"]["result"] == "Succeeded";
            let context = format!(
                "seed {seed}, round {round}\n{}\n{}{}{}",
                model.file(),
                status.text(),
                outcome.report(),
                outcome.text()
            );
            assert_eq!(check(&status["plan"], &before, &mock.snapshot(), has_succeeded), Ok(()), "{context}");
            assert!(!has_succeeded || outcome["phase"] == "InSync", "{context}");
            assert!(has_succeeded || outcome.report().contains("422"), "{context}");
            results.extend(
                changes
                    .iter()
                    .map(|it| it["action"].as_str().unwrap().to_owned())
                    .chain([has_succeeded.to_string()]),
            );
            mock.heal();
        }
        environment.delete();
    }
    assert_eq!(
        Vec::from_iter(results),
        ["create", "delete", "false", "forget", "import", "move", "replace", "true", "update"]
    );
}
