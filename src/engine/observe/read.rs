//! Reading the objects of a state through their providers.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::future::join_all;

use super::ObservedEstate;
use crate::engine::Context;
use crate::model::{Key, Object, RequiredProvider, Requirement, TypeName};
use crate::provisioner::{Choice, Error, Found, Need, Purpose, Recorded, Served, Unserved};
use crate::tfstate::{ProviderAddress, StateObject};
use crate::value::{Redactor, Value, differences};

/// So much of a state is unpacked and read at once. It takes about ten times that.
const BYTES_AT_ONCE: usize = 8 << 20;

/// A read that waits for its turn takes memory too, however small its object is.
const LEAST_BYTES: usize = 16 << 10;

/// An object that is not as its state has it.
pub enum Seen {
    Changed(Arc<Served>, Box<Changed>),
    Absent,
    Unchecked(String),
}

pub struct Changed {
    pub stated: Object,
    pub real: Object,
}

impl ObservedEstate {
    /// Leaves out those that are as stated.
    pub(super) async fn read<'a>(
        &self,
        context: &Context,
        objects: &[&'a StateObject],
    ) -> Vec<(&'a StateObject, Seen)> {
        let kinds: BTreeSet<_> = objects.iter().map(|it| (&*it.provider, &it.type_name)).collect();
        let served =
            join_all(kinds.iter().map(|(provider, type_name)| self.serve(context, provider, type_name)))
                .await;
        let served: BTreeMap<_, _> = kinds.into_iter().zip(served).collect();
        let mut bytes = 0;
        let mut seen = Vec::new();
        let is_full = |it: &&StateObject| {
            bytes = bytes % BYTES_AT_ONCE + it.attribute_text().len().clamp(LEAST_BYTES, BYTES_AT_ONCE);
            bytes >= BYTES_AT_ONCE
        };
        for batch in objects.split_inclusive(is_full).collect::<Vec<_>>() {
            let reads = batch.iter().map(async |&object| {
                let seen = match &served[&(&*object.provider, &object.type_name)] {
                    Ok(served) => self.read_one(context, served, object).await.unwrap_or_else(|error| {
                        let texts = Redactor::of([&object.texts_as_secrets()]);
                        Some(Seen::Unchecked(error.explain(&[&context.caller.secrets, &texts])))
                    }),
                    Err(why) => Some(Seen::Unchecked(why.clone())),
                };
                Some((object, seen?))
            });
            seen.extend(join_all(reads).await.into_iter().flatten());
        }
        seen
    }

    async fn serve(
        &self,
        context: &Context,
        provider: &ProviderAddress,
        type_name: &TypeName,
    ) -> Result<Arc<Served>, String> {
        let pick = self.written.key_for(provider).and_then(|key| self.picks.get(key));
        let required = RequiredProvider { source: provider.source.clone(), versions: Default::default() };
        let requirement = &Requirement { provider: Some(required), sources: Vec::new() };
        let need = Need { type_name, purpose: Purpose::Resource, requirement };
        let choice = pick.map_or(Choice::Open, |(name, _)| Choice::Written(name));
        let served =
            context.directory.chosen(&context.caller, need, choice).await.map_err(|why| match why {
                Unserved::Invalid(why) => why,
                Unserved::Unavailable(error) => context.explain(&error),
            })?;
        context.directory.check_reads_states(&served)?;
        let configuration = pick.map_or(&Value::Null, |(_, configuration)| configuration);
        if !configuration.is_known() {
            return Err(
                "its provider config is not known; a Secret or a resource that it names may be missing"
                    .to_owned(),
            );
        }
        let refused = |error| format!("its provider config is refused: {}", context.explain(&error));
        served.configured(configuration).map(Arc::new).map_err(refused)
    }

    async fn read_one(
        &self,
        context: &Context,
        served: &Arc<Served>,
        object: &StateObject,
    ) -> Result<Option<Seen>, Error> {
        let call = served.call(&context.caller);
        let type_name = object.type_name.name();
        let stated = served.backend.take_over(call, type_name, object.state()).await?.marked(&object.marks());
        let recorded = Recorded {
            id: &self.id_of(object),
            type_name,
            key: &Key::of_state_object("", &object.address, None, ""),
            config: &stated.settings,
            object: &stated,
            is_unfinished: object.is_tainted(),
            adopted: &BTreeSet::new(),
            left_behind: &[],
        };
        let found = served.backend.read(call, &[recorded]).await.pop();
        let Some(Found { object: real, upgraded, .. }) =
            found.unwrap_or_else(|| Err(Error::transient("the backend gave no answer")))?
        else {
            return Ok(Some(Seen::Absent));
        };
        let stated = upgraded.unwrap_or(stated);
        if differences(&stated.settings, &real.settings, &served.schema.settings).is_empty() {
            return Ok(None);
        }
        let [stated, real] = [stated, real].map(|it| Object { state: None, ..it }.marked(&object.marks()));
        let secrets = Redactor::of([&stated.settings, &stated.outputs, &real.settings, &real.outputs]);
        let [stated, real] = [stated, real].map(|it| it.tainted(&secrets).tainted(&context.caller.secrets));
        Ok(Some(Seen::Changed(served.clone(), Box::new(Changed { stated, real }))))
    }
}
