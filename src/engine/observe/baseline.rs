//! Telling a state that is stale from an object that has drifted.
//!
//! Terraform doesn't read an object again after another resource has filled in one of its settings. So a difference is
//! no drift where a resource of the same state accounts for it: that one is checked by itself. The first sight of an
//! object proves nothing, since it may have drifted before.

use std::collections::BTreeSet;

use super::fillers::{Filler, Fillers, leaf, leaves};
use super::read::Changed;
use crate::allowance::checkpoint;
use crate::tfstate::StateObject;
use crate::value::{Shape, Value, differences};

pub struct Baseline {
    /// The state's, with all that is accounted for.
    pub settings: Value,
    /// The names of those that are not the state's.
    pub filled: BTreeSet<String>,
    /// Some of that is what a resource has taken away, of which the state may have no trace.
    pub has_losses: bool,
}

/// One setting that differs.
struct Setting<'a> {
    name: &'a str,
    shape: &'a Shape,
    /// The type and the id of its object.
    type_name: &'a str,
    id: String,
    fillers: Vec<&'a Filler>,
    all: &'a Fillers,
    /// Others have filled it in before.
    was_filled: bool,
}

impl Baseline {
    /// `known` are the settings that the last baseline had.
    pub fn of(
        object: &StateObject,
        Changed { stated, real }: &Changed,
        shape: &Shape,
        all: &Fillers,
        known: Option<&BTreeSet<String>>,
    ) -> Self {
        let mut baseline =
            Self { settings: stated.settings.clone(), filled: BTreeSet::new(), has_losses: false };
        let found = differences(&stated.settings, &real.settings, shape);
        for name in found.iter().filter_map(|it| it.path.key(0)).collect::<BTreeSet<_>>() {
            let twins = twins(shape, name);
            let could_fill = |it: &&Filler| {
                it.switches.get(name) != Some(&false)
                    && (it.mentions(name) || !twins.iter().any(|twin| it.mentions(twin)))
            };
            let setting = Setting {
                name,
                shape: shape.field(name),
                type_name: object.type_name.name(),
                id: leaf(stated.outputs.field("id")).unwrap_or_default(),
                fillers: all.using(object).filter(could_fill).collect(),
                all,
                was_filled: known.is_some_and(|it| it.contains(name)),
            };
            let [old, new] = [stated, real].map(|it| it.settings.field(name));
            let expected = setting.expected(old, new).sensitive_if(old.is_sensitive());
            let accounted = differences(old, &expected, setting.shape);
            if !accounted.is_empty() {
                baseline.has_losses |= accounted.iter().any(|it| !it.before.is_null());
                baseline.filled.insert(name.to_owned());
                baseline.settings.set(&[name.into()], expected);
            }
        }
        baseline
    }
}

/// The other settings with the same blocks, as `egress` has for `ingress`.
fn twins<'a>(shape: &'a Shape, name: &str) -> Vec<&'a str> {
    let Shape::Map(fields) = shape else { return Vec::new() };
    let is_a_twin = |(other, it): &(&String, &Shape)| {
        *other != name && it.is_list_of_blocks() && *it == shape.field(name)
    };
    fields.named.iter().filter(is_a_twin).map(|(other, _)| other.as_str()).collect()
}

/// After an apply a state has null for much that the next read gives as 0, false or an empty text.
fn are_alike(one: &Value, other: &Value, shape: &Shape) -> bool {
    differences(&without_zeros(one, shape), &without_zeros(other, shape), shape).is_empty()
}

fn without_zeros(value: &Value, shape: &Shape) -> Value {
    match (value.reveal(), shape) {
        (Value::List(items), Shape::List(item) | Shape::Set(item)) if item.is_a_block() => {
            Value::List(items.iter().map(|it| without_zeros(it, item)).collect())
        }
        (Value::Map(map), _) if shape.is_a_block() => {
            let members = map.iter().map(|(name, it)| (name, without_zeros(it, shape.field(name))));
            Value::map(members.filter(|(_, it)| !it.is_null()))
        }
        (Value::Bool(false), _) => Value::Null,
        (Value::Number(number), _) if number.to_string() == "0" => Value::Null,
        (Value::Text(text), _) if text.is_empty() => Value::Null,
        (other, _) => other.clone(),
    }
}

impl Setting<'_> {
    /// `old` with as much of `new` as is accounted for.
    fn expected(&self, old: &Value, new: &Value) -> Value {
        if are_alike(old, new, self.shape) || self.fillers.iter().any(|it| self.is_all_of(it)) {
            return new.clone();
        }
        match self.shape {
            Shape::Set(_) | Shape::List(_) => self.expected_items(old, new),
            Shape::Map(_) if !self.shape.is_a_block() => self.expected_entries(old, new),
            Shape::Text if self.is_filled_text(old, new) => new.clone(),
            // Resources fill in texts and items. They don't flip a switch or change a number.
            _ => old.clone(),
        }
    }

    /// Whether the resource stands for the whole setting, as `aws_s3_bucket_versioning` does for `versioning`.
    fn is_all_of(&self, filler: &Filler) -> bool {
        let stem = |name: &str| name.split('_').next().unwrap_or(name).chars().take(6).collect::<String>();
        let subject = filler.type_name.strip_prefix(self.type_name).and_then(|it| it.strip_prefix('_'));
        filler.id.split(',').next() == Some(&self.id) && subject.map(stem) == Some(stem(self.name))
    }

    fn is_filled_text(&self, old: &Value, new: &Value) -> bool {
        let has = |text: &String, may_have_departed: bool| {
            self.fillers.iter().any(|it| it.leaves.contains(text) && (may_have_departed || !it.has_departed))
        };
        let could_go = leaf(old).is_none_or(|old| self.was_filled || has(&old, true));
        let is_untold = || {
            leaf(old).is_none()
                && self.fillers.iter().any(|it| !it.has_departed && it.untold.contains(self.name))
        };
        could_go && leaf(new).is_none_or(|new| has(&new, false) || is_untold())
    }

    fn expected_entries(&self, old: &Value, new: &Value) -> Value {
        let keys: BTreeSet<_> = old.entries().keys().chain(new.entries().keys()).collect();
        let entries = keys.into_iter().map(|key| {
            let is_anothers = self.fillers.iter().any(|it| {
                let has_the_value =
                    leaf(new.field(key)).is_none_or(|value| it.leaves.contains(&value) && !it.has_departed);
                it.leaves.contains(&key.to_lowercase()) && has_the_value
            });
            (key, if is_anothers { new } else { old }.field(key).clone())
        });
        Value::map(entries.filter(|(_, it)| !it.is_null()))
    }

    fn expected_items(&self, old: &Value, new: &Value) -> Value {
        let lacks = |all: &Value, item: &Value| {
            checkpoint();
            !all.items().iter().any(|it| are_alike(it, item, self.shape.item()))
        };
        let (gained, kept): (Vec<_>, Vec<_>) = new.items().iter().partition(|it| lacks(old, it));
        let lost: Vec<_> = old.items().iter().filter(|it| lacks(new, it)).collect();
        // Where other resources make the items, a missing one shows as that resource being absent.
        let is_made_by_others = self.was_filled || new.items().iter().any(|it| self.accounts_for(it, false));
        let missed: Vec<_> =
            lost.iter().filter(|it| !is_made_by_others && !self.accounts_for(it, true)).collect();
        let accounted: Vec<_> = gained.iter().filter(|it| self.accounts_for(it, false)).collect();
        match self.shape {
            _ if gained.is_empty() && lost.is_empty() && !is_made_by_others => old.clone(),
            _ if missed.is_empty() && accounted.len() == gained.len() => new.clone(),
            Shape::Set(_) => Value::List(
                kept.into_iter().chain(missed.into_iter().chain(accounted).copied()).cloned().collect(),
            ),
            _ => old.clone(),
        }
    }

    fn accounts_for(&self, item: &Value, may_have_departed: bool) -> bool {
        checkpoint();
        let mut fillers = self.fillers.iter().filter(|it| may_have_departed || !it.has_departed);
        if let Some(text) = leaf(item) {
            // A default object, such as a network's access list, collects all that nobody has put elsewhere.
            let is_collected = self.type_name.contains("_default_") && self.all.ids.contains(&text);
            return is_collected || fillers.any(|it| it.leaves.contains(&text));
        }
        let [id, name] = ["id", "name"].map(|key| leaf(item.field(key)));
        if fillers.clone().any(|it| id.as_ref() == Some(&it.id) || name.as_ref() == Some(&it.name)) {
            return true;
        }
        // Rules that differ only in their addresses are reported as one item.
        let (own, shared): (Vec<_>, Vec<_>) = item.entries().values().partition(|it| it.items().is_empty());
        let [own, shared] = [own, shared].map(|parts| parts.into_iter().flat_map(leaves).collect::<Vec<_>>());
        let makers: Vec<_> = fillers
            .filter(|it| own.iter().all(|leaf| it.leaves.contains(leaf)) && !it.contradicts(item))
            .collect();
        let mut switched_on = item.entries().iter().filter(|(_, it)| *it.reveal() == Value::Bool(true));
        let says_something = !own.is_empty() || !shared.is_empty();
        says_something
            && !makers.is_empty()
            && switched_on.all(|(name, _)| makers.iter().any(|it| it.switches.get(name) != Some(&false)))
            && shared.iter().all(|leaf| makers.iter().any(|it| it.leaves.contains(leaf)))
    }
}
