//! From an expression to a value of the shape that a setting has.

use super::{Expr, Formula, Reference, Scope, conformed, infer_number, to_setting, to_typed};
use crate::allowance::{self, Crowded, Overdraft, checkpoint};
use crate::lang::{self, Evaluator, Given};
use crate::model::Problem;
use crate::value::text::{hint, mention};
use crate::value::{Fields, Path, Shape, Value};

pub const MAX_NESTING: usize = 64;

/// References to references multiply, so a small file could otherwise fill the memory.
const MAX_REFERRED_MIB: usize = 64;

/// Each problem costs a search for the nearest name, and nobody reads more than these.
const MAX_PROBLEMS: usize = 200;

/// Resolves the expressions of one file, within one limit for all its references.
#[derive(Default)]
pub struct Resolver {
    pub problems: Vec<Problem>,
    pub evaluator: Evaluator,
    referred_bytes: usize,
    secrets: Vec<Value>,
}

pub struct Resolved {
    /// Unknown wherever there was a problem.
    pub value: Value,
    /// The sensitive values that went into it. A backend may echo one without the text around it.
    pub secrets: Vec<Value>,
}

/// Runs `work`, which resolves these `exprs` outside a plan. What was unknown to the plan can make a formula costly,
/// so one counts against the job's allowance here too.
pub async fn within_allowance<'a, T>(
    exprs: impl IntoIterator<Item = &'a Expr>,
    work: impl Fn() -> T,
) -> Result<Result<T, Overdraft>, Crowded> {
    if exprs.into_iter().all(|expr| expr.formulas().is_empty()) {
        return Ok(Ok(work()));
    }
    allowance::bounded(async || work()).await
}

impl Resolver {
    /// One that is exhausted within milliseconds, to find out whether a formula is costly.
    pub fn for_a_trial() -> Self {
        let mut evaluator = Evaluator::with_steps(50_000);
        evaluator.purity = lang::Purity::Impure;
        Self { evaluator, ..Self::default() }
    }

    pub fn with_evaluator(evaluator: Evaluator) -> Self {
        Self { evaluator, ..Self::default() }
    }

    /// For work that may have been given up halfway.
    pub fn start_over(&mut self) {
        self.problems.clear();
        self.secrets.clear();
    }

    /// Whether its references or its formulas have passed their limit. All later ones are unknown.
    pub fn is_exhausted(&self) -> bool {
        self.referred_bytes > MAX_REFERRED_MIB << 20 || self.evaluator.is_spent()
    }

    /// Problems are reported under `path`.
    pub fn resolve(&mut self, expr: &Expr, shape: &Shape, path: &Path, scope: &impl Scope) -> Resolved {
        let mut value = self.evaluate(expr, shape, path, scope);
        if value.depth() > MAX_NESTING {
            value = self.refuse(path, || format!("references nest deeper than {MAX_NESTING} levels"));
        }
        let secrets = std::mem::take(&mut self.secrets);
        Resolved { value, secrets }
    }

    fn evaluate(&mut self, expr: &Expr, shape: &Shape, path: &Path, scope: &impl Scope) -> Value {
        checkpoint();
        let value = match (expr, shape) {
            (Expr::Spelled { text, .. }, Shape::Text) => Value::Text(text.clone()),
            (Expr::Spelled { value, .. }, _) => value.clone(),
            (Expr::Literal(value), _) => self.noted(value.clone()),
            (Expr::Reference(reference), _) => self.refer(reference, path, scope),
            (Expr::Missing(why), _) => self.refuse(path, || why.clone()),
            (Expr::Formula(formula), _) => {
                let value = to_setting(&self.compute(formula, path, scope), shape);
                let value = value.unwrap_or_else(|why| self.refuse(path, || why.to_owned()));
                self.counted(value, path)
            }
            (Expr::Template(parts), _) => self.concatenate(parts, path, scope),
            (Expr::List(blocks), _) if blocks.len() == 1 && shape.is_a_block() => {
                return self.evaluate(&blocks[0], shape, path, scope);
            }
            (Expr::List(items), _) => Value::List(
                (items.iter().enumerate())
                    .map(|(n, item)| self.evaluate(item, shape.item(), &path.child(n), scope))
                    .collect(),
            ),
            (Expr::Map(_), _) if shape.is_list_of_blocks() => {
                return Value::List(vec![self.evaluate(expr, shape.item(), path, scope)]);
            }
            (Expr::Map(map), _) => Value::map(map.iter().map(|(key, expr)| {
                let path = path.child(key.as_str());
                (key, self.evaluate(expr, shape.field(key), &path, scope))
            })),
        };
        let parts_are_shaped = matches!(expr, Expr::List(_) | Expr::Map(_));
        self.coerce(value, shape, path, parts_are_shaped)
    }

    fn noted(&mut self, value: Value) -> Value {
        if value.holds_sensitive() {
            self.secrets.push(value.clone());
        }
        value
    }

    fn refer(&mut self, reference: &Reference, path: &Path, scope: &impl Scope) -> Value {
        if self.is_exhausted() || self.problems.len() >= MAX_PROBLEMS {
            return Value::Unknown;
        }
        let value = scope.lookup(reference).unwrap_or_else(|why| self.refuse(path, || why));
        self.counted(value, path)
    }

    /// The formula's value with its exact type. It is unknown if there was a problem.
    pub fn typed(&mut self, formula: &Formula, path: &Path, scope: &impl Scope) -> lang::Value {
        let value = self.compute(formula, path, scope);
        self.secrets.clear();
        value
    }

    fn compute(&mut self, formula: &Formula, path: &Path, scope: &impl Scope) -> lang::Value {
        let mut inputs = Vec::new();
        for input in &formula.inputs {
            let found = match input {
                _ if self.is_exhausted() => break,
                Expr::Reference(reference) => scope.lookup(reference),
                Expr::Literal(value) => Ok(value.clone()),
                Expr::Missing(why) => Err(why.clone()),
                other => Ok(self.evaluate(other, &Shape::Any, path, scope)),
            };
            inputs.push(found.map(|value| to_typed(&self.counted(value, path))));
        }
        if self.is_exhausted() || self.problems.len() >= MAX_PROBLEMS {
            return lang::Value::anything();
        }
        for (place, ty) in &formula.types {
            if let Some(Ok(input)) = inputs.get_mut(*place) {
                *input = conformed(input.clone(), ty);
            }
        }
        let given = Given { inputs: &inputs, folder: formula.folder.as_ref() };
        self.evaluator.evaluate(&formula.node, given).unwrap_or_else(|errors| {
            self.problems.extend(errors.into_iter().map(|error| error.problem(path)));
            lang::Value::anything()
        })
    }

    fn counted(&mut self, value: Value, path: &Path) -> Value {
        if self.is_exhausted() {
            return Value::Unknown;
        }
        self.referred_bytes += value.weight();
        if self.is_exhausted() {
            return self.refuse(path, || format!("references expand to more than {MAX_REFERRED_MIB} MiB"));
        }
        self.noted(value)
    }

    fn concatenate(&mut self, parts: &[Expr], path: &Path, scope: &impl Scope) -> Value {
        let mut values = Vec::new();
        for part in parts {
            values.push(match (self.evaluate(part, &Shape::Text, path, scope), part) {
                (Value::Null, Expr::Reference(reference)) => {
                    self.refuse(path, || format!("{reference} is null, so it can't be part of a text"))
                }
                (Value::Null, _) => self.refuse(path, || "null can't be part of a text".into()),
                (value, _) => value,
            });
        }
        let text = values.iter().map(Value::reveal_text).collect::<Option<String>>();
        (text.map_or(Value::Unknown, Value::Text))
            .real_if(values.iter().any(Value::is_real_text))
            .sensitive_if(values.iter().any(Value::is_sensitive))
    }

    fn coerce(&mut self, value: Value, shape: &Shape, path: &Path, parts_are_shaped: bool) -> Value {
        let mut part = |value, shape, path: &dyn Fn() -> Path| {
            if parts_are_shaped { value } else { self.coerce(value, shape, &path(), false) }
        };
        match (value, shape) {
            (value @ (Value::Null | Value::Unknown), _) | (value, Shape::Any | Shape::Exact) => value,
            (Value::Sensitive(inner), _) => self.coerce_unseen(*inner, shape, path).sensitive(),
            (ref value @ Value::Real(ref real), _) => {
                real.pass_on(self.coerce_unseen(value.under_real_mark().clone(), shape, path))
            }
            (value, Shape::Text) => match value.is_known() {
                true => Value::Text(value.reveal_as_text()),
                false => Value::Unknown,
            }
            .real_if(value.holds_real_text())
            .sensitive_if(value.holds_sensitive()),
            (Value::List(items), Shape::List(item) | Shape::Set(item)) => Value::List(
                (items.into_iter().enumerate())
                    .map(|(n, value)| part(value, item, &|| path.child(n)))
                    .collect(),
            ),
            (Value::List(mut blocks), _) if blocks.len() == 1 && shape.is_a_block() => {
                self.coerce(blocks.remove(0), shape, path, false)
            }
            (map @ Value::Map(_), _) if shape.is_list_of_blocks() => {
                Value::List(vec![self.coerce(map, shape.item(), path, false)])
            }
            (Value::Map(map), Shape::Map(fields)) => {
                let map = Value::map(map.into_iter().map(|(key, value)| {
                    let value = part(value, shape.field(&key), &|| path.child(key.as_str()));
                    (key, value)
                }));
                self.check_keys(&map, fields, path);
                map
            }
            (value, _) => scalar(&value, shape).unwrap_or_else(|| {
                self.refuse(path, || {
                    format!("expected {}, but this is {}", shape.expectation(), value.kind())
                })
            }),
        }
    }

    /// The problems within a marked map would name its keys.
    fn coerce_unseen(&mut self, value: Value, shape: &Shape, path: &Path) -> Value {
        let earlier = self.problems.len();
        let value = self.coerce(value, shape, path, false);
        if self.problems[earlier..].iter().any(|problem| problem.path != *path) {
            self.problems.truncate(earlier);
            return self.refuse(path, || "a part of this hidden value doesn't fit the setting".to_owned());
        }
        value
    }

    fn check_keys(&mut self, map: &Value, fields: &Fields, path: &Path) {
        let is_refused = |key: &&String| fields.others.is_none() && !fields.named.contains_key(*key);
        for key in map.entries().keys().filter(is_refused) {
            if self.problems.len() < MAX_PROBLEMS {
                let hint = hint(key, fields.named.keys().map(String::as_str));
                let message = format!("unknown setting {}{hint}", mention(key));
                self.problems
                    .push(Problem { in_key: true, ..Problem::new(path.child(key.as_str()), message) });
            }
        }
        for key in fields.required.iter().filter(|key| map.field(key).is_null()) {
            self.refuse(path, || format!("the setting {} is required", mention(key)));
        }
    }

    fn refuse(&mut self, path: &Path, message: impl FnOnce() -> String) -> Value {
        if self.problems.len() < MAX_PROBLEMS {
            self.problems.push(Problem::new(path.clone(), message()));
        }
        Value::Unknown
    }
}

fn scalar(value: &Value, shape: &Shape) -> Option<Value> {
    match (value, shape) {
        (Value::Bool(_), Shape::Bool) | (Value::Number(_), Shape::Number) => Some(value.clone()),
        (Value::Text(text), Shape::Bool) => text.trim().parse().ok().map(Value::Bool),
        (Value::Text(text), Shape::Number) => infer_number(text.trim()),
        _ => None,
    }
}
