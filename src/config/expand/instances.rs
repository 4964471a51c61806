//! Which instances an entry or a call has.

use std::collections::{BTreeMap, BTreeSet};

use super::Expander;
use super::names::{fields, unknown};
use crate::config::MAX_RESOURCES;
use crate::config::declarations::{Declared, Selector};
use crate::expr::Expr;
use crate::lang::{self, Kind, Marks, Name, Node, Type};
use crate::model::{LONGEST_KEY, Problem, ResourceId};
use crate::value::Path;
use crate::value::text::{looks_like_a_name, mention};

pub enum Instances<T> {
    Disabled,
    Single(T),
    Keyed(BTreeMap<Name, T>),
    Counted(Vec<T>),
}

pub struct Instance {
    pub id: ResourceId,
    /// What `each` or `count` stands for in it.
    pub each: Option<Node>,
}

/// Why the instances can't be told.
pub enum Undecided {
    Pending(Selector),
    Invalid,
}

/// A selector's value, and the tree that it comes from.
struct Selected {
    value: lang::Value,
    node: Node,
}

impl<T> Instances<T> {
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        let (items, keyed) = match self {
            Self::Disabled => (&[][..], None),
            Self::Single(one) => (std::slice::from_ref(one), None),
            Self::Keyed(all) => (&[][..], Some(all.values())),
            Self::Counted(all) => (&all[..], None),
        };
        items.iter().chain(keyed.into_iter().flatten())
    }

    pub fn map<U>(&self, mut new: impl FnMut(&T) -> U) -> Instances<U> {
        match self {
            Self::Disabled => Instances::Disabled,
            Self::Single(one) => Instances::Single(new(one)),
            Self::Keyed(all) => {
                Instances::Keyed(all.iter().map(|(key, it)| (key.clone(), new(it))).collect())
            }
            Self::Counted(all) => Instances::Counted(all.iter().map(new).collect()),
        }
    }

    /// What the name of them all stands for.
    pub fn meaning(&self, of_one: impl FnMut(&T) -> Node) -> Node {
        match self.map(of_one) {
            Instances::Disabled => Node::constant(lang::Value::NULL, 0),
            Instances::Single(one) => one,
            Instances::Keyed(all) => fields(all),
            Instances::Counted(all) => match all.iter().map(|it| it.as_constant().cloned()).collect() {
                Some(constants) => Node::constant(lang::Value::tuple(constants), 0),
                None => Node::new(Kind::Tuple(all), 0),
            },
        }
    }
}

impl Expander<'_> {
    /// What the selectors refer to is added to `depends_on`.
    pub(super) fn instances(
        &mut self,
        id: &ResourceId,
        declared: &Declared,
        depends_on: &mut BTreeSet<ResourceId>,
    ) -> Result<Instances<Instance>, Undecided> {
        if let Some(expr) = &declared.enabled {
            let Selected { value, .. } = self.select(id, Selector::Enabled, expr, depends_on)?;
            match value.convert(&Type::Bool).ok().and_then(|it| it.as_bool()) {
                Some(true) => {}
                Some(false) => return Ok(Instances::Disabled),
                None => {
                    let message = format!("enabled must be true or false, but this is {}", value.noun());
                    return Err(self.invalid(id, Selector::Enabled, message));
                }
            }
        }
        if let Some(expr) = &declared.count {
            let Selected { value, .. } = self.select(id, Selector::Count, expr, depends_on)?;
            let count =
                value.convert(&Type::Number).ok().and_then(|it| it.as_number()?.to_string().parse().ok());
            let rule = format!("count must be a whole number from 0 to {MAX_RESOURCES}");
            let count = count
                .filter(|it| *it <= MAX_RESOURCES)
                .ok_or_else(|| self.invalid(id, Selector::Count, rule))?;
            let instance = |index| Instance {
                id: id.numbered(index),
                each: Some(fields([("index", Node::constant(index, 0))])),
            };
            return Ok(Instances::Counted((0..count).map(instance).collect()));
        }
        let Some(expr) = &declared.for_each else {
            return Ok(Instances::Single(Instance { id: id.clone(), each: None }));
        };
        let selected = self.select(id, Selector::ForEach, expr, depends_on)?;
        let values = elements(&selected).map_err(|why| self.invalid(id, Selector::ForEach, why))?;
        let instance = |(key, value): (Name, Node)| {
            (key.clone(), Instance { id: id.instance(&key), each: Some(each(&key, value)) })
        };
        Ok(Instances::Keyed(values.into_iter().map(instance).collect()))
    }

    /// For a `for_each` that can't wait for a plan: what `each` is for each key.
    pub(super) fn known_elements(&mut self, for_each: &Expr, path: &Path) -> BTreeMap<Name, Node> {
        let node = self.local(for_each, path);
        let found = match keys_of(&node) {
            Some(value) if value.ty().is_ordered() => Ok(value
                .pairs()
                .map(|(key, it)| {
                    (
                        format!("{key:?}").into(),
                        fields([("key", Node::constant(key, 0)), ("value", Node::constant(it.clone(), 0))]),
                    )
                })
                .collect()),
            Some(value) => elements(&Selected { value, node })
                .map(|all| all.into_iter().map(|(key, it)| (key.clone(), each(&key, it))).collect()),
            None if !self.knows_all() || node == unknown() => Ok(BTreeMap::new()),
            None => Err("the keys of this for_each must be known without reading anything".to_owned()),
        };
        found.map_err(|why| self.refuse(Problem::new(path.clone(), why))).unwrap_or_default()
    }

    fn invalid(&mut self, id: &ResourceId, selector: Selector, mut message: String) -> Undecided {
        if self.module().is_terraform() {
            message = message
                .replacen("for-each", "for_each", 1)
                .replace("; an expression stands within ${{ }}", "");
        }
        self.refuse(Problem::new(id.path().child(selector.key()), message));
        Undecided::Invalid
    }

    fn select(
        &mut self,
        id: &ResourceId,
        selector: Selector,
        expr: &Expr,
        depends_on: &mut BTreeSet<ResourceId>,
    ) -> Result<Selected, Undecided> {
        let path = id.path().child(selector.key());
        let node = self.simplified(expr, &path);
        let Some(guess) = self.sound_value(&node, &path).filter(|_| !self.has_given_up) else {
            return Err(Undecided::Invalid);
        };
        let value = match keys_of(&node) {
            Some(value) => value,
            _ if !self.is_steady(&self.shared.whole(&node), &path)
                || !self.take_room(node.weight(), &path) =>
            {
                return Err(Undecided::Invalid);
            }
            // Only a mark has kept it from being a constant.
            _ if node.is_self_contained() && guess.is_wholly_known() => guess,
            _ => {
                let formula = self.formula(&node, &path);
                depends_on.extend(formula.references().filter_map(|it| it.resource().cloned()));
                self.file.selectors.insert((id.clone(), selector), formula);
                self.given.selected.get(&(id.clone(), selector)).ok_or(Undecided::Pending(selector))?.clone()
            }
        };
        // As in Terraform, a count may tell whether a secret is set.
        if value.marks.is_sensitive && selector != Selector::Count {
            let message =
                format!("{} can't come from a sensitive value, since ids show everywhere", selector.key());
            return Err(self.invalid(id, selector, message));
        }
        Ok(Selected { value, node })
    }
}

fn each(key: &Name, value: Node) -> Node {
    fields([("key", Node::constant(key.clone(), 0)), ("value", value)])
}

/// As much of its value as shows the keys, if they are known.
fn keys_of(node: &Node) -> Option<lang::Value> {
    match node.kind() {
        Kind::Constant(value) => Some(value.clone()),
        Kind::Fields(all) => {
            Some(lang::Value::object(all.keys().map(|key| (key.clone(), lang::Value::anything())).collect()))
        }
        _ => None,
    }
}

/// What `each.value` is for each key.
fn elements(Selected { value: collection, node }: &Selected) -> Result<BTreeMap<Name, Node>, String> {
    const RULE: &str = "for-each must be a map, or a list or set of texts";
    let is_map = collection.ty().is_mapping();
    if collection.is_null() || !is_map && !collection.ty().is_sequence() {
        let advice = if collection.ty() == Type::Text { "; an expression stands within ${{ }}" } else { "" };
        return Err(format!("{RULE}, but this is {}{advice}", collection.noun()));
    }
    let mut elements = BTreeMap::new();
    for (key, value) in collection.pairs() {
        let key = if is_map { key } else { value.convert(&Type::Text).unwrap_or(lang::Value::NULL) };
        let marks = key.marks | collection.marks;
        let key = key
            .as_text()
            .ok_or_else(|| format!("{RULE}, but an item is {}; give it keys with `for`", value.noun()))?;
        if marks.is_sensitive || marks.is_real_text && !looks_like_a_name(key) {
            return Err(
                "a key can't be sensitive or somebody's free text, since ids show everywhere".to_owned()
            );
        }
        if key.len() > LONGEST_KEY {
            return Err(format!("the key {} is longer than {LONGEST_KEY} bytes", mention(key)));
        }
        let element = match node.kind() {
            Kind::Fields(all) => all.get(key).cloned().unwrap_or_else(unknown),
            _ if !is_map => Node::constant(value.unmarked(), 0),
            _ if value.is_plain() && marks == Marks::NONE => Node::constant(value.clone(), 0),
            // What is unknown or marked is worked out again, as any other value is.
            _ => node.indexed(key),
        };
        if elements.insert(key.clone(), element).is_some() {
            return Err(format!("for-each has the key {} twice; distinct() drops repeats", mention(key)));
        }
    }
    Ok(elements)
}
