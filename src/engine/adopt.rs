//! Taking an object over from a Terraform state, with all that its provider has kept of it.

use super::import::Holders;
use super::propose::Subject;
use super::recorded;
use super::refresh::read_through;
use crate::model::{Key, Object};
use crate::plan::Reading;
use crate::provisioner::{Error, Recorded};
use crate::record::{Entry, Origin, Soundness};
use crate::tfstate::StateObject;
use crate::value::Redactor;

impl Subject<'_> {
    /// The entry that the object would have, or None if it is absent. Nothing is changed.
    pub async fn adopt(
        self,
        lineage: &str,
        object: &StateObject,
        holders: &Holders,
    ) -> Result<Option<Entry>, Error> {
        let hidden = |error: Error| error.scrubbed(&Redactor::of([&object.texts_as_secrets()]));
        let stated = self.as_stated(lineage, object).await.map_err(hidden)?;
        let reading = read_through(self.context, self.served, self.id, &stated).await.map_err(hidden)?;
        let Reading::Present { object: real, .. } = reading else { return Ok(None) };
        let origin = Origin {
            lineage: lineage.to_owned(),
            sensitive: object.sensitive_paths().to_vec(),
            sensitive_in_the_file: real.state.as_ref().map(|it| it.sensitive.clone()).unwrap_or_default(),
        };
        let entry = Entry {
            soundness: if object.is_tainted() { Soundness::Tainted } else { Soundness::Whole },
            origin: Some(Box::new(origin)),
            ..self.imported(stated.key, real.marked(&object.marks()))
        };
        self.check_is_free(&entry, holders)?;
        Ok(Some(entry))
    }

    fn imported(self, key: Key, object: Object) -> Entry {
        Entry::imported(key, self.intended.clone(), object, &self.served.schema.settings)
    }

    /// The object as its state has it, before any read.
    async fn as_stated(self, lineage: &str, object: &StateObject) -> Result<Entry, Error> {
        let Self { context, id, served, intended, .. } = self;
        let call = served.call(&context.caller);
        let state = object.state();
        let external_id = state.json["id"].as_str().unwrap_or_default().to_owned();
        let key = Key::of_state_object(lineage, &object.address, object.deposed_key(), &external_id);
        let type_name = intended.type_name.name();
        let stated = if type_name == object.type_name.name() {
            served.backend.take_over(call, type_name, state).await?
        } else {
            let outputs = state.json.clone().into();
            let old = self.imported(
                key.clone(),
                Object { external_id, outputs, state: Some(Box::new(state)), ..Object::default() },
            );
            let old = Recorded { type_name: object.type_name.name(), ..recorded(id, &old) };
            let refusal = |error: Error| {
                Error::Permanent(format!("the state has it as {}: {}", object.type_name, error.message(&[])))
            };
            served.backend.convert(call, type_name, old).await.map_err(refusal)?
        };
        // The state is no proof of what the file's settings come to.
        Ok(Entry { soundness: Soundness::Unfinished, ..self.imported(key, stated.marked(&object.marks())) })
    }
}
