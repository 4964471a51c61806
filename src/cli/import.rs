use serde_json::json;

use super::Error;
use super::ask::{self, WaitArgs};
use super::output::print;
use crate::api::details::Drafted;
use crate::api::{Draft, PreviewSpec};
use crate::client::Remote;
use crate::config::escaped;
use crate::model::{ResourceId, TypeName};
use crate::value::text::is_name_char;

#[derive(clap::Args)]
pub struct Args {
    /// The Environment's name
    environment: String,
    /// category/type
    #[arg(value_name = "TYPE")]
    type_name: TypeName,
    /// The object's id, in the form that its backend takes
    external_id: String,
    /// The resource's id. By default it is made from the object's
    #[arg(long, value_name = "ID")]
    to: Option<ResourceId>,
    #[command(flatten)]
    wait: WaitArgs,
}

pub async fn run(remote: &Remote, args: &Args) -> Result<(), Error> {
    let draft = Draft { type_name: args.type_name.to_string(), id: args.external_id.clone() };
    let spec =
        PreviewSpec { environment: args.environment.clone(), draft: Some(draft), ..PreviewSpec::default() };
    let Drafted { settings, sensitive } =
        ask::preview(remote, spec, args.wait).await?.1.draft.ok_or("the operator gave no draft")?;
    let last_part = args.external_id.rsplit('/').find(|part| !part.is_empty()).unwrap_or("imported");
    let id = args.to.as_ref().map_or_else(
        || last_part.chars().map(|c| if is_name_char(c) { c } else { '-' }).take(63).collect(),
        ToString::to_string,
    );
    // A map of serde_yaml keeps its keys in the order of insertion, so `type` and `to` come first.
    let mut resource = serde_yaml::to_value(json!({"type": args.type_name}))?;
    resource["settings"] = serde_yaml::to_value(escaped(settings.into()).reveal_json())?;
    let mut import = serde_yaml::to_value(json!({"to": id}))?;
    import["id"] = escaped(args.external_id.as_str().into()).reveal_as_text().into();
    let mut file = serde_yaml::Value::Null;
    let to = ResourceId::verbatim(&id);
    if let Some(key) = to.key() {
        resource["for-each"] = vec![key].into();
    }
    file["resources"][to.name()] = resource;
    file["imports"] = vec![import].into();
    let notes = sensitive.iter().map(|path| {
        format!("# {path} is sensitive and left out: set it from a Secret, or list it in ignore-changes.\n")
    });
    print(&notes.chain([serde_yaml::to_string(&file)?]).collect::<String>())
}
