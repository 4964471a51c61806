//! Which id a plan has.

use super::seal::Sealer;
use crate::api::Ids;
use crate::api::status::SealedId;
use crate::model::PlanId;
use crate::plan::PlanOutcome;
use crate::record::{Apply, Record};

/// The ids after a refresh and its plan. An id is good for the Environment object of this `uid`, and only
/// until the next apply of its kind begins.
pub fn assign(outcome: &PlanOutcome, earlier: Ids, sealer: &Sealer, uid: &str, record: &Record) -> Ids {
    let content = |last: Option<&Apply>, digest: String| {
        format!("{uid} {} {digest}", last.map_or("", |apply| &apply.id))
    };
    let drift = outcome.drift.digest(record).map(|digest| content(record.applies.first(), digest));
    let accept = drift.map(|content| id_for(sealer, &content, &earlier.accept, PlanId::random_refresh_only));
    let Ok(plan) = outcome.plan() else {
        return Ids { is_incomplete: outcome.is_incomplete(), accept, ..Ids::default() };
    };
    let changes = (!plan.changes.is_empty()).then(|| content(record.last_change(), plan.digest()));
    after_plan(Ids { accept, ..earlier }, sealer, changes.as_deref(), outcome.is_incomplete())
}

/// The ids after a new plan, whose `content` is none if it has no changes. An id is kept only
/// from one plan to the next, so one that is retired can never come back.
fn after_plan(earlier: Ids, sealer: &Sealer, content: Option<&str>, is_incomplete: bool) -> Ids {
    let current = content.map(|content| {
        let content = format!("{content} incomplete={is_incomplete}");
        id_for(sealer, &content, earlier.current.iter().chain(&earlier.complete), PlanId::random)
    });
    let complete = match (is_incomplete, earlier.is_incomplete) {
        (false, _) => None,
        (true, false) => earlier.current,
        (true, true) => earlier.complete,
    };
    Ids { current, complete, is_incomplete, accept: earlier.accept }
}

fn id_for<'a>(
    sealer: &Sealer,
    content: &str,
    earlier: impl IntoIterator<Item = &'a SealedId>,
    new: fn() -> PlanId,
) -> SealedId {
    earlier.into_iter().find(|it| sealer.seal(&it.id, content) == it.seal).cloned().unwrap_or_else(|| {
        let id = new().to_string();
        SealedId { seal: sealer.seal(&id, content), id }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The ids after each of these plans; a `?` marks an incomplete one.
    fn ids(plans: &[&str]) -> Vec<Ids> {
        let sealer = Sealer::new(b"key");
        let step = |ids: &mut Ids, plan: &&str| {
            let content = Some(plan.trim_end_matches('?')).filter(|content| !content.is_empty());
            *ids = after_plan(ids.clone(), &sealer, content, plan.ends_with('?'));
            Some(ids.clone())
        };
        plans.iter().scan(Ids::default(), step).collect()
    }

    #[test]
    fn an_id_stays_with_its_content_and_never_comes_back() {
        let ids = ids(&["a", "a", "b", "a", "", "a"]);
        assert_eq!(ids[0], ids[1]);
        assert_eq!(ids[4].current, None);
        let distinct: std::collections::BTreeSet<_> = ids.iter().filter_map(Ids::current_id).collect();
        assert_eq!(distinct.len(), 4);
    }

    #[test]
    fn a_passing_read_failure_retires_nothing() {
        let ids = ids(&["a", "a?", "?", "a"]);
        assert_ne!(ids[1].current, ids[0].current);
        assert_eq!((&ids[1].complete, &ids[2].complete), (&ids[0].current, &ids[0].current));
        assert_eq!(ids[3], ids[0]);
    }

    #[test]
    fn an_id_cant_be_moved_to_another_plan() {
        let [approved, other] =
            [ids(&["a"]).remove(0), ids(&["b"]).remove(0)].map(|ids| ids.current.unwrap());
        let forged =
            Ids { current: Some(SealedId { id: approved.id.clone(), seal: other.seal }), ..Ids::default() };
        assert!(!after_plan(forged, &Sealer::new(b"key"), Some("b"), false).includes(&approved.id));
    }
}
