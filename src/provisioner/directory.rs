//! Which Provisioner serves which type to one Environment.

use std::sync::Arc;

use futures::future::join_all;
use globset::GlobSet;

use super::{Backend, Budget, Call, Caller, Error};
use crate::model::{Binding, HoldsData, ResourceId, TypeName, TypeSchema};
use crate::value::Value;
use crate::value::text::{hint, mention};

/// A resource type and a data source can have the same name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Purpose {
    Resource,
    Data,
}

impl Purpose {
    pub fn of(id: &ResourceId) -> Self {
        if id.is_data() { Self::Data } else { Self::Resource }
    }
}

/// Whether an entry of a file has a Provisioner already, by its name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Choice<'a> {
    Written(&'a str),
    Recorded(&'a str),
    Open,
}

pub struct Provisioner {
    pub name: String,
    pub category: String,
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
        Call { caller, budget: &self.budget }
    }

    fn globs(&self, purpose: Purpose) -> &GlobSet {
        if purpose == Purpose::Data { &self.data_types } else { &self.types }
    }

    fn may_offer(&self, type_name: &TypeName, purpose: Purpose) -> bool {
        self.category == type_name.category() && self.globs(purpose).is_match(type_name.name())
    }

    /// Each as `category/type`.
    pub async fn offered(&self, caller: &Caller, purpose: Purpose) -> Result<Vec<String>, Error> {
        let backend = self.backend()?;
        let call = self.call(caller);
        let globs = self.globs(purpose);
        let all = match purpose {
            Purpose::Resource => backend.type_names(call).await?,
            Purpose::Data if globs.is_empty() => Vec::new(),
            Purpose::Data => backend.data_type_names(call).await?,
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
            self.backend = self.backend.configured(configuration)?;
            self.binding.configuration = configuration.clone();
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
        Call { caller, budget: &self.budget }
    }
}

pub enum Unserved {
    /// Somebody has to change the file, the Environment or a Provisioner.
    Invalid(String),
    /// A Provisioner that may serve the type can't be asked right now.
    Unavailable(Error),
}

#[derive(Clone)]
pub struct Offer {
    pub provisioner: Arc<Provisioner>,
    /// Its `namespaceSelector` takes in the Environment's namespace.
    pub admits: bool,
    /// The Environment names it in `spec.provisioners`.
    pub preferred: bool,
}

#[derive(Clone, Default)]
pub struct Directory(pub Vec<Offer>);

impl Directory {
    pub fn credentials(&self) -> impl Iterator<Item = &Value> {
        self.admitted().flat_map(|offer| &offer.provisioner.credentials)
    }

    fn backend(&self, provisioner: &str) -> Option<&Arc<dyn Backend>> {
        self.admitted().find(|offer| offer.provisioner.name == provisioner)?.provisioner.backend().ok()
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

    pub fn admitted(&self) -> impl Iterator<Item = &Offer> {
        self.0.iter().filter(|offer| offer.admits)
    }

    /// The Provisioner that a record names, if it may still be used for the type.
    fn named(&self, name: &str, type_name: &TypeName, purpose: Purpose) -> Result<&Arc<Provisioner>, Error> {
        let refuse = |why: &str| Err(Error::Permanent(format!("its Provisioner {name} {why}")));
        match self.0.iter().find(|offer| offer.provisioner.name == name) {
            None => refuse("does not exist"),
            Some(offer) if offer.admits && offer.provisioner.may_offer(type_name, purpose) => {
                Ok(&offer.provisioner)
            }
            Some(offer) if offer.provisioner.backend.is_err() => refuse("is not usable; its status says why"),
            Some(offer) if offer.admits => refuse(&format!("no longer offers {type_name}")),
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

    pub async fn chosen(
        &self,
        caller: &Caller,
        type_name: &TypeName,
        purpose: Purpose,
        choice: Choice<'_>,
    ) -> Result<Served, Unserved> {
        let (Choice::Written(name) | Choice::Recorded(name)) = choice else {
            return self.serving(caller, type_name, purpose).await;
        };
        if let Ok(provisioner) = self.named(name, type_name, purpose)
            && let Some(served) =
                provisioner.serve(caller, type_name, purpose).await.map_err(Unserved::Unavailable)?
        {
            return Ok(served);
        }
        if choice == Choice::Recorded(name) {
            return self.serving(caller, type_name, purpose).await;
        }
        let mut others = Vec::new();
        for Offer { provisioner, .. } in
            self.admitted().filter(|it| it.provisioner.may_offer(type_name, purpose))
        {
            if matches!(provisioner.serve(caller, type_name, purpose).await, Ok(Some(_))) {
                others.push(provisioner.name.as_str());
            }
        }
        let namespace = &caller.environment.namespace;
        Err(Unserved::Invalid(format!(
            "no Provisioner {} offers {type_name} to namespace {namespace}{}",
            mention(name),
            hint(name, others)
        )))
    }

    /// The one Provisioner that serves a type in a file.
    pub async fn serving(
        &self,
        caller: &Caller,
        type_name: &TypeName,
        purpose: Purpose,
    ) -> Result<Served, Unserved> {
        let candidates = self.admitted().filter(|offer| offer.provisioner.may_offer(type_name, purpose));
        let (preferred, others): (Vec<_>, Vec<_>) = candidates.partition(|offer| offer.preferred);
        for offers in [preferred, others] {
            let answers =
                join_all(offers.iter().map(|offer| offer.provisioner.serve(caller, type_name, purpose)))
                    .await;
            let mut served: Vec<_> = answers.iter().flatten().flatten().collect();
            if served.len() > 1 {
                let names: Vec<_> = served.iter().map(|it| it.binding.provisioner.as_str()).collect();
                return Err(Unserved::Invalid(format!(
                    "several Provisioners serve {type_name}: {}; name exactly one under `provisioner` or in spec.provisioners",
                    names.join(", ")
                )));
            }
            // One that can't be asked stops no other. Had it the type too, the choice would be an error anyway.
            if let Some(served) = served.pop() {
                return Ok(served.clone());
            }
            if let Some(Err(error)) = answers.iter().find(|answer| answer.is_err()) {
                return Err(Unserved::Unavailable(error.clone()));
            }
        }
        Err(Unserved::Invalid(self.why_unserved(caller, type_name, purpose).await))
    }

    async fn why_unserved(&self, caller: &Caller, type_name: &TypeName, purpose: Purpose) -> String {
        let closed =
            self.0.iter().filter(|offer| !offer.admits && offer.provisioner.may_offer(type_name, purpose));
        let closed: Vec<_> = closed.map(|offer| offer.provisioner.name.as_str()).take(5).collect();
        let mut names = Vec::new();
        for Offer { provisioner, .. } in self.admitted() {
            names.extend(provisioner.offered(caller, purpose).await.unwrap_or_default());
        }
        names.sort();
        names.dedup();
        let namespace = &caller.environment.namespace;
        let what = if purpose == Purpose::Data { "data source" } else { "type" };
        let mut message =
            format!("no Provisioner offers the {what} {} to namespace {namespace}", mention(type_name));
        if purpose == Purpose::Data && closed.is_empty() {
            message += " (a terraform or kubernetes Provisioner has to list it in dataTypes)";
        }
        if !closed.is_empty() {
            message += &format!(" (the namespaceSelector of {} leaves it out)", closed.join(", "));
        }
        message + &hint(type_name, names.iter().map(String::as_str))
    }
}
