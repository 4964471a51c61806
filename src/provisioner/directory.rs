//! The Provisioners as one Environment sees them.

use std::sync::Arc;

use globset::GlobSet;

use super::{Backend, Budget, Call, Caller, Error};
use crate::model::{Binding, HoldsData, Requirement, ResourceId, SourceGlobs, TypeName, TypeSchema, Version};
use crate::value::Value;

/// A resource type and a data source can have the same name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Purpose {
    Resource,
    Data,
    Ephemeral,
    Function,
}

impl Purpose {
    pub fn of(id: &ResourceId) -> Self {
        match id {
            _ if id.is_function() => Self::Function,
            _ if id.is_ephemeral() => Self::Ephemeral,
            _ if id.is_data() => Self::Data,
            _ => Self::Resource,
        }
    }

    pub(super) fn noun(self) -> &'static str {
        match self {
            Self::Resource => "type",
            Self::Data => "data source",
            Self::Ephemeral => "ephemeral resource",
            Self::Function => "function",
        }
    }
}

pub struct ProviderVersion {
    /// `namespace/name`.
    pub source: String,
    pub version: Option<Version>,
}

pub struct Provisioner {
    pub name: String,
    pub category: String,
    /// None unless its backend is a provider, which is how modules find it.
    pub provider: Option<ProviderVersion>,
    pub types: GlobSet,
    pub data_types: GlobSet,
    pub stateless_types: GlobSet,
    pub allows_import: bool,
    pub budget: Arc<Budget>,
    /// Sensitive values, kept so that they can be taken out of the backend's messages.
    pub credentials: Vec<Value>,
    /// Or why it couldn't be set up.
    pub backend: Result<Arc<dyn Backend>, String>,
}

impl Provisioner {
    pub fn backend(&self) -> Result<&Arc<dyn Backend>, Error> {
        let unusable = |why| Error::Permanent(format!("Provisioner {} is not usable: {why}", self.name));
        self.backend.as_ref().map_err(unusable)
    }

    pub fn call<'a>(&'a self, caller: &'a Caller) -> Call<'a> {
        Call { caller, budget: &self.budget, dependencies: &[] }
    }

    pub(super) fn globs(&self, purpose: Purpose) -> &GlobSet {
        if purpose == Purpose::Resource { &self.types } else { &self.data_types }
    }

    pub(super) fn may_offer(&self, type_name: &TypeName, purpose: Purpose) -> bool {
        let category = type_name.category();
        let has_the_category =
            self.category == category || self.provider.is_some() && category == TypeName::OF_MODULES;
        // A function reaches no service.
        has_the_category && (purpose == Purpose::Function || self.globs(purpose).is_match(type_name.name()))
    }

    /// Whether it is the provider that a module asks for, if one does.
    pub(super) fn meets(&self, requirement: &Requirement) -> bool {
        let Some(required) = &requirement.provider else { return true };
        self.provider.as_ref().is_some_and(|own| {
            let has_the_version = own.version.as_ref().is_some_and(|it| required.versions.allow(it));
            own.source == required.source && (required.versions.is_any() || has_the_version)
        })
    }

    /// Each as `category/type`.
    pub async fn offered(&self, caller: &Caller, purpose: Purpose) -> Result<Vec<String>, Error> {
        let backend = self.backend()?;
        let call = self.call(caller);
        let globs = self.globs(purpose);
        let all = match purpose {
            Purpose::Resource => backend.type_names(call).await?,
            Purpose::Data if !globs.is_empty() => backend.data_type_names(call).await?,
            _ => Vec::new(),
        };
        Ok(all
            .iter()
            .filter(|name| globs.is_match(name))
            .map(|name| format!("{}/{name}", self.category))
            .collect())
    }

    pub async fn serve(
        &self,
        caller: &Caller,
        type_name: &TypeName,
        purpose: Purpose,
    ) -> Result<Option<Served>, Error> {
        let backend = self.backend()?;
        let call = self.call(caller);
        let schema = match purpose {
            Purpose::Resource => backend.schema(call, type_name.name()).await?,
            Purpose::Data => backend.data_schema(call, type_name.name()).await?,
            Purpose::Ephemeral => backend.ephemeral_schema(call, type_name.name()).await?,
            Purpose::Function => backend.function_schema(call, type_name.name()).await?,
        };
        Ok(schema.map(|schema| Served {
            is_stateless: self.stateless_types.is_match(type_name.name()),
            binding: Binding {
                type_name: type_name.clone(),
                provisioner: self.name.clone(),
                target: backend.target().to_owned(),
                configuration: Value::Null,
            },
            backend: backend.clone(),
            origin: backend.clone(),
            budget: self.budget.clone(),
            allows_import: self.allows_import,
            schema,
        }))
    }
}

/// A type, with the Provisioner that serves it.
#[derive(Clone)]
pub struct Served {
    pub binding: Binding,
    pub backend: Arc<dyn Backend>,
    pub budget: Arc<Budget>,
    pub schema: Arc<TypeSchema>,
    /// The backend without a file's settings.
    origin: Arc<dyn Backend>,
    allows_import: bool,
    is_stateless: bool,
}

impl Served {
    /// With the provider settings that a file gives, if they are not null.
    pub fn configured(mut self, configuration: &Value) -> Result<Self, Error> {
        if !configuration.is_null() {
            self.binding.configuration = self.backend.marked_config(configuration);
            self.backend = self.backend.configured(&self.binding.configuration)?;
        }
        Ok(self)
    }

    /// False once the Provisioner has been given other credentials or settings.
    pub fn has_the_backend_of(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.origin, &other.origin)
    }

    pub fn base_type(&self) -> &str {
        self.backend.base_type(self.binding.type_name.name())
    }

    pub fn check_allows_import(&self) -> Result<(), String> {
        let refusal = || {
            format!("Provisioner {} allows no imports; its spec.allowImport would", self.binding.provisioner)
        };
        self.allows_import.then_some(()).ok_or_else(refusal)
    }

    pub fn holds_data(&self, config: &Value) -> HoldsData {
        if self.is_stateless {
            return HoldsData::No;
        }
        self.backend.holds_data(self.binding.type_name.name(), config).unwrap_or(self.schema.holds_data)
    }

    pub fn call<'a>(&'a self, caller: &'a Caller) -> Call<'a> {
        Call { caller, budget: &self.budget, dependencies: &[] }
    }
}

#[derive(Clone)]
pub struct Offer {
    pub provisioner: Arc<Provisioner>,
    /// Its `namespaceSelector` takes in the Environment's namespace.
    pub admits: bool,
    /// The Environment names it in `spec.provisioners`.
    pub preferred: bool,
    /// The sources whose modules may use it all the same.
    pub grants: Vec<Arc<SourceGlobs>>,
}

impl Offer {
    /// What a granted module has made can be read and deleted also once its source is away.
    pub fn is_usable(&self) -> bool {
        self.admits || !self.grants.is_empty()
    }

    pub fn is_open_to(&self, requirement: &Requirement) -> bool {
        self.admits || self.grants.iter().any(|urls| requirement.sources.iter().any(|it| urls.allow(it)))
    }
}

#[derive(Clone, Default)]
pub struct Directory(pub Vec<Offer>);

impl Directory {
    pub fn credentials(&self) -> impl Iterator<Item = &Value> {
        self.usable().flat_map(|offer| &offer.provisioner.credentials)
    }

    fn backend(&self, provisioner: &str) -> Option<&Arc<dyn Backend>> {
        self.usable().find(|offer| offer.provisioner.name == provisioner)?.provisioner.backend().ok()
    }

    pub fn compares_references(&self, provisioner: &str, type_name: &TypeName) -> bool {
        self.backend(provisioner).is_some_and(|backend| backend.compares_references(type_name.name()))
    }

    pub fn settles_late(&self, provisioner: &str) -> bool {
        self.backend(provisioner).is_some_and(|backend| backend.settles_late())
    }

    pub fn plans_creates_by_reading(&self, provisioner: &str) -> bool {
        self.backend(provisioner).is_some_and(|backend| backend.plans_creates_by_reading())
    }

    pub fn has_idempotent_create(&self, provisioner: &str) -> bool {
        self.backend(provisioner).is_some_and(|backend| backend.has_idempotent_create())
    }

    /// Whether a type that some record names stands for the same objects as `served`.
    pub fn is_alike(&self, provisioner: &str, type_name: &TypeName, served: &Served) -> bool {
        let named = self.0.iter().find(|offer| offer.provisioner.name == provisioner);
        let base = served.base_type();
        match named.and_then(|offer| offer.provisioner.backend().ok()) {
            Some(backend) => {
                backend.target() == served.binding.target && backend.base_type(type_name.name()) == base
            }
            None => *type_name == served.binding.type_name,
        }
    }

    /// A state can name any object, so no module's offer lets a namespace read one.
    pub fn check_reads_states(&self, served: &Served) -> Result<(), String> {
        let name = &served.binding.provisioner;
        if !self.admitted().any(|offer| offer.provisioner.name == *name) {
            return Err(format!(
                "Provisioner {name} is offered only to modules, so it reads no state's objects"
            ));
        }
        served.check_allows_import()
    }

    pub fn admitted(&self) -> impl Iterator<Item = &Offer> {
        self.0.iter().filter(|offer| offer.admits)
    }

    pub fn usable(&self) -> impl Iterator<Item = &Offer> {
        self.0.iter().filter(|offer| offer.is_usable())
    }

    pub fn without_repeats(&self, provisioner: &str, configuration: Value) -> Value {
        self.backend(provisioner)
            .map(|backend| backend.without_repeats(&configuration))
            .unwrap_or(configuration)
    }

    pub fn marked_config(&self, provisioner: &str, configuration: Value) -> Value {
        self.backend(provisioner)
            .map(|backend| backend.marked_config(&configuration))
            .unwrap_or(configuration)
    }

    /// The Provisioner that a record names, if it may still be used for the type.
    fn named(&self, name: &str, type_name: &TypeName, purpose: Purpose) -> Result<&Arc<Provisioner>, Error> {
        let refuse = |why: &str| Err(Error::Permanent(format!("its Provisioner {name} {why}")));
        match self.0.iter().find(|offer| offer.provisioner.name == name) {
            None => refuse("does not exist"),
            Some(offer) if offer.is_usable() && offer.provisioner.may_offer(type_name, purpose) => {
                Ok(&offer.provisioner)
            }
            Some(offer) if offer.provisioner.backend.is_err() => refuse("is not usable; its status says why"),
            Some(offer) if offer.is_usable() => refuse(&format!("no longer offers {type_name}")),
            Some(_) => refuse("no longer admits this namespace"),
        }
    }

    pub async fn served_by(
        &self,
        caller: &Caller,
        name: &str,
        configuration: &Value,
        type_name: &TypeName,
        purpose: Purpose,
    ) -> Result<Served, Error> {
        let served = self.named(name, type_name, purpose)?.serve(caller, type_name, purpose).await?;
        let served = served.ok_or_else(|| {
            Error::Permanent(format!("its Provisioner {name} no longer has the type {type_name}"))
        })?;
        served.configured(configuration).map_err(|error| {
            Error::Permanent(format!(
                "its Provisioner {name} refuses its config by now: {}",
                error.message(&[])
            ))
        })
    }
}
