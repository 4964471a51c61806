//! The types on offer to a namespace.

use futures::future::join_all;

use crate::api::{OfferedSetting, OfferedType, PreviewPhase, PreviewStatus};
use crate::engine::Context;
use crate::model::TypeSchema;
use crate::provisioner::{Offer, Purpose};
use crate::status::truncate::Truncator;
use crate::value::text::printable;
use crate::value::{Path, Shape};

const MOST_WITH_SETTINGS: usize = 25;
const MOST_SETTINGS: usize = 500;
const ALLOWANCE: usize = 700 << 10;

pub async fn describe(context: &Context, matching: &str) -> PreviewStatus {
    let asked =
        context.directory.admitted().flat_map(|offer| [(offer, Purpose::Resource), (offer, Purpose::Data)]);
    let lists = join_all(asked.map(async |(Offer { provisioner, .. }, purpose)| {
        (provisioner, purpose, provisioner.offered(&context.caller, purpose).await)
    }));
    let mut found = Vec::new();
    let mut missing = Vec::new();
    for (provisioner, purpose, names) in lists.await {
        match names {
            Ok(names) => found.extend(
                names
                    .into_iter()
                    .filter(|name| name.contains(matching))
                    .map(|name| (name, purpose, provisioner)),
            ),
            Err(error) => missing.push(format!(
                "Provisioner {} can't be asked: {}",
                provisioner.name,
                context.explain(&error)
            )),
        }
    }
    if found.iter().any(|(name, ..)| name == matching) {
        found.retain(|(name, ..)| name == matching);
    }
    found.sort_by(|a, b| (a.1, &a.0, &a.2.name).cmp(&(b.1, &b.0, &b.2.name)));
    found.dedup_by(|a, b| (a.1, &a.0, &a.2.name) == (b.1, &b.0, &b.2.name));
    let mut types = Vec::new();
    for (name, purpose, provisioner) in &found {
        let served = match name.parse() {
            Ok(type_name) if found.len() <= MOST_WITH_SETTINGS => {
                provisioner.serve(&context.caller, &type_name, *purpose).await.ok().flatten()
            }
            _ => None,
        };
        let settings = served.map(|served| settings(&served.schema));
        types.push(OfferedType {
            name: printable(name),
            provisioner: provisioner.name.clone(),
            is_data_source: *purpose == Purpose::Data,
            settings,
        });
    }
    let mut truncator = Truncator::default();
    let types = truncator.list(types, ALLOWANCE);
    missing.dedup();
    missing.truncate(10);
    missing.extend(truncator.has_cut.then(|| "The list is cut; name a part of the type.".to_owned()));
    let message = (!missing.is_empty()).then(|| missing.join(" "));
    PreviewStatus { phase: PreviewPhase::Succeeded, message, types, ..PreviewStatus::default() }
}

/// Breadth first, so that a cut leaves out only what lies deep.
fn settings(schema: &TypeSchema) -> Vec<OfferedSetting> {
    let mut all = vec![(Path::default(), &schema.settings, false)];
    let mut next = 0;
    while let Some((path, shape, _)) = all.get(next).cloned().filter(|_| all.len() < MOST_SETTINGS) {
        let (path, shape) =
            if shape.is_list_of_blocks() { (path.child(0), shape.item()) } else { (path, shape) };
        if let Shape::Map(fields) = shape {
            all.extend(
                fields
                    .named
                    .iter()
                    .map(|(key, it)| (path.child(key.as_str()), it, fields.required.contains(key))),
            );
        }
        next += 1;
    }
    all.sort_by(|a, b| a.0.cmp(&b.0));
    let setting = |(path, shape, required): &(Path, &Shape, bool)| {
        let path = path.to_string();
        let takes = schema.notes.get(&path).map_or_else(
            || shape.expectation().to_owned(),
            |note| format!("{}; {note}", shape.expectation()),
        );
        OfferedSetting { path, takes: printable(&takes), required: *required }
    };
    all.iter().skip(1).map(setting).collect()
}
