//! Reality in a file's words, for `joomiz absorb` and `joomiz import`.

use std::collections::BTreeSet;

use futures::future::join_all;

use super::dependencies::recorded_dependencies;
use super::import::{Freshness, Holders};
use super::propose::Subject;
use super::{Context, Reality};
use crate::config::Correction;
use crate::expr::Resolved;
use crate::model::{ResourceId, TypeName};
use crate::plan::{Drift, DriftState};
use crate::provisioner::{Error, Need, Purpose, Unserved};
use crate::record::{Entry, Intent, Record, Traits};
use crate::value::{Matching, Path, PathStep, Shape, Value};

const FILLED: &str = "another resource fills this in, and the two would fight if the file set it here; \
    put the change into that resource, and accept the rest with `joomiz apply --refresh-only`";

/// What a file has to say so that it agrees with reality, in each setting that has drifted or whose
/// drift was accepted.
pub async fn corrections(
    context: &Context,
    record: &Record,
    reality: &Reality,
    drift: &Drift,
) -> Vec<Correction> {
    let drifted = drift.differing().filter_map(|(id, _)| record.resources.get(id));
    let filling = drifted.filter(|entry| context.directory.settles_late(&entry.intended.provisioner));
    let used_by_drifted: BTreeSet<_> = filling.flat_map(|entry| &entry.intended.traits.depends_on).collect();
    let all = record.resources.iter().map(async |(id, entry)| {
        let refusal = |why: String| {
            vec![Correction {
                id: id.clone(),
                path: Path::default(),
                real: Err(why),
                items: Vec::new(),
                shifted: None,
            }]
        };
        match drift.0.get(id).map(|it| &it.state) {
            Some(DriftState::Absent) => {
                refusal("it is absent; take it out of the file if that is meant".to_owned())
            }
            Some(DriftState::Unchecked(reason)) => refusal(format!("it is unchecked: {reason}")),
            Some(DriftState::Changed { settings, .. }) => {
                let paths = settings.iter().map(|it| it.path.clone()).collect();
                of_one(context, record, id, entry, reality, paths, used_by_drifted.contains(id)).await
            }
            None => of_one(context, record, id, entry, reality, Vec::new(), false).await,
        }
    });
    join_all(all).await.concat()
}

/// `may_echo` says that a resource which uses this one has drifted too, so the same change may show in both.
async fn of_one(
    context: &Context,
    record: &Record,
    id: &ResourceId,
    entry: &Entry,
    reality: &Reality,
    mut paths: Vec<Path>,
    may_echo: bool,
) -> Vec<Correction> {
    let (Some(served), Some(real)) = (reality.served.get(id), reality.object(id)) else {
        return Vec::new();
    };
    let shape = &served.schema.settings;
    let settings = &served.schema.as_written(&real.settings);
    let dependencies =
        &recorded_dependencies(record, served, &entry.intended.traits.depends_on.iter().collect());
    let subject = Subject { dependencies, ..Subject::new(context, id, served, &entry.intended) };
    if !entry.adopted.is_empty()
        && let Ok(planned) = subject.plan_update(entry, real).await
    {
        let undone =
            subject.differences(&real.settings, &planned).into_iter().filter(|it| it.after.is_known());
        paths
            .extend(undone.map(|it| it.path).filter(|path| entry.adopted.iter().any(|it| it.overlaps(path))));
    }
    // An item that has gone is taken out as a whole, and so is a map where an empty one means something.
    for path in &mut paths {
        *path = served.schema.written_path(path.clone());
        let is_whole = |outer: &Path| {
            matches!(outer.last(), Some(PathStep::Index(_))) || *shape.at(outer) == Shape::Exact
        };
        let mut outer = (1..=path.len()).map(|length| path[..length].iter().cloned().collect::<Path>());
        let gone = outer.find(|outer| is_whole(outer) && !settings.has(outer));
        *path = gone.unwrap_or(path.clone());
    }
    paths.retain(|path| !path.is_within_any(entry.intended.ignored()));
    paths.sort();
    paths.dedup();
    if paths.is_empty() {
        return Vec::new();
    }
    // The backend knows which real values a file may not have.
    let writable = paths.iter().filter(|path| shape.accepts(path));
    let intended = entry.intended.with_config(entry.intended.config.clone().keeping(writable, settings));
    let problems = match (Subject { intended: &intended, ..subject }).plan_update(entry, real).await {
        Err(Error::Rejected(problems)) => problems,
        _ => Vec::new(),
    };
    let correction = |path: Path| {
        let value = settings.get(&path).unwrap_or_default();
        let is_secret = value.holds_sensitive()
            || entry.object.settings.get(&path).is_some_and(|it| it.holds_sensitive());
        let setting: Path = path.iter().take(1).cloned().collect();
        let is_block = settings.get(&setting).is_some_and(|it| !it.items().is_empty());
        let is_deprecated = served.schema.deprecated.contains(&setting.to_string());
        let is_anothers = entry.filled.contains(&setting)
            || may_echo && (is_block || is_deprecated) && !entry.intended.config.has(&setting);
        let real = match problems.iter().find(|it| !it.path.is_empty() && it.path.overlaps(&path)) {
            _ if !shape.accepts(&path) => Err("no file can set this".to_owned()),
            _ if is_anothers => Err(FILLED.to_owned()),
            _ if is_secret => Err("it is sensitive".to_owned()),
            Some(problem) => Err(format!(
                "a file can't have the real value: {}",
                context.explain(&Error::Permanent(problem.message.clone()))
            )),
            None => Ok(value.reveal_json()),
        };
        let sides =
            |item: Path| [&entry.intended.config, settings].map(|it| it.get(&item).unwrap_or_default());
        let items =
            items_on(&path).map(|item| sides(item).iter().flat_map(Correction::features).collect()).collect();
        let list_of = |item: Path| item[..item.len() - 1].iter().cloned().collect::<Path>();
        let shifted = items_on(&path).map(list_of).find(|list| {
            let [old, new] = sides(list.clone());
            Matching::of_items(old.items(), new.items()).has_moves()
        });
        Correction { id: id.clone(), path, real, items, shifted }
    };
    paths.into_iter().map(correction).collect()
}

/// The path of each item of a list that `path` leads to or through.
fn items_on(path: &Path) -> impl Iterator<Item = Path> {
    (0..path.len())
        .filter(|at| matches!(path[*at], PathStep::Index(_)))
        .map(|at| path[..=at].iter().cloned().collect())
}

/// The settings of an object that is yet to be imported, and the paths of the sensitive ones, which are left out.
pub async fn draft(
    context: &Context,
    record: &Record,
    type_name: &TypeName,
    external_id: &str,
) -> Result<(Value, Vec<Path>), Error> {
    let served = context
        .directory
        .serving(
            &context.caller,
            Need { type_name, purpose: Purpose::Resource, requirement: &Default::default() },
        )
        .await
        .map_err(|why| match why {
            Unserved::Invalid(message) => Error::Permanent(message),
            Unserved::Unavailable(error) => error,
        })?;
    let nothing = Resolved { value: Value::Null, secrets: Vec::new() };
    let id = "imported".parse().expect("a valid id");
    let intended = Intent::new(&served.binding, nothing, Traits::default());
    let subject = Subject::new(context, &id, &served, &intended);
    let holders = Holders::ask(context, record, &BTreeSet::new(), Freshness::Recent).await?;
    let entry = subject.import(external_id, &holders).await?;
    let mut secrets = Vec::new();
    let mut settings = writable(
        &served.schema.as_written(&entry.object.settings),
        &served.schema.settings,
        &Path::default(),
        &mut secrets,
    );
    // Providers report settings that exclude each other, and defaults that they would refuse.
    for _ in 0..settings.entries().len() {
        let intended = intended.with_config(settings.clone());
        let Err(Error::Rejected(problems)) =
            (Subject { intended: &intended, ..subject }).plan_update(&entry, &entry.object).await
        else {
            break;
        };
        let refused =
            problems.into_iter().map(|it| it.path).filter(|path| !path.is_empty() && settings.has(path));
        let Some(path) = refused.max() else { break };
        settings = settings.keeping([&path], &Value::Null);
    }
    // A deprecated setting mostly has a type of its own by now, with which it would fight.
    for path in served
        .schema
        .deprecated
        .iter()
        .map(|name| Path::of([name]))
        .filter(|path| entry.object.settings.has(path))
    {
        let intended = intended.with_config(settings.clone().keeping([&path], &Value::Null));
        let without = Subject { intended: &intended, ..subject };
        if let Ok(planned) = without.plan_update(&entry, &entry.object).await
            && !without.differences(&entry.object.settings, &planned).iter().any(|it| it.path.overlaps(&path))
        {
            settings = intended.config;
        }
    }
    Ok((settings, secrets))
}

fn writable(value: &Value, shape: &Shape, path: &Path, secrets: &mut Vec<Path>) -> Value {
    match value {
        Value::Sensitive(_) => {
            secrets.push(path.clone());
            Value::Null
        }
        Value::Map(map) => {
            let accepted = map.iter().filter(|(key, _)| shape.accepts(&[key.as_str().into()]));
            let parts = accepted
                .map(|(key, it)| (key, writable(it, shape.field(key), &path.child(key.as_str()), secrets)));
            // To a backend without a schema, an empty map may mean something.
            let says_nothing = |key: &str, it: &Value| {
                !matches!(shape.field(key), Shape::Any | Shape::Exact)
                    && [Value::List(Vec::new()), Value::Map(Default::default())].contains(it)
            };
            Value::map(parts.filter(|(key, it)| !it.is_null() && !says_nothing(key, it)))
        }
        Value::List(items) => Value::List(
            (0..)
                .zip(items)
                .map(|(n, it): (usize, _)| writable(it, shape.item(), &path.child(n), secrets))
                .collect(),
        ),
        other => other.clone(),
    }
}
