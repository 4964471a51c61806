//! Making a value fit the type that a variable declares.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::budget::{Budget, check_weight};
use super::failure::{Outcome, fail};
use super::value::{Type, Value, stored};
use crate::value::text::mention;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Constraint {
    pub(super) ty: Type,
    /// One for each of the type's parts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) parts: Vec<Arc<Constraint>>,
    pub(super) absence: Absence,
}

/// What becomes of a null, and of an attribute that is left out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Absence {
    /// It may be null, but has to be given.
    Nullable,
    /// This takes the place of either.
    Default(#[serde(with = "stored")] Value),
    Refused,
}

impl Constraint {
    pub fn any() -> Self {
        Self::of(Type::Any, Vec::new())
    }

    pub(super) fn of(ty: Type, parts: Vec<Self>) -> Self {
        Self { ty, parts: parts.into_iter().map(Arc::new).collect(), absence: Absence::Nullable }
    }

    /// That of a variable which has just this type.
    pub fn of_type(ty: &Type) -> Self {
        let parts = match ty {
            Type::List(element) | Type::Set(element) | Type::Map(element) => vec![Self::of_type(element)],
            Type::Tuple(items) => items.iter().map(Self::of_type).collect(),
            Type::Object(attributes) => attributes.values().map(Self::of_type).collect(),
            _ => Vec::new(),
        };
        Self::of(ty.clone(), parts)
    }

    pub fn with_absence(self, absence: Absence) -> Self {
        Self { absence, ..self }
    }

    pub(super) fn is_optional(&self) -> bool {
        matches!(self.absence, Absence::Default(_))
    }

    /// It goes from the inside out, so that an error can name the part that doesn't fit.
    pub(super) fn fitted(&self, value: &Value, budget: &mut Budget) -> Outcome<Value> {
        budget.spend(1).and(budget.spend_bytes(value.weight()))?;
        let own = value.ty();
        let null = Value::NULL;
        let mut fit = |part: &Self, key: &Value, value: &Value| {
            part.fitted(value, budget).map_err(|failure| match key.as_number() {
                Some(place) => failure.within(format_args!("item {place}")),
                None if value.is_plain() => failure.within(mention(key.text())),
                None => failure,
            })
        };
        let filled = match (&self.ty, &self.absence) {
            (_, Absence::Refused) if value.is_null() => return fail("it can't be null"),
            (_, Absence::Default(default)) if value.is_null() && !default.is_null() => default.clone(),
            _ if value.is_null() => value.clone(),
            // Attributes that it lacks may be optional ones.
            (ty, _) if value.is_unknown() && !ty.is_open() && !ty.is_primitive() => {
                Value::unknown(ty.clone())
            }
            _ if value.is_unknown() => value.clone(),
            (Type::Object(types), _) if own.is_mapping() => {
                let entries = types.keys().zip(&self.parts).filter_map(|(name, part)| {
                    let given = value.entries().get(name).or(part.is_optional().then_some(&null))?;
                    Some(fit(part, &name.clone().into(), given).map(|it| (name.clone(), it)))
                });
                Value::object(entries.collect::<Outcome<_>>()?)
            }
            (Type::Map(_), _) if own.is_mapping() => {
                let entries =
                    value.pairs().map(|(key, it)| Ok((key.text().into(), fit(&self.parts[0], &key, it)?)));
                Value::object(entries.collect::<Outcome<_>>()?)
            }
            (ty, _) if ty.is_sequence() && own.is_sequence() && !self.parts.is_empty() => {
                let items = value.items().iter().zip(self.parts.iter().cycle()).enumerate();
                Value::tuple(
                    items.map(|(place, (it, part))| fit(part, &place.into(), it)).collect::<Outcome<_>>()?,
                )
            }
            _ => value.clone(),
        };
        check_weight(filled.weight())?;
        Ok(filled.convert(&self.ty)?.marked(value.marks))
    }
}
