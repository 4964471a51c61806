//! One change to one resource, as it is planned, approved and applied.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::expr::{Conditions, Expr};
use crate::model::{Action, Binding, Key, Lifecycle, ResourceId, TypeName};
use crate::value::{Path, Reveal, Revealed, Value, holds_secrets, revealed};

/// A step holds all that its apply needs, so a later edit of the file or a Secret can't change it.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "StoredStep<Existing, Goal>")]
pub enum Step {
    /// `absent` is the recorded object, if the resource had one that is gone.
    Create {
        absent: Option<Existing>,
        to: Goal,
        paperwork: Paperwork,
    },
    Update {
        from: Existing,
        to: Goal,
        paperwork: Paperwork,
    },
    Replace {
        from: Existing,
        to: Goal,
        order: ReplaceOrder,
        paperwork: Paperwork,
    },
    Delete {
        from: Existing,
    },
    /// Of a data entry that has to wait for other changes.
    Read {
        to: Goal,
    },
    /// An import, a move or an unprotect of an object that needs no change.
    Keep {
        from: Existing,
        to: Goal,
        paperwork: Paperwork,
    },
    /// The resource, or its open create, leaves the record.
    Forget {
        from: Existing,
        unprotects: bool,
    },
    /// Takes drift into the record.
    Accept {
        from: Existing,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ReplaceOrder {
    DeleteFirst,
    CreateFirst,
    /// The delete is left to a later plan, since something that uses the old object is held or unchecked.
    CreateOnly,
}

/// What a step changes in the record before it changes anything real.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Paperwork {
    pub moved_from: Option<ResourceId>,
    /// The id by which the file names the object.
    pub imports: Option<String>,
    pub unprotects: bool,
}

impl Step {
    pub fn action(&self) -> Action {
        match self {
            Self::Create { .. } => Action::Create,
            Self::Update { .. } => Action::Update,
            Self::Replace { .. } => Action::Replace,
            Self::Delete { .. } => Action::Delete,
            Self::Read { .. } => Action::Read,
            Self::Keep { paperwork, .. } if paperwork.imports.is_some() => Action::Import,
            Self::Keep { paperwork, .. } if paperwork.unprotects => Action::Unprotect,
            Self::Keep { .. } => Action::Move,
            Self::Forget { .. } => Action::Forget,
            Self::Accept { .. } => Action::Accept,
        }
    }

    /// All that it does, ending with its own action.
    pub fn actions(&self) -> impl Iterator<Item = Action> + use<> {
        let own = self.action();
        let before = [
            (self.imports().is_some(), Action::Import),
            (self.moved_from().is_some(), Action::Move),
            (self.unprotects(), Action::Unprotect),
        ];
        let before = before.into_iter().filter(move |(does, action)| *does && *action != own);
        before.map(|(_, action)| action).chain([own])
    }

    pub fn from(&self) -> Option<&Existing> {
        match self {
            Self::Create { absent, .. } => absent.as_ref(),
            Self::Read { .. } => None,
            Self::Update { from, .. }
            | Self::Replace { from, .. }
            | Self::Delete { from }
            | Self::Keep { from, .. }
            | Self::Forget { from, .. }
            | Self::Accept { from } => Some(from),
        }
    }

    pub fn to(&self) -> Option<&Goal> {
        match self {
            Self::Create { to, .. }
            | Self::Update { to, .. }
            | Self::Replace { to, .. }
            | Self::Read { to }
            | Self::Keep { to, .. } => Some(to),
            Self::Delete { .. } | Self::Forget { .. } | Self::Accept { .. } => None,
        }
    }

    fn paperwork(&self) -> Option<&Paperwork> {
        match self {
            Self::Create { paperwork, .. }
            | Self::Update { paperwork, .. }
            | Self::Replace { paperwork, .. }
            | Self::Keep { paperwork, .. } => Some(paperwork),
            _ => None,
        }
    }

    pub fn moved_from(&self) -> Option<&ResourceId> {
        self.paperwork()?.moved_from.as_ref()
    }

    pub fn imports(&self) -> Option<&str> {
        self.paperwork()?.imports.as_deref()
    }

    pub fn unprotects(&self) -> bool {
        matches!(self, Self::Forget { unprotects: true, .. })
            || self.paperwork().is_some_and(|it| it.unprotects)
    }

    /// Whether it makes a new object.
    pub fn creates(&self) -> bool {
        matches!(self, Self::Create { .. } | Self::Replace { .. })
    }

    pub fn deletes_first(&self) -> bool {
        matches!(self, Self::Replace { order: ReplaceOrder::DeleteFirst, .. })
    }

    pub fn creates_first(&self) -> bool {
        matches!(self, Self::Replace { order: ReplaceOrder::CreateFirst | ReplaceOrder::CreateOnly, .. })
    }

    pub fn keeps_old(&self) -> bool {
        matches!(self, Self::Replace { order: ReplaceOrder::CreateOnly, .. })
    }

    /// Whether a real object ends.
    pub fn destroys(&self) -> bool {
        matches!(self, Self::Delete { from } | Self::Replace { from, .. } if from.settings.is_some())
    }

    pub fn type_name(&self) -> &TypeName {
        match self {
            Self::Create { to, .. }
            | Self::Update { to, .. }
            | Self::Replace { to, .. }
            | Self::Read { to }
            | Self::Keep { to, .. } => &to.binding.type_name,
            Self::Delete { from } | Self::Forget { from, .. } | Self::Accept { from } => {
                &from.binding.type_name
            }
        }
    }
}

/// A step as every format stores it.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct StoredStep<F, T> {
    action: Action,
    from: Option<F>,
    to: Option<T>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    creates_first: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    keeps_old: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    moved_from: Option<ResourceId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    imports: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    unprotects: bool,
}

impl Reveal for Step {
    fn reveal_to<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let stored = StoredStep {
            action: self.action(),
            from: self.from().map(Revealed),
            to: self.to().map(Revealed),
            creates_first: self.creates_first(),
            keeps_old: self.keeps_old(),
            moved_from: self.moved_from().cloned(),
            imports: self.imports().map(str::to_owned),
            unprotects: self.unprotects(),
        };
        stored.serialize(serializer)
    }
}

impl TryFrom<StoredStep<Existing, Goal>> for Step {
    type Error = &'static str;

    fn try_from(stored: StoredStep<Existing, Goal>) -> Result<Self, Self::Error> {
        let StoredStep { action, from, to, creates_first, keeps_old, moved_from, imports, unprotects } =
            stored;
        let paperwork = Paperwork { moved_from, imports, unprotects };
        let order = match (creates_first, keeps_old) {
            (false, _) => ReplaceOrder::DeleteFirst,
            (true, false) => ReplaceOrder::CreateFirst,
            (true, true) => ReplaceOrder::CreateOnly,
        };
        Ok(match (action, from, to) {
            (Action::Create, absent, Some(to)) => Self::Create { absent, to, paperwork },
            (Action::Update, Some(from), Some(to)) => Self::Update { from, to, paperwork },
            (Action::Replace, Some(from), Some(to)) => Self::Replace { from, to, order, paperwork },
            (Action::Delete, Some(from), None) => Self::Delete { from },
            (Action::Read, None, Some(to)) => Self::Read { to },
            (Action::Import | Action::Move | Action::Unprotect, Some(from), Some(to)) => {
                Self::Keep { from, to, paperwork }
            }
            (Action::Forget, Some(from), None) => Self::Forget { from, unprotects },
            (Action::Accept, Some(from), None) => Self::Accept { from },
            _ => return Err("a step lacks a side that its action needs"),
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self", rename_all = "camelCase")]
pub struct Existing {
    #[serde(serialize_with = "revealed")]
    pub binding: Binding,
    pub key: Key,
    pub external_id: String,
    pub depends_on: BTreeSet<ResourceId>,
    /// As the plan found them. None if the object is absent.
    #[serde(serialize_with = "revealed")]
    pub settings: Option<Value>,
    /// The resource whose earlier object this is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replaced_by: Option<ResourceId>,
}

holds_secrets!(Existing);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self", rename_all = "camelCase")]
pub struct Goal {
    #[serde(serialize_with = "revealed")]
    pub binding: Binding,
    /// The file's settings, with references left only where the value is known after the apply.
    #[serde(serialize_with = "revealed")]
    pub config: Expr,
    /// The settings that the plan showed.
    #[serde(serialize_with = "revealed")]
    pub planned: Value,
    pub traits: Traits,
    /// Like `config`, for `replace-triggered-by`.
    #[serde(default, skip_serializing_if = "Option::is_none", serialize_with = "revealed")]
    pub triggers: Option<Expr>,
    /// Its references are to the resource itself.
    #[serde(default, skip_serializing_if = "Option::is_none", serialize_with = "revealed")]
    pub ready_when: Option<Expr>,
    /// What the plan showed as removed because it is in the way.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub clears: Vec<Path>,
    /// Those of a module that the plan could not judge.
    #[serde(default, skip_serializing_if = "Conditions::is_empty", serialize_with = "revealed")]
    pub conditions: Conditions,
    /// What is opened for this step alone, each after those that it refers to.
    #[serde(default, skip_serializing_if = "Vec::is_empty", serialize_with = "revealed")]
    pub ephemerals: Vec<Ephemeral>,
}

/// How to open an ephemeral resource. Its values are stored nowhere.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct Ephemeral {
    pub id: ResourceId,
    #[serde(serialize_with = "revealed")]
    pub binding: Binding,
    #[serde(serialize_with = "revealed")]
    pub config: Expr,
    #[serde(serialize_with = "revealed")]
    pub conditions: Conditions,
}

holds_secrets!(Goal, Ephemeral);

/// What the record keeps about a resource from its file and its type, for when they are gone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Traits {
    pub depends_on: BTreeSet<ResourceId>,
    /// The settings that hold a reference.
    pub references: Vec<Path>,
    pub lifecycle: Lifecycle,
    pub holds_data: bool,
    pub publishes_secrets: bool,
    /// The texts in its settings that references have filled with real text.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub carried: BTreeSet<String>,
    /// The settings that have left the file, and have stayed in the object.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_behind: Vec<Path>,
    /// The entry of the file's `provisioners` that its provider settings come from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub config_name: Option<String>,
}

impl Traits {
    /// For taking them out of a backend's messages, which show to everybody.
    pub fn carried_as_secrets(&self) -> Value {
        Value::List(self.carried.iter().map(|text| text.as_str().into()).collect()).sensitive()
    }
}
