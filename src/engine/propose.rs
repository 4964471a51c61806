//! The change that one resource needs, if any.

use super::{Context, current, desired};
use crate::allowance::checkpoint;
use crate::model::{Action, Binding, HoldsData, Key, Object, Remark, ResourceId};
use crate::plan::{Change, Uncompared};
use crate::provisioner::{Call, Dependency, Desired, Error, Own, Planned, Served};
use crate::record::{
    Entry, Existing, Goal, Intent, Paperwork, Reconfiguration, ReplaceOrder, Soundness, Step,
};
use crate::value::text::is_name;
use crate::value::{Difference, Line, Path, RealTexts, Redactor, Shape, Value, differences, lines};

/// A recorded resource that was read.
#[derive(Clone, Copy)]
pub struct Known<'a> {
    pub entry: &'a Entry,
    pub served: &'a Served,
    /// None if it is absent.
    pub real: Option<&'a Object>,
}

impl Known<'_> {
    pub fn existing(self) -> Existing {
        let existing =
            self.entry.existing(self.served.binding.clone(), self.real.unwrap_or(&self.entry.object));
        Existing { settings: existing.settings.filter(|_| self.real.is_some()), ..existing }
    }

    fn holds_data(self) -> HoldsData {
        self.served.holds_data(&self.entry.intended.config)
    }

    pub fn deletion(self) -> Change {
        Change { holds_data: self.holds_data(), ..Change::of(Step::Delete { from: self.existing() }) }
    }
}

/// A resource of the file, resolved as far as is known.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub context: &'a Context,
    pub id: &'a ResourceId,
    pub served: &'a Served,
    pub intended: &'a Intent,
    /// The planned settings of those of its dependencies that the same plan changes.
    pub upcoming: &'a [&'a Value],
    pub dependencies: &'a [Dependency],
}

pub struct Proposal {
    /// None if the object is as the file wants it.
    pub action: Option<Action>,
    pub planned: Planned,
    /// The new object of a replacement can exist beside the old one.
    pub may_create_first: bool,
}

impl<'a> Subject<'a> {
    pub fn new(context: &'a Context, id: &'a ResourceId, served: &'a Served, intended: &'a Intent) -> Self {
        Self { context, id, served, intended, upcoming: &[], dependencies: &[] }
    }

    fn call(self) -> Call<'a> {
        Call { dependencies: self.dependencies, ..self.served.call(&self.context.caller) }
    }

    fn desired(self) -> Desired<'a> {
        Desired { upcoming: self.upcoming, ..desired(self.id, self.intended) }
    }

    pub async fn plan_create(self, own: Own<'_>) -> Result<Planned, Error> {
        let call = self.call();
        let planned = self.served.backend.plan_create(call, self.desired(), own).await?;
        checkpoint();
        Ok(Planned { object: self.intended.guard(planned.object, None), ..planned })
    }

    pub async fn plan_update(self, entry: &Entry, real: &Object) -> Result<Planned, Error> {
        if self.intended.traits.lifecycle.ignores_all() {
            return Ok(Planned { object: real.clone(), ..Planned::default() });
        }
        let call = self.call();
        let current = current(self.id, entry, real);
        let desired = Desired { ignored: &entry.untouched_by(self.intended), ..self.desired() };
        let planned = self.served.backend.plan_update(call, desired, current).await?;
        checkpoint();
        Ok(Planned { object: self.intended.guard(planned.object, Some(real)), ..planned })
    }

    pub async fn read_data(self) -> Result<Value, Error> {
        let call = self.call();
        let outputs = self.served.backend.read_data(call, desired(self.id, self.intended)).await?;
        checkpoint();
        Ok(marked_as_derived(Redactor::of(self.intended.values()).taint(outputs), &self.intended.config))
    }

    pub fn differences(self, before: &Value, planned: &Planned) -> Vec<Difference> {
        differences(before, &planned.object.settings, &self.served.schema.settings)
    }

    /// Whether only a replacement will do, whatever the settings are.
    pub fn must_replace(self, entry: &Entry) -> bool {
        entry.soundness == Soundness::Tainted
            || entry.intended.type_name != self.intended.type_name
            || self.intended.triggered_since(&entry.intended).next().is_some()
    }

    /// Whether an object that was found through `binding` is not where the file's provider settings lead.
    pub fn is_elsewhere(self, binding: &Binding) -> bool {
        self.intended.compare_configuration(&binding.configuration) != Reconfiguration::None
    }

    fn config_differences(self, entry: &Entry) -> Vec<Difference> {
        let named = |it: &Intent| {
            let configuration = Some(it.configuration.clone()).filter(|it| !it.is_null());
            Value::map([("provider-config", configuration.unwrap_or(Value::Map(Default::default())))])
        };
        differences(&named(&entry.intended), &named(self.intended), &Shape::Any)
    }

    /// `attempt` is the key of an earlier create that didn't finish. `may_go_first` says whether a
    /// replacement might be wanted to create first.
    pub async fn propose(
        self,
        known: Option<Known<'_>>,
        attempt: Option<&Key>,
        may_go_first: bool,
    ) -> Result<Proposal, Error> {
        let (action, forced_by) = match known.and_then(|known| Some((known.entry, known.real?))) {
            None => (Action::Create, Vec::new()),
            Some((entry, _)) if self.must_replace(entry) => {
                (Action::Replace, self.intended.triggered_since(&entry.intended).map(|it| it.path).collect())
            }
            Some((entry, _)) if known.is_some_and(|it| self.is_elsewhere(&it.served.binding)) => {
                (Action::Replace, self.config_differences(entry).into_iter().map(|it| it.path).collect())
            }
            Some((entry, real)) => {
                let planned = self.plan_update(entry, real).await?;
                let is_reconfigured = entry.intended.compare_configuration(&self.intended.configuration)
                    != Reconfiguration::None;
                if !self.is_called_for(entry, real, &planned) && !is_reconfigured {
                    return Ok(Proposal { action: None, planned, may_create_first: false });
                }
                if planned.forced_by.is_empty() {
                    return Ok(Proposal { action: Some(Action::Update), planned, may_create_first: false });
                }
                (Action::Replace, planned.forced_by)
            }
        };
        let keys: Vec<_> = known.map(|known| &known.entry.key).into_iter().chain(attempt).collect();
        let own = Own { keys: &keys, external_id: known.and_then(|known| known.real?.name()) };
        let planned = Planned { forced_by, ..self.plan_create(own).await? };
        let may_create_first = action == Action::Replace
            && may_go_first
            && match self.plan_create(Own { keys: attempt.as_slice(), external_id: None }).await {
                Err(Error::Rejected(_) | Error::Taken(_)) => false,
                beside_the_old => beside_the_old.map(|_| true)?,
            };
        Ok(Proposal { action: Some(action), planned, may_create_first })
    }

    /// Whether all that an update is known to change goes back to the record, with the file as it was.
    fn only_reverts(self, entry: &Entry, planned: &Planned, to_do: &[Difference]) -> bool {
        let mut known = to_do.iter().filter(|it| it.after.is_known()).peekable();
        let news = self.differences(&entry.object.settings, planned);
        entry.soundness == Soundness::Whole
            && entry.effective(&self.intended.config, self.intended.ignored()) == entry.intended.config
            && known.peek().is_some()
            && known.all(|it| !news.iter().any(|new| new.path.overlaps(&it.path)))
    }

    /// Drift in a setting that is not compared calls for no change. A value that is new to the
    /// record does.
    pub fn is_called_for(self, entry: &Entry, real: &Object, planned: &Planned) -> bool {
        let mut to_do = self.differences(&real.settings, planned);
        // Once anything changes, a provider may no longer know the settings that the file leaves out.
        let is_left_out = |path: &Path| self.intended.config.get(&path[..path.len().min(1)]).is_none();
        if to_do.iter().any(|it| it.after.is_known()) {
            to_do.retain(|it| it.after.is_known() || !is_left_out(&it.path));
        }
        let uncompared = Uncompared {
            paths: self.context.uncompared(self.intended),
            config: &self.intended.config,
            shape: &self.served.schema.settings,
        };
        if planned.changes_unseen || !uncompared.filter(to_do.clone()).is_empty() {
            return true;
        }
        let is_to_do = |new: &Difference| to_do.iter().any(|it| it.path.overlaps(&new.path));
        !to_do.is_empty() && self.differences(&entry.object.settings, planned).iter().any(is_to_do)
    }

    pub fn change(
        self,
        proposal: Proposal,
        known: Option<Known<'_>>,
        to: Goal,
        paperwork: Paperwork,
    ) -> Change {
        let Proposal { action, planned, may_create_first } = proposal;
        let action = action.unwrap_or(Action::Update);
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
        let replaced = known.filter(|_| action == Action::Replace);
        let triggered =
            replaced.iter().flat_map(|known| self.intended.triggered_since(&known.entry.intended));
        let in_config = same_type.iter().flat_map(|known| self.config_differences(known.entry));
        let others: Vec<_> = planned.cleared.iter().cloned().chain(triggered).chain(in_config).collect();
        let reconfiguration =
            same_type.map(|it| it.entry.intended.compare_configuration(&self.intended.configuration));
        let reconfiguration = reconfiguration.unwrap_or_default();
        let mut lines = lines(&differences, before, &planned.object.settings, &self.served.schema.settings);
        lines.extend(others.iter().cloned().map(Line::from));
        differences.extend(others);
        let to = Goal { clears: planned.cleared.iter().map(|it| it.path.clone()).collect(), ..to };
        let step = match (action, known.map(Known::existing)) {
            (Action::Update, Some(from)) => Step::Update { from, to, paperwork },
            (Action::Replace, Some(from)) => {
                Step::Replace { from, to, order: ReplaceOrder::DeleteFirst, paperwork }
            }
            (_, absent) => Step::Create { absent, to, paperwork },
        };
        let real = Value::List(
            [before]
                .into_iter()
                .chain(planned.cleared.iter().flat_map(|it| [&it.before, &it.after]))
                .cloned()
                .collect(),
        );
        let mut real_texts = same_type
            .map_or_else(RealTexts::default, |known| known.entry.real_texts(&real, &self.intended.config));
        real_texts.0.extend(self.intended.traits.carried.iter().cloned());
        Change {
            reconfiguration,
            is_revert: action == Action::Update
                && reconfiguration == Reconfiguration::None
                && known.is_some_and(|it| self.only_reverts(it.entry, &planned, &differences)),
            differences: differences.into_iter().map(|it| real_texts.mark_difference(it)).collect(),
            secret_outputs: secrets.chain(&planned.secret_outputs).filter(published).cloned().collect(),
            lines: lines.into_iter().map(|it| real_texts.mark_line(it)).collect(),
            written: self.intended.config.entries().keys().cloned().collect(),
            remarks: (planned.remarks.into_iter())
                .map(|it| Remark { path: real_texts.mark_path(it.path), ..it })
                .collect(),
            holds_data: known.map(Known::holds_data).unwrap_or_default(),
            forced_by: planned.forced_by.into_iter().map(|path| real_texts.mark_path(path)).collect(),
            unseen: planned.unseen,
            may_create_first,
            ..Change::of(step)
        }
    }
}

/// A data source can compress, hash or encode a secret beyond any search. So if it was given one, each text
/// of its answer is sensitive, unless that only repeats a setting that isn't.
fn marked_as_derived(outputs: Value, config: &Value) -> Value {
    fn mark(value: Value, setting: &Value) -> Value {
        match value {
            Value::Text(_) if value != *setting => value.sensitive(),
            Value::Map(map) => Value::map(map.into_iter().map(|(key, it)| {
                let setting = if setting.is_sensitive() { &Value::Null } else { setting.field(&key) };
                (key, mark(it, setting))
            })),
            Value::List(items) => {
                let settings = if setting.is_sensitive() { &[] } else { setting.items() };
                let marked = |(index, it): (usize, _)| mark(it, settings.get(index).unwrap_or(&Value::Null));
                Value::List(items.into_iter().enumerate().map(marked).collect::<Vec<Value>>())
            }
            other => other,
        }
    }
    if config.holds_sensitive() { mark(outputs, config) } else { outputs }
}
