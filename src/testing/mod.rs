//! Parts for tests that need no server: a cloud in memory, and a rig that drives the engine over it.

pub mod cases;
pub mod cloud;
pub mod rig;

use crate::expr::Expr;
use crate::model::{Action, Binding, Key};
use crate::record::{Existing, Goal, Paperwork, ReplaceOrder, Step};
use crate::value::Value;

/// A step of which only the action matters.
pub fn step(action: Action) -> Step {
    let binding = Binding {
        type_name: "a/b".parse().unwrap(),
        provisioner: String::new(),
        target: String::new(),
        configuration: Default::default(),
    };
    let from = Existing {
        binding: binding.clone(),
        key: Key::random(),
        external_id: String::new(),
        depends_on: Default::default(),
        settings: Some(Value::Null),
        replaced_by: None,
    };
    let config = Expr::Literal(Value::Null);
    let to = Goal {
        binding,
        config,
        planned: Value::Null,
        traits: Default::default(),
        triggers: None,
        ready_when: None,
        clears: Vec::new(),
        conditions: Default::default(),
        ephemerals: Vec::new(),
    };
    let paperwork = Paperwork::default();
    match action {
        Action::Create => Step::Create { absent: None, to, paperwork },
        Action::Update => Step::Update { from, to, paperwork },
        Action::Replace => Step::Replace { from, to, order: ReplaceOrder::DeleteFirst, paperwork },
        Action::Delete => Step::Delete { from },
        Action::Read => Step::Read { to },
        Action::Unprotect => Step::Keep { from, to, paperwork: Paperwork { unprotects: true, ..paperwork } },
        Action::Forget => Step::Forget { from, unprotects: false },
        other => unimplemented!("no test needs {other:?}"),
    }
}
