//! The section `checks`.

use super::Parser;
use crate::config::yaml::{Entry, Node};
use crate::config::{Check, Comparison, pattern};
use crate::expr::{Expr, infer_number};
use crate::model::ResourceId;
use crate::value::text::mention;

impl Parser<'_> {
    pub(super) fn check(&mut self, name: &str, entry: &Entry) -> Option<Check> {
        let node = &*entry.value;
        let keys = Comparison::ALL.map(Comparison::key);
        if ResourceId::named(name).is_err() {
            let message = format!("invalid check name {}: use a-z, A-Z, 0-9, - and _", mention(name));
            self.error(entry.key_position, message);
        }
        if let Some(entries) = self.entries(node, "a check") {
            self.check_keys(entries, &[&keys[..], &["value", "message"]].concat());
        }
        let written = Comparison::ALL.into_iter().filter_map(|it| Some((it, node.get(it.key())?)));
        let comparisons: Vec<_> = written.map(|(it, node)| (it, self.operand(it, node))).collect();
        let value = node.get("value").map(|node| self.expr(node));
        if value.is_none() || comparisons.is_empty() {
            self.error(entry.key_position, format!("a check needs a value, and one of {}", keys.join(", ")));
        }
        let message = node.get("message").and_then(Node::text).map(str::to_owned);
        Some(Check { value: value?, comparisons, message, explanation: None })
    }

    fn operand(&mut self, comparison: Comparison, node: &Node) -> Expr {
        let expr = self.expr(node);
        let rule = match comparison {
            _ if expr.is_computed() => None,
            Comparison::AtLeast | Comparison::AtMost if node.text().and_then(infer_number).is_none() => {
                Some("a number".to_owned())
            }
            Comparison::Matches => {
                let trial = node
                    .text()
                    .map_or(Err(pattern::PatternError::Syntax), |it| self.patterns.matches(it, ""));
                trial.err().map(|rule| rule.to_string())
            }
            _ => None,
        };
        if let Some(rule) = rule {
            self.error(node.position, format!("{} must be {rule}", comparison.key()));
        }
        expr
    }
}
