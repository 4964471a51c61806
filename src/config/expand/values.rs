//! Expanding one value: from what is written to a tree of the language, and from the simplified tree back.

use std::collections::BTreeMap;

use super::Expander;
use super::functions::needs_lifting;
use super::names::{self, unknown};
use crate::config::MAX_SECRETS;
use crate::expr::{Expr, Formula, Reference, to_setting, to_typed};
use crate::lang::{self, Data, Kind, Needs, Node, Type};
use crate::model::Problem;
use crate::value::{Path, PathStep, Shape, Value};

const UNKNOWN: Expr = Expr::Literal(Value::Unknown);
/// Roughly the bytes of a reference, in memory and in the record.
const REFERENCE_WEIGHT: usize = 128;

pub fn tree_of(expr: &Expr) -> Node {
    let kind = match expr {
        // `14.10` would lose its zero as a number.
        Expr::Spelled { value: value @ Value::Number(_), text } if value.reveal_as_text() != *text => {
            Kind::Constant(text.as_str().into())
        }
        Expr::Literal(value) | Expr::Spelled { value, .. } if value.is_known() => {
            Kind::Constant(to_typed(value))
        }
        Expr::Reference(reference) => return tree_of_reference(reference),
        Expr::Formula(formula) => return formula.node.clone(),
        Expr::Template(parts) => {
            let embedded = |part: Node| Node::new(Kind::Embed(part.clone()), part.at());
            Kind::Template(parts.iter().map(tree_of).map(embedded).collect())
        }
        Expr::List(items) => Kind::Tuple(items.iter().map(tree_of).collect()),
        Expr::Map(map) => {
            Kind::Fields(map.iter().map(|(key, it)| (lang::normal(key), tree_of(it))).collect())
        }
        _ => return unknown(),
    };
    Node::new(kind, 0)
}

fn tree_of_reference(reference: &Reference) -> Node {
    let path: Path = reference.to_string().parse().unwrap_or_default();
    let root = Node::new(Kind::Variable(path.key(0).unwrap_or_default().into()), 0);
    // No value nests deeper, so the rest of a longer path would not be found either.
    path.iter().skip(1).take(lang::MAX_NESTING).fold(root, |from, step| {
        let key = match step {
            PathStep::Key(key) => Node::constant(&**key, 0),
            PathStep::Index(index) => Node::constant(*index, 0),
        };
        Node::new(Kind::Index(from, key), 0)
    })
}

/// A number keeps all its digits for a setting that is text.
fn literal(value: &lang::Value) -> Result<Expr, &'static str> {
    Ok(match &value.data {
        Data::Items(_) => Expr::List(value.items().iter().map(literal).collect::<Result<_, _>>()?),
        Data::Entries(_) => Expr::Map(
            value
                .entries()
                .iter()
                .map(|(key, it)| literal(it).map(|it| (key.to_string(), it)))
                .collect::<Result<_, _>>()?,
        ),
        Data::Number(_) => Expr::Spelled {
            value: to_setting(value, &Shape::Any)?,
            text: to_setting(value, &Shape::Text)?.reveal_as_text(),
        },
        _ => Expr::Literal(to_setting(value, &Shape::Any)?),
    })
}

impl Expander<'_> {
    /// All that can be worked out of a value.
    pub(super) fn simplified(&mut self, expr: &Expr, path: &Path) -> Node {
        if self.has_given_up {
            return unknown();
        }
        let written = tree_of(expr);
        let meanings = &self.scopes[self.current].meanings;
        match lang::simplify(&written, meanings, &mut self.evaluator, self.tree.folder.as_ref()) {
            Ok(simple)
                if self.module().is_terraform()
                    && written.calls().iter().any(|(call, _)| needs_lifting(call)) =>
            {
                self.lifted(&simple, &mut Vec::new(), path)
            }
            Ok(simple) => simple,
            Err(error) => {
                self.refuse(error.problem(path));
                unknown()
            }
        }
    }

    /// What `read` makes of a value that has to be known without reading anything. Otherwise `rule` is an error.
    pub(super) fn known<T>(
        &mut self,
        written: &Expr,
        path: &Path,
        rule: &str,
        read: impl FnOnce(&lang::Value) -> Option<T>,
    ) -> Option<T> {
        let node = self.local(written, path);
        let value = node.as_constant().and_then(read);
        if value.is_none() && self.knows_all() && node != unknown() {
            self.refuse(Problem::new(path.clone(), rule));
        }
        value
    }

    /// None for null, which is the same as leaving it out.
    pub(super) fn name(&mut self, written: &Expr, path: &Path) -> Option<String> {
        let rule = "this must be a name that is known without reading anything";
        let name = self.known(written, path, rule, |value| value.convert(&Type::Text).ok())?;
        name.as_text().map(ToString::to_string)
    }

    /// Reports what fails whatever is read later. If nothing does, it gives what is known of the value.
    pub(super) fn sound_value(&mut self, node: &Node, path: &Path) -> Option<lang::Value> {
        let given = lang::Given { inputs: &[], folder: self.tree.folder.as_ref() };
        let value = self.evaluator.evaluate(node, given);
        value.map_err(|errors| errors.into_iter().for_each(|error| self.refuse(error.problem(path)))).ok()
    }

    pub(super) fn is_sound(&mut self, node: &Node, path: &Path) -> bool {
        self.sound_value(node, path).is_some()
    }

    pub(super) fn local(&mut self, expr: &Expr, path: &Path) -> Node {
        let node = self.simplified(expr, path);
        if self.is_sound(&node, path) && self.take_room(node.weight(), path) { node } else { unknown() }
    }

    /// For a value that others can name.
    pub(super) fn share(&mut self, node: &Node) -> Node {
        let node = lang::numbered(node, &mut self.numbered_calls);
        // Only modules chain enough of those to need it.
        if self.file.calls_modules() { self.shared.share(&node) } else { node }
    }

    pub(super) fn expr(&mut self, expr: &Expr, path: &Path) -> Expr {
        match expr {
            Expr::List(items) if self.take_room(size_of::<Expr>(), path) => {
                Expr::List(items.iter().enumerate().map(|(n, it)| self.expr(it, &path.child(n))).collect())
            }
            Expr::Map(map)
                if self.take_room(map.keys().map(String::len).sum::<usize>() + size_of::<Expr>(), path) =>
            {
                Expr::Map(
                    map.iter()
                        .map(|(key, it)| (key.clone(), self.expr(it, &path.child(key.as_str()))))
                        .collect(),
                )
            }
            Expr::Template(parts) => Expr::Template(parts.iter().map(|part| self.expr(part, path)).collect()),
            Expr::Literal(value) | Expr::Spelled { value, .. } if self.take_room(value.weight(), path) => {
                expr.clone()
            }
            Expr::Reference(reference)
                if self.is_untouched(reference) && self.take_room(REFERENCE_WEIGHT, path) =>
            {
                expr.clone()
            }
            _ => self.computed(expr, path),
        }
    }

    fn computed(&mut self, expr: &Expr, path: &Path) -> Expr {
        let node = self.local(expr, path);
        self.expr_of(&node, path)
    }

    /// Backends need to know which settings there are, also where one expression gives them all.
    pub(super) fn settings(&mut self, written: &Expr, path: &Path) -> Expr {
        let problems = self.problems.len();
        let settings = if matches!(written, Expr::Map(_)) {
            self.expr(written, path)
        } else {
            self.computed(written, path)
        };
        if matches!(settings, Expr::Map(_)) {
            return settings;
        }
        // Without a cluster the vars may be unknown.
        if self.given.vars.is_some() && self.problems.len() == problems && settings != UNKNOWN {
            let message = "this must be a map whose keys are known without reading anything";
            self.refuse(Problem::new(path.clone(), message));
        }
        Expr::Map(BTreeMap::new())
    }

    /// For a value that must not change from one plan to the next.
    pub(super) fn steady(&mut self, expr: &Expr, path: &Path) -> Expr {
        let expr = self.expr(expr, path);
        if expr.formulas().iter().all(|(_, formula)| self.is_steady(&formula.node, path)) {
            expr
        } else {
            UNKNOWN
        }
    }

    pub(super) fn is_steady(&mut self, node: &Node, path: &Path) -> bool {
        let Some((name, at)) = node.call_needing(Needs::TheMoment) else { return true };
        let message = format!("{name}() is never the same twice, so only settings and checks can use it");
        self.refuse(lang::Error::new(at, message).problem(path));
        false
    }

    /// Whether a plain reference means here what it does in a file with no declarations.
    fn is_untouched(&self, reference: &Reference) -> bool {
        let declarations = &self.module().declarations;
        match (reference, reference.resource()) {
            _ if self.scope().caller.is_some() => false,
            (Reference::Var(_), _) => declarations.vars.is_none(),
            (_, Some(id)) => declarations.entries.get(id).is_none_or(|entry| entry.is_single()),
            _ => true,
        }
    }

    fn expr_of(&mut self, node: &Node, path: &Path) -> Expr {
        match node.kind() {
            Kind::Constant(value) => literal(value).unwrap_or_else(|why| {
                self.refuse(Problem::new(path.clone(), why));
                UNKNOWN
            }),
            Kind::Tuple(items) => Expr::List(items.iter().map(|item| self.expr_of(item, path)).collect()),
            Kind::Fields(all) => {
                Expr::Map(all.iter().map(|(key, it)| (key.to_string(), self.expr_of(it, path))).collect())
            }
            Kind::External(external) => self.external(external, node.at(), path),
            _ => Expr::Formula(Box::new(self.formula(node, path))),
        }
    }

    pub(super) fn formula(&mut self, node: &Node, path: &Path) -> Formula {
        let mut places = BTreeMap::new();
        let mut inputs = Vec::new();
        let whole = self.shared.whole(node);
        self.take_room(whole.weight() - node.weight(), path);
        let node = whole.with_inputs(&mut |external, at| {
            *places.entry(external.clone()).or_insert_with(|| {
                inputs.push(self.external(external, at, path));
                inputs.len() - 1
            })
        });
        let folder = self.tree.folder.as_ref().map(|folder| lang::files_for(&node, folder));
        self.take_room(folder.as_ref().map_or(0, lang::Folder::weight), path);
        Formula { inputs, folder, ..Formula::written(node) }
    }

    fn external(&mut self, external: &Path, at: usize, path: &Path) -> Expr {
        self.take_room(REFERENCE_WEIGHT, path);
        let input = names::input(external).and_then(|input| match &input {
            Expr::Reference(Reference::Secret { name, .. }) if !self.file.secrets.contains(name) => {
                if self.file.secrets.len() == MAX_SECRETS {
                    return Err(format!("the file refers to more than {MAX_SECRETS} Secrets"));
                }
                self.file.secrets.insert(name.clone());
                Ok(input)
            }
            _ => Ok(input),
        });
        input.unwrap_or_else(|why| {
            self.refuse(lang::Error::new(at, why).problem(path));
            UNKNOWN
        })
    }
}
