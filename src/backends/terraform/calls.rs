//! The calls about one resource type, each with the rules that the protocol sets for its caller.

use super::kind::{Instance, Kind, errors, path, problems, warnings};
use super::propose::{overruled, proposed, unfaithful};
use super::proto::{self, CAPABILITIES, Method};
use super::session::Session;
use super::wire::malformed;
use crate::model::{Object, Problem, State};
use crate::provisioner::Error;
use crate::value::text::mention;
use crate::value::{Path, PathStep, Value, differences};

#[derive(Clone, Copy)]
pub struct Calls<'a> {
    pub session: &'a Session,
    pub kind: &'a Kind,
}

pub struct Plan {
    pub instance: Instance,
    /// The changed attributes that force a replacement.
    pub forced_by: Vec<Path>,
    pub warnings: Vec<Problem>,
}

pub struct Applied {
    /// Its state is null if there is no object.
    pub instance: Instance,
    pub result: Result<(), Error>,
}

fn provider_bug(what: String) -> Error {
    Error::Permanent(format!("the provider {what}, which is a defect in the provider"))
}

impl Calls<'_> {
    fn name(self) -> String {
        self.kind.name.clone()
    }

    fn meta(self) -> Option<proto::DynamicValue> {
        self.session.schemas.provider_meta.clone()
    }

    /// `method` validates a resource or a data source. Returns the provider's warnings.
    pub async fn validate(self, method: Method, config: &Value) -> Result<Vec<Problem>, Error> {
        let mut miscounted = Vec::new();
        self.kind.block.count_blocks(config, &Path::default(), &mut miscounted);
        if !miscounted.is_empty() {
            return Err(Error::Rejected(miscounted));
        }
        let config = self.kind.type_.encode(&self.kind.config(config));
        let request = proto::Validate { type_name: self.name(), config, capabilities: CAPABILITIES };
        let verdict: proto::Verdict = self.session.process.call(method, request).await?;
        problems(&verdict.diagnostics)?;
        Ok(warnings(&verdict.diagnostics))
    }

    /// The instance of an object that another version of the provider has recorded.
    pub async fn upgrade(self, object: &Object) -> Result<Instance, Error> {
        let state = object
            .state
            .as_ref()
            .ok_or_else(|| Error::Permanent("it was not made by a Terraform provider".to_owned()))?;
        if state.schema_version > self.kind.version {
            return Err(Error::Permanent(format!(
                "it was recorded by {}, whose state this older provider can't read",
                state.writer
            )));
        }
        let request = |state: &State| proto::Upgrade {
            type_name: self.name(),
            version: state.schema_version,
            raw: Some(proto::RawState { json: state.json.to_string().into() }),
        };
        let upgraded: proto::StateReply = self.session.process.call(Method::UPGRADE, request(state)).await?;
        errors(&upgraded.diagnostics)?;
        let mut identity = None;
        if self.kind.identity.is_some()
            && let Some(old) = &state.identity
        {
            let upgraded: proto::IdentityReply =
                self.session.process.call(Method::UPGRADE_IDENTITY, request(old)).await?;
            errors(&upgraded.diagnostics)?;
            identity = upgraded.identity;
        }
        let instance =
            self.kind.instance(upgraded.state.as_ref(), state.private.clone(), identity.as_ref())?;
        if instance.state.is_null() { Err(malformed()) } else { Ok(instance) }
    }

    /// The instance that an object of another type becomes.
    pub async fn convert(self, type_name: &str, object: &Object) -> Result<Instance, Error> {
        let state = object
            .state
            .as_ref()
            .ok_or_else(|| Error::Permanent("it was not made by a Terraform provider".to_owned()))?;
        let raw = |state: &State| proto::RawState { json: state.json.to_string().into() };
        let source = state.writer.split(' ').next().unwrap_or_default();
        let request = proto::Move {
            // Providers know their predecessors under this host, and the record has none.
            source_provider: format!("registry.terraform.io/{source}"),
            source_type_name: type_name.to_owned(),
            source_version: state.schema_version,
            source_state: Some(raw(state)),
            type_name: self.name(),
            source_private: state.private.clone(),
            source_identity: state.identity.as_deref().map(raw),
            source_identity_version: state.identity.as_ref().map_or(0, |it| it.schema_version),
        };
        let reply: proto::MoveReply = self.session.process.call(Method::MOVE, request).await?;
        errors(&reply.diagnostics)?;
        let instance = self.kind.instance(reply.state.as_ref(), reply.private, reply.identity.as_ref())?;
        if instance.state.is_null() { Err(malformed()) } else { Ok(instance) }
    }

    pub async fn read(self, instance: &Instance) -> Result<Option<Instance>, Error> {
        let request = proto::Read {
            type_name: self.name(),
            state: self.kind.type_.encode(&instance.state),
            private: instance.private.clone(),
            provider_meta: self.meta(),
            capabilities: CAPABILITIES,
            identity: self.kind.identity_of(instance),
        };
        let reply: proto::ReadReply = self.session.process.call(Method::READ, request).await?;
        errors(&reply.diagnostics)?;
        // Only a state that says null means that the object is gone.
        let state = reply.state.ok_or_else(malformed)?;
        let read = self.kind.instance(Some(&state), reply.private, reply.identity.as_ref())?;
        Ok(if read.state.is_null() { None } else { Some(read) })
    }

    /// A null `config` plans a delete. At the `ignored` paths it has the prior values.
    pub async fn plan(self, prior: &Instance, config: &Value, ignored: &[Path]) -> Result<Plan, Error> {
        let Kind { block, type_, .. } = self.kind;
        let config = self.kind.config(config);
        let request = proto::Plan {
            type_name: self.name(),
            prior: type_.encode(&prior.state),
            proposed: type_.encode(&proposed(block, &prior.state, &config)),
            config: type_.encode(&config),
            private: prior.private.clone(),
            provider_meta: self.meta(),
            capabilities: CAPABILITIES,
            identity: self.kind.identity_of(prior),
        };
        let reply: proto::PlanReply = self.session.process.call(Method::PLAN, request).await?;
        errors(&reply.diagnostics)?;
        let mut planned = self.kind.instance(reply.state.as_ref(), reply.private, reply.identity.as_ref())?;
        if planned.state.is_null() != config.is_null() {
            return Err(malformed());
        }
        if !reply.is_legacy
            && let Some(name) = overruled(block, &prior.state, &config, &planned.state)
        {
            return Err(provider_bug(format!("planned another value for {} than the file's", mention(name))));
        }
        // The legacy SDK hashes or respells a prior value once more, so it would never match itself.
        if reply.is_legacy && !prior.state.is_null() {
            planned.state = planned.state.keeping(ignored, &prior.state);
        }
        let shape = type_.shape();
        let [before, after] = [&prior.state, &planned.state].map(|state| type_.plain(state));
        let is_changed = |path: &Path| {
            let [before, after] = [&before, &after].map(|state| state.get(path).unwrap_or_default());
            !differences(&before, &after, shape.at(path)).is_empty()
        };
        // A write-only attribute is null in both states, so only the provider knows that it has changed.
        let is_write_only = |path: &Path| {
            let names = || {
                path.iter().filter_map(|step| if let PathStep::Key(key) = step { Some(&**key) } else { None })
            };
            self.kind.schema.write_only.iter().any(|it| it.iter().eq(names()))
        };
        let forced_by = reply
            .requires_replace
            .iter()
            .map(path)
            .filter(|it| is_changed(it) || is_write_only(it))
            .collect();
        Ok(Plan { instance: planned, forced_by, warnings: warnings(&reply.diagnostics) })
    }

    /// An error means that nothing is known of the outcome.
    pub async fn apply(self, prior: &Instance, planned: &Instance, config: &Value) -> Result<Applied, Error> {
        let type_ = &self.kind.type_;
        let request = proto::Apply {
            type_name: self.name(),
            prior: type_.encode(&prior.state),
            planned: type_.encode(&planned.state),
            config: type_.encode(&self.kind.config(config)),
            private: planned.private.clone(),
            provider_meta: self.meta(),
            identity: self.kind.identity_of(planned),
        };
        let reply: proto::ApplyReply = self.session.process.call(Method::APPLY, request).await?;
        let mut instance =
            self.kind.instance(reply.state.as_ref(), reply.private, reply.identity.as_ref())?;
        let strayed = if reply.is_legacy {
            None
        } else {
            unfaithful(&self.kind.block, &planned.state, &instance.state)
        };
        let result = errors(&reply.diagnostics).and_then(|()| match strayed {
            _ if instance.state.is_null() != planned.state.is_null() => {
                Err(provider_bug("did not do what it had planned".to_owned()))
            }
            _ if !instance.state.is_known() => Err(provider_bug("left a value unknown".to_owned())),
            Some(name) => {
                Err(provider_bug(format!("gave {} another value than it had planned", mention(name))))
            }
            None => Ok(()),
        });
        // A stored state has no unknown values: they become null.
        instance.state = instance.state.reveal_json().into();
        Ok(Applied { instance, result })
    }

    /// Like `apply`, after the plan that some providers want for a delete.
    pub async fn delete(self, prior: &Instance) -> Result<Applied, Error> {
        let planned = match self.session.schemas.plans_deletes {
            true => self.plan(prior, &Value::Null, &[]).await?.instance,
            false => Instance { state: Value::Null, ..prior.clone() },
        };
        self.apply(prior, &Instance { identity: prior.identity.clone(), ..planned }, &Value::Null).await
    }

    pub async fn import(self, id: &str) -> Result<Instance, Error> {
        let request = proto::Import { type_name: self.name(), id: id.to_owned() };
        let reply: proto::ImportReply = self.session.process.call(Method::IMPORT, request).await?;
        // Providers say in the same way that a type can't be imported and that an id is wrong.
        problems(&reply.diagnostics)?;
        let missing = Error::no_such_object;
        let own =
            reply.resources.into_iter().find(|it| it.type_name == self.kind.name).ok_or_else(missing)?;
        self.read(&self.kind.instance(own.state.as_ref(), own.private, own.identity.as_ref())?)
            .await?
            .ok_or_else(missing)
    }

    pub async fn read_data(self, config: &Value) -> Result<Instance, Error> {
        self.validate(Method::VALIDATE_DATA, config).await?;
        let config = self.kind.type_.encode(&self.kind.config(config));
        let request = proto::ReadData { type_name: self.name(), config, provider_meta: self.meta() };
        let reply: proto::StateReply = self.session.process.call(Method::READ_DATA, request).await?;
        errors(&reply.diagnostics)?;
        self.kind.instance(reply.state.as_ref(), Vec::new(), None)
    }
}
