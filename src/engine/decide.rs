//! The change that one resource needs, if any.

use std::collections::BTreeSet;

use super::{Context, current, desired};
use crate::model::{Action, Existing, Expr, Key, Object, ResourceId, Step, Wanted};
use crate::plan::{Change, is_compared};
use crate::provisioner::{Error, Planned, Served};
use crate::record::{Entry, Intended, Soundness};
use crate::value::text::is_name;
use crate::value::{Difference, Path, Value, differences};

/// A recorded resource that was read.
#[derive(Clone, Copy)]
pub struct Known<'a> {
    pub entry: &'a Entry,
    pub served: &'a Served,
    /// None if it is absent.
    pub real: Option<&'a Object>,
}

impl Known<'_> {
    fn existing(self) -> Existing {
        Existing {
            binding: self.served.binding.clone(),
            key: self.entry.key.clone(),
            depends_on: self.entry.intended.traits.depends_on.clone(),
            external_id: self.real.unwrap_or(&self.entry.object).external_id.clone(),
            settings: self.real.map(|real| real.settings.clone()),
        }
    }

    fn holds_data(self) -> bool {
        self.served.holds_data(&self.entry.intended.config)
    }

    pub fn deletion(self) -> Change {
        Change {
            step: Step { action: Action::Delete, from: Some(self.existing()), to: None },
            differences: Vec::new(),
            forced_by: Vec::new(),
            foreign: BTreeSet::new(),
            secret_outputs: Vec::new(),
            holds_data: self.holds_data(),
            is_uncertain: false,
            unseen: Value::Null,
        }
    }
}

/// A resource of the file, resolved as far as is known.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub context: &'a Context,
    pub id: &'a ResourceId,
    pub served: &'a Served,
    pub intended: &'a Intended,
}

pub struct Decision {
    pub action: Action,
    pub planned: Planned,
}

impl Subject<'_> {
    pub async fn plan_create(self, own_keys: &[&Key]) -> Result<Planned, Error> {
        let call = self.served.call(&self.context.caller);
        let planned =
            self.served.backend.plan_create(call, desired(self.id, self.intended), own_keys).await?;
        Ok(Planned { object: self.intended.guard(planned.object, None), ..planned })
    }

    pub async fn plan_update(self, entry: &Entry, real: &Object) -> Result<Planned, Error> {
        let (call, current) = (self.served.call(&self.context.caller), current(self.id, entry, real));
        let planned = self.served.backend.plan_update(call, desired(self.id, self.intended), current).await?;
        Ok(Planned { object: self.intended.guard(planned.object, Some(real)), ..planned })
    }

    pub fn differences(self, before: &Value, planned: &Planned) -> Vec<Difference> {
        differences(before, &planned.object.settings, &self.served.schema.settings)
    }

    /// Whether only a replacement will do, whatever the settings are.
    pub fn must_replace(self, entry: &Entry) -> bool {
        entry.soundness == Soundness::Tainted || entry.intended.type_name != self.intended.type_name
    }

    /// `attempt` is the key of an earlier create that didn't finish.
    pub async fn decide(
        self,
        known: Option<Known<'_>>,
        attempt: Option<&Key>,
    ) -> Result<Option<Decision>, Error> {
        let (action, forced_by) = match known.and_then(|known| Some((known.entry, known.real?))) {
            None => (Action::Create, Vec::new()),
            Some((entry, _)) if self.must_replace(entry) => (Action::Replace, Vec::new()),
            Some((entry, real)) => {
                let planned = self.plan_update(entry, real).await?;
                if !self.is_called_for(entry, real, &planned) {
                    return Ok(None);
                }
                if planned.forced_by.is_empty() {
                    return Ok(Some(Decision { action: Action::Update, planned }));
                }
                (Action::Replace, planned.forced_by)
            }
        };
        let own_keys: Vec<_> = known.map(|known| &known.entry.key).into_iter().chain(attempt).collect();
        let planned = Planned { forced_by, ..self.plan_create(&own_keys).await? };
        Ok(Some(Decision { action, planned }))
    }

    /// Drift in a setting that holds a reference calls for no change. A value that is new to the
    /// record does.
    fn is_called_for(self, entry: &Entry, real: &Object, planned: &Planned) -> bool {
        let mut to_do = self.differences(&real.settings, planned);
        // Once anything changes, a provider may no longer know the settings that the file leaves out.
        let is_left_out = |path: &Path| self.intended.config.get(&path[..path.len().min(1)]).is_none();
        if to_do.iter().any(|it| it.after.is_known()) {
            to_do.retain(|it| it.after.is_known() || !is_left_out(&it.path));
        }
        let references = &self.intended.traits.references;
        let is_plain = |it: &Difference| self.context.compare_references || is_compared(&it.path, references);
        if planned.changes_unseen || to_do.iter().any(is_plain) {
            return true;
        }
        let is_to_do = |new: &Difference| to_do.iter().any(|it| it.path.overlaps(&new.path));
        !to_do.is_empty() && self.differences(&entry.object.settings, planned).iter().any(is_to_do)
    }

    /// `config` is the file's settings with every known reference written in.
    pub fn change(self, decision: Decision, known: Option<Known<'_>>, config: Expr) -> Change {
        let Decision { action, planned } = decision;
        let same_type = known.filter(|known| known.entry.intended.type_name == self.intended.type_name);
        let before = same_type
            .and_then(|known| known.real)
            .map_or(&Value::Null, |real| planned.before.as_ref().unwrap_or(&real.settings));
        let outputs = planned.object.outputs.entries().iter();
        let secrets = outputs.filter(|(_, value)| value.holds_sensitive()).map(|(name, _)| name);
        let published = |name: &&String| self.intended.traits.publishes_secrets && is_name(name);
        let mut differences = self.differences(before, &planned);
        // What no file can set is no news in a new object, unless it is the cause of a replacement.
        let is_news = |it: &Difference| {
            let is_changed =
                action == Action::Update || !before.is_null() && it.after.is_known() && !it.after.is_null();
            is_changed
                || self.served.schema.settings.accepts(&it.path)
                || planned.forced_by.iter().any(|path| path.overlaps(&it.path))
        };
        differences.retain(is_news);
        Change {
            differences,
            foreign: (same_type.map(|known| known.entry.foreign_texts(before, &self.intended.config)))
                .unwrap_or_default(),
            secret_outputs: secrets.chain(&planned.secret_outputs).filter(published).cloned().collect(),
            holds_data: known.is_some_and(Known::holds_data),
            forced_by: planned.forced_by,
            is_uncertain: false,
            unseen: planned.unseen,
            step: Step {
                action,
                from: known.map(Known::existing),
                to: Some(Wanted {
                    binding: self.served.binding.clone(),
                    config,
                    planned: planned.object.settings,
                    traits: self.intended.traits.clone(),
                }),
            },
        }
    }
}
