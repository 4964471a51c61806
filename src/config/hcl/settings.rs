//! The arguments and nested blocks that a provider gets.

use std::collections::BTreeMap;

use super::Reader;
use super::names::{traversal, unquoted};
use crate::expr::Expr;
use crate::lang::{Block, Body, For, Kind, Name, Node};
use crate::value::Path;
use crate::value::text::mention;

/// What stands in this block is never taken for one of Terraform's own arguments.
const ESCAPE: &str = "_";

/// The block without Terraform's own arguments and blocks.
pub fn rest_of(body: &Body, own: &[&str]) -> Body {
    let mut rest = body.clone();
    rest.attributes.retain(|it| !own.contains(&&*it.name));
    rest.blocks.retain(|it| !own.contains(&&*it.kind) && &*it.kind != ESCAPE);
    for escaped in body.blocks_of(ESCAPE) {
        rest.attributes.extend(escaped.body.attributes.iter().cloned());
        rest.blocks.extend(escaped.body.blocks.iter().cloned());
    }
    rest
}

/// That of a dynamic block is the kind that it makes.
pub fn kind_of(block: &Block) -> &Name {
    block.labels.first().filter(|_| &*block.kind == "dynamic").unwrap_or(&block.kind)
}

impl Reader<'_> {
    pub(super) fn settings(&mut self, body: &Body, path: &Path) -> BTreeMap<String, Expr> {
        self.fields(body, path).into_iter().map(|(name, node)| (name.to_string(), node.into())).collect()
    }

    fn fields(&mut self, body: &Body, path: &Path) -> BTreeMap<Name, Node> {
        let mut fields = BTreeMap::new();
        for attribute in &body.attributes {
            self.place(path.child(&*attribute.name), attribute.at);
            fields.insert(attribute.name.clone(), self.node(&attribute.value));
        }
        let mut kinds = BTreeMap::<_, Vec<_>>::new();
        for block in &body.blocks {
            kinds.entry(kind_of(block)).or_default().push(block);
        }
        for (kind, blocks) in kinds {
            let path = path.child(&**kind);
            let at = blocks[0].at;
            self.place(path.clone(), at);
            let lists = blocks.iter().filter_map(|block| self.blocks_of(block, &path)).collect();
            let mut all = Node::new(Kind::Blocks(lists), at);
            // Blocks with a label are a map.
            if blocks.iter().any(|it| {
                it.labels.len() > usize::from(&*it.kind == "dynamic")
                    || it.body.value("labels").is_some() && &*it.kind == "dynamic"
            }) {
                let each = Node::call("coalesce", vec![all, Node::new(Kind::Tuple(Vec::new()), at)], at);
                all = Node::new(
                    Kind::Call(crate::lang::Call {
                        expands: true,
                        ..crate::lang::Call::new("merge", vec![each])
                    }),
                    at,
                );
            }
            if fields.insert(kind.clone(), all).is_some() {
                self.error(at, format!("{} is both an argument and a block", mention(kind)));
            }
        }
        fields
    }

    /// The list that one block, static or dynamic, comes to.
    fn blocks_of(&mut self, block: &Block, path: &Path) -> Option<Node> {
        let at = block.at;
        if &*block.kind != "dynamic" {
            let labels = block.labels.iter().map(|label| Node::constant(label.clone(), at)).collect();
            return Some(Node::new(Kind::Tuple(vec![self.labelled(block, labels, path)]), at));
        }
        self.expect(&block.body, &["for_each", "iterator", "labels"], &["content"]);
        let contents: Vec<_> = block.body.blocks_of("content").collect();
        let ([kind], [content]) = (&block.labels[..], &contents[..]) else {
            self.error(at, "a dynamic block has one label, and one content block");
            return None;
        };
        let collection = self.required(block, "for_each").map(|it| self.node(it))?;
        let iterator = block.body.value("iterator").map(unquoted);
        let iterator = match iterator.as_ref().map(traversal) {
            None => kind,
            Some(Some((name, keys))) if keys.is_empty() => name,
            Some(_) => {
                self.error(at, "an iterator is one name");
                return None;
            }
        };
        let [key_name, value_name] = ["key", "value"].map(|part| Name::from(format!("{iterator} {part}")));
        let parts = [("key", &key_name), ("value", &value_name)];
        let parts = parts.map(|(part, name)| (part.into(), Node::new(Kind::Variable(name.clone()), at)));
        self.bound.push((iterator.clone(), Some(Node::new(Kind::Fields(parts.into()), at))));
        let labels = match block.body.value("labels").map(|it| self.node(it)).as_ref().map(Node::kind) {
            Some(Kind::Tuple(labels)) => labels.clone(),
            _ => Vec::new(),
        };
        let value = self.labelled(content, labels, path);
        self.bound.pop();
        let each = For {
            key_name: Some(key_name),
            value_name,
            collection,
            key: None,
            value,
            condition: None,
            groups: false,
        };
        Some(Node::new(Kind::For(Box::new(each)), at))
    }

    fn labelled(&mut self, block: &Block, labels: Vec<Node>, path: &Path) -> Node {
        let content = Node::new(Kind::Fields(self.fields(&block.body, path)), block.at);
        labels
            .into_iter()
            .rfold(content, |inner, label| Node::new(Kind::Object(vec![(label, inner)]), block.at))
    }
}
