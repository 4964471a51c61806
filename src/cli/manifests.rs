//! Planning many Environments from files on the user's disk.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use futures::StreamExt;

use super::candidate::{self, Options, Shown};
use super::{Error, local};
use crate::client::{Remote, Selection};
use crate::config::Source;
use crate::model::EnvironmentId;

/// The operator answers no more of one namespace at a time, and the wait for each is limited.
const AT_ONCE: usize = 4;

/// An Environment that has no plan, and why.
pub type Failure = (EnvironmentId, String);

type Candidate<'a> = (EnvironmentId, &'a Path, Source);

/// With a `selection`, the one file is planned for each Environment in that.
pub async fn plan_all(
    remote: &Remote,
    paths: &[PathBuf],
    selection: Option<&Selection>,
    options: &Options<'_>,
) -> Result<(Vec<Shown>, Vec<Failure>), Error> {
    let texts: Vec<_> = paths.iter().map(|path| local::read(path)).collect::<Result<_, _>>()?;
    let candidates = match (selection, paths, &texts[..]) {
        (None, ..) => in_manifests(remote, paths, &texts)?,
        (Some(selection), [path], [text]) if Source::all(text).iter().all(|it| it.name.is_none()) => {
            let selected = remote.select(selection).await?;
            selected.iter().map(|it| (it.id(), path.as_path(), Source::pick(text, &it.id()))).collect()
        }
        _ => return Err("-l and -A go with one joomiz.yaml; manifests name their own Environments".into()),
    };
    if candidates.is_empty() {
        return Err("there is no Environment to plan".into());
    }
    let plan = async |(id, path, source): Candidate<'_>| {
        let planned = candidate::plan(&remote.within(&id.namespace), &id.name, path, source, options).await;
        planned.map_err(|error| (id, super::message(&error)))
    };
    let results = futures::stream::iter(candidates).map(plan).buffered(AT_ONCE).collect::<Vec<_>>();
    // Each Preview that is under way hears of the interrupt too, but the next would start all the same.
    let results = tokio::select! {
        biased;
        results = results => results,
        _ = tokio::signal::ctrl_c() => return Err("interrupted".into()),
    };
    let mut shown = Vec::new();
    let mut failures = Vec::new();
    for result in results {
        match result {
            Ok(it) => shown.push(it),
            Err(it) => failures.push(it),
        }
    }
    Ok((shown, failures))
}

fn in_manifests<'a>(
    remote: &Remote,
    paths: &'a [PathBuf],
    texts: &[String],
) -> Result<Vec<Candidate<'a>>, Error> {
    let mut candidates = Vec::new();
    let mut seen = BTreeSet::new();
    for (path, text) in paths.iter().zip(texts) {
        for mut source in Source::all(text) {
            let Some(name) = source.name.clone() else {
                // Other manifests, such as a ConfigMap's, may be there for an Environment in another file.
                if source.blueprint.text().is_empty() && paths.len() > 1 {
                    continue;
                }
                local::check(path, &source.place(source.blueprint.errors()))?;
                return Err(format!(
                    "{} names no Environment; give its name, or pick some with -l",
                    path.display()
                )
                .into());
            };
            let id = EnvironmentId::new(source.namespace.as_deref().unwrap_or(&remote.namespace), &name);
            if !seen.insert(id.clone()) {
                return Err(format!("the Environment {id} is among the manifests more than once").into());
            }
            if source.missing_config_map.is_some() && paths.len() > 1 {
                source = Source::pick(&texts.join("\n---\n"), &id);
            }
            candidates.push((id, path.as_path(), source));
        }
    }
    Ok(candidates)
}
