//! Working out all of an expression that is known before anything is read.
//!
//! What is left names only the external values that it really uses. `[for s in subnets : s.id]` becomes a list of
//! the ids, and `subnets["a"].id` that one id. So a resource depends on no more than it uses, and stores no more.
//! A part that fails is left as it is, since a condition or a `try` around it may never let that show.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::ast::{Call, For, Kind, MAX_NESTING, Node, Operator, SPLAT_ITEM};
use super::budget::check_weight;
use super::eval::{Evaluator, Given};
use super::failure::{Error, Failure, Outcome};
use super::fit::Constraint;
use super::folder::{Folder, Within};
use super::value::{Name, Type, Value};
use crate::value::Path;

/// What the free variables of an expression stand for. The nodes must be simple already, and have no variables.
pub trait Names {
    /// `key` is what is written after the name, if that is a text. The second result says whether it was used.
    fn meaning(&self, name: &str, key: Option<&Name>) -> Option<(Node, bool)>;

    /// Whether a key after this external value makes a longer path. If not, it is looked up in the value.
    fn reaches_into(&self, _path: &Path) -> bool {
        true
    }

    /// Where paths start, in a module.
    fn within(&self) -> Option<&Arc<Within>> {
        None
    }
}

/// It fails only at a limit.
pub fn simplify(
    node: &Node,
    names: &impl Names,
    evaluator: &mut Evaluator,
    folder: Option<&Folder>,
) -> Result<Node, Error> {
    let mut simplifier = Simplifier { names, evaluator, folder, bound: Vec::new(), fatal: None };
    let simple = simplifier.simple(node);
    simplifier.fatal.map_or(Ok(simple), Err)
}

struct Simplifier<'a, N> {
    names: &'a N,
    evaluator: &'a mut Evaluator,
    folder: Option<&'a Folder>,
    /// The variables of the loops around, innermost last. Those of a loop that is being unrolled have a value.
    bound: Vec<(Name, Option<Node>)>,
    fatal: Option<Error>,
}

/// The elements of a collection whose keys are known, each with its key.
fn elements(collection: &Node) -> Option<Vec<(Node, Node)>> {
    let at = collection.at();
    let constant = |value: Value| Node::constant(value, at);
    Some(match collection.kind() {
        _ if !collection.variables().is_empty() => return None,
        Kind::Tuple(items) => {
            items.iter().enumerate().map(|(n, it)| (constant(n.into()), it.clone())).collect()
        }
        Kind::Fields(all) => all.iter().map(|(key, it)| (constant(key.clone().into()), it.clone())).collect(),
        Kind::Constant(value) if !value.is_null() && !value.ty().is_primitive() => {
            value.pairs().map(|(key, value)| (constant(key), constant(value.clone()))).collect()
        }
        _ => return None,
    })
}

fn constant_as(node: &Node, ty: &Type) -> Option<Value> {
    node.as_constant()?.convert(ty).ok().filter(|value| !value.is_null())
}

fn constant_key(node: &Node) -> Option<Name> {
    constant_as(node, &Type::Text)?.as_text().cloned()
}

impl<N: Names> Simplifier<'_, N> {
    fn simple(&mut self, node: &Node) -> Node {
        if self.fatal.is_some() {
            return node.clone();
        }
        self.within_limits(node).unwrap_or_else(|failure| {
            self.fatal.get_or_insert(Error::new(node.at(), failure.words(false)));
            node.clone()
        })
    }

    fn within_limits(&mut self, node: &Node) -> Outcome<Node> {
        self.evaluator.budget.spend(4)?;
        let simple = self.rewritten(node);
        // A call such as `merge` can copy all parts of a large local.
        if let (Kind::Call(_), Kind::Fields(_) | Kind::Tuple(_)) = (node.kind(), simple.kind()) {
            self.evaluator.budget.spend(2 * simple.kind().children().len())?;
        }
        if simple.depth() > MAX_NESTING {
            let limit = format!("the limit of {MAX_NESTING} levels");
            return Err(Failure::fatal(format!(
                "with its locals written in, this nests deeper than {limit}"
            )));
        }
        check_weight(simple.weight()).map(|()| simple)
    }

    fn rewritten(&mut self, node: &Node) -> Node {
        let at = node.at();
        let kind = match node.kind() {
            Kind::Constant(_) | Kind::External(_) | Kind::Input(_) => return node.clone(),
            Kind::Variable(name) => {
                return self.variable(name, None, at).map_or_else(|| node.clone(), |it| it.0);
            }
            Kind::Index(collection, key) => {
                let key = self.simple(key);
                let meaning = match collection.kind() {
                    Kind::Variable(name) => self.variable(name, constant_key(&key).as_ref(), collection.at()),
                    _ => None,
                };
                return match meaning {
                    Some((whole, true)) => whole,
                    Some((collection, false)) => self.index(collection, key, at),
                    None => {
                        let collection = self.simple(collection);
                        self.index(collection, key, at)
                    }
                };
            }
            Kind::Splat(source, each) => self.splat(source, each),
            Kind::For(each) => return self.for_each(each, at),
            Kind::Fit(inner, constraint) => {
                let inner = self.simple(inner);
                return self.fit(inner, constraint);
            }
            Kind::Call(call) if call.minds_paths() && call.within.is_none() => {
                let arguments = call.arguments.iter().map(|it| self.simple(it)).collect();
                Kind::Call(Call { arguments, within: self.names.within().cloned(), ..call.clone() })
            }
            other => reduced(other.map(|child| self.simple(child)), at),
        };
        self.folded(kind, at)
    }

    fn variable(&self, name: &Name, key: Option<&Name>, at: usize) -> Option<(Node, bool)> {
        let (meaning, has_used_key) = match self.bound.iter().rfind(|(own, _)| own == name) {
            Some((_, value)) => (value.clone()?, false),
            None => self.names.meaning(name, key)?,
        };
        Some((placed(&meaning, at), has_used_key))
    }

    fn folded(&mut self, kind: Kind, at: usize) -> Node {
        let node = Node::new(kind, at);
        if node.as_constant().is_some() || !node.is_self_contained() {
            return node;
        }
        match self.evaluator.evaluate(&node, Given { inputs: &[], folder: self.folder }) {
            Ok(value) if value.is_plain() => Node::constant(value, at),
            _ => node,
        }
    }

    fn index(&mut self, collection: Node, key: Node, at: usize) -> Node {
        let picked = match collection.kind() {
            Kind::Fields(fields) => constant_key(&key).and_then(|key| fields.get(&key).cloned()),
            Kind::Tuple(items) => constant_as(&key, &Type::Number).and_then(|place| {
                items.get(usize::try_from(place.as_number()?.to_i64().ok()?).ok()?).cloned()
            }),
            // A number may be an index or a key, and only the value will tell.
            Kind::External(path) => constant_key(&key)
                .filter(|_| self.names.reaches_into(path))
                .filter(|_| path.len() < 3 || constant_as(&key, &Type::Number).is_none())
                .map(|key| Node::new(Kind::External(path.child(&*key)), collection.at())),
            _ => None,
        };
        match picked {
            Some(picked) => placed(&picked, collection.at()),
            None => self.folded(Kind::Index(collection, key), at),
        }
    }

    /// Part by part where that comes to the same, so that what is known of the parts stays at hand.
    fn fit(&mut self, node: Node, constraint: &Arc<Constraint>) -> Node {
        let at = node.at();
        let Constraint { ty, parts, .. } = &**constraint;
        let kind = match (node.kind(), ty) {
            (Kind::Fields(_) | Kind::Tuple(_), Type::Any) => return node,
            _ if **constraint == Constraint::any() => return node,
            (Kind::Fields(given), Type::Object(types))
                if types
                    .keys()
                    .zip(parts)
                    .all(|(name, part)| part.is_optional() || given.contains_key(name)) =>
            {
                let attribute =
                    |name| given.get(name).cloned().unwrap_or_else(|| Node::constant(Value::NULL, at));
                let all = types
                    .keys()
                    .zip(parts)
                    .map(|(name, part)| (name.clone(), self.fit(attribute(name), part)));
                Kind::Fields(all.collect())
            }
            // Elements of an open type are converted to the one that they share.
            (Kind::Fields(given), Type::Map(element)) if !element.is_open() => Kind::Fields(
                given.iter().map(|(key, it)| (key.clone(), self.fit(it.clone(), &parts[0]))).collect(),
            ),
            (Kind::Tuple(given), Type::List(element)) if !element.is_open() => {
                Kind::Tuple(given.iter().map(|it| self.fit(it.clone(), &parts[0])).collect())
            }
            _ => Kind::Fit(node, constraint.clone()),
        };
        self.folded(kind, at)
    }

    fn with<T>(&mut self, variables: Vec<(Name, Option<Node>)>, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.bound.len();
        self.bound.extend(variables);
        let result = work(self);
        self.bound.truncate(outer);
        result
    }

    fn splat(&mut self, source: &Node, each: &Node) -> Kind {
        let source = self.simple(source);
        let mut apply =
            |item: Option<&Node>| self.with(vec![(SPLAT_ITEM.into(), item.cloned())], |it| it.simple(each));
        match source.kind() {
            Kind::Tuple(items) if source.variables().is_empty() => {
                Kind::Tuple(items.iter().map(|item| apply(Some(item))).collect())
            }
            Kind::Fields(_) if source.variables().is_empty() => Kind::Tuple(vec![apply(Some(&source))]),
            _ => Kind::Splat(source, apply(None)),
        }
    }

    fn for_each(&mut self, each: &For, at: usize) -> Node {
        let collection = self.simple(&each.collection);
        let kept = self.with(each.names().map(|name| (name.clone(), None)).collect(), |it| For {
            collection: collection.clone(),
            key: each.key.as_ref().map(|key| it.simple(key)),
            value: it.simple(&each.value),
            condition: each.condition.as_ref().map(|condition| it.simple(condition)),
            ..each.clone()
        });
        let kept = self.folded(Kind::For(Box::new(kept)), at);
        // A loop within another is unrolled when that one is.
        if kept.is_self_contained() || !kept.variables().is_empty() {
            return kept;
        }
        match elements(&collection).and_then(|elements| self.unrolled(each, elements, at)) {
            Some(kind) => self.folded(kind, at),
            None => kept,
        }
    }

    /// None unless the conditions and the keys are known.
    fn unrolled(&mut self, each: &For, elements: Vec<(Node, Node)>, at: usize) -> Option<Kind> {
        let mut items = Vec::new();
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (key, value) in elements {
            let key = each.key_name.clone().map(|name| (name, Some(key)));
            self.with(key.into_iter().chain([(each.value_name.clone(), Some(value))]).collect(), |it| {
                let is_wanted = match &each.condition {
                    Some(condition) => constant_as(&it.simple(condition), &Type::Bool)?.as_bool()?,
                    None => true,
                };
                match &each.key {
                    _ if !is_wanted => {}
                    Some(key) => {
                        groups.entry(constant_key(&it.simple(key))?).or_default().push(it.simple(&each.value))
                    }
                    None => items.push(it.simple(&each.value)),
                }
                Some(()).filter(|()| it.fatal.is_none())
            })?;
        }
        if each.key.is_none() {
            return Some(Kind::Tuple(items));
        }
        let fields = groups.into_iter().map(|(key, mut values)| match values.len() {
            _ if each.groups => Some((key, self.folded(Kind::Tuple(values), at))),
            1 => Some((key, values.swap_remove(0))),
            _ => None,
        });
        fields.collect::<Option<_>>().map(Kind::Fields)
    }
}

/// An external value has no place of its own, so its errors belong where it is used.
fn placed(node: &Node, at: usize) -> Node {
    match node.kind() {
        Kind::External(_) | Kind::Constant(_) => Node::new(node.kind().clone(), at),
        _ => node.clone(),
    }
}

/// What can be said of an object or a list without its values.
fn reduced(kind: Kind, at: usize) -> Kind {
    let is_null = |node: &Node| node.as_constant().is_some_and(Value::is_null);
    let is_built = |node: &Node| matches!(node.kind(), Kind::Fields(_) | Kind::Tuple(_));
    let reduced = match &kind {
        Kind::Object(entries) => {
            let fields = entries.iter().map(|(key, value)| Some((constant_key(key)?, value.clone())));
            fields.collect::<Option<_>>().map(Kind::Fields)
        }
        Kind::Binary(operator @ (Operator::Equal | Operator::NotEqual), a, b)
            if is_built(a) && is_null(b) =>
        {
            Some(Kind::Constant((*operator == Operator::NotEqual).into()))
        }
        Kind::Blocks(lists) => {
            let lists: Option<Vec<_>> = lists.iter().map(elements).collect();
            let blocks =
                lists.map(|lists| lists.into_iter().flatten().map(|(_, block)| block).collect::<Vec<_>>());
            blocks.filter(|blocks| !blocks.is_empty()).map(Kind::Tuple)
        }
        Kind::Call(Call { name, arguments, expands: false, .. }) => {
            let lone = if let [lone] = &arguments[..] { Some(lone.kind()) } else { None };
            match (&**name, lone) {
                ("length", Some(Kind::Fields(all))) => Some(Kind::Constant(all.len().into())),
                ("length", Some(Kind::Tuple(all))) => Some(Kind::Constant(all.len().into())),
                ("values", Some(Kind::Fields(all))) => Some(Kind::Tuple(all.values().cloned().collect())),
                ("merge", _) if arguments.iter().any(is_built) => merged(arguments),
                ("keys", Some(Kind::Fields(all))) => {
                    Some(Kind::Tuple(all.keys().map(|key| Node::constant(key.clone(), at)).collect()))
                }
                _ => None,
            }
        }
        _ => None,
    };
    reduced.unwrap_or(kind)
}

fn merged(maps: &[Node]) -> Option<Kind> {
    let mut fields = BTreeMap::new();
    for map in maps {
        match map.kind() {
            Kind::Fields(own) => fields.extend(own.clone()),
            Kind::Constant(value) if value.ty().is_mapping() || *value == Value::NULL => {
                let entries = value.entries().iter();
                fields.extend(entries.map(|(key, it)| (key.clone(), Node::constant(it.clone(), map.at()))));
            }
            _ => return None,
        }
    }
    Some(Kind::Fields(fields))
}
