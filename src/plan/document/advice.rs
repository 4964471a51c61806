//! For each change that a plan leaves out: the root cause, and what to do next.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::EVERYTHING;
use crate::model::EnvironmentId;
use crate::plan::{Cause, Obstacle, Plan};
use crate::value::text::listed;

// The doc comments of these types are what `kubectl explain` shows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Omitted {
    /// heldBack, held or deferred.
    pub state: OmittedState,
    /// The resources whose changes are left out for this cause.
    pub ids: Vec<String>,
    /// What they all come down to.
    pub cause: String,
    /// What to do next.
    pub next: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum OmittedState {
    HeldBack,
    Held,
    Deferred,
}

impl Omitted {
    pub(super) fn all(environment: &EnvironmentId, plan: &Plan) -> Vec<Self> {
        let mut by_cause = BTreeMap::<_, Vec<_>>::new();
        for (id, omission) in plan.held_back.iter().chain(&plan.held).chain(&plan.deferred) {
            by_cause.entry(&omission.cause).or_default().push(id.to_string());
        }
        by_cause.into_iter().map(|(cause, ids)| Self::new(environment, cause, ids)).collect()
    }

    fn new(
        EnvironmentId { namespace, name }: &EnvironmentId,
        Cause { obstacle, id }: &Cause,
        ids: Vec<String>,
    ) -> Self {
        let command = |verb: &str| format!("joomiz {verb} {name} {} -n {namespace}", id.in_a_shell());
        let (state, cause, next) = match obstacle {
            Obstacle::Unreadable(why) | Obstacle::Unplannable(why) if id.is_data() => {
                (OmittedState::HeldBack, format!("{id} can't be read: {why}"), "Mend that.".to_owned())
            }
            Obstacle::Unreadable(why) => (
                OmittedState::HeldBack,
                format!("{id} can't be read: {why}"),
                format!("Mend that. To go on meanwhile with its recorded values, run: {}", command("hold")),
            ),
            Obstacle::Unplannable(why) => (
                OmittedState::HeldBack,
                format!("{id} can't be planned: {why}"),
                format!(
                    "Mend that, or edit {id} in the file. To go on without its change, run: {}",
                    command("hold")
                ),
            ),
            Obstacle::Unready(why) => (
                OmittedState::HeldBack,
                format!("{id} is not ready: {why}"),
                format!("Wait, or mend that. To go on without it being ready, run: {}", command("hold")),
            ),
            Obstacle::Awaited(why) => (
                OmittedState::HeldBack,
                format!("{id} is awaited: {why}"),
                "The plan follows as soon as that Environment has it.".to_owned(),
            ),
            Obstacle::Unreviewed(why) => (
                OmittedState::HeldBack,
                format!("{id} can't be previewed: {why}"),
                "Its plan comes once the file is in the cluster.".to_owned(),
            ),
            Obstacle::Held if **id == *EVERYTHING => (
                OmittedState::Held,
                "everything is on hold".to_owned(),
                format!("To plan it again, run: joomiz release {name} --all -n {namespace}"),
            ),
            Obstacle::Held => (
                OmittedState::Held,
                format!("{id} is on hold"),
                format!("To plan it again, run: {}", command("release")),
            ),
            Obstacle::Deferred(why) => (
                OmittedState::Deferred,
                format!("{id} can be planned only after this plan: {why}"),
                "Apply this plan. The next one follows at once.".to_owned(),
            ),
        };
        Self { state, ids, cause, next }
    }

    /// Three lines, each after `indent`.
    pub fn lines(&self, indent: &str) -> String {
        const NAMED: usize = 10;
        let title = match self.state {
            OmittedState::HeldBack => "Held back",
            OmittedState::Held => "On hold",
            OmittedState::Deferred => "Deferred",
        };
        let ids = listed(&self.ids, NAMED);
        format!("{indent}{title}: {ids}\n{indent}  {}\n{indent}  {}\n", self.cause, self.next)
    }
}
