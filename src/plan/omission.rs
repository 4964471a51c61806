//! Changes that a plan leaves out, and why.

use crate::model::{ResourceId, TypeName};

#[derive(Clone, Debug)]
pub struct Omission {
    pub type_name: TypeName,
    /// What stands directly in its way.
    pub reason: String,
    pub cause: Cause,
}

/// What is at the root of an omission. All that waits for the same resource has the same cause.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cause {
    pub obstacle: Obstacle,
    pub id: ResourceId,
}

/// Those that need a person come first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Obstacle {
    Unreadable(String),
    Unplannable(String),
    /// Its `ready-when` has not held since its last change.
    Unready(String),
    /// Another Environment has yet to give it what it needs.
    Awaited(String),
    /// Only the Environment's own file could have it planned, and not a preview's.
    Unreviewed(String),
    Held,
    /// It can be planned once the plan's changes are applied.
    Deferred(String),
}

impl Cause {
    pub fn is_deferral(&self) -> bool {
        matches!(self.obstacle, Obstacle::Deferred(_))
    }
}

impl Omission {
    /// For the resource `id`, which is the cause itself or waits for `upstream`.
    pub fn new(type_name: &TypeName, cause: Cause, upstream: Option<&ResourceId>) -> Self {
        let reason = match (upstream, &cause.obstacle) {
            (Some(other), _) => format!("it waits for {other}"),
            (None, Obstacle::Unreadable(_)) => "it is unchecked".to_owned(),
            (None, Obstacle::Held) => "it is named in the hold annotation".to_owned(),
            (
                None,
                Obstacle::Unplannable(why)
                | Obstacle::Unready(why)
                | Obstacle::Awaited(why)
                | Obstacle::Unreviewed(why)
                | Obstacle::Deferred(why),
            ) => why.clone(),
        };
        Self { type_name: type_name.clone(), reason, cause }
    }
}
