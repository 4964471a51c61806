//! A running apply in a record that may be from a backup.

use std::sync::Arc;

use crate::expr::Resolver;
use crate::model::ambient;
use crate::plan::RecordScope;
use crate::record::{Creating, Edit, Intent, Progress, Record};
use crate::value::{Path, Shape};

/// The apply may have gone on after the backup, so any create that it had left may have been made, or may
/// still land. As open creates they are looked for by their keys, or else they are uncertain.
pub fn open_all_creates(record: &Record) -> Vec<Edit> {
    let Some((_, approved)) = record.running() else { return Vec::new() };
    let mut edits = Vec::new();
    for (id, incarnation) in &approved.incarnations {
        let is_made = matches!(
            record.report.progress(id),
            Some(Progress::Placed | Progress::Readying(_) | Progress::Done(_))
        );
        let step = approved.steps.get(id);
        let Some((step, to)) = step.and_then(|step| Some((step, step.to()?))) else { continue };
        let earlier = record.creating.get(id).filter(|open| open.intended.type_name == to.binding.type_name);
        let has_begun = record.report.progress(id) == Some(&Progress::Putting);
        if is_made {
            continue;
        }
        if let Some(open) = earlier.filter(|open| has_begun || open.claim.is_some()) {
            if open.is_answered {
                let again = Creating { is_answered: false, since: ambient::now(), ..(**open).clone() };
                edits.push(Edit::BeginCreate(id.clone(), Arc::new(again)));
            }
            continue;
        }
        let shape = Shape::of(&to.planned);
        // A costly formula stays unknown, which makes the create uncertain.
        let resolved =
            Resolver::for_a_trial().resolve(&to.config, &shape, &Path::default(), &RecordScope(record));
        let creating = Creating {
            is_leaving: false,
            // As in the step itself, an earlier open create keeps its key and gets the new settings.
            incarnation: earlier.map_or(incarnation, |open| &open.incarnation).clone(),
            intended: Intent::new(&to.binding, resolved, to.traits.clone()),
            since: ambient::now(),
            goes_first: step.creates_first(),
            is_answered: false,
            claim: None,
            first_id: None,
        };
        edits.push(Edit::BeginCreate(id.clone(), Arc::new(creating)));
    }
    edits
}
