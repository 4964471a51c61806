//! Which Provisioner serves each entry of the file.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::join_all;

use crate::config::File;
use crate::engine::Context;
use crate::model::{Requirement, ResourceId};
use crate::provisioner::{Choice, Need, Purpose, Served, Unserved};
use crate::record::Record;

type Question<'a> = (Need<'a>, Choice<'a>);

static OF_THE_OWN_FILE: Requirement = Requirement { provider: None, sources: Vec::new() };

/// Entries that ask the same share one answer.
pub struct Serving<'a> {
    questions: BTreeMap<&'a ResourceId, Question<'a>>,
    answers: BTreeMap<Question<'a>, Result<Served, Unserved>>,
}

impl<'a> Serving<'a> {
    pub async fn ask(context: &Context, file: &'a File, record: &'a Record) -> Self {
        let moves = file.handovers.moved.iter().filter(|(old, _)| record.resources.contains_key(*old));
        let old_ids: BTreeMap<_, _> = moves.map(|(old, (_, new))| (new, old)).collect();
        let questions =
            file.entries().filter(|(id, _)| !file.pending.contains_key(*id)).map(|(id, resource)| {
                let entry = record.resources.get(id).or_else(|| record.resources.get(*old_ids.get(id)?));
                let intended =
                    entry.map(|it| &it.intended).or_else(|| Some(&record.creating.get(id)?.intended));
                let choice =
                    match (&resource.provisioner, intended.filter(|it| it.type_name == resource.type_name)) {
                        (Some(name), _) => Choice::Written(name),
                        (None, Some(intended)) => Choice::Recorded(&intended.provisioner),
                        (None, None) => Choice::Open,
                    };
                let requirement = resource.requirement.as_deref().unwrap_or(&OF_THE_OWN_FILE);
                (id, (Need { type_name: &resource.type_name, purpose: Purpose::of(id), requirement }, choice))
            });
        let questions: BTreeMap<_, _> = questions.collect();
        let distinct: BTreeSet<_> = questions.values().copied().collect();
        let ask = |(need, choice): &Question<'a>| context.directory.chosen(&context.caller, *need, *choice);
        let answers = join_all(distinct.iter().map(ask)).await;
        Self { questions, answers: distinct.into_iter().zip(answers).collect() }
    }

    /// None unless `id` is that of an entry whose instances are known.
    pub fn of(&self, id: &ResourceId) -> Option<&Result<Served, Unserved>> {
        self.answers.get(self.questions.get(id)?)
    }

    pub fn served(&self, id: &ResourceId) -> Option<&Served> {
        self.of(id)?.as_ref().ok()
    }
}
