//! From a value to one of another type.

use super::data::{Bounds, Data, Entries, Value};
use super::number::Number;
use super::types::Type;
use super::unify::{can_convert, element_for, unify};
use crate::lang::failure::{Failure, Outcome};

impl Value {
    /// Where `to` is `Any`, the value keeps its own type. Marks stay where they are.
    pub fn convert(&self, to: &Type) -> Outcome<Self> {
        let from = self.ty();
        if from == *to || *to == Type::Any {
            return Ok(self.clone());
        }
        let converted = match (&self.data, to) {
            (Data::Null(_) | Data::Unknown(_), _) if !can_convert(&from, to) => Err(mismatch(&from, to)),
            (Data::Null(_), _) => Ok(Self::null(filled_in(to, &from))),
            (Data::Unknown(_), _) => Ok(self.unknown_as(filled_in(to, &from))),
            (Data::Bool(value), Type::Text) => Ok(value.to_string().into()),
            (Data::Number(number), Type::Text) => Ok(number.to_string().into()),
            (Data::Text(text), Type::Number) => Number::parse(text).map(Self::from),
            (Data::Text(text), Type::Bool) => match &**text {
                "true" | "1" => Ok(true.into()),
                "false" | "0" => Ok(false.into()),
                _ => Err(Failure::new(r#"this text is neither "true" nor "false""#).quoting(text)),
            },
            (Data::Items(_), Type::Tuple(types)) if from.has_layout_of(to) => {
                let items = self.items().iter().zip(types.iter()).map(|(item, to)| item.convert(to));
                items.collect::<Outcome<_>>().map(Self::tuple)
            }
            (Data::Entries(_), Type::Object(fields)) => {
                let entries = fields.iter().map(|(key, to)| match self.entries().get(key) {
                    Some(value) => Ok((key.clone(), value.convert(to)?)),
                    None => Err(Failure::new("a required key is missing").quoting(key)),
                });
                entries.collect::<Outcome<_>>().map(Self::object)
            }
            (Data::Items(_), Type::List(element) | Type::Set(element))
            | (Data::Entries(_), Type::Map(element)) => self.collected(to, element),
            _ => Err(mismatch(&from, to)),
        };
        Ok(converted?.marked(self.marks))
    }

    fn unknown_as(&self, to: Type) -> Self {
        let (fewest, most) = self.length_range();
        let bounds = match to {
            Type::Set(_) => Bounds::Length(fewest.min(1), most),
            Type::List(_) | Type::Map(_) => Bounds::Length(fewest, most),
            _ => Bounds::None,
        };
        Self::unknown(to).bounded(bounds).not_null_if(self.cannot_be_null())
    }

    fn collected(&self, to: &Type, wanted: &Type) -> Outcome<Self> {
        let from = self.ty();
        let element = element_for(&from, wanted);
        if element.is_some() && matches!(to, Type::List(_)) && self.known_length().is_none() {
            return Ok(Self::unknown(filled_in(to, &from)));
        }
        // Without a common type, the part that doesn't convert has the better message.
        let target = element.as_ref().unwrap_or(wanted);
        let mut parts: Vec<_> = self.parts().map(|part| part.convert(target)).collect::<Outcome<_>>()?;
        let mut element = element.ok_or_else(|| mismatch(&from, to))?;
        if element.is_open() && !parts.is_empty() {
            let types: Vec<_> = parts.iter().map(Self::ty).collect();
            let common = unify(&types).ok_or_else(mixed)?;
            parts = parts.iter().map(|part| part.convert(&common)).collect::<Outcome<_>>()?;
            element = common_type(&mut parts).ok_or_else(mixed)?;
        }
        Ok(match to {
            Type::Set(_) => Self::set(element, parts),
            Type::Map(_) => {
                Self::map(element, self.entries().keys().cloned().zip(parts).collect::<Entries>())
            }
            _ => Self::list(element, parts),
        })
    }
}

/// The type that all of them have, if there is one. A null or an unknown value without a type gets it.
pub fn common_type(values: &mut [Value]) -> Option<Type> {
    let common = values.iter().map(Value::ty).find(|ty| *ty != Type::Any).unwrap_or(Type::Any);
    for value in values {
        match value.ty() {
            Type::Any => *value = value.convert(&common).ok()?,
            ty if ty != common => return None,
            _ => {}
        }
    }
    Some(common)
}

/// `to`, with each `Any` in it replaced by what `from` has there.
fn filled_in(to: &Type, from: &Type) -> Type {
    match (to, from) {
        (Type::Any, _) => from.clone(),
        _ if *from == Type::Any || !to.is_open() => to.clone(),
        (Type::Tuple(items), _) => {
            Type::tuple(items.iter().zip(from.parts()).map(|(to, from)| filled_in(to, from)))
        }
        (Type::Object(fields), _) => Type::object(fields.iter().map(|(key, to)| {
            let own = if let Type::Object(have) = from { have.get(key) } else { from.element() };
            (key.clone(), filled_in(to, own.unwrap_or(&Type::Any)))
        })),
        _ => match to.element().zip(unify(from.parts())) {
            Some((element, own)) => to.with_element(filled_in(element, &own)),
            None => to.clone(),
        },
    }
}

fn mixed() -> Failure {
    Failure::new("all elements must have the same type")
}

fn mismatch(from: &Type, to: &Type) -> Failure {
    match (from, to) {
        (Type::Tuple(_), Type::Tuple(items)) if !from.has_layout_of(to) => {
            Failure::new("this list has the wrong length").detail(format!("it needs {} items", items.len()))
        }
        _ if from.is_sequence() && to.element().is_some() && to.is_sequence() => mixed(),
        _ if from.is_mapping() && matches!(to, Type::Map(_)) => mixed(),
        _ if from.noun() == to.noun() => Failure::new(format!("this is {} of another type", from.noun())),
        _ => Failure::new(format!("expected {}, but this is {}", to.noun(), from.noun())),
    }
}
