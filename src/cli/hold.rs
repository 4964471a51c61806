use std::collections::BTreeSet;

use backon::{ConstantBuilder, Retryable};
use kube::ResourceExt;

use super::Error;
use super::output::print_lines;
use crate::api::{HOLD, held_ids};
use crate::client::Remote;
use crate::model::ResourceId;
use crate::value::text::{hint, mention};

#[derive(clap::Args)]
pub struct Args {
    /// The Environment's name
    environment: String,
    /// The resources' ids
    #[arg(required = true, value_name = "ID")]
    ids: Vec<String>,
}

pub async fn run(remote: &Remote, args: &Args, is_hold: bool) -> Result<(), Error> {
    // Every write of the status changes the resourceVersion too, so conflicts are common.
    let backoff = ConstantBuilder::new().with_delay(std::time::Duration::from_millis(50)).with_max_times(20);
    let is_conflict =
        |error: &Error| matches!(error.downcast_ref(), Some(kube::Error::Api(status)) if status.code == 409);
    let held = (|| edit(remote, args, is_hold)).retry(backoff).when(is_conflict).await?;
    print_lines(&format!("on hold in {}: {}", args.environment, held.as_deref().unwrap_or("nothing")))
}

async fn edit(remote: &Remote, args: &Args, is_hold: bool) -> Result<Option<String>, Error> {
    let object = remote.environment(&args.environment).await?;
    let (mut held, asked) = (held_ids(object.annotation(HOLD)), held_ids(Some(&args.ids.join(","))));
    if let Some(id) = asked.iter().find(|id| is_hold && ResourceId::verbatim(id).is_observed()) {
        return Err(format!("{} is only observed, so no change to it needs a hold", mention(id)).into());
    }
    let (file, status) = (remote.file_of(&object).await.unwrap_or_default(), &object.status);
    let drifted = status.drift.iter().flat_map(|it| &it.resources).map(|it| &it.id);
    let changed = status.plan.iter().flat_map(|it| &it.changes).map(|it| &it.id);
    let shown: Vec<_> = drifted.chain(changed).chain(&held).map(|id| ResourceId::verbatim(id)).collect();
    let known: BTreeSet<_> = file.resources.keys().chain(&shown).flat_map(ResourceId::enclosing).collect();
    // Only the operator knows the instances that depend on what is read, and the modules that are fetched.
    let is_known = |id: &str| {
        let id = ResourceId::verbatim(id);
        known.contains(&*id)
            || file.pending_around(&id).is_some()
            || id.block().enclosing().any(|it| file.unfetched.contains(it))
    };
    // In an incident, a file that can't be read must not stand in the way of a hold.
    let can_check_ids = !file.resources.is_empty() || !file.unfetched.is_empty();
    if can_check_ids && let Some(id) = asked.iter().find(|id| !is_known(id)) {
        return Err(format!("there is no resource {}{}", mention(id), hint(id, known)).into());
    }
    let covering = |id: &String| {
        let all = ResourceId::verbatim(id).enclosing().map(str::to_owned).collect::<Vec<_>>();
        all.into_iter().find(|all| held.contains(all) && !asked.contains(all))
    };
    if !is_hold && let Some(all) = asked.iter().find_map(covering) {
        return Err(format!(
            "all of {all} is on hold; release that, and hold the instances that are to stay so"
        )
        .into());
    }
    if is_hold {
        held.extend(asked);
    } else {
        held.retain(|id| !ResourceId::verbatim(id).is_among(&asked));
    }
    let value = (!held.is_empty()).then(|| Vec::from_iter(held).join(","));
    remote.annotate(&args.environment, HOLD, value.as_deref(), object.resource_version()).await?;
    Ok(value)
}
