//! An expression as a tree. Its serde form is part of the record's format.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::fit::Constraint;
use super::folder::Within;
use super::value::{Name, OWN_WEIGHT, Value, stored};
use crate::value::Path;

/// Evaluating recurses this deep.
pub const MAX_NESTING: usize = 128;
/// The variable that holds each item in a splat.
pub const SPLAT_ITEM: &str = "*";
const OF_A_PROVIDER: &str = "provider::";

/// Copies share the tree. Two are equal if they mean the same, wherever they are written.
#[derive(Clone, Debug)]
pub struct Node(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    kind: Kind,
    at: usize,
    /// The variables that no loop within it binds.
    free: Vec<Name>,
    weight: usize,
    depth: usize,
    is_outward: bool,
    is_attribute: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Kind {
    /// It is known and has no marks.
    Constant(#[serde(with = "stored")] Value),
    Variable(Name),
    /// Something whose value comes later. The path has a meaning only for whoever has put it here.
    External(Path),
    /// One of the values that an evaluation is given.
    Input(usize),
    Tuple(Vec<Node>),
    Object(Vec<(Node, Node)>),
    /// An object whose keys are known.
    Fields(BTreeMap<Name, Node>),
    /// `a[b]`, and `a.b` too.
    Index(Node, Node),
    /// The second is evaluated for each item of the first.
    Splat(Node, Node),
    Not(Node),
    Negate(Node),
    Binary(Operator, Node, Node),
    Conditional(Node, Node, Node),
    Template(Vec<Node>),
    /// The texts of a template's loop, as one.
    Join(Node),
    /// A list or a map as JSON, and anything else as it is.
    Embed(Node),
    For(Box<For>),
    Call(Call),
    /// A value as a variable of this type takes it.
    Fit(Node, Arc<Constraint>),
    /// Lists of nested blocks as one. With no block it is null, since an empty list can mean "remove all".
    Blocks(Vec<Node>),
    /// It fails with this message.
    Fail(Node),
    /// The value of the last. Each may use those before it, by their places.
    Let(Vec<Node>),
    /// One of those. Outside of a `Let`, its value comes later.
    Shared(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Operator {
    Or,
    And,
    Equal,
    NotEqual,
    Less,
    AtMost,
    Greater,
    AtLeast,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct For {
    pub key_name: Option<Name>,
    pub value_name: Name,
    pub collection: Node,
    /// With one, the loop makes an object.
    pub key: Option<Node>,
    pub value: Node,
    pub condition: Option<Node>,
    /// Values of the same key are gathered in a list.
    pub groups: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub name: Name,
    pub arguments: Vec<Node>,
    /// The last argument is a list of further arguments.
    pub expands: bool,
    /// Where a module's paths start, if the function takes any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub within: Option<Arc<Within>>,
    /// Set where a local or the like calls a function of the moment, since all its uses must get the same value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub once: Option<Arc<Once>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Once {
    /// No other call in the file has it.
    pub number: usize,
    /// Those of the loops around the call, each turn of which gets a value of its own.
    pub variables: Vec<Name>,
}

impl Call {
    pub fn new(name: &str, arguments: Vec<Node>) -> Self {
        Self { name: name.into(), arguments, expands: false, within: None, once: None }
    }

    /// The provider and the function, if only a running provider can answer it.
    pub fn of_a_provider(&self) -> Option<(&str, &str)> {
        self.name
            .strip_prefix(OF_A_PROVIDER)?
            .rsplit_once("::")
            .filter(|(provider, _)| *provider != "terraform")
    }
}

impl For {
    pub fn names(&self) -> impl Iterator<Item = &Name> {
        self.key_name.iter().chain([&self.value_name])
    }

    /// What is evaluated for each element.
    pub fn body(&self) -> impl Iterator<Item = &Node> {
        self.key.iter().chain([&self.value]).chain(&self.condition)
    }
}

impl Kind {
    pub fn children(&self) -> Vec<&Node> {
        match self {
            Self::Constant(_) | Self::Variable(_) | Self::External(_) | Self::Input(_) | Self::Shared(_) => {
                Vec::new()
            }
            Self::Tuple(all)
            | Self::Template(all)
            | Self::Blocks(all)
            | Self::Let(all)
            | Self::Call(Call { arguments: all, .. }) => all.iter().collect(),
            Self::Object(entries) => entries.iter().flat_map(|(key, value)| [key, value]).collect(),
            Self::Fields(fields) => fields.values().collect(),
            Self::Not(a)
            | Self::Negate(a)
            | Self::Join(a)
            | Self::Embed(a)
            | Self::Fit(a, _)
            | Self::Fail(a) => vec![a],
            Self::Index(a, b) | Self::Splat(a, b) | Self::Binary(_, a, b) => vec![a, b],
            Self::Conditional(a, b, c) => vec![a, b, c],
            Self::For(it) => [&it.collection].into_iter().chain(it.body()).collect(),
        }
    }

    /// The same with other children.
    pub fn map(&self, mut new: impl FnMut(&Node) -> Node) -> Self {
        match self {
            Self::Constant(_) | Self::Variable(_) | Self::External(_) | Self::Input(_) | Self::Shared(_) => {
                self.clone()
            }
            Self::Tuple(items) => Self::Tuple(items.iter().map(new).collect()),
            Self::Template(parts) => Self::Template(parts.iter().map(new).collect()),
            Self::Object(entries) => {
                Self::Object(entries.iter().map(|(key, it)| (new(key), new(it))).collect())
            }
            Self::Fields(fields) => {
                Self::Fields(fields.iter().map(|(key, it)| (key.clone(), new(it))).collect())
            }
            Self::Index(a, b) => Self::Index(new(a), new(b)),
            Self::Splat(a, b) => Self::Splat(new(a), new(b)),
            Self::Not(a) => Self::Not(new(a)),
            Self::Negate(a) => Self::Negate(new(a)),
            Self::Join(a) => Self::Join(new(a)),
            Self::Embed(a) => Self::Embed(new(a)),
            Self::Fit(a, constraint) => Self::Fit(new(a), constraint.clone()),
            Self::Blocks(lists) => Self::Blocks(lists.iter().map(new).collect()),
            Self::Fail(a) => Self::Fail(new(a)),
            Self::Let(all) => Self::Let(all.iter().map(new).collect()),
            Self::Binary(operator, a, b) => Self::Binary(*operator, new(a), new(b)),
            Self::Conditional(a, b, c) => Self::Conditional(new(a), new(b), new(c)),
            Self::For(it) => Self::For(Box::new(For {
                collection: new(&it.collection),
                key: it.key.as_ref().map(&mut new),
                value: new(&it.value),
                condition: it.condition.as_ref().map(new),
                ..For::clone(it)
            })),
            Self::Call(it) => {
                Self::Call(Call { arguments: it.arguments.iter().map(new).collect(), ..it.clone() })
            }
        }
    }

    /// Whether it gives `name` a meaning within the child at this place.
    pub fn binds(&self, place: usize, name: &str) -> bool {
        match self {
            Self::For(it) => place > 0 && it.names().any(|own| **own == *name),
            Self::Splat(..) => place > 0 && name == SPLAT_ITEM,
            _ => false,
        }
    }
}

impl Node {
    /// `at` is a byte offset into the source.
    pub fn new(kind: Kind, at: usize) -> Self {
        let (mut free, own_weight) = match &kind {
            Kind::Variable(name) => (vec![name.clone()], name.len()),
            Kind::Constant(value) => (Vec::new(), value.weight()),
            Kind::Fields(fields) => (Vec::new(), fields.keys().map(|key| key.len()).sum()),
            _ => (Vec::new(), 0),
        };
        let mut weight = OWN_WEIGHT + own_weight;
        let mut depth = 1;
        let mut is_outward = match &kind {
            Kind::Call(call) => call.of_a_provider().is_some(),
            other => matches!(other, Kind::External(_) | Kind::Input(_) | Kind::Shared(_)),
        };
        for (place, Self(child)) in kind.children().into_iter().enumerate() {
            free.extend(child.free.iter().filter(|name| !kind.binds(place, name)).cloned());
            weight = weight.saturating_add(child.weight);
            depth = depth.max(child.depth + 1);
            is_outward |= child.is_outward;
        }
        free.sort_unstable();
        free.dedup();
        Self(Arc::new(Inner { kind, at, free, weight, depth, is_outward, is_attribute: false }))
    }

    /// The name in `a.name`. It means the same as `a["name"]`, except in an address.
    pub fn attribute(name: &str, at: usize) -> Self {
        let mut node = Self::constant(name, at);
        if let Some(inner) = Arc::get_mut(&mut node.0) {
            inner.is_attribute = true;
        }
        node
    }

    pub fn as_attribute(&self) -> Option<&str> {
        self.as_constant().filter(|_| self.0.is_attribute).map(Value::text)
    }

    pub fn call(name: &str, arguments: Vec<Self>, at: usize) -> Self {
        Self::new(Kind::Call(Call::new(name, arguments)), at)
    }

    pub fn constant(value: impl Into<Value>, at: usize) -> Self {
        Self::new(Kind::Constant(value.into()), at)
    }

    pub fn indexed(&self, key: &Name) -> Self {
        let kind = match self.kind() {
            Kind::External(path) => Kind::External(path.child(&**key)),
            _ => Kind::Index(self.clone(), Self::constant(key.clone(), self.at())),
        };
        Self::new(kind, self.at())
    }

    pub fn kind(&self) -> &Kind {
        &self.0.kind
    }

    pub fn at(&self) -> usize {
        self.0.at
    }

    /// Roughly the bytes that it takes with nothing shared.
    pub fn weight(&self) -> usize {
        self.0.weight
    }

    pub fn depth(&self) -> usize {
        self.0.depth
    }

    pub fn variables(&self) -> &[Name] {
        &self.0.free
    }

    /// Whether it needs no variable and no input.
    pub fn is_self_contained(&self) -> bool {
        self.0.free.is_empty() && !self.0.is_outward
    }

    /// Whether it has a value that comes from outside.
    pub(super) fn is_outward(&self) -> bool {
        self.0.is_outward
    }

    pub fn as_constant(&self) -> Option<&Value> {
        if let Kind::Constant(value) = self.kind() { Some(value) } else { None }
    }

    /// Calls `visit` with the node and everything in it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Self)) {
        visit(self);
        for child in self.kind().children() {
            child.walk(visit);
        }
    }

    pub fn calls(&self) -> Vec<(&Call, usize)> {
        let mut found = Vec::new();
        self.walk(&mut |node| {
            if let Kind::Call(call) = node.kind() {
                found.push((call, node.at()));
            }
        });
        found
    }

    /// Each use of a free variable: its node, and the keys that are written after it.
    pub fn uses(&self) -> Vec<(&Self, Vec<&Self>)> {
        let mut found = Vec::new();
        self.find_uses(&|_| false, Vec::new(), &mut found);
        found
    }

    fn find_uses<'a>(
        &'a self,
        is_bound: &dyn Fn(&str) -> bool,
        mut keys: Vec<&'a Self>,
        found: &mut Vec<(&'a Self, Vec<&'a Self>)>,
    ) {
        match self.kind() {
            Kind::Variable(name) if !is_bound(name) => found.push((self, keys)),
            Kind::Index(collection, key) => {
                keys.insert(0, key);
                collection.find_uses(is_bound, keys, found);
                key.find_uses(is_bound, Vec::new(), found);
            }
            kind => {
                for (place, child) in kind.children().into_iter().enumerate() {
                    child.find_uses(&|name| kind.binds(place, name) || is_bound(name), Vec::new(), found);
                }
            }
        }
    }

    /// With an input in the place of each external value. `place_of` gets its path and its offset.
    pub fn with_inputs(&self, place_of: &mut impl FnMut(&Path, usize) -> usize) -> Self {
        match self.kind() {
            Kind::External(path) => Self::new(Kind::Input(place_of(path, self.at())), self.at()),
            kind if self.0.is_outward => Self::new(kind.map(|child| child.with_inputs(place_of)), self.at()),
            _ => self.clone(),
        }
    }

    /// The same, as if it were written at other offsets.
    pub fn moved(&self, new_offset: &impl Fn(usize) -> usize) -> Self {
        match self.as_attribute() {
            Some(name) => Self::attribute(name, new_offset(self.at())),
            None => Self::new(self.kind().map(|child| child.moved(new_offset)), new_offset(self.at())),
        }
    }
}

impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        self.kind() == other.kind()
    }
}

impl Serialize for Node {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.kind().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Kind::deserialize(deserializer).map(|kind| Self::new(kind, 0))
    }
}
