//! The graph's nodes with their states, from the file, the history and the status.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use crate::api::details::PlanStatus;
use crate::api::status::{Action, DriftState, EnvironmentStatus};
use crate::client;
use crate::model::{EnvironmentId, ResourceId};
use crate::plan::StepResult;
use crate::web::outline::{Item, Outline};
use crate::web::views::parts::{Tone, of_phase};
use crate::web::views::subject::Subject;

pub type State = (Tone, &'static str);

pub struct Node {
    pub type_name: String,
    pub uses: BTreeSet<String>,
    pub state: State,
    /// For another Environment.
    pub environment: Option<EnvironmentId>,
}

/// By id. That of another Environment has a slash, which no resource's has outside its key.
pub type Nodes = BTreeMap<String, Node>;

const IN_SYNC: State = (Tone::Good, "in sync");
const UNTOLD: State = (Tone::Plain, "not known");

fn node(type_name: &str, uses: impl IntoIterator<Item = String>) -> Node {
    Node {
        type_name: type_name.to_owned(),
        uses: uses.into_iter().collect(),
        state: IN_SYNC,
        environment: None,
    }
}

pub async fn of(subject: &Subject<'_>) -> Nodes {
    let object = &subject.row.object;
    let remote = subject.site.live.remote(&subject.row.id.namespace);
    let (file, applied) = tokio::join!(remote.file_of(object), client::history::graph(&remote, object));
    let file = file.unwrap_or_default();
    let mut nodes = Nodes::new();
    for it in &applied {
        let uses = it.uses.iter().filter_map(|place| Some(applied.get(usize::from(*place))?.id.clone()));
        nodes.insert(it.id.clone(), node(&it.type_name, uses));
    }
    let links = &subject.row.object.status.uses;
    let producer =
        |id: &ResourceId| file.environments.get(id).and_then(Option::as_ref).map(ToString::to_string);
    for (id, resource) in file.entries() {
        let uses =
            resource.depends_on.iter().map(|other| producer(other).unwrap_or_else(|| other.to_string()));
        nodes.entry(id.to_string()).or_insert_with(|| node(&resource.type_name, [])).uses.extend(uses);
    }
    if let Some(found) = subject.found().await {
        add_states(&mut nodes, &found.status, &subject.row.holds.at(Timestamp::now()).0);
    } else {
        nodes.values_mut().for_each(|it| it.state = UNTOLD);
    }
    add_progress(&mut nodes, &object.status);

    let state = subject.site.live.read();
    let environment = |id: &EnvironmentId, uses: Vec<String>| Node {
        state: state
            .environments
            .get(id)
            .map_or((Tone::Plain, "not in sight"), |it| of_phase(it.row.object.status.phase)),
        environment: Some(id.clone()),
        ..node("Environment", uses)
    };
    let depends_on = |it: &crate::api::EnvironmentObject| {
        let own = it.id().namespace;
        it.spec.iter().flat_map(|spec| &spec.depends_on).map(|it| it.id(&own)).collect::<Vec<_>>()
    };
    for id in links.iter().map(|it| it.id()).chain(depends_on(object)) {
        nodes.insert(id.to_string(), environment(&id, Vec::new()));
    }
    let behind_outputs = file
        .outputs
        .values()
        .flat_map(|it| it.references())
        .filter_map(|(_, it)| Some(it.resource()?.to_string()));
    let behind_outputs: Vec<_> = behind_outputs.collect();
    for seen in state.environments.values() {
        let other = &seen.row;
        if other.object.status.uses.iter().any(|it| it.id() == subject.row.id) {
            nodes
                .entry(other.id.to_string())
                .or_insert_with(|| environment(&other.id, behind_outputs.clone()));
        }
    }
    nodes
}

/// A later state hides an earlier one.
fn add_states(nodes: &mut Nodes, PlanStatus { plan, drift, .. }: &PlanStatus, held: &BTreeSet<String>) {
    let lists_all = |it: Outline<'_>| {
        !it.lacks_changes() && it.changes.iter().filter_map(Item::headline).count() == plan.changes.len()
    };
    let is_all_known = plan.errors.is_empty()
        && (!plan.truncated || Outline::of(plan.short_form()).is_some_and(lists_all))
        && i64::try_from(drift.resources.len()) == Ok(drift.count + drift.unchecked);
    for (id, node) in nodes.iter_mut() {
        node.state = match ResourceId::verbatim(id) {
            id if id.is_data() => (Tone::Plain, "is read"),
            id if id.is_among(held) => (Tone::Plain, "on hold"),
            _ if is_all_known => IN_SYNC,
            _ => UNTOLD,
        };
    }
    for id in plan.omitted.iter().flat_map(|it| &it.ids) {
        let omitted = nodes.entry(id.clone()).or_insert_with(|| node("", []));
        if [IN_SYNC, UNTOLD].contains(&omitted.state) {
            omitted.state = (Tone::Warning, "left out of the plan");
        }
    }
    for change in &plan.changes {
        if let Some(moved) = change.moved_from.as_ref().and_then(|old| nodes.remove(old)) {
            nodes.entry(change.id.clone()).or_insert(moved);
        }
        let state = match change.action {
            Action::Create => (Tone::Pending, "to create"),
            Action::Delete => (Tone::Bad, "to delete"),
            Action::Replace => (Tone::Bad, "to replace"),
            Action::Read => (Tone::Pending, "to read"),
            Action::Import => (Tone::Pending, "to import"),
            Action::Move => (Tone::Pending, "to move"),
            Action::Forget => (Tone::Pending, "to forget"),
            _ => (Tone::Pending, "to change"),
        };
        set(nodes, &change.id, &change.type_name, state);
    }
    for it in &drift.resources {
        let state = match it.state {
            DriftState::Changed => (Tone::Warning, "drifted"),
            DriftState::Absent => (Tone::Bad, "absent"),
            DriftState::Unchecked => (Tone::Warning, "unchecked"),
        };
        set(nodes, &it.id, &it.type_name, state);
    }
}

fn set(nodes: &mut Nodes, id: &str, type_name: &str, state: State) {
    nodes.entry(id.to_owned()).or_insert_with(|| node(type_name, [])).state = state;
}

fn add_progress(nodes: &mut Nodes, status: &EnvironmentStatus) {
    let is_running = status.running_apply().is_some();
    let has_work_left = status.plan.as_ref().is_some_and(|it| !it.summary.is_empty());
    for step in status.last_apply.iter().flat_map(|it| &it.progress) {
        let state = match step.result {
            StepResult::Failed if has_work_left => (Tone::Bad, "failed"),
            _ if !is_running => continue,
            StepResult::Pending if step.message.is_some() => (Tone::Busy, "running"),
            StepResult::Pending => (Tone::Pending, "waits"),
            StepResult::Succeeded => (Tone::Good, "done"),
            StepResult::Failed | StepResult::Skipped => (Tone::Plain, "skipped"),
        };
        set(nodes, &step.id, &step.type_name, state);
    }
}
