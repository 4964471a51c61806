//! What modules have without any provider: `terraform_data`, and the functions that read a file which a provider has made.

use std::io::Read;
use std::sync::{Arc, LazyLock};

use async_trait::async_trait;

use crate::lang::{self, Evaluator, Folder, Node};
use crate::model::{Incarnation, Key, Object, State, TypeSchema};
use crate::provisioner::{
    Backend, Call, Current, Desired, Error, Failure, Found, Imported, Own, Planned, Recorded, Site, answer,
    function_schema,
};
use crate::value::{Path, Shape, Value};

const TYPE: &str = "terraform_data";
const INPUT: &str = "input";
const TRIGGERS: &str = "triggers_replace";

static SCHEMA: LazyLock<Arc<TypeSchema>> = LazyLock::new(|| {
    let any =
        |names: &[&str]| names.iter().map(|name| ((*name).to_owned(), Shape::Exact)).collect::<Vec<_>>();
    Arc::new(TypeSchema {
        settings: Shape::object(any(&[INPUT, TRIGGERS])),
        outputs: Shape::object(
            any(&[INPUT, TRIGGERS, "output"]).into_iter().chain([("id".to_owned(), Shape::Text)]),
        ),
        ..TypeSchema::default()
    })
});

pub struct BuiltIn;

/// `id` and `output` may be unknown.
fn object(config: &Value, id: Value, output: Value) -> Object {
    let given = [INPUT, TRIGGERS].map(|name| (name, config.field(name).clone()));
    Object {
        external_id: id.reveal_text().unwrap_or_default().to_owned(),
        settings: Value::map(given.iter().filter(|(_, it)| !it.is_null()).cloned()),
        outputs: Value::map(given.into_iter().chain([("id", id), ("output", output)])),
        state: None,
    }
}

fn applied(config: &Value, id: &str) -> Object {
    object(config, id.into(), config.field(INPUT).clone())
}

fn has_changed(config: &Value, real: &Object, name: &str) -> bool {
    let wanted = config.field(name);
    !wanted.is_known() || wanted.reveal_json() != real.settings.field(name).reveal_json()
}

fn read_file(site: &Site, function: &str, path: &str) -> Result<Value, String> {
    const MOST_BYTES: u64 = 256 << 20;
    let Some(file) = site.resolve(path).filter(|it| it.is_file()) else {
        return if function == "fileexists" {
            Ok(Value::Bool(false))
        } else {
            Err("there is no such file in the module's directory".into())
        };
    };
    let mut content = Vec::new();
    let length = std::fs::File::open(file).and_then(|it| it.take(MOST_BYTES + 1).read_to_end(&mut content));
    if length.map_err(|error| error.to_string())? as u64 > MOST_BYTES {
        return Err("the file is larger than 256 MiB".into());
    }
    let folder = Folder::from_iter([("it", content)]);
    let call = Node::call(function, vec![Node::constant("it", 0)], 0);
    let value = Evaluator::default().evaluate(&call, lang::Given { inputs: &[], folder: Some(&folder) });
    let value = value.map_err(|mut errors| errors.swap_remove(0).message)?;
    Ok(crate::expr::to_setting(&value, &Shape::Any)?)
}

#[async_trait]
impl Backend for BuiltIn {
    fn target(&self) -> &str {
        "the record"
    }

    async fn check(&self, _: Call<'_>) -> Result<Option<&'static str>, Error> {
        Ok(None)
    }

    /// It is for modules, so no list of types has it.
    async fn type_names(&self, _: Call<'_>) -> Result<Vec<String>, Error> {
        Ok(Vec::new())
    }

    async fn schema(&self, _: Call<'_>, type_name: &str) -> Result<Option<Arc<TypeSchema>>, Error> {
        Ok((type_name == TYPE).then(|| SCHEMA.clone()))
    }

    async fn read(&self, _: Call<'_>, resources: &[Recorded<'_>]) -> Vec<Result<Option<Found>, Error>> {
        resources.iter().map(|it| Ok(Some(it.object.clone().into()))).collect()
    }

    fn compares_references(&self, _: &str) -> bool {
        true
    }

    fn directs_calls(&self, _: &str, _: &Path) -> bool {
        false
    }

    async fn find(&self, _: Call<'_>, _: Desired<'_>, _: &Incarnation) -> Result<Option<Object>, Error> {
        Ok(None)
    }

    async fn plan_create(&self, _: Call<'_>, desired: Desired<'_>, _: Own<'_>) -> Result<Planned, Error> {
        let output = if desired.config.field(INPUT).is_null() { Value::Null } else { Value::Unknown };
        Ok(Planned { object: object(desired.config, Value::Unknown, output), ..Planned::default() })
    }

    async fn plan_update(
        &self,
        _: Call<'_>,
        desired: Desired<'_>,
        Current { real, .. }: Current<'_>,
    ) -> Result<Planned, Error> {
        let config = &desired.config_for(real);
        let forced_by = Vec::from_iter(has_changed(config, real, TRIGGERS).then(|| Path::of([TRIGGERS])));
        let is_the_same = forced_by.is_empty() && !has_changed(config, real, INPUT);
        let object = if is_the_same {
            real.clone()
        } else {
            object(config, real.outputs.field("id").clone(), Value::Unknown)
        };
        Ok(Planned { object, forced_by, changes_unseen: !is_the_same, ..Planned::default() })
    }

    async fn create(
        &self,
        call: Call<'_>,
        desired: Desired<'_>,
        _: &Planned,
        incarnation: &Incarnation,
    ) -> Result<Object, Failure> {
        let id = uuid::Uuid::new_v5(&uuid::Uuid::NAMESPACE_OID, incarnation.key.as_bytes()).to_string();
        call.change(async { Ok(applied(desired.config, &id)) }).await.map_err(Failure::without_effect)
    }

    async fn update(
        &self,
        call: Call<'_>,
        desired: Desired<'_>,
        _: &Planned,
        Current { real, .. }: Current<'_>,
    ) -> Result<Object, Failure> {
        let updated = applied(&desired.config_for(real), &real.external_id);
        call.change(async { Ok(updated) }).await.map_err(Failure::without_effect)
    }

    async fn delete(&self, call: Call<'_>, _: Current<'_>) -> Result<(), Error> {
        call.change(async { Ok(()) }).await
    }

    async fn import(&self, _: Call<'_>, _: Desired<'_>, id: &str, _: &Key) -> Result<Imported, Error> {
        Ok(Imported { object: applied(&Value::Null, id), mark: None })
    }

    async fn convert(&self, _: Call<'_>, _: &str, old: Recorded<'_>) -> Result<Object, Error> {
        if old.type_name != "null_resource" {
            return Err(Error::Permanent(format!("only a null_resource can become a {TYPE}")));
        }
        Ok(applied(
            &Value::map([(TRIGGERS, old.object.outputs.field("triggers").clone())]),
            &old.object.external_id,
        ))
    }

    async fn take_over(&self, _: Call<'_>, _: &str, State { json, .. }: State) -> Result<Object, Error> {
        // A state has each of these beside its type.
        let config = Value::map([INPUT, TRIGGERS].map(|name| (name, json[name]["value"].clone().into())));
        Ok(applied(&config, json["id"].as_str().unwrap_or_default()))
    }

    async fn function_schema(&self, _: Call<'_>, name: &str) -> Result<Option<Arc<TypeSchema>>, Error> {
        Ok(lang::reads_one_file(name).then(|| function_schema(Shape::Any)))
    }

    async fn read_data(&self, call: Call<'_>, desired: Desired<'_>) -> Result<Value, Error> {
        let workspace = call.caller.workspaces.of(desired.id);
        let site =
            workspace.ok_or_else(|| Error::Permanent("its module has no files".into()))?.site().await?;
        let (function, calls) = (desired.type_name.to_owned(), desired.config.field("calls").clone());
        let read = move || {
            let path =
                |arguments: &Value| arguments.items().first().map(Value::reveal_as_text).unwrap_or_default();
            answer(calls.entries().iter().map(|(key, it)| (key, read_file(&site, &function, &path(it)))))
        };
        call.read(async {
            tokio::task::spawn_blocking(read)
                .await
                .map_err(|_| Error::transient("reading the file has failed"))
        })
        .await
    }
}
