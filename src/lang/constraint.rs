//! A type as a variable declares it: `map(object({size = optional(number, 10)}))`.

use std::collections::BTreeMap;

use super::ast::{Kind, Node};
use super::eval::{Evaluator, Given};
use super::failure::Error;
use super::fit::{Absence, Constraint};
use super::value::{Type, Value};

const FORMS: &str =
    "a type is string, number, bool, any, list(...), set(...), map(...), tuple([...]) or object({...})";

impl Constraint {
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
                    let default = default.transpose()?.unwrap_or(Value::NULL);
                    part.with_absence(Absence::Default(default))
                }
                _ => Self::read(node, evaluator)?,
            };
            parts.insert(name.clone(), part);
        }
        let ty = Type::object(parts.iter().map(|(name, part)| (name.clone(), part.ty.clone())));
        Ok(Self::of(ty, parts.into_values().collect()))
    }

    /// The value of a default that is written as `node`.
    pub fn default(&self, node: &Node, evaluator: &mut Evaluator) -> Result<Value, Error> {
        let value = evaluator.evaluate(node, Given::default()).map_err(|mut errors| errors.swap_remove(0))?;
        if !value.is_plain() {
            return Err(Error::new(node.at(), "a default must be a plain value"));
        }
        self.apply(&value, evaluator).map_err(|why| Error::new(node.at(), why))
    }

    /// The value with its defaults and of this type, or else why it doesn't fit.
    pub fn apply(&self, value: &Value, evaluator: &mut Evaluator) -> Result<Value, String> {
        self.fitted(value, &mut evaluator.budget).map_err(|failure| failure.words(value.is_plain()))
    }
}
