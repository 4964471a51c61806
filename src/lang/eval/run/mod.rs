//! One evaluation: its variables, its failures, and the way through the tree.

mod loops;
mod operators;

use std::sync::Arc;

use rand::RngExt;
use sha2::{Digest, Sha256};

use super::{Evaluator, Given, Purity, access};
use crate::lang::ast::{Call, Kind, Node};
use crate::lang::budget::{Budget, check_depth, check_weight};
use crate::lang::failure::{Failure, Outcome, fail};
use crate::lang::folder::{Folder, Within};
use crate::lang::functions::{self, Host, Patterns};
use crate::lang::value::{Entries, Marks, Name, Type, Value};
use crate::model::{ambient, digest};

/// Templates can call each other, so this is more than one expression nests.
const MAX_RECURSION: usize = 256;
/// A loop can fail at every turn.
const MAX_FAILURES: usize = 8;

/// Each with its offset in the source.
pub type Failures = Vec<(usize, Failure)>;

pub struct Run<'a> {
    evaluator: &'a mut Evaluator,
    given: Given<'a>,
    /// The innermost is the last.
    variables: Vec<(Name, Value)>,
    /// The parts of a `Let`. Their failures count only where they are used.
    shared: Vec<(Value, Failures)>,
    depth: usize,
    /// Of the call that is running. The templates that it renders have the same.
    within: Option<Arc<Within>>,
    /// What tells that call from all others, if its value has to be the same throughout an apply.
    once: Option<String>,
    pub failures: Failures,
    pub fatal: Option<(usize, Failure)>,
    pub has_seen_marks: bool,
}

impl<'a> Run<'a> {
    pub fn new(evaluator: &'a mut Evaluator, given: Given<'a>) -> Self {
        let (variables, failures) = Default::default();
        Self {
            evaluator,
            given,
            variables,
            shared: Vec::new(),
            depth: 0,
            within: None,
            once: None,
            failures,
            fatal: None,
            has_seen_marks: false,
        }
    }

    pub fn value(&mut self, node: &Node) -> Value {
        if self.fatal.is_some() {
            return Value::anything();
        }
        self.depth += 1;
        let outcome = self.within_limits(node);
        self.depth -= 1;
        outcome.unwrap_or_else(|failure| self.failed(node, failure, Type::Any))
    }

    fn within_limits(&mut self, node: &Node) -> Outcome<Value> {
        if self.depth > MAX_RECURSION {
            return Err(Failure::fatal("templates call each other too deep"));
        }
        self.budget().spend(1)?;
        let value = self.compute(node)?;
        let facts = value.facts();
        self.has_seen_marks |= facts.marks != Marks::NONE;
        check_weight(facts.weight).and(check_depth(facts.depth)).map(|()| value)
    }

    fn compute(&mut self, node: &Node) -> Outcome<Value> {
        match node.kind() {
            Kind::Constant(value) => Ok(value.clone()),
            Kind::Variable(name) => match self.variables.iter().rfind(|(own, _)| own == name) {
                Some((_, value)) => Ok(value.clone()),
                None => Err(Failure::new("there is no such name").quoting(name)),
            },
            Kind::External(_) => Ok(Value::anything()),
            Kind::Input(place) => match self.given.inputs.get(*place) {
                Some(input) => input.clone().map_err(Failure::new),
                None => Ok(Value::anything()),
            },
            Kind::Tuple(items) => Ok(Value::tuple(self.values(items)?)),
            Kind::Fields(fields) => {
                let values = self.values(fields.values())?;
                Ok(Value::object(fields.keys().cloned().zip(values).collect()))
            }
            Kind::Object(entries) => self.object(entries),
            Kind::Index(collection, key) => access::index(&self.value(collection), &self.value(key)),
            Kind::Splat(source, each) => loops::splat(self, source, each),
            Kind::For(each) => loops::for_each(self, each),
            Kind::Not(_) | Kind::Negate(_) | Kind::Binary(..) | Kind::Conditional(..) => {
                operators::compute(self, node)
            }
            Kind::Template(parts) => {
                let values = self.values(parts)?;
                self.concatenate(parts.iter().zip(&values))
            }
            Kind::Join(texts) => match self.value(texts) {
                all if all.is_wholly_known() => {
                    Ok(self.concatenate(all.items().iter().map(|it| (texts, it)))?.marked(all.marks))
                }
                all if all.is_unknown() => Ok(Value::unknown(Type::Text)),
                all => Ok(Value::unknown(Type::Text).marked(all.marks)),
            },
            Kind::Embed(inner) => functions::json::embedded(&self.value(inner), self.budget()),
            Kind::Call(call) => self.call(call),
            Kind::Fit(inner, constraint) => constraint.fitted(&self.value(inner), self.budget()),
            Kind::Blocks(lists) => {
                let lists = self.values(lists)?;
                let marks = lists.iter().fold(Marks::NONE, |marks, list| marks | list.marks);
                let blocks: Vec<_> = lists.iter().flat_map(Value::items).cloned().collect();
                Ok(match blocks.len() {
                    _ if lists.iter().any(Value::is_unknown) => Value::anything().marked(marks),
                    0 => Value::NULL,
                    _ => Value::tuple(blocks).marked(marks),
                })
            }
            Kind::Fail(message) => match self.value(message).as_text() {
                Some(why) if message.as_constant().is_some() => Err(Failure::new(why.to_string())),
                Some(why) => Err(Failure::new("the function has failed").detail(why)),
                None => Ok(Value::anything()),
            },
            Kind::Let(parts) => {
                for part in parts {
                    let result = self.tentatively(|run| run.value(part));
                    self.shared.push(result);
                }
                Ok(self.shared_value(parts.len().saturating_sub(1)))
            }
            Kind::Shared(place) => Ok(self.shared_value(*place)),
        }
    }

    fn shared_value(&mut self, place: usize) -> Value {
        let Some((value, failures)) = self.shared.get(place).cloned() else { return Value::anything() };
        self.keep(failures);
        value
    }

    /// Stops early if they would be too large together.
    fn values<'n>(&mut self, nodes: impl IntoIterator<Item = &'n Node>) -> Outcome<Vec<Value>> {
        let mut weight = 0;
        let values = nodes.into_iter().map(|node| {
            let value = self.value(node);
            weight += value.weight();
            check_weight(weight).map(|()| value)
        });
        values.collect()
    }

    /// Notes the failure, and gives an unknown value to go on with.
    pub fn failed(&mut self, node: &Node, failure: Failure, ty: Type) -> Value {
        self.keep(vec![(node.at(), failure)]);
        Value::unknown(ty)
    }

    pub fn keep(&mut self, failures: Failures) {
        for (at, failure) in failures {
            if failure.is_fatal {
                self.fatal.get_or_insert((at, failure));
            } else if self.failures.len() < MAX_FAILURES
                && self.failures.iter().all(|(other, _)| *other != at)
            {
                self.failures.push((at, failure));
            }
        }
    }

    /// The failures of `work` are the caller's to keep or to drop.
    pub fn tentatively<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> (T, Failures) {
        let earlier = std::mem::take(&mut self.failures);
        let result = work(self);
        (result, std::mem::replace(&mut self.failures, earlier))
    }

    /// None if `work` has failed.
    pub fn checked<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> Option<T> {
        let (result, failures) = self.tentatively(work);
        let has_failed = !failures.is_empty() || self.fatal.is_some();
        self.keep(failures);
        Some(result).filter(|_| !has_failed)
    }

    pub fn with_variables<T>(
        &mut self,
        variables: impl IntoIterator<Item = (Name, Value)>,
        work: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let outer = self.variables.len();
        self.variables.extend(variables);
        let result = work(self);
        self.variables.truncate(outer);
        result
    }

    fn object(&mut self, written: &[(Node, Node)]) -> Outcome<Value> {
        let values = self.values(written.iter().flat_map(|(key, value)| [key, value]))?;
        let mut entries = Entries::new();
        let mut marks = Marks::NONE;
        let mut is_known = true;
        for ((place, _), [key, value]) in written.iter().zip(values.as_chunks().0) {
            let key = access::key(key).unwrap_or_else(|failure| self.failed(place, failure, Type::Text));
            marks |= key.marks;
            is_known &= !key.is_unknown();
            entries.extend(key.as_text().map(|key| (key.clone(), value.clone())));
        }
        Ok(if is_known { Value::object(entries).marked(marks) } else { Value::anything() })
    }

    fn concatenate<'v>(&mut self, parts: impl Iterator<Item = (&'v Node, &'v Value)>) -> Outcome<Value> {
        let mut text = String::new();
        let mut marks = Marks::NONE;
        let mut is_known = true;
        for (place, part) in parts {
            marks |= part.marks;
            is_known &= !part.is_unknown();
            match part.convert(&Type::Text) {
                _ if part.is_unknown() => {}
                Ok(part) if !part.is_null() => text += if is_known { part.text() } else { "" },
                _ => {
                    let failure = Failure::new(format!("{} can't be part of a text", part.noun()));
                    self.failed(place, failure, Type::Text);
                }
            }
            self.budget().spend(if part.as_number().is_some() { 8 } else { 1 })?;
            check_weight(text.len())?;
        }
        self.budget().spend_bytes(text.len())?;
        Ok(if is_known { text.into() } else { Value::starting_with(&text) }.marked(marks))
    }

    fn call(&mut self, call: &Call) -> Outcome<Value> {
        let outcome = match (&*call.name, &call.arguments[..]) {
            _ if call.of_a_provider().is_some() => Ok(Value::anything()),
            ("try" | "can", _) if call.expands => fail("its arguments can't be expanded"),
            ("try", [_, ..]) => self.first_success(&call.arguments),
            ("can", [argument]) => Ok(match self.tentatively(|run| run.value(argument)) {
                (_, failures) if !failures.is_empty() => false.into(),
                (value, _) if value.is_wholly_known() => true.into(),
                _ => Value::unknown(Type::Bool),
            }),
            _ => {
                let function = functions::named(&call.name)?;
                let Some(arguments) = self.checked(|run| run.arguments(call)).transpose()?.flatten() else {
                    return Ok(Value::anything());
                };
                let outer = self.within.clone();
                self.within = call.within.clone().or_else(|| outer.clone());
                self.once = self.identity(call);
                let result = function.call(arguments, self);
                self.within = outer;
                result
            }
        };
        outcome.map_err(|failure| failure.within(&call.name))
    }

    fn identity(&self, call: &Call) -> Option<String> {
        let Some(once) = &call.once else { return (&*call.name == "plantimestamp").then(String::new) };
        let values =
            once.variables.iter().filter_map(|name| self.variables.iter().rfind(|(own, _)| own == name));
        let values: Vec<_> = values.map(|(_, value)| Node::constant(value.unmarked(), 0)).collect();
        Some(digest(&(once.number, values)))
    }

    /// None if not even their number is known.
    fn arguments(&mut self, call: &Call) -> Outcome<Option<Vec<Value>>> {
        let mut arguments: Vec<_> = call.arguments.iter().map(|node| self.value(node)).collect();
        if let Some(more) = arguments.pop_if(|_| call.expands) {
            if more.is_null() || !more.ty().is_sequence() && more.ty() != Type::Any {
                return fail(format!("only a list can be expanded with ..., and this is {}", more.noun()));
            }
            if more.is_unknown() {
                return Ok(None);
            }
            self.budget().spend(more.items().len())?;
            arguments.extend(more.items().iter().map(|item| item.clone().marked(more.marks)));
        }
        Ok(Some(arguments))
    }

    fn first_success(&mut self, attempts: &[Node]) -> Outcome<Value> {
        let mut all = Failures::new();
        for attempt in attempts {
            match self.tentatively(|run| run.value(attempt)) {
                (_, failures) if !failures.is_empty() => all.extend(failures),
                (value, _) if value.is_wholly_known() => return Ok(value),
                // It may still fail once it is known, and then the result is another.
                _ => return Ok(Value::anything()),
            }
        }
        self.keep(all);
        Ok(Value::anything())
    }
}

impl Host for Run<'_> {
    fn budget(&mut self) -> &mut Budget {
        &mut self.evaluator.budget
    }

    fn patterns(&mut self) -> (&mut Patterns, &mut Budget) {
        (&mut self.evaluator.patterns, &mut self.evaluator.budget)
    }

    fn folder(&self) -> Option<&Folder> {
        self.given.folder
    }

    fn within(&self) -> Option<&Within> {
        self.within.as_deref()
    }

    fn is_pure(&self) -> bool {
        self.evaluator.purity == Purity::Pure
    }

    fn now(&self) -> jiff::Timestamp {
        self.evaluator
            .occasion
            .as_ref()
            .filter(|_| self.once.is_some())
            .map_or_else(ambient::now, |it| it.began)
    }

    fn chance(&self) -> [u8; 16] {
        let Some((occasion, once)) = self.evaluator.occasion.as_ref().zip(self.once.as_ref()) else {
            return ambient::rng().random();
        };
        let hash = Sha256::new().chain_update(&occasion.seed).chain_update(once).finalize();
        std::array::from_fn(|place| hash[place])
    }

    fn render(&mut self, template: &Node, variables: Vec<(Name, Value)>) -> Result<Value, (usize, Failure)> {
        let outer = std::mem::replace(&mut self.variables, variables);
        let (value, failures) = self.tentatively(|run| run.value(template));
        self.variables = outer;
        self.fatal.take().or(failures.into_iter().next()).map_or(Ok(value), Err)
    }
}
