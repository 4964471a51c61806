use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;

use super::output::print_lines;
use super::{Error, arguments};
use crate::api::holds::{HoldNote, Holds, held_ids};
use crate::client::{self, Remote};
use crate::model::EVERYTHING;
use crate::status::history::time;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    resources: Resources,
    /// Why, for those who come across the hold
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// How long, such as 4h or 2d. Afterwards the changes are planned again, and wait for an approval under every mode
    #[arg(long = "for", value_name = "DURATION", value_parser = arguments::duration)]
    duration: Option<Duration>,
}

#[derive(clap::Args)]
pub struct Resources {
    /// The Environment's name
    environment: String,
    /// The resources' ids
    #[arg(required_unless_present = "all", value_name = "ID")]
    ids: Vec<String>,
    /// All resources, also those that are added later
    #[arg(long, conflicts_with = "ids")]
    all: bool,
}

impl Resources {
    fn ids(&self) -> BTreeSet<String> {
        if self.all { [EVERYTHING.to_owned()].into() } else { held_ids(Some(&self.ids.join(","))) }
    }
}

pub async fn hold(remote: &Remote, Args { resources, reason, duration }: &Args) -> Result<(), Error> {
    let until = duration.map(|it| Timestamp::now().checked_add(it)).transpose()?;
    let note = HoldNote { reason: reason.clone(), until: until.map(|it| time(it).0) };
    show(resources, &client::hold::hold(remote, &resources.environment, &resources.ids(), &note).await?)
}

pub async fn release(remote: &Remote, resources: &Resources) -> Result<(), Error> {
    show(resources, &client::hold::release(remote, &resources.environment, &resources.ids()).await?)
}

fn show(resources: &Resources, holds: &Holds) -> Result<(), Error> {
    let now = Timestamp::now();
    let (held, _) = holds.at(now);
    let held: Vec<_> = held.iter().map(|id| if id == EVERYTHING { "everything" } else { id }).collect();
    let held = if held.is_empty() { "nothing".to_owned() } else { held.join(",") };
    let notes: String = holds.lines(now).map(|line| format!("  {line}\n")).collect();
    print_lines(&format!("on hold in {}: {held}\n{notes}", resources.environment))
}
