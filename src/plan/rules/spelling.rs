//! Finds the actions, and the keys of a change, that a rule names and no plan has.
//!
//! A misspelt action would make the rule never match. A setting may be named `action` too, so this follows the
//! plan's changes through the rule's loops and calls.

use super::KEYS_OF_A_CHANGE;
use crate::lang::{Kind, Node, Operator, SPLAT_ITEM};
use crate::value::text::mention;

const ACTIONS: [&str; 9] =
    ["create", "update", "delete", "replace", "read", "import", "move", "forget", "unprotect"];
/// These give their first argument, or the same items in another form. `try` may give any fallback instead.
const PASSING_ON: [&str; 5] = ["distinct", "lower", "sort", "tolist", "toset"];
const COMPARING: [&str; 4] = ["contains", "index", "setintersection", "setsubtract"];

/// What a part of a rule stands for.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Changes,
    Change,
    Actions,
    Action,
}

impl Role {
    fn of_an_item(self) -> Option<Self> {
        match self {
            Self::Changes => Some(Self::Change),
            Self::Actions => Some(Self::Action),
            Self::Change | Self::Action => None,
        }
    }

    fn of_a_list(self) -> Option<Self> {
        match self {
            Self::Change => Some(Self::Changes),
            Self::Action => Some(Self::Actions),
            Self::Changes | Self::Actions => None,
        }
    }
}

/// The variables of the loops around a node that have a role.
#[derive(Default)]
struct Scope<'a>(Vec<(&'a str, Role)>);

/// The first one, as the end of a sentence about the rule.
pub fn mistake_in(rule: &Node) -> Option<String> {
    Scope::default().mistake_within(rule)
}

impl<'a> Scope<'a> {
    fn mistake_within(&self, node: &'a Node) -> Option<String> {
        let kind = node.kind();
        let mut children = kind.children().into_iter().enumerate();
        self.mistake_at(kind)
            .or_else(|| children.find_map(|(place, child)| self.of_child(kind, place).mistake_within(child)))
    }

    fn mistake_at(&self, kind: &'a Kind) -> Option<String> {
        match kind {
            Kind::Binary(Operator::Equal | Operator::NotEqual, ..) => self.unknown_action(&kind.children()),
            Kind::Call(call) if COMPARING.contains(&&*call.name) => self.unknown_action(&kind.children()),
            Kind::Index(owner, key) if self.role(owner) == Some(Role::Change) => {
                let key = text(key).filter(|it| !KEYS_OF_A_CHANGE.contains(it))?;
                Some(format!(
                    "asks a change for {}, which has only {}",
                    mention(key),
                    KEYS_OF_A_CHANGE.join(", ")
                ))
            }
            _ => None,
        }
    }

    fn unknown_action(&self, operands: &[&'a Node]) -> Option<String> {
        if !operands.iter().any(|it| matches!(self.role(it), Some(Role::Action | Role::Actions))) {
            return None;
        }
        let constants = operands.iter().filter_map(|it| it.as_constant());
        let mut texts = constants.flat_map(|it| it.items().iter().chain([it])).filter_map(|it| it.as_text());
        let action = texts.find(|it| !ACTIONS.contains(&&***it))?;
        Some(format!("asks for the action {}, which is none of {}", mention(action), ACTIONS.join(", ")))
    }

    fn role(&self, node: &'a Node) -> Option<Role> {
        let kind = node.kind();
        match kind {
            Kind::Variable(name) => self.0.iter().find(|(it, _)| **it == **name).map(|(_, role)| *role),
            Kind::Index(owner, key) if matches!(owner.kind(), Kind::Input(_)) => {
                (text(key)? == "changes").then_some(Role::Changes)
            }
            Kind::Index(owner, key) => match self.role(owner)? {
                Role::Change => (text(key)? == "action").then_some(Role::Action),
                list => list.of_an_item(),
            },
            Kind::For(it) if !it.groups => self.of_child(kind, 1).role(&it.value)?.of_a_list(),
            Kind::Splat(_, each) => self.of_child(kind, 1).role(each)?.of_a_list(),
            Kind::Call(call) if PASSING_ON.contains(&&*call.name) => self.role(call.arguments.first()?),
            _ => None,
        }
    }

    /// A loop's collection is at place 0, and all other children see its variable.
    fn of_child(&self, kind: &'a Kind, place: usize) -> Self {
        let mut variables = self.0.clone();
        variables.retain(|(name, _)| !kind.binds(place, name));
        let (variable, collection) = match kind {
            Kind::For(it) if place > 0 => (&*it.value_name, &it.collection),
            Kind::Splat(collection, _) if place > 0 => (SPLAT_ITEM, collection),
            _ => return Self(variables),
        };
        variables.extend(self.role(collection).and_then(Role::of_an_item).map(|role| (variable, role)));
        Self(variables)
    }
}

fn text(node: &Node) -> Option<&str> {
    node.as_constant()?.as_text().map(|text| &**text)
}
