//! Who has written which part of an object, from its `metadata.managedFields`.

use globset::GlobSet;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::api::FIELD_MANAGER;

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Joomiz,
    /// A field manager that the Provisioner's `manualManagers` names.
    Person,
    /// kubectl, where `manualManagers` leaves it out. Its additions pass, but it is no controller.
    Tolerated,
    Controller,
    /// A controller that writes through the `scale` subresource.
    Autoscaler,
}

#[derive(Clone, Copy)]
pub struct Owner<'a> {
    pub name: &'a str,
    pub role: Role,
    pub time: &'a str,
    fields: &'a Json,
}

/// The field managers that own something at or below one place of an object.
#[derive(Clone, Default)]
pub struct Owners<'a>(Vec<Owner<'a>>);

impl<'a> Owners<'a> {
    /// `applied` are the fields that Joomiz owned after its last apply. They tell the keys of a list
    /// whose items have all been removed since.
    pub fn of(live: &'a Json, people: &GlobSet, applied: &'a Json) -> Self {
        let joomiz = Owner { name: FIELD_MANAGER, role: Role::Joomiz, time: "", fields: applied };
        let entries = live["metadata"]["managedFields"].as_array().into_iter().flatten();
        let managers = entries.map(|entry| {
            let name = entry["manager"].as_str().unwrap_or_default();
            let role = match entry["subresource"].as_str() {
                _ if name == FIELD_MANAGER => Role::Joomiz,
                None | Some("scale" | "resize") if people.is_match(name) => Role::Person,
                _ if name.starts_with("kubectl") => Role::Tolerated,
                Some("scale") => Role::Autoscaler,
                _ => Role::Controller,
            };
            Owner { name, role, time: entry["time"].as_str().unwrap_or_default(), fields: &entry["fieldsV1"] }
        });
        Self([joomiz].into_iter().chain(managers).filter(|it| it.fields.is_object()).collect())
    }

    fn narrowed(&self, inner: impl Fn(&'a Json) -> Option<&'a Json>) -> Self {
        Self(self.0.iter().filter_map(|it| Some(Owner { fields: inner(it.fields)?, ..*it })).collect())
    }

    pub fn field(&self, name: &str) -> Self {
        let name = format!("f:{name}");
        self.narrowed(|fields| fields.get(&name))
    }

    pub fn item(&self, identity: &Identity) -> Self {
        self.narrowed(|fields| {
            elements(fields).find(|(keys, _)| identity.names(keys)).map(|(_, inner)| inner)
        })
    }

    /// Those that have made this map or item, and not only a field in it.
    pub fn makers(&self) -> Self {
        self.narrowed(|fields| if is_leaf(fields) { Some(fields) } else { fields.get(".") })
    }

    pub fn iter(&self) -> impl Iterator<Item = &Owner<'a>> {
        self.0.iter()
    }

    pub fn has(&self, role: Role) -> bool {
        self.iter().any(|it| it.role == role)
    }

    pub fn has_others(&self) -> bool {
        self.iter().any(|it| it.role != Role::Joomiz)
    }

    pub fn controller(&self) -> Option<&Owner<'a>> {
        self.iter().find(|it| matches!(it.role, Role::Controller | Role::Autoscaler))
    }

    /// Whether the value is owned as one, so that an apply replaces all of it.
    pub fn is_atomic(&self) -> bool {
        !self.0.is_empty() && self.iter().all(|it| is_leaf(it.fields))
    }

    /// What tells the items of this list apart. None for a list that is owned as one.
    pub fn keys(&self) -> Option<Keys> {
        let (keys, _) = self.iter().find_map(|it| elements(it.fields).next())?;
        Some(Keys(keys.as_object().into_iter().flatten().map(|(name, _)| name.clone()).collect()))
    }
}

fn is_leaf(fields: &Json) -> bool {
    fields.as_object().is_some_and(|inner| inner.is_empty())
}

/// The items that managed fields name: `k:` by their keys, `v:` by their value.
fn elements(fields: &Json) -> impl Iterator<Item = (Json, &Json)> {
    fields.as_object().into_iter().flatten().filter_map(|(name, inner)| {
        let keys = name.strip_prefix("k:").or_else(|| name.strip_prefix("v:"))?;
        Some((serde_json::from_str(keys).ok()?, inner))
    })
}

/// The fields that Joomiz owns by its server-side apply.
pub fn applied_fields(live: &Json) -> Json {
    let mut entries = live["metadata"]["managedFields"].as_array().into_iter().flatten();
    let ours = entries.find(|entry| entry["manager"] == FIELD_MANAGER && entry["operation"] == "Apply");
    ours.map(|entry| entry["fieldsV1"].clone()).unwrap_or_default()
}

/// The names of a list's key fields. A set of scalars has none.
pub struct Keys(Vec<String>);

impl Keys {
    pub fn identity(&self, item: &Json) -> Identity {
        if self.0.is_empty() {
            return Identity(item.clone());
        }
        Identity(self.0.iter().filter_map(|name| Some((name.clone(), key(item, name)?.clone()))).collect())
    }
}

/// A port's protocol is the one key that manifests leave to its default.
fn key<'a>(item: &'a Json, name: &str) -> Option<&'a Json> {
    static TCP: std::sync::LazyLock<Json> = std::sync::LazyLock::new(|| "TCP".into());
    match &item[name] {
        Json::Null if name == "protocol" && item.is_object() => Some(&TCP),
        Json::Null => None,
        value => Some(value),
    }
}

/// The values of an item's keys, or a scalar item itself.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Identity(Json);

impl Identity {
    pub fn names(&self, item: &Json) -> bool {
        match self.0.as_object() {
            Some(keys) => !keys.is_empty() && keys.iter().all(|(name, value)| key(item, name) == Some(value)),
            None => !item.is_null() && self.0 == *item,
        }
    }

    /// Of two items with one name, as `env` can have, the later one counts.
    pub fn position(&self, list: &Json) -> Option<usize> {
        list.as_array()?.iter().rposition(|item| self.names(item))
    }

    /// `part` of an item, with the keys by which it is found.
    pub fn put_on(&self, mut part: Json) -> Json {
        if let (Some(fields), Some(keys)) = (part.as_object_mut(), self.0.as_object()) {
            fields.extend(keys.clone());
        }
        part
    }

    pub fn within<'a>(&self, list: &'a Json) -> &'a Json {
        self.position(list).map_or(&Json::Null, |at| &list[at])
    }
}
