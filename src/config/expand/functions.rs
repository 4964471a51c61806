//! Calls of a provider's functions, of those that read a file which a provider may make, and of `ephemeralasnull`.
//!
//! Evaluating never waits for a process. So the calls in one place become a data entry that answers them all, and
//! the expression looks its answer up. One in a loop is answered for every turn that the loop could take.

use std::collections::BTreeMap;

use super::Expander;
use super::names::{self, unknown};
use crate::config::MAX_RESOURCES;
use crate::config::declarations::{Declared, ProviderName};
use crate::config::file::Resource;
use crate::expr::Expr;
use crate::lang::{self, Call, For, Kind, Node, Operator, SPLAT_ITEM, SharedParts};
use crate::model::{Problem, ResourceId, TypeName, digest};
use crate::value::Path;

fn tuple(items: Vec<Node>, at: usize) -> Node {
    Node::new(Kind::Tuple(items), at)
}

fn at_key(collection: &Node, key: &str) -> Node {
    Node::new(Kind::Index(collection.clone(), Node::constant(key, collection.at())), collection.at())
}

/// An empty list where `list` fails, since a condition around it may never let that happen.
fn or_nothing(list: Node) -> Node {
    let at = list.at();
    Node::call("try", vec![list, tuple(Vec::new(), at)], at)
}

fn is_ephemeral(node: &Node) -> bool {
    let mut is_found = false;
    node.walk(&mut |part| {
        is_found |= matches!(part.kind(), Kind::External(path) if names::entry_behind(path).is_some_and(|id| id.is_ephemeral()));
    });
    is_found
}

fn without_ephemerals(node: &Node, shared: &SharedParts) -> Node {
    match node.kind() {
        kind @ (Kind::Fields(_) | Kind::Tuple(_)) => {
            Node::new(kind.map(|it| without_ephemerals(it, shared)), node.at())
        }
        _ if is_ephemeral(&shared.whole(node)) => Node::constant(lang::Value::NULL, node.at()),
        _ => node.clone(),
    }
}

pub fn needs_lifting(call: &Call) -> bool {
    call.of_a_provider().is_some() || &*call.name == "ephemeralasnull" || lang::reads_one_file(&call.name)
}

/// Whether it needs a value of a resource or a data source.
fn is_provided(node: &Node) -> bool {
    let mut is_found = false;
    node.walk(&mut |part| {
        is_found |= matches!(part.kind(), Kind::External(path) if names::entry_behind(path).is_some())
    });
    is_found
}

impl Expander<'_> {
    /// `loops` are those around `node`, the outermost first. Their values don't matter.
    pub(super) fn lifted(&mut self, node: &Node, loops: &mut Vec<For>, path: &Path) -> Node {
        let at = node.at();
        let mut place = 0;
        let mut collection = None;
        let kind = node.kind().map(|child| {
            let inner = collection.clone().filter(|_| place > 0).and_then(|collection| match node.kind() {
                Kind::For(each) => Some(For { collection, ..For::clone(each) }),
                Kind::Splat(_, value) => {
                    let collection = Node::new(
                        Kind::Splat(collection, Node::new(Kind::Variable(SPLAT_ITEM.into()), at)),
                        at,
                    );
                    Some(For {
                        key_name: None,
                        value_name: SPLAT_ITEM.into(),
                        collection,
                        key: None,
                        value: value.clone(),
                        condition: None,
                        groups: false,
                    })
                }
                _ => None,
            });
            let outer = loops.len();
            loops.extend(inner);
            let child = self.lifted(child, loops, path);
            loops.truncate(outer);
            collection.get_or_insert_with(|| child.clone());
            place += 1;
            child
        });
        match &kind {
            Kind::Call(call) if let Some((provider, function)) = call.of_a_provider() => {
                self.answer(call, provider, function, loops, at, path)
            }
            // The path may be that of a file which a provider makes, such as an archive.
            Kind::Call(call)
                if lang::reads_one_file(&call.name)
                    && call.within == self.scope().placed.within
                    && call.arguments.iter().any(|it| is_provided(&self.shared.whole(it))) =>
            {
                self.answer(call, "terraform", &call.name, loops, at, path)
            }
            Kind::Call(Call { name, arguments, .. })
                if &**name == "ephemeralasnull"
                    && let [lone] = &arguments[..] =>
            {
                without_ephemerals(lone, &self.shared)
            }
            _ => Node::new(kind, at),
        }
    }

    fn answer(
        &mut self,
        call: &Call,
        provider: &str,
        function: &str,
        loops: &[For],
        at: usize,
        path: &Path,
    ) -> Node {
        let arguments = match call.arguments.split_last() {
            Some((more, first)) if call.expands => {
                Node::call("concat", vec![tuple(first.to_vec(), at), more.clone()], at)
            }
            _ => tuple(call.arguments.clone(), at),
        };
        let is_in_a_loop = !arguments.variables().is_empty();
        let key = match is_in_a_loop {
            true => Node::call("sha256", vec![Node::call("jsonencode", vec![arguments.clone()], at)], at),
            false => Node::constant("only", at),
        };
        let one = Node::new(Kind::Object(vec![(key.clone(), arguments.clone())]), at);
        let calls = loops.iter().rev().filter(|_| is_in_a_loop).fold(
            or_nothing(tuple(vec![one], at)),
            |value, each| {
                let all = For { key: None, value, condition: None, groups: false, ..each.clone() };
                let lists = vec![tuple(Vec::new(), at), Node::new(Kind::For(Box::new(all)), at)];
                or_nothing(Node::new(Kind::Call(Call { expands: true, ..Call::new("concat", lists) }), at))
            },
        );
        let calls = Node::new(Kind::Call(Call { expands: true, ..Call::new("merge", vec![calls]) }), at);
        let Some(id) = self.add_function(provider, function, &calls, path) else { return unknown() };
        // The arguments stay in it, so that their errors and their marks count.
        let answers = names::attributes(&id).indexed(&"answers".into());
        let key = Node::new(Kind::Index(tuple(vec![key, arguments], at), Node::constant(0_usize, at)), at);
        let answer = Node::new(Kind::Index(answers, key), at);
        let has_succeeded = Kind::Binary(Operator::Equal, at_key(&answer, "error"), Node::constant("", at));
        let failure = Node::new(Kind::Fail(at_key(&answer, "error")), at);
        Node::new(Kind::Conditional(Node::new(has_succeeded, at), at_key(&answer, "result"), failure), at)
    }

    fn add_function(
        &mut self,
        provider: &str,
        function: &str,
        calls: &Node,
        path: &Path,
    ) -> Option<ResourceId> {
        let name = ResourceId::verbatim(&format!("data.provider::{provider}::{function}"));
        let id = self.id_of(&name.instance(&digest(&self.shared.whole(calls))[..8]));
        if self.file.data.contains_key(&id) {
            return Some(id);
        }
        let type_name = format!("{}/{function}", TypeName::OF_MODULES).parse().ok();
        let Some(type_name) = type_name.filter(|_| self.file.data.len() < MAX_RESOURCES) else {
            self.refuse(Problem::new(path.clone(), "this is no function, or the file calls too many"));
            return None;
        };
        self.take_room(calls.weight(), path);
        let calls = Expr::Formula(Box::new(self.formula(calls, path)));
        let mut entry = Resource::new(type_name, Expr::Map(BTreeMap::from([("calls".to_owned(), calls)])));
        let provider = Some(ProviderName { name: provider.replace("::", "."), key: None });
        self.serve(&id, &Declared { provider, ..Declared::default() }, &mut entry);
        // A function needs no settings, and may well be used to make them.
        if let Some(name) = entry.config_name.take() {
            entry.provisioner = self.provisioner_behind(&name);
        }
        entry.depends_on = entry.references().filter_map(|it| it.resource().cloned()).collect();
        entry.reads_after = (!lang::reads_one_file(function)).then(Default::default);
        self.add(id.clone(), entry);
        Some(id)
    }
}
