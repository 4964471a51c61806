//! A value together with its exact type. Terraform plans a change where a list has become a tuple.

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use crate::lang::{self, Data, Type};
use crate::model::{AttributePath, AttributeStep, TypedKey};
use crate::value::holds_secrets;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct Typed {
    pub value: Json,
    #[serde(rename = "type")]
    pub type_: Json,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sensitive: Vec<AttributePath>,
}

holds_secrets!(Typed);

impl std::fmt::Debug for Typed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Typed").finish_non_exhaustive()
    }
}

impl Typed {
    /// None unless all of it is known.
    pub fn of(value: &lang::Value) -> Option<Self> {
        let mut sensitive = Vec::new();
        find_marks(value, AttributePath(Vec::new()), &mut sensitive);
        Some(Self { value: json_of(value)?, type_: json_of_type(&value.ty()), sensitive })
    }

    /// As a state has an attribute that takes any type.
    pub fn as_attribute(&self) -> Json {
        if self.type_ == "dynamic" { Json::Null } else { json!({"value": self.value, "type": self.type_}) }
    }
}

fn json_of(value: &lang::Value) -> Option<Json> {
    Some(match &value.data {
        Data::Unknown(_) => return None,
        Data::Null(_) => Json::Null,
        Data::Bool(value) => Json::Bool(*value),
        Data::Number(number) => {
            // Terraform takes a text for a number too, which keeps all its digits.
            let digits = number.to_string();
            let exact = digits.parse().ok().filter(|it: &serde_json::Number| it.to_string() == digits);
            exact.map_or(Json::String(digits), Json::Number)
        }
        Data::Text(text) => Json::from(&**text),
        Data::Items(_) => value.items().iter().map(json_of).collect::<Option<_>>()?,
        Data::Entries(_) => {
            value.entries().iter().map(|(key, it)| Some((&**key, json_of(it)?))).collect::<Option<_>>()?
        }
    })
}

fn json_of_type(ty: &Type) -> Json {
    match ty {
        Type::Any => json!("dynamic"),
        Type::Bool => json!("bool"),
        Type::Number => json!("number"),
        Type::Text => json!("string"),
        Type::List(item) => json!(["list", json_of_type(item)]),
        Type::Set(item) => json!(["set", json_of_type(item)]),
        Type::Map(item) => json!(["map", json_of_type(item)]),
        Type::Tuple(items) => json!(["tuple", items.iter().map(json_of_type).collect::<Json>()]),
        Type::Object(fields) => {
            json!(["object", fields.iter().map(|(key, it)| (&**key, json_of_type(it))).collect::<Json>()])
        }
    }
}

fn find_marks(value: &lang::Value, path: AttributePath, found: &mut Vec<AttributePath>) {
    if !value.facts().marks.is_sensitive {
        return;
    }
    let ty = value.ty();
    if value.marks.is_sensitive || matches!(ty, Type::Set(_)) {
        return found.push(path);
    }
    for (index, item) in value.items().iter().enumerate() {
        find_marks(item, path.child(AttributeStep::Index(TypedKey::Number(index))), found);
    }
    for (key, entry) in value.entries() {
        let step = match ty {
            Type::Map(_) => AttributeStep::Index(TypedKey::String(key.to_string())),
            _ => AttributeStep::GetAttr(key.to_string()),
        };
        find_marks(entry, path.child(step), found);
    }
}
