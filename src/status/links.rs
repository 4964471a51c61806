//! `status.uses`, from which each producer learns of its consumers. So no Environment is ever cut from it.

use std::collections::{BTreeMap, BTreeSet};

use super::truncate::{Truncator, cost};
use crate::api::link::{Link, LinkState};
use crate::api::status::EnvironmentStatus;
use crate::config::{Awaited, File, Links};

const MOST_LINKS: usize = 40;
/// Past this, the names of outputs are left out.
const MOST_BYTES: usize = 4 << 10;
/// A status without its conditions.
const MOST_STATUS_BYTES: usize = 59 << 10;

/// `still_in_use` are those that an earlier status had, if what is applied may still rest on them. A file that
/// can't be applied begins to read nothing, so two in a cycle don't hold up each other's destroy.
pub fn uses(file: &File, can_be_applied: bool, links: &Links, still_in_use: &[Link]) -> Vec<Link> {
    let used = file.used_keys();
    let mut by_producer = BTreeMap::new();
    for id in file.environments.keys() {
        let Some((producer, found)) = links.producer(file, id) else { continue };
        let (_, outputs) = by_producer.entry(producer).or_insert((found, Some(BTreeSet::new())));
        match (used.get(id).filter(|keys| !keys.takes_all && file.pending.is_empty()), &mut *outputs) {
            (Some(keys), Some(outputs)) => outputs.extend(keys.named.iter().map(|key| (*key).to_owned())),
            _ => *outputs = None,
        }
    }
    let was_read = |it: &&Link| matches!(it.state, LinkState::Reading | LinkState::Leaving);
    let leaving = still_in_use.iter().filter(was_read).filter(|it| !by_producer.contains_key(&it.id()));
    let leaving = leaving.map(|it| Link { state: LinkState::Leaving, ..it.clone() });
    let named = by_producer.iter().map(|(producer, (found, outputs))| Link {
        namespace: producer.namespace.to_string(),
        name: producer.name.to_string(),
        state: match found {
            Err(Awaited::NotShared) => LinkState::NotShared,
            Ok(_) if can_be_applied => LinkState::Reading,
            _ if still_in_use.iter().filter(was_read).any(|it| it.id() == **producer) => LinkState::Reading,
            _ => LinkState::Waiting,
        },
        outputs: outputs.iter().flatten().cloned().collect(),
    });
    let mut all: Vec<_> = named.chain(leaving).take(MOST_LINKS).collect();
    if cost(&all) > MOST_BYTES {
        all.iter_mut().for_each(|link| link.outputs.clear());
    }
    all
}

/// The other parts leave no room for links if all are at their longest. The plan Secret has the whole text by then.
pub fn make_room(status: &mut EnvironmentStatus) {
    if status.uses.is_empty()
        && status.sources.is_empty()
        && status.states.is_empty()
        && status.waiting_for.is_none()
        && status.policy.is_none()
        && status.approval.as_ref().is_none_or(|it| it.consent.is_empty() && !it.value.starts_with("v-"))
    {
        return;
    }
    let conditions = cost(&status.conditions);
    let excess = (cost(status) - conditions).saturating_sub(MOST_STATUS_BYTES);
    if let Some(plan) = status.plan.as_mut().filter(|_| excess > 0) {
        let excess = excess.saturating_sub(plan.diff.take().map_or(0, |diff| cost(&diff)));
        let mut truncator = Truncator::default();
        plan.text = truncator.text(&plan.text, cost(&plan.text).saturating_sub(excess).max(1 << 10));
        plan.truncated |= truncator.has_cut;
    }
}
