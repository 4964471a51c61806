//! Whether a step, planned again, is still the one that was approved.

use crate::engine::propose::Subject;
use crate::model::Object;
use crate::provisioner::{Error, Planned, Served};
use crate::record::{Existing, Goal};
use crate::value::{Difference, Path, Value, differences, fits};

const OTHER_PLAN: &str = "what the backend would do has changed";

pub fn outdated(what: &str) -> Error {
    Error::Permanent(format!("{what} since the plan was approved, so this step was not taken"))
}

pub fn check_fit(to: &Goal, planned: &Planned, served: &Served) -> Result<(), Error> {
    let is_approved = fits(&to.planned, &planned.object.settings, &served.schema.settings);
    if is_approved { Ok(()) } else { Err(outdated(OTHER_PLAN)) }
}

pub fn check_update(
    subject: Subject<'_>,
    from: &Existing,
    to: &Goal,
    real: &Object,
    planned: &Planned,
) -> Result<(), Error> {
    if !planned.forced_by.is_empty() {
        return Err(outdated("the update has turned into a replacement"));
    }
    // Setting by setting, since the approved step may have been a replacement, with new defaults.
    let to_do = subject.differences(&real.settings, planned);
    let shape = &subject.served.schema.settings;
    let is_approved = |it: &Difference| {
        let [approved, now] =
            [&to.planned, &planned.object.settings].map(|all| all.get(&it.path).unwrap_or_default());
        fits(&approved, &now, shape.at(&it.path))
    };
    if !to_do.iter().all(is_approved) || planned.cleared.iter().any(|it| !to.clears.contains(&it.path)) {
        return Err(outdated(OTHER_PLAN));
    }
    // An earlier attempt may have done a part. Any other new value is somebody's change by hand.
    let approved = from.settings.as_ref().unwrap_or(&Value::Null);
    let moved = differences(approved, &real.settings, shape);
    let undoes_a_move = to_do.iter().any(|to_do| {
        let is_same_element = |it: &Difference| it.after == to_do.before && it.before == to_do.after;
        moved.iter().any(|it| it.path.overlaps(&to_do.path) && (!it.in_set || is_same_element(it)))
    });
    if undoes_a_move { Err(outdated("the object has changed")) } else { Ok(()) }
}

/// Refuses the result of an update that has left a planned change undone. Backends spell texts in their own
/// way and fill in what is unset, so only numbers, booleans and the items of sets tell.
pub fn check_result(planned: &[Difference], result: &Value) -> Result<(), Error> {
    let is_undone = |change: &&Difference| {
        let result = result.get(&change.path).unwrap_or_default();
        match (change.in_set, change.after.reveal()) {
            (true, Value::Null) => {
                let is_respelled = planned.iter().any(|it| it.path == change.path && !it.after.is_null());
                !is_respelled && result.items().contains(&change.before)
            }
            (false, Value::Number(_) | Value::Bool(_)) => !result.is_null() && result == change.before,
            _ => false,
        }
    };
    match planned.iter().find(is_undone).and_then(|change| change.path.first()) {
        None => Ok(()),
        Some(setting) => Err(Error::Permanent(format!(
            "the backend reported success, but has left {} as it was",
            Path::default().child(setting.clone())
        ))),
    }
}
