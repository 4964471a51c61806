//! The rules of ApplyPolicies: expressions over a plan's changes.
//!
//! A rule sees every value, hidden ones too, or a tenant could hide a change from it. So no failure quotes a value.

mod spelling;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::show::verb;
use crate::expr::to_typed;
use crate::lang::{self, Evaluator, Given, Kind, Marks, Name, Names, Needs, Node, Type};
use crate::model::{EnvironmentId, ResourceId};
use crate::record::Step;
use crate::value::Value;
use crate::value::text::{count, mention, printable, shortened};

/// In the order of an evaluation's inputs.
const VARIABLES: [&str; 2] = ["plan", "environment"];
const KEYS_OF_A_CHANGE: [&str; 5] = ["id", "type", "action", "before", "after"];

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Effect {
    Deny,
    RequireApprovers,
    Warn,
}

// The doc comments of this type are what `kubectl explain` shows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RuleResult {
    /// The ApplyPolicy's name.
    pub policy: String,
    /// The rule's name.
    pub rule: String,
    /// Deny, RequireApprovers or Warn.
    pub then: Effect,
    /// How many approvers it asks for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approvers: Option<u8>,
    /// Whether it depends on a value that is known only in the apply. If not, it has matched.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub undecided: bool,
    /// The rule's message, and why it has failed if it has.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
}

impl RuleResult {
    /// `the rule four-eyes of the ApplyPolicy production asks for 2 approvers`.
    pub fn demand(&self) -> String {
        let effect = match self.then {
            Effect::Deny => "denies this plan".to_owned(),
            Effect::RequireApprovers => {
                format!("asks for {}", count(self.approvers.unwrap_or(1).into(), "approver"))
            }
            Effect::Warn => "has matched".to_owned(),
        };
        format!("{} {effect}{}", self.title(), self.ending())
    }

    pub fn line(&self) -> String {
        match (self.undecided, self.then) {
            (false, _) => self.demand(),
            (true, Effect::Warn) => {
                format!("{} depends on unknown values, and may match{}", self.title(), self.ending())
            }
            (true, _) => {
                format!("{} depends on unknown values, and is judged during the apply", self.title())
            }
        }
    }

    /// Whether a match keeps back an apply with so many verified `approvers`.
    pub fn would_stop(&self, approvers: usize) -> bool {
        self.then == Effect::Deny || usize::from(self.approvers.unwrap_or(0)) > approvers
    }

    fn title(&self) -> String {
        format!("the rule {} of the ApplyPolicy {}", self.rule, self.policy)
    }

    fn ending(&self) -> String {
        if self.message.is_empty() { String::new() } else { format!(": {}", self.message) }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    No,
    Yes,
    /// It counts as a yes.
    Failed(String),
    Unknown,
}

/// The `when` of a rule.
#[derive(Clone)]
pub struct Question(Node);

struct Variables;

impl Names for Variables {
    fn meaning(&self, name: &str, _: Option<&Name>) -> Option<(Node, bool)> {
        let place = VARIABLES.iter().position(|it| *it == name)?;
        Some((Node::new(Kind::Input(place), 0), false))
    }
}

fn placed(error: &lang::Error) -> String {
    shortened(&printable(&format!("at character {}, {}", error.at + 1, error.message)), 300).into_owned()
}

impl Question {
    pub fn parse(text: &str) -> Result<Self, String> {
        let node = lang::parse(text).map_err(|error| placed(&error))?;
        if let Some(error) = lang::check_calls(&node).first() {
            return Err(placed(error));
        }
        if let Some((name, _)) = node.call_needing(Needs::TheMoment).or(node.call_needing(Needs::TheFolder)) {
            return Err(format!("a rule can't call {name}()"));
        }
        if let Some(name) = node.variables().iter().find(|it| !VARIABLES.contains(&&***it)) {
            return Err(format!("there is no {}; a rule has plan and environment", mention(name)));
        }
        let simple = lang::simplify(&node, &Variables, &mut Evaluator::default(), None);
        simple.map(Self).map_err(|error| placed(&error))
    }

    /// What is wrong with a rule that parses, as far as that shows without a plan.
    pub fn mistake(&self) -> Option<String> {
        let unknown = || to_typed(&Value::Unknown);
        let facts = Facts::new(&EnvironmentId::new("default", "test"), std::iter::empty());
        // An unknown action takes every branch, and a known one shows where a rule doesn't take it for text.
        let failure = |action: lang::Value| {
            let field = |key| (key, if key == "action" { action.clone() } else { unknown() });
            match self.ask(&facts, vec![object(KEYS_OF_A_CHANGE.map(field))], &mut Evaluator::default()) {
                Answer::Failed(why) => {
                    Some(format!("fails for a plan with one change, and so matches it: {why}"))
                }
                _ => None,
            }
        };
        spelling::mistake_in(&self.0).or_else(|| failure(unknown())).or_else(|| failure("create".into()))
    }

    pub fn ask(&self, facts: &Facts, changes: Vec<lang::Value>, evaluator: &mut Evaluator) -> Answer {
        let plan =
            object([("changes", lang::Value::tuple(changes)), ("destructive", facts.is_destructive.into())]);
        let inputs = [Ok(plan), Ok(facts.environment.clone())];
        let value = match evaluator.evaluate(&self.0, Given { inputs: &inputs, folder: None }) {
            Ok(value) => value,
            Err(errors) => return Answer::Failed(errors.first().map(placed).unwrap_or_default()),
        };
        match value.convert(&Type::Bool).ok().and_then(|it| it.as_bool()) {
            Some(true) => Answer::Yes,
            Some(false) => Answer::No,
            None if value.is_unknown() => Answer::Unknown,
            None => Answer::Failed(format!("its result is {}, and no boolean", value.noun())),
        }
    }

    /// One unknown value can make a whole loop unknown. So that it can't hide another change, each is then
    /// asked about alone.
    pub fn ask_of_all(&self, facts: &Facts, changes: &[lang::Value]) -> Answer {
        let evaluator = &mut Evaluator::default();
        let whole = self.ask(facts, changes.to_vec(), evaluator);
        let mut alone = changes.iter().map(|change| self.ask(facts, vec![change.clone()], evaluator));
        if whole == Answer::Unknown && alone.any(|answer| answer == Answer::Yes) {
            Answer::Yes
        } else {
            whole
        }
    }
}

/// What a rule sees besides the changes.
pub struct Facts {
    environment: lang::Value,
    is_destructive: bool,
}

impl Facts {
    pub fn new<'a>(id: &EnvironmentId, mut steps: impl Iterator<Item = &'a Step>) -> Self {
        Self {
            environment: object([("name", (*id.name).into()), ("namespace", (*id.namespace).into())]),
            is_destructive: steps.any(Step::destroys),
        }
    }
}

fn object<const N: usize>(fields: [(&str, lang::Value); N]) -> lang::Value {
    lang::Value::object(fields.into_iter().map(|(key, value)| (key.into(), value)).collect())
}

/// One of `plan.changes`. `after` is for settings that are better known than when the step was planned.
pub fn change(id: &ResourceId, step: &Step, after: Option<&Value>) -> lang::Value {
    let settings = |value: Option<&Value>| value.map_or(lang::Value::NULL, to_typed).marked(Marks::REAL_TEXT);
    object([
        ("id", (**id).into()),
        ("type", (**step.type_name()).into()),
        ("action", verb(step.action()).0.into()),
        ("before", settings(step.from().and_then(|from| from.settings.as_ref()))),
        ("after", settings(after.or(step.to().map(|to| &to.planned)))),
    ])
}

pub fn of_steps<'a>(
    environment: &EnvironmentId,
    steps: impl Iterator<Item = (&'a ResourceId, &'a Step)> + Clone,
) -> (Facts, Vec<lang::Value>) {
    let facts = Facts::new(environment, steps.clone().map(|(_, step)| step));
    (facts, steps.map(|(id, step)| change(id, step, None)).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Action;
    use crate::testing::step;
    use crate::value::value;

    fn answer(when: &str, afters: &[Value]) -> Answer {
        let step = step(Action::Update);
        let changes: Vec<_> =
            afters.iter().map(|it| change(&"db".parse().unwrap(), &step, Some(it))).collect();
        let facts = Facts::new(&EnvironmentId::new("shop", "test"), [&step].into_iter());
        Question::parse(when).unwrap().ask_of_all(&facts, &changes)
    }

    #[test]
    fn a_rule_sees_hidden_values_and_quotes_none() {
        let after = [Value::map([("cidr", Value::from("0.0.0.0/0").sensitive()), ("name", "typed".into())])];
        assert_eq!(answer(r#"plan.changes[0].after.cidr == "0.0.0.0/0""#, &after), Answer::Yes);
        assert_eq!(answer(r#"plan.destructive || environment.name != "test""#, &after), Answer::No);
        let Answer::Failed(why) = answer("tonumber(plan.changes[0].after.name) > 1", &after) else {
            panic!()
        };
        assert!(!why.contains("typed"), "{why}");
        assert!(matches!(answer("plan.changes", &after), Answer::Failed(_)));
    }

    #[test]
    fn an_unknown_value_hides_no_other_change() {
        let when = "contains(flatten([for c in plan.changes : c.after.ports]), 22)";
        let unknown = Value::map([("ports", Value::Unknown)]);
        assert_eq!(answer(when, &[unknown.clone(), value!({"ports": [443]})]), Answer::Unknown);
        assert_eq!(answer(when, &[unknown, value!({"ports": [22]})]), Answer::Yes);
    }

    #[test]
    fn a_mistake_shows_before_any_plan() {
        let mistake = |when: &str| Question::parse(when).unwrap().mistake().unwrap_or_default();
        let of_any = |test| mistake(&format!("anytrue([for c in plan.changes : {test}])"));
        for found in [
            of_any(r#"c.action == "destroy""#),
            of_any(r#""destroy" != c["action"]"#),
            of_any(r#"contains(["delete", "destroy"], c.action)"#),
            of_any(r#"lower(c.action) == "destroy""#),
            mistake(r#"plan.changes[0].action == "destroy""#),
            mistake(r#"contains(toset(plan.changes[*].action), "destroy")"#),
            mistake(r#"length(setintersection(plan.changes[*].action, ["destroy"])) > 0"#),
            mistake(r#"anytrue([for a in plan.changes[*].action : a == "destroy"])"#),
            mistake(
                r#"anytrue([for c in [for d in plan.changes : d if d.type == "x"] : c.action == "destroy"])"#,
            ),
            mistake(r#"contains([for c in plan.changes : c.action], "destroy")"#),
        ] {
            assert!(found.contains("\"destroy\", which is none of create"), "{found}");
        }
        assert_eq!(of_any(r#"anytrue([for c in c.after.rules : c.action == "allow"])"#), "");
        assert!(of_any(r#"c.type == "x" && c.address == "db""#).contains(r#"asks a change for "address""#));
        assert!(of_any(r#"contains(c.action, "delete")"#).contains("fails for a plan"));
        assert_eq!(of_any(r#"c.action != "delete" && c.after.size > 5"#), "");
        assert_eq!(of_any(r#"c.after.action == "allow""#), "");
        assert_eq!(mistake(r#"try(plan.changes[0].action, "none") == "none""#), "");
        for when in ["plan.destructiv", "length(plan.changes)", "environment.labels.a == 1"] {
            assert!(mistake(when).contains("fails for a plan"), "{when}");
        }
    }

    #[test]
    fn a_rule_that_could_never_be_answered_is_refused() {
        for (when, why) in [
            ("plan.changes[", "at character"),
            ("plans.destructive", "there is no \"plans\""),
            ("timestamp() > 1", "can't call timestamp()"),
            ("anytru([])", "anytrue"),
        ] {
            let error = Question::parse(when).err().unwrap();
            assert!(error.contains(why), "{error}");
        }
    }
}
