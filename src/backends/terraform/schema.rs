//! A provider's description of one type. Nested blocks and nested attributes are one thing here.

use std::collections::BTreeMap;

use prost::Message;
use prost::bytes::Bytes;

use super::proto::{self, Protocol};
use super::wire::{Type, malformed};
use crate::model::Problem;
use crate::provisioner::Error;
use crate::value::{Fields, Path, PathStep, Shape, Value};

#[derive(Debug, Default)]
pub struct Block(pub BTreeMap<String, Member>);

#[derive(Debug)]
pub struct Member {
    pub type_: Type,
    pub nested: Option<(Nesting, Block)>,
    pub required: bool,
    /// A file may set it.
    pub settable: bool,
    /// The provider fills it in where the file doesn't.
    pub computed: bool,
    pub sensitive: bool,
    pub deprecated: bool,
    /// It is sent with a change, and never comes back.
    pub write_only: bool,
    /// The least and greatest number of a block; None for an attribute. An omitted block is empty, not null.
    pub blocks: Option<(usize, usize)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Nesting {
    Single,
    List,
    Set,
    Map,
    /// Like `Single`, but never null.
    Group,
}

impl Nesting {
    fn from_proto(number: i32) -> Result<Self, Error> {
        let all = [Self::Single, Self::List, Self::Set, Self::Map, Self::Group];
        usize::try_from(number - 1).ok().and_then(|index| all.get(index).copied()).ok_or_else(malformed)
    }

    fn type_of(self, block: &Block) -> Type {
        let item = Box::new(block.type_());
        match self {
            Self::Single | Self::Group => *item,
            Self::List => Type::List(item),
            Self::Set => Type::Set(item),
            Self::Map => Type::Map(item),
        }
    }

    /// The value with each of its objects converted.
    pub fn each(self, value: &Value, convert: impl Fn(&Value) -> Value) -> Value {
        match (self, value.reveal()) {
            (_, open @ (Value::Null | Value::Unknown)) => open.clone(),
            (Self::Single | Self::Group, object) => convert(object),
            (Self::List | Self::Set, list) => Value::List(list.items().iter().map(convert).collect()),
            (Self::Map, map) => Value::map(map.entries().iter().map(|(key, object)| (key, convert(object)))),
        }
        .sensitive_if(value.is_sensitive())
    }
}

fn decode<M: Message + Default>(bytes: &Bytes) -> Result<M, Error> {
    M::decode(bytes.clone()).map_err(|_| malformed())
}

impl Block {
    /// The block and its version.
    pub fn decode(schema: &Bytes, protocol: Protocol) -> Result<(Self, i64), Error> {
        let proto::Schema { version, block } = decode(schema)?;
        Ok((Self::from_proto(&block.unwrap_or_default(), protocol)?, version))
    }

    fn from_proto(block: &proto::Block, protocol: Protocol) -> Result<Self, Error> {
        let mut members = Self::of_attributes(&block.attributes, protocol)?;
        for nested in &block.blocks {
            let nesting = Nesting::from_proto(nested.nesting)?;
            let block = Self::from_proto(nested.block.as_ref().ok_or_else(malformed)?, protocol)?;
            let count = |number: i64| usize::try_from(number).unwrap_or(0);
            let member = Member {
                type_: nesting.type_of(&block),
                nested: Some((nesting, block)),
                required: nested.min_items > 0,
                settable: true,
                computed: false,
                sensitive: false,
                deprecated: nested.block.as_ref().is_some_and(|it| it.deprecated),
                write_only: false,
                blocks: Some((count(nested.min_items), count(nested.max_items))),
            };
            members.0.insert(nested.name.clone(), member);
        }
        Ok(members)
    }

    fn of_attributes(attributes: &[Bytes], protocol: Protocol) -> Result<Self, Error> {
        let member = |bytes: &Bytes| {
            let proto::Attribute { name, type_, required, optional, computed, sensitive, deprecated } =
                decode(bytes)?;
            let proto::Attribute6 { nested, write_only } = match protocol {
                Protocol::V5 => proto::Attribute6 {
                    nested: None,
                    write_only: decode::<proto::Attribute5>(bytes)?.write_only,
                },
                Protocol::V6 => decode(bytes)?,
            };
            let nested = match nested {
                Some(it) => {
                    Some((Nesting::from_proto(it.nesting)?, Self::of_attributes(&it.attributes, protocol)?))
                }
                None => None,
            };
            let type_ = nested
                .as_ref()
                .map_or_else(|| Type::parse(&type_), |(nesting, block)| Ok(nesting.type_of(block)))?;
            let settable = required || optional;
            Ok((
                name,
                Member {
                    type_,
                    nested,
                    required,
                    settable,
                    computed,
                    sensitive,
                    deprecated,
                    write_only,
                    blocks: None,
                },
            ))
        };
        attributes.iter().map(member).collect::<Result<_, _>>().map(Self)
    }

    pub fn type_(&self) -> Type {
        Type::Object(self.0.iter().map(|(name, member)| (name.clone(), member.type_.clone())).collect())
    }

    /// The names that lead to each write-only attribute, without the items of lists between them.
    pub fn write_only_names(&self) -> Vec<Vec<String>> {
        let mut found = Vec::new();
        for (name, member) in &self.0 {
            let inner = match &member.nested {
                _ if member.write_only => vec![Vec::new()],
                Some((_, block)) => block.write_only_names(),
                None => Vec::new(),
            };
            found.extend(inner.into_iter().map(|rest| [vec![name.clone()], rest].concat()));
        }
        found
    }

    /// Whether the provider fills in the setting at `path` where the file doesn't. The legacy SDK doesn't
    /// say that of a block, so any block may be.
    pub fn is_computed(&self, path: &[PathStep]) -> bool {
        let Some((PathStep::Key(name), rest)) = path.split_first() else { return false };
        let Some(member) = self.0.get(&**name) else { return false };
        match (&member.nested, rest) {
            (_, []) => member.computed || member.blocks.is_some(),
            (Some((Nesting::Single | Nesting::Group, block)), _) => block.is_computed(rest),
            (Some((Nesting::List | Nesting::Map, block)), [_, rest @ ..]) => block.is_computed(rest),
            _ => false,
        }
    }

    /// What a file may write.
    pub fn shape(&self) -> Shape {
        let shape = |member: &Member| match &member.nested {
            None => member.type_.shape(),
            Some((Nesting::Single | Nesting::Group, block)) => block.shape(),
            Some((Nesting::List, block)) => Shape::List(Box::new(block.shape())),
            Some((Nesting::Set, block)) => Shape::Set(Box::new(block.shape())),
            Some((Nesting::Map, block)) => Shape::map_of(block.shape()),
        };
        let settable = self.0.iter().filter(|(_, member)| member.settable);
        Shape::Map(Box::new(Fields {
            named: settable.clone().map(|(name, member)| (name.clone(), shape(member))).collect(),
            required: settable.filter(|(_, member)| member.required).map(|(name, _)| name.clone()).collect(),
            ..Fields::default()
        }))
    }

    /// The object with each member converted, those of nested objects first. Null ones are dropped.
    pub fn convert(&self, object: &Value, convert: &impl Fn(&Member, Value) -> Value) -> Value {
        let member = |(name, member): (&String, &Member)| {
            let value = match &member.nested {
                Some((nesting, block)) => {
                    nesting.each(object.field(name), |inner| block.convert(inner, convert))
                }
                None => object.field(name).clone(),
            };
            Some((name.clone(), convert(member, value))).filter(|(_, value)| !value.is_null())
        };
        match object.reveal() {
            Value::Map(_) => Value::map(self.0.iter().filter_map(member)).sensitive_if(object.is_sensitive()),
            _ => object.clone(),
        }
    }

    /// A file's settings with the blocks that it leaves out, as providers expect them.
    pub fn completed(&self, config: &Value) -> Value {
        self.convert(config, &|member, value| match &member.nested {
            Some((nesting, block)) if value.is_null() && member.blocks.is_some() => match nesting {
                Nesting::Single => Value::Null,
                Nesting::List | Nesting::Set => Value::List(Vec::new()),
                Nesting::Map => Value::Map(Default::default()),
                Nesting::Group => block.completed(&Value::Map(Default::default())),
            },
            _ => value,
        })
    }

    pub fn marked(&self, object: &Value) -> Value {
        self.convert(object, &|member, value| value.sensitive_if(member.sensitive || member.write_only))
    }

    /// The same for a provider's config as a file has it, where a block may be a map. Its form stays as it is, and so
    /// do its maps, which are merged key by key.
    pub fn marked_as_written(&self, config: &Value) -> Value {
        fn hidden(value: &Value) -> Value {
            match value {
                Value::Map(map) => Value::map(map.iter().map(|(key, it)| (key, hidden(it)))),
                _ => value.clone().sensitive_if(value.is_known() && !value.is_null()),
            }
        }
        let member = |name: &String, value: &Value| match self.0.get(name) {
            Some(member) if member.sensitive => hidden(value),
            Some(Member { nested: Some((Nesting::Map, block)), .. }) => {
                Nesting::Map.each(value, |it| block.marked_as_written(it))
            }
            Some(Member { nested: Some((_, block)), .. }) => block.marked_as_written(value),
            _ => value.clone(),
        };
        match config {
            Value::Map(map) => Value::map(map.iter().map(|(name, it)| (name, member(name, it)))),
            Value::List(blocks) => Value::List(blocks.iter().map(|it| self.marked_as_written(it)).collect()),
            other => other.clone(),
        }
    }

    /// Checks the least and greatest number of each block, which providers leave to their caller.
    pub fn count_blocks(&self, config: &Value, path: &Path, problems: &mut Vec<Problem>) {
        for (name, member) in &self.0 {
            let (Some((nesting, block)), value) = (&member.nested, config.field(name).reveal()) else {
                continue;
            };
            let path = path.child(name.as_str());
            let count = value.items().len();
            match (member.blocks, value) {
                (Some((least, _)), Value::List(_)) if count < least => {
                    problems.push(Problem::new(path.clone(), format!("this takes at least {least}")));
                }
                (Some((_, most @ 1..)), Value::List(_)) if count > most => {
                    problems.push(Problem::new(path.clone(), format!("this takes at most {most}")));
                }
                _ => {}
            }
            match nesting {
                Nesting::Single | Nesting::Group if value.is_null() => {}
                Nesting::Single | Nesting::Group => block.count_blocks(value, &path, problems),
                Nesting::List | Nesting::Set => {
                    for (index, item) in value.items().iter().enumerate() {
                        block.count_blocks(item, &path.child(index), problems);
                    }
                }
                Nesting::Map => {
                    for (key, item) in value.entries() {
                        block.count_blocks(item, &path.child(key.as_str()), problems);
                    }
                }
            }
        }
    }
}
