//! A type as a variable declares it: `map(object({size = optional(number, 10)}))`.

use std::collections::BTreeMap;

use super::ast::{Kind, Node};
use super::eval::{Evaluator, Given};
use super::failure::{Error, Outcome};
use super::value::{Name, Type, Value};

#[derive(Clone, Debug)]
pub struct Constraint {
    ty: Type,
    /// One for each of the type's parts.
    parts: Vec<Constraint>,
    /// What the optional attributes of an object are if they are missing or null.
    defaults: BTreeMap<Name, Value>,
}

const FORMS: &str =
    "a type is string, number, bool, any, list(...), set(...), map(...), tuple([...]) or object({...})";

impl Constraint {
    pub fn any() -> Self {
        Self::of(Type::Any, Vec::new())
    }

    fn of(ty: Type, parts: Vec<Self>) -> Self {
        Self { ty, parts, defaults: BTreeMap::new() }
    }

    pub fn read(node: &Node, evaluator: &mut Evaluator) -> Result<Self, Error> {
        let invalid = || Error::new(node.at(), FORMS);
        let (name, argument) = match node.kind() {
            Kind::Variable(name) => (&**name, None),
            Kind::Call(call) if call.arguments.len() == 1 && !call.expands => {
                (&*call.name, call.arguments.first())
            }
            _ => return Err(invalid()),
        };
        match (name, argument, argument.map(Node::kind)) {
            ("string", None, _) => Ok(Self::of(Type::Text, Vec::new())),
            ("number", None, _) => Ok(Self::of(Type::Number, Vec::new())),
            ("bool", None, _) => Ok(Self::of(Type::Bool, Vec::new())),
            ("any", None, _) => Ok(Self::any()),
            ("list" | "set" | "map", ..) => {
                let element = argument.map_or(Ok(Self::any()), |node| Self::read(node, evaluator))?;
                let kind = match name {
                    "list" => Type::list,
                    "set" => Type::set,
                    _ => Type::map,
                };
                Ok(Self::of(kind(element.ty.clone()), vec![element]))
            }
            ("tuple", _, Some(Kind::Tuple(items))) => {
                let parts: Vec<_> =
                    items.iter().map(|it| Self::read(it, evaluator)).collect::<Result<_, _>>()?;
                Ok(Self::of(Type::tuple(parts.iter().map(|part| part.ty.clone())), parts))
            }
            ("object", _, Some(Kind::Object(attributes))) => Self::object(attributes, evaluator),
            _ => Err(invalid()),
        }
    }

    fn object(attributes: &[(Node, Node)], evaluator: &mut Evaluator) -> Result<Self, Error> {
        let mut parts = BTreeMap::new();
        let mut defaults = BTreeMap::new();
        for (key, node) in attributes {
            let name = key.as_constant().and_then(Value::as_text);
            let name = name.ok_or_else(|| Error::new(key.at(), "an attribute needs a name"))?;
            let part = match node.kind() {
                Kind::Call(call) if &*call.name == "optional" => {
                    let ([ty] | [ty, _]) = &call.arguments[..] else {
                        return Err(Error::new(node.at(), "optional takes a type, and perhaps a default"));
                    };
                    let part = Self::read(ty, evaluator)?;
                    let default = call.arguments.get(1).map(|node| part.default(node, evaluator));
                    defaults.insert(name.clone(), default.transpose()?.unwrap_or(Value::NULL));
                    part
                }
                _ => Self::read(node, evaluator)?,
            };
            parts.insert(name.clone(), part);
        }
        let ty = Type::object(parts.iter().map(|(name, part)| (name.clone(), part.ty.clone())));
        Ok(Self { ty, parts: parts.into_values().collect(), defaults })
    }

    fn default(&self, node: &Node, evaluator: &mut Evaluator) -> Result<Value, Error> {
        let value = evaluator.evaluate(node, Given::default()).map_err(|mut errors| errors.swap_remove(0))?;
        if !value.is_plain() {
            return Err(Error::new(node.at(), "a default must be a plain value"));
        }
        self.apply(&value, evaluator).map_err(|why| Error::new(node.at(), why))
    }

    /// The value with its defaults and of this type, or else why it doesn't fit.
    pub fn apply(&self, value: &Value, evaluator: &mut Evaluator) -> Result<Value, String> {
        self.fitted(value, evaluator).map_err(|failure| failure.words(value.is_plain()))
    }

    /// It goes from the inside out, so that an error can name the part that doesn't fit.
    fn fitted(&self, value: &Value, evaluator: &mut Evaluator) -> Outcome<Value> {
        evaluator.budget.spend(1).and(evaluator.budget.spend_bytes(value.weight()))?;
        let own = value.ty();
        let mut fit = |part: &Self, key: &Value, value: &Value| {
            part.fitted(value, evaluator).map_err(|failure| match key.as_number() {
                Some(place) => failure.within(format_args!("item {place}")),
                None if value.is_plain() => failure.within(crate::value::text::mention(key.text())),
                None => failure,
            })
        };
        let filled = match &self.ty {
            _ if value.is_null() || value.is_unknown() => value.clone(),
            Type::Object(types) if own.is_mapping() => {
                let entries = types.keys().zip(&self.parts).filter_map(|(name, part)| {
                    let given = value.entries().get(name);
                    let chosen = given.filter(|it| !it.is_null()).or(self.defaults.get(name)).or(given)?;
                    Some(fit(part, &name.clone().into(), chosen).map(|it| (name.clone(), it)))
                });
                Value::object(entries.collect::<Outcome<_>>()?)
            }
            Type::Map(_) if own.is_mapping() => {
                let entries =
                    value.pairs().map(|(key, it)| Ok((key.text().into(), fit(&self.parts[0], &key, it)?)));
                Value::object(entries.collect::<Outcome<_>>()?)
            }
            ty if ty.is_sequence() && own.is_sequence() && !self.parts.is_empty() => {
                let items = value.items().iter().zip(self.parts.iter().cycle()).enumerate();
                Value::tuple(
                    items.map(|(place, (it, part))| fit(part, &place.into(), it)).collect::<Outcome<_>>()?,
                )
            }
            _ => value.clone(),
        };
        super::budget::check_weight(filled.weight())?;
        Ok(filled.convert(&self.ty)?.marked(value.marks))
    }
}
