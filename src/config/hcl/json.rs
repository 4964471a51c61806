//! A `.tf.json` file as the blocks that a `.tf` file has.
//!
//! JSON doesn't say what is a block. Terraform's own are known by their places. A provider's are read as values, which
//! come to the same settings, unless there is a dynamic block in them.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::BLOCKS;
use crate::allowance::checkpoint;
use crate::lang::{self, Attribute, Block, Body, Error, Kind, MAX_NESTING, Name, Node, Number, Value};

const COMMENT: &str = "//";

struct Json {
    at: usize,
    content: Content,
}

enum Content {
    Scalar(Value),
    List(Vec<Json>),
    /// A key may come more than once.
    Object(Vec<(Name, Json)>),
}

/// How the texts in a value are meant.
#[derive(Clone, Copy)]
enum Texts {
    Templates,
    Literal,
    Expressions,
}

struct Pairs<'a>(Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for Pairs<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Pairs<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'de>>(mut self, mut map: M) -> Result<Self, M::Error> {
        while let Some(pair) = map.next_entry()? {
            self.0.push(pair);
        }
        Ok(self)
    }
}

pub fn body(source: &str, base: usize) -> Result<Body, Error> {
    let text = source.trim_start_matches('\u{feff}');
    let whole = serde_json::from_str(text).map_err(|error| {
        let line: usize =
            source.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
        let at = source.floor_char_boundary(line + error.column().saturating_sub(1));
        Error::new(base + at, format!("this is not valid JSON: {error}"))
    })?;
    body_of("", &read(whole, base.wrapping_sub(source.as_ptr().addr()), 0)?)
}

/// `shift` leads from an address in the text to its offset.
fn read(raw: &RawValue, shift: usize, depth: usize) -> Result<Json, Error> {
    checkpoint();
    let text = raw.get();
    let at = text.as_ptr().addr().wrapping_add(shift);
    let invalid = |error: serde_json::Error| Error::new(at, format!("this is not valid JSON: {error}"));
    let content = match text.as_bytes() {
        _ if depth > MAX_NESTING / 2 => return Err(Error::new(at, "this nests too deep")),
        [b'{', ..] => {
            let Pairs(pairs) = serde_json::from_str(text).map_err(invalid)?;
            let pairs =
                pairs.into_iter().map(|(key, it)| Ok((lang::normal(&key), read(it, shift, depth + 1)?)));
            Content::Object(pairs.collect::<Result<_, _>>()?)
        }
        [b'[', ..] => {
            let items: Vec<&RawValue> = serde_json::from_str(text).map_err(invalid)?;
            Content::List(items.into_iter().map(|it| read(it, shift, depth + 1)).collect::<Result<_, _>>()?)
        }
        [b'"', ..] => Content::Scalar(serde_json::from_str::<String>(text).map_err(invalid)?.into()),
        b"true" | b"false" => Content::Scalar((text == "true").into()),
        b"null" => Content::Scalar(Value::NULL),
        _ => Content::Scalar(
            Number::parse(text).map_err(|failure| Error::new(at, failure.words(true)))?.into(),
        ),
    };
    Ok(Json { at, content })
}

/// The number of labels, if `name` is one of Terraform's own blocks within one of this `kind`.
fn labels_of(kind: &str, name: &str) -> Option<usize> {
    Some(match (kind, name) {
        ("", _) => BLOCKS.iter().find(|(known, _)| *known == name).map_or(0, |(_, labels)| *labels),
        ("locals" | "required_providers" | "variable" | "output" | "module", "dynamic") => return None,
        ("terraform", "backend" | "provider_meta")
        | ("resource" | "removed", "provisioner")
        | (_, "dynamic") => 1,
        ("terraform", "required_providers" | "cloud" | "encryption")
        | ("resource" | "data" | "ephemeral" | "module" | "removed", "lifecycle" | "_")
        | ("resource", "connection")
        | ("lifecycle" | "output", "precondition" | "postcondition")
        | ("variable", "validation")
        | ("check", "assert")
        | ("dynamic", "content") => 0,
        ("check", "data") => 2,
        _ => return None,
    })
}

fn texts_of(kind: &str, name: &str) -> Texts {
    match (kind, name) {
        ("variable", "type")
        | ("resource" | "data" | "ephemeral" | "import", "provider")
        | ("resource" | "data" | "ephemeral" | "module" | "output", "depends_on")
        | ("module", "providers")
        | ("lifecycle", "ignore_changes" | "replace_triggered_by")
        | ("moved" | "removed" | "import", "from" | "to")
        | ("dynamic", "iterator") => Texts::Expressions,
        ("variable" | "terraform" | "required_providers" | "backend", _) | ("output", "description") => {
            Texts::Literal
        }
        _ => Texts::Templates,
    }
}

fn has_a_dynamic_block(json: &Json) -> bool {
    match &json.content {
        Content::Scalar(_) => false,
        Content::List(items) => items.iter().any(has_a_dynamic_block),
        Content::Object(pairs) => {
            pairs.iter().any(|(key, it)| is_dynamic(key, it) || has_a_dynamic_block(it))
        }
    }
}

fn is_dynamic(name: &str, json: &Json) -> bool {
    let mut blocks = objects(json)
        .unwrap_or_default()
        .into_iter()
        .flatten()
        .flat_map(|(_, it)| objects(it).unwrap_or_default());
    name == "dynamic" && blocks.any(|pairs| pairs.iter().any(|(key, _)| &**key == "for_each"))
}

/// One object, or a list of them.
fn objects(json: &Json) -> Result<Vec<&[(Name, Json)]>, Error> {
    match &json.content {
        Content::Object(pairs) => Ok(vec![pairs]),
        Content::List(items) => Ok(items.iter().map(objects).collect::<Result<Vec<_>, _>>()?.concat()),
        Content::Scalar(value) if value.is_null() => Ok(Vec::new()),
        Content::Scalar(_) => Err(Error::new(json.at, "a block is an object")),
    }
}

fn body_of(kind: &str, json: &Json) -> Result<Body, Error> {
    let has_providers_blocks = ["resource", "data", "ephemeral", "provider", "content"].contains(&kind);
    let mut body = Body::default();
    for (name, value) in objects(json)?.into_iter().flatten().filter(|(name, _)| &**name != COMMENT) {
        let labels = labels_of(kind, name).filter(|_| &**name != "dynamic" || is_dynamic(name, value));
        match labels {
            Some(labels) => add_blocks(&mut body, (name, name), Vec::new(), labels, value)?,
            None if has_providers_blocks && has_a_dynamic_block(value) => {
                add_blocks(&mut body, (name, "content"), Vec::new(), 0, value)?;
            }
            None => {
                let node = node_of(value, texts_of(kind, name))?;
                body.attributes.push(Attribute { name: name.clone(), at: value.at, value: node });
            }
        }
    }
    Ok(body)
}

/// `kinds` are the block's own, and the one whose rules its body is read by.
fn add_blocks(
    body: &mut Body,
    kinds: (&Name, &str),
    labels: Vec<Name>,
    missing: usize,
    json: &Json,
) -> Result<(), Error> {
    match &json.content {
        Content::List(items) => {
            items.iter().try_for_each(|it| add_blocks(body, kinds, labels.clone(), missing, it))
        }
        Content::Object(_) if missing == 0 => {
            body.blocks.push(Block {
                kind: kinds.0.clone(),
                at: json.at,
                labels,
                body: body_of(kinds.1, json)?,
            });
            Ok(())
        }
        _ => {
            let mut pairs = objects(json)?.into_iter().flatten().filter(|(label, _)| &**label != COMMENT);
            pairs.try_for_each(|(label, it)| {
                add_blocks(body, kinds, [&labels[..], std::slice::from_ref(label)].concat(), missing - 1, it)
            })
        }
    }
}

fn node_of(json: &Json, texts: Texts) -> Result<Node, Error> {
    let at = json.at;
    let of_text = |text: &str| {
        let parsed = match texts {
            Texts::Literal => Ok(Node::constant(text, 0)),
            Texts::Templates => lang::parse_template(text),
            Texts::Expressions => lang::parse(text),
        };
        // Escapes make the offsets within a text unsure, so all of it stands at its start.
        parsed.map(|node| node.moved(&|_| at)).map_err(|error| Error::new(at, error.message))
    };
    let kind = match &json.content {
        Content::Scalar(value) if let Some(text) = value.as_text() => return of_text(text),
        Content::Scalar(value) => Kind::Constant(value.clone()),
        Content::List(items) => {
            Kind::Tuple(items.iter().map(|it| node_of(it, texts)).collect::<Result<_, _>>()?)
        }
        Content::Object(pairs) => {
            let pairs = pairs.iter().map(|(key, it)| Ok((of_text(key)?, node_of(it, texts)?)));
            Kind::Object(pairs.collect::<Result<_, Error>>()?)
        }
    };
    Ok(Node::new(kind, at))
}
