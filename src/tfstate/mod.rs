//! Terraform's state, in its format 4: where one lies, reading it, and the form in which it is written.
//!
//! A state is somebody else's file and is full of secrets. So no error quotes it, and nothing here has a `Debug` that
//! shows an attribute. One that can't be read whole is an error, and never an empty or a shorter state.

pub mod format;
mod location;
mod pattern;
mod read;
#[cfg(test)]
mod tests;
mod typed;

use std::sync::Arc;

pub use self::location::{StateLocation, StateUrl};
pub use self::pattern::Pattern;
pub use self::read::{MOST_MIB, SECRET_PART, gzipped};
pub use self::typed::Typed;
use crate::model::{AttributePath, ResourceId, State, TypeName};
use crate::value::{Marks, Value};

/// A state as Terraform has written it once.
pub struct Snapshot {
    /// It stays the same for as long as the state exists.
    pub lineage: String,
    /// It grows with each change.
    pub serial: u64,
    /// Without the results of data sources.
    pub objects: Vec<StateObject>,
}

/// One real object in a state.
#[derive(Clone)]
pub struct StateObject {
    /// Within the root module, as `module.network.aws_subnet.private[0]`.
    pub address: ResourceId,
    pub type_name: TypeName,
    pub provider: Arc<ProviderAddress>,
    instance: format::Instance,
}

/// The provider block that has made an object.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct ProviderAddress {
    pub host: String,
    /// `namespace/name`.
    pub source: String,
    /// `aws`, `aws.west`, or `module.network.aws` for a block in a module.
    pub block: String,
}

impl ProviderAddress {
    pub fn name(&self) -> &str {
        self.source.rsplit('/').next().unwrap_or_default()
    }
}

impl StateObject {
    /// Set for an old object that waits for its delete.
    pub fn deposed_key(&self) -> Option<&str> {
        self.instance.deposed.as_deref()
    }

    pub fn is_tainted(&self) -> bool {
        self.instance.status == Some(format::Status::Tainted)
    }

    /// As JSON. They stay text until they are needed, since a state has thousands of objects.
    pub fn attribute_text(&self) -> &str {
        self.instance.attributes.as_ref().map_or("null", |it| it.get())
    }

    /// Null if they nest too deep.
    pub fn attributes(&self) -> serde_json::Value {
        serde_json::from_str(self.attribute_text()).unwrap_or_default()
    }

    /// All that its provider has to be given back.
    pub fn state(&self) -> State {
        let format::Instance { schema_version, private, identity, identity_schema_version, .. } =
            &self.instance;
        let identity = identity.as_ref().map(|identity| State {
            json: serde_json::from_str(identity.get()).unwrap_or_default(),
            schema_version: identity_schema_version.unwrap_or(0),
            ..State::default()
        });
        State {
            json: self.attributes(),
            schema_version: *schema_version,
            writer: format!("{} under Terraform", self.provider.source),
            private: private.clone(),
            identity: identity.map(Box::new),
            sensitive: Vec::new(),
        }
    }

    pub fn sensitive_paths(&self) -> &[AttributePath] {
        self.instance.sensitive_attributes.as_deref().unwrap_or_default()
    }

    pub fn marks(&self) -> Marks {
        let mut marks = Marks::default();
        self.sensitive_paths().iter().for_each(|path| marks.add(&path.in_a_value()));
        marks
    }

    /// All texts among its attributes as one sensitive value, for taking them out of a provider's messages.
    pub fn texts_as_secrets(&self) -> Value {
        let attributes = Value::from(self.attributes());
        let mut texts = Vec::new();
        attributes.walk(&mut |part| texts.extend(part.reveal_text().map(Value::from)));
        Value::List(texts).sensitive()
    }
}
