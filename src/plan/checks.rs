//! Whether a check holds.

use serde::{Deserialize, Serialize};

use super::Detail;
use crate::config::pattern::Patterns;
use crate::config::{Check, Comparison};
use crate::expr::{Expr, Resolver, Scope, explanation, infer_number};
use crate::value::text::{printable, shortened};
use crate::value::{Path, RealTexts, Shape, Value, differences};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "result", content = "message", rename_all = "camelCase")]
pub enum CheckResult {
    Passed,
    Failed(String),
    /// Its value is not known before an apply, or before a resource can be read again.
    Unknown,
}

/// Judges the checks of one file.
pub struct Judge<'a> {
    /// The file's own, so that all references count towards one limit. Only passing that stays a problem in it.
    resolver: &'a mut Resolver,
    patterns: Patterns,
}

impl<'a> Judge<'a> {
    pub fn new(resolver: &'a mut Resolver) -> Self {
        Self { resolver, patterns: Patterns::default() }
    }

    pub fn judge(&mut self, name: &str, check: &Check, scope: &impl Scope) -> CheckResult {
        match (self.evaluate(&Path::of(["checks", name]), check, scope), &check.message) {
            (Ok(true), _) => CheckResult::Passed,
            (Ok(false), _) => CheckResult::Unknown,
            (Err(_), _) if let Some(message) = &check.explanation => {
                CheckResult::Failed(explanation(message, self.resolver, scope))
            }
            (Err(why), None) => CheckResult::Failed(why),
            (Err(why), Some(message)) => {
                CheckResult::Failed(format!("{} ({why})", shortened(&printable(message.trim()), 300)))
            }
        }
    }

    fn resolve(
        &mut self,
        expr: &Expr,
        shape: &Shape,
        path: &Path,
        scope: &impl Scope,
    ) -> Result<Value, String> {
        let value = self.resolver.resolve(expr, shape, path, scope).value;
        if self.resolver.is_exhausted() {
            return Ok(Value::Unknown);
        }
        self.resolver.problems.drain(..).next_back().map_or(Ok(value), |problem| Err(problem.message))
    }

    /// Returns true if every comparison holds, and false if none fails but some value is unknown.
    /// The error says why the check fails.
    fn evaluate(&mut self, path: &Path, check: &Check, scope: &impl Scope) -> Result<bool, String> {
        let value = self.resolve(&check.value, &Shape::Any, path, scope)?;
        let mut is_known = true;
        for (comparison, expr) in &check.comparisons {
            let is_textual = *comparison == Comparison::Matches || value.reveal_text().is_some();
            let operand =
                self.resolve(expr, if is_textual { &Shape::Text } else { &Shape::Any }, path, scope)?;
            if !value.is_known() || !operand.is_known() {
                is_known = false;
            } else if !self.holds(&value, *comparison, &operand)? {
                // What was read is real text, and so is an operand that comes from a reference.
                let read = if expr.references().is_empty() { vec![&value] } else { vec![&value, &operand] };
                let real_texts =
                    RealTexts(read.into_iter().flat_map(Value::texts).map(str::to_owned).collect());
                let [value, operand] = [value, operand].map(|it| Detail::Public.value(&real_texts.mark(it)));
                return Err(format!("the value {value} fails {}: {operand}", comparison.key()));
            }
        }
        Ok(is_known)
    }

    fn holds(&mut self, value: &Value, comparison: Comparison, operand: &Value) -> Result<bool, String> {
        let number = |value: &Value| infer_number(value.reveal_as_text().trim())?.reveal_json().as_f64();
        let numbers = number(value).zip(number(operand));
        let is_equal = || {
            differences(value, operand, &Shape::Any).is_empty()
                || value.reveal_as_text() == operand.reveal_as_text()
        };
        Ok(match comparison {
            Comparison::Equals => is_equal(),
            Comparison::NotEquals => !is_equal(),
            Comparison::AtLeast => numbers.is_some_and(|(value, least)| value >= least),
            Comparison::AtMost => numbers.is_some_and(|(value, most)| value <= most),
            Comparison::Matches => {
                (self.patterns.matches(&operand.reveal_as_text(), &value.reveal_as_text()))
                    .map_err(|rule| format!("matches must be {rule}"))?
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::expr::Reference;
    use crate::value::value;

    #[test]
    fn comparisons_go_by_meaning_and_show_no_real_text() {
        let failed = |why: &str| CheckResult::Failed(why.to_owned());
        let cases = [
            (value!(200), "equals: '200'", CheckResult::Passed),
            (value!("14.10"), "equals: 14.10", CheckResult::Passed),
            (value!("7"), "at-least: 7, at-most: 7.5", CheckResult::Passed),
            (value!([1, 2]), "not-equals: [2, 1]", CheckResult::Passed),
            (value!("ok: 3"), "matches: '^ok'", CheckResult::Passed),
            (Value::Unknown, "equals: 1", CheckResult::Unknown),
            (value!(503), "equals: 200, message: Down", failed("Down (the value 503 fails equals: 200)")),
            (value!("many"), "at-most: 3", failed(r#"the value (real text) fails at-most: "3""#)),
            (value!("x").sensitive(), "matches: y", failed(r#"the value (sensitive) fails matches: "y""#)),
        ];
        for (value, written, expected) in cases {
            let file = crate::config::file(&format!(
                "resources: {{}}\nchecks:\n  it: {{value: '${{{{ vars.it }}}}', {written}}}"
            ));
            let scope = |_: &Reference| Ok(value.clone());
            let result = Judge::new(&mut Resolver::default()).judge("it", &file.checks["it"], &scope);
            assert_eq!(result, expected, "{written}");
        }
    }
}
