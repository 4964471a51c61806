//! `variable`, `locals`, `output` and `check` blocks.

use super::Reader;
use super::names::unquoted;
use crate::config::check::{Check, Comparison};
use crate::config::declarations::{Output, Var, VarRules};
use crate::config::file::output_path;
use crate::expr::Expr;
use crate::lang::{Block, Constraint, Node};
use crate::model::ResourceId;
use crate::value::Value;
use crate::value::text::mention;

impl Reader<'_> {
    pub(super) fn variable(&mut self, Block { labels, body, .. }: &Block) {
        let arguments =
            ["description", "default", "type", "sensitive", "ephemeral", "deprecated", "nullable"];
        self.expect(body, &arguments, &["validation"]);
        let constraint = body.value("type").and_then(|written| {
            let read = Constraint::read(&unquoted(written), &mut self.evaluator);
            read.map_err(|error| self.error(error.at, error.message)).ok()
        });
        let constraint = constraint.unwrap_or_else(Constraint::any);
        let default = body.value("default").and_then(|written| {
            let value = constraint.default(written, &mut self.evaluator);
            let value = value.map_err(|error| self.error(error.at, error.message)).ok()?;
            Some(Node::constant(value, written.at()).into())
        });
        let rules = VarRules {
            is_nullable: self.switch(body, "nullable").unwrap_or(true),
            is_sensitive: ["sensitive", "ephemeral"].map(|it| self.switch(body, it)).contains(&Some(true)),
            validations: self.conditions(body, "validation"),
            deprecation: self.text(body.value("deprecated")),
        };
        let var = Var { written_type: None, constraint, default, rules };
        self.declarations.vars.get_or_insert_default().insert(labels[0].to_string(), var);
    }

    pub(super) fn locals(&mut self, block: &Block) {
        if let Some(inner) = block.body.blocks.first() {
            self.error(inner.at, "a local is written as name = value");
        }
        for attribute in &block.body.attributes {
            let expr = self.expr(&attribute.value);
            self.declarations.locals.insert(ResourceId::of_local(&attribute.name), expr);
        }
    }

    pub(super) fn output(&mut self, block: &Block) {
        let Block { labels, body, at, .. } = block;
        let arguments = ["description", "value", "depends_on", "sensitive", "ephemeral", "deprecated"];
        self.expect(body, &arguments, &["precondition"]);
        let name = labels[0].to_string();
        self.place(output_path(&name), *at);
        let Some(value) = self.required(block, "value").map(|it| self.expr(it)) else { return };
        let output = Output {
            is_sensitive: ["sensitive", "ephemeral"].map(|it| self.switch(body, it)).contains(&Some(true)),
            depends_on: self.depends_on(body.value("depends_on")),
            preconditions: self.conditions(body, "precondition"),
            deprecation: self.text(body.value("deprecated")),
        };
        self.file.outputs.insert(name.clone(), value);
        if self.terraform.outputs.insert(name.clone(), output).is_some() {
            self.error(*at, format!("the output {} is declared twice", mention(&name)));
        }
    }

    /// Each assertion is a check of its own. Its data source is read like any other.
    pub(super) fn check(&mut self, Block { labels, body, at, .. }: &Block) {
        self.expect(body, &[], &["data", "assert"]);
        for (assertion, number) in self.conditions(body, "assert").into_iter().zip(1..) {
            let name = if number == 1 { labels[0].to_string() } else { format!("{}.{number}", labels[0]) };
            self.place(crate::value::Path::of(["checks", &name]), *at);
            let check = Check {
                value: assertion.holds,
                comparisons: vec![(Comparison::Equals, Expr::Literal(Value::Bool(true)))],
                message: None,
                explanation: Some(assertion.message),
            };
            if self.file.checks.insert(name, check).is_some() {
                self.error(*at, format!("the check {} is declared twice", mention(&labels[0])));
            }
        }
    }
}
