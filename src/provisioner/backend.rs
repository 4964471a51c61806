use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;

use super::{Call, Error, Failure};
use crate::model::{Authors, HoldsData, Incarnation, Key, Object, Remark, ResourceId, State, TypeSchema};
use crate::value::{Difference, Path, Value};

/// A resource as the file wants it. While planning, parts of `config` may be unknown.
#[derive(Clone, Copy)]
pub struct Desired<'a> {
    pub id: &'a ResourceId,
    pub type_name: &'a str,
    pub config: &'a Value,
    /// The settings that an update leaves as they really are, whatever `config` says.
    pub ignored: &'a [Path],
    /// While planning: the settings of each dependency that the same plan creates or changes.
    pub upcoming: &'a [&'a Value],
}

impl<'a> Desired<'a> {
    /// The settings for an update of the `real` object.
    pub fn config_for(self, real: &Object) -> Cow<'a, Value> {
        match self.ignored {
            [] => Cow::Borrowed(self.config),
            ignored => Cow::Owned(self.config.clone().keeping(ignored, &real.settings)),
        }
    }
}

/// What a create may find in its way without harm: the resource's own earlier objects.
#[derive(Clone, Copy, Default)]
pub struct Own<'a> {
    pub keys: &'a [&'a Key],
    /// An imported object may lack a mark.
    pub external_id: Option<&'a str>,
}

impl Own<'_> {
    pub fn has_key(self, mark: &str) -> bool {
        self.keys.iter().any(|key| ***key == *mark)
    }
}

pub struct Imported {
    pub object: Object,
    /// The key of the resource that once made it, which it then keeps.
    pub mark: Option<Key>,
}

/// A resource as it was last applied.
#[derive(Clone, Copy)]
pub struct Recorded<'a> {
    pub id: &'a ResourceId,
    pub type_name: &'a str,
    pub key: &'a Key,
    pub config: &'a Value,
    pub object: &'a Object,
    /// Its create was not seen to succeed, so the object is no proof of what `config` comes to.
    pub is_unfinished: bool,
    /// Nor is it in these settings, which were taken over from reality.
    pub adopted: &'a BTreeSet<Path>,
    /// What `Planned::left_behind` was when it was recorded.
    pub left_behind: &'a [Path],
}

/// A recorded resource, with its object as just read.
#[derive(Clone, Copy)]
pub struct Current<'a> {
    pub recorded: Recorded<'a>,
    pub real: &'a Object,
}

#[derive(Clone, Debug)]
pub struct Found {
    pub object: Object,
    pub authors: Authors,
    /// The recorded object in the terms of a newer provider, to be recorded in its place.
    pub upgraded: Option<Object>,
    /// What this read could not compare, and why. The plan says so in a note.
    pub caveat: Option<String>,
}

impl From<Object> for Found {
    fn from(object: Object) -> Self {
        Self { object, authors: Authors::default(), upgraded: None, caveat: None }
    }
}

/// What an object will be after a create or an update.
#[derive(Clone, Debug, Default)]
pub struct Planned {
    /// The backend fills in defaults, and leaves unknown what it learns only in the apply.
    pub object: Object,
    /// The changed settings that no update can carry out.
    pub forced_by: Vec<Path>,
    /// Names the sensitive outputs of an object whose outputs are unknown as a whole.
    pub secret_outputs: Vec<String>,
    /// For the plan's lines: the real settings with those that the file sets for the first time.
    pub before: Option<Value>,
    /// What the change removes from the object because it is in the way, though no setting holds it.
    pub cleared: Vec<Difference>,
    pub remarks: Vec<Remark>,
    /// The settings that have left the file, and that the backend leaves as they are.
    pub left_behind: Vec<Path>,
    /// A name that only one object at this target can have, where the backend knows it.
    pub claim: Option<String>,
    /// An update is needed although no setting shows it.
    pub changes_unseen: bool,
    /// What the call would send that no setting shows. It is part of what an approval stands for.
    pub unseen: Value,
}

/// The values of an ephemeral resource. They hold until this is dropped.
pub struct Opened {
    pub outputs: Value,
    pub _lease: tokio_util::sync::DropGuard,
}

/// The names by which objects of one target find each other, without a reference in the file.
#[derive(Default)]
pub struct Links {
    pub provides: Option<String>,
    pub needs: Vec<String>,
}

/// Every real request goes through `call`, which keeps it within the Provisioner's limits.
/// Only `create`, `update`, `delete` and `clean_up` change anything. Each may be repeated after a
/// passing error or a crash, and must then end as if it had run once.
#[async_trait]
pub trait Backend: Send + Sync {
    /// Where the objects live, without credentials. A plan for one target is no plan for another.
    fn target(&self) -> &str;

    /// The same backend with the provider settings that a file gives. Parts of them may still be unknown, and then
    /// the answer only tells that the file may set them.
    fn configured(&self, _configuration: &Value) -> Result<Arc<dyn Backend>, Error> {
        Err(Error::refusal(
            "this Provisioner takes no config from a file; a terraform one has to list it in configurable",
        ))
    }

    /// A file's provider settings, with those marked that the provider calls sensitive.
    fn marked_config(&self, configuration: &Value) -> Value {
        configuration.clone()
    }

    /// The settings of a module's `provider` block that don't just repeat the Provisioner's own.
    fn without_repeats(&self, configuration: &Value) -> Value {
        configuration.clone()
    }

    /// Makes a real request, to learn whether the backend is ready. It may add a caveat.
    async fn check(&self, call: Call<'_>) -> Result<Option<&'static str>, Error>;

    async fn type_names(&self, call: Call<'_>) -> Result<Vec<String>, Error>;

    async fn schema(&self, call: Call<'_>, type_name: &str) -> Result<Option<Arc<TypeSchema>>, Error>;

    /// One answer for each resource, in order. `None` means that it is certainly absent.
    /// A setting that means the same as the recorded one comes back in the recorded spelling.
    async fn read(&self, call: Call<'_>, resources: &[Recorded<'_>]) -> Vec<Result<Option<Found>, Error>>;

    /// Whether this object holds data, where `config` tells more than its type's schema.
    fn holds_data(&self, _type_name: &str, _config: &Value) -> Option<HoldsData> {
        None
    }

    /// Whether a text at `path` could decide where a planning call sends the other settings. The empty path
    /// asks about all of them.
    fn directs_calls(&self, _type_name: &str, _path: &Path) -> bool {
        true
    }

    /// Whether settings that hold a reference are compared, unless the Environment says otherwise.
    fn compares_references(&self, _type_name: &str) -> bool {
        false
    }

    /// What implies a dependency. None for a type that has no such links. `config` is resolved as far as
    /// vars go, and only if it is called.
    fn links(&self, _namespace: &str, _type_name: &str, _config: &mut dyn FnMut() -> Value) -> Option<Links> {
        None
    }

    /// Whether two objects with the same external id are the same object.
    fn is_one_object(&self, _type_name: &str, _a: &Object, _b: &Object) -> bool {
        true
    }

    /// Whether applying one resource can change the settings of those that it depends on.
    fn settles_late(&self) -> bool {
        false
    }

    /// Whether planning a create looks at what no refresh reads, such as who has the name.
    fn plans_creates_by_reading(&self) -> bool {
        false
    }

    /// Whether `find` works, and a create may be repeated. If not, an interrupted one is uncertain.
    fn has_idempotent_create(&self) -> bool {
        true
    }

    /// Looks for the object of a create whose answer never came.
    async fn find(
        &self,
        call: Call<'_>,
        desired: Desired<'_>,
        incarnation: &Incarnation,
    ) -> Result<Option<Object>, Error>;

    async fn plan_create(&self, call: Call<'_>, desired: Desired<'_>, own: Own<'_>)
    -> Result<Planned, Error>;

    async fn plan_update(
        &self,
        call: Call<'_>,
        desired: Desired<'_>,
        current: Current<'_>,
    ) -> Result<Planned, Error>;

    async fn create(
        &self,
        call: Call<'_>,
        desired: Desired<'_>,
        planned: &Planned,
        incarnation: &Incarnation,
    ) -> Result<Object, Failure>;

    async fn update(
        &self,
        call: Call<'_>,
        desired: Desired<'_>,
        planned: &Planned,
        current: Current<'_>,
    ) -> Result<Object, Failure>;

    async fn delete(&self, call: Call<'_>, current: Current<'_>) -> Result<(), Error>;

    /// The object of this id, which is to have `key` unless it is marked with one. A null `config`
    /// asks for all of its settings.
    async fn import(
        &self,
        call: Call<'_>,
        desired: Desired<'_>,
        id: &str,
        key: &Key,
    ) -> Result<Imported, Error>;

    /// The backend's own type behind a type that it offers.
    fn base_type<'a>(&'a self, type_name: &'a str) -> &'a str {
        type_name
    }

    async fn data_type_names(&self, _call: Call<'_>) -> Result<Vec<String>, Error> {
        Ok(Vec::new())
    }

    async fn data_schema(&self, _call: Call<'_>, _type_name: &str) -> Result<Option<Arc<TypeSchema>>, Error> {
        Ok(None)
    }

    /// The outputs of a data source.
    async fn read_data(&self, _call: Call<'_>, _desired: Desired<'_>) -> Result<Value, Error> {
        Err(Error::Permanent("this backend has no data sources".to_owned()))
    }

    /// A function is read like a data source: `calls` has the arguments of each call, and `answers` their results.
    async fn function_schema(&self, _call: Call<'_>, _name: &str) -> Result<Option<Arc<TypeSchema>>, Error> {
        Ok(None)
    }

    async fn ephemeral_schema(
        &self,
        _call: Call<'_>,
        _type_name: &str,
    ) -> Result<Option<Arc<TypeSchema>>, Error> {
        Ok(None)
    }

    async fn open(&self, _call: Call<'_>, _desired: Desired<'_>) -> Result<Opened, Error> {
        Err(Error::Permanent("this backend has no ephemeral resources".to_owned()))
    }

    /// The `old` object as one of this type, for a move between types. Nothing real changes.
    async fn convert(&self, _call: Call<'_>, _type_name: &str, _old: Recorded<'_>) -> Result<Object, Error> {
        Err(Error::Permanent("this backend takes over no object of another type".to_owned()))
    }

    /// The object that a Terraform state has, ready to be read. No request is made.
    async fn take_over(&self, _call: Call<'_>, _type_name: &str, _state: State) -> Result<Object, Error> {
        Err(Error::refusal("only a provider's own type can take an object from a state"))
    }

    /// Removes what an absent object has left behind. It never removes data.
    async fn clean_up(&self, _call: Call<'_>, _absent: Recorded<'_>) -> Result<(), Error> {
        Ok(())
    }
}
