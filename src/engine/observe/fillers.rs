//! The resources of a state that could have filled in a setting of another, as a route does in its table.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use super::read::Changed;
use crate::allowance::checkpoint;
use crate::model::ResourceId;
use crate::tfstate::StateObject;
use crate::value::Value;

/// The attributes by which other resources name an object.
const NAMES: [&str; 4] = ["id", "arn", "name", "self_link"];
/// Providers spell a protocol either way, also between a rule and what it is a rule of.
const PROTOCOLS: [(&str, &str); 5] =
    [("tcp", "6"), ("udp", "17"), ("icmp", "1"), ("icmpv6", "58"), ("all", "-1")];

pub struct Filler {
    pub type_name: String,
    pub id: String,
    pub name: String,
    /// Its texts and numbers, in the state and in reality.
    pub leaves: HashSet<String>,
    pub switches: BTreeMap<String, bool>,
    numbers: BTreeMap<String, Value>,
    /// The kinds of object whose id it should have, and has not been told.
    pub untold: HashSet<String>,
    /// Terraform's last change has deleted or changed it.
    pub has_departed: bool,
}

#[derive(Default)]
pub struct Fillers {
    by_used: HashMap<ResourceId, Vec<Arc<Filler>>>,
    /// Of all objects.
    pub ids: HashSet<String>,
}

/// A text or a number in one spelling. None for what providers put in the place of nothing.
pub fn leaf(value: &Value) -> Option<String> {
    let text = match value.reveal() {
        Value::Text(text) => text.to_lowercase(),
        Value::Number(number) => number.to_string(),
        _ => return None,
    };
    let number = PROTOCOLS.iter().find(|(name, _)| *name == text).map(|(_, number)| (*number).to_owned());
    Some(number.unwrap_or(text)).filter(|it| !it.is_empty() && it != "0")
}

pub fn leaves(value: &Value) -> Vec<String> {
    let mut found = Vec::new();
    value.walk(&mut |part| found.extend(leaf(part)));
    found
}

impl Fillers {
    /// Those of the `changed` objects, among the `present` and the `departed` ones.
    pub fn of(
        changed: &[(&StateObject, &Changed)],
        present: &[StateObject],
        departed: &[StateObject],
    ) -> Self {
        let mut fillers = Self::default();
        if changed.is_empty() {
            return fillers;
        }
        let mut named = HashMap::<_, Vec<_>>::new();
        for (object, Changed { stated, .. }) in changed {
            let names: HashSet<_> =
                NAMES.iter().filter_map(|it| stated.outputs.field(it).reveal_text()).collect();
            for name in names.into_iter().filter(|it| !it.is_empty()) {
                named.entry(name).or_default().push(*object);
            }
        }
        let real: HashMap<_, _> =
            changed.iter().map(|(object, it)| (&object.address, &it.real.outputs)).collect();
        let all = present.iter().map(|it| (it, false)).chain(departed.iter().map(|it| (it, true)));
        for (object, has_departed) in all {
            checkpoint();
            let attributes = Value::from(object.attributes());
            fillers.ids.extend(leaf(attributes.field("id")));
            let own = attributes.entries().iter().filter(|(name, _)| *name != "name").map(|(_, it)| it);
            let texts = own.flat_map(|it| it.items().iter().chain([it])).filter_map(Value::reveal_text);
            let can_fill = |used: &&&StateObject| {
                used.type_name != object.type_name && used.provider.source == object.provider.source
            };
            let used = texts.filter_map(|text| named.get(text)).flatten().filter(can_fill);
            let used: HashSet<_> = used.map(|it| &it.address).collect();
            if used.is_empty() {
                continue;
            }
            let real = real.get(&object.address).copied().filter(|_| !has_departed);
            let filler = Arc::new(Filler::new(object, &attributes, real, has_departed));
            for address in used {
                fillers.by_used.entry(address.clone()).or_default().push(filler.clone());
            }
        }
        fillers
    }

    pub fn using(&self, object: &StateObject) -> impl Iterator<Item = &Filler> {
        self.by_used.get(&object.address).into_iter().flatten().map(AsRef::as_ref)
    }
}

impl Filler {
    fn new(object: &StateObject, attributes: &Value, real: Option<&Value>, has_departed: bool) -> Self {
        // Its labels say nothing of what it does.
        let all = real.into_iter().chain([attributes]).flat_map(Value::entries);
        let telling = all.filter(|(name, _)| !name.starts_with("tags") && !name.ends_with("labels"));
        let switches = attributes.entries().iter().filter_map(|(name, it)| match it {
            Value::Bool(is_on) => Some((name.clone(), *is_on)),
            _ => None,
        });
        let numbers = attributes.entries().iter().filter(|(_, it)| matches!(it, Value::Number(_)));
        let unset = attributes.entries().iter().filter(|(_, it)| it.is_null());
        Self {
            numbers: numbers.map(|(name, it)| (name.clone(), it.clone())).collect(),
            untold: unset.filter_map(|(name, _)| Some(name.strip_suffix("_id")?.to_owned())).collect(),
            type_name: object.type_name.name().to_owned(),
            id: leaf(attributes.field("id")).unwrap_or_default(),
            name: leaf(attributes.field("name")).unwrap_or_default(),
            leaves: telling.flat_map(|(_, it)| leaves(it)).collect(),
            switches: switches.collect(),
            has_departed,
        }
    }

    /// Whether it has another number under one of the item's names. A rule for all protocols has no ports to go by.
    pub fn contradicts(&self, item: &Value) -> bool {
        let differs = |(name, it): (&String, &Value)| {
            matches!(it.reveal(), Value::Number(_))
                && self.numbers.get(name).is_some_and(|own| own != it.reveal())
        };
        leaf(item.field("protocol")).as_deref() != Some("-1") && item.entries().iter().any(differs)
    }

    /// Whether it says that it is about this setting, as a rule does with `egress`.
    pub fn mentions(&self, setting: &str) -> bool {
        self.switches.get(setting) == Some(&true)
            || self.leaves.contains(setting)
            || self.type_name.split('_').any(|word| word == setting)
    }
}
