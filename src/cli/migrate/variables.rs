//! The values of a root module's variables, from the files that Terraform would read.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::root::Root;
use crate::cli::{Error, local};
use crate::expr::to_setting;
use crate::lang::{self, Evaluator};
use crate::value::text::listed;
use crate::value::{Shape, Value};

/// A later file's value takes the place of an earlier one's.
pub fn read(
    root: &Root,
    named: &[PathBuf],
    notes: &mut Vec<String>,
) -> Result<BTreeMap<String, Value>, Error> {
    let mut automatic = root.dir.read_dir()?.map(|it| Ok(it?.path())).collect::<std::io::Result<Vec<_>>>()?;
    automatic.retain(|path| {
        [".auto.tfvars", ".auto.tfvars.json"].iter().any(|it| path.to_string_lossy().ends_with(it))
    });
    automatic.sort();
    let usual = ["terraform.tfvars", "terraform.tfvars.json"].map(|name| root.dir.join(name));
    let mut values = BTreeMap::new();
    for path in usual.iter().filter(|it| it.exists()).chain(&automatic).chain(named) {
        values.extend(read_file(path)?);
    }
    let is_declared =
        |name: &String| root.module.declarations.vars.as_ref().is_some_and(|it| it.contains_key(name));
    let strays: Vec<_> = values.extract_if(.., |name, _| !is_declared(name)).map(|(name, _)| name).collect();
    if !strays.is_empty() && root.module.written.errors.is_empty() {
        notes.push(format!("the code declares no variable {}, so that is left out", listed(&strays, 10)));
    }
    Ok(values)
}

/// An error names only its line, since that may hold a secret.
fn read_file(path: &Path) -> Result<BTreeMap<String, Value>, Error> {
    let text = local::read(path)?;
    let text = text.trim_start_matches('\u{feff}');
    let invalid =
        |line: usize| format!("{}:{line}: this is not a variable with a plain value", path.display());
    if path.extension().is_some_and(|it| it == "json") {
        let values: serde_json::Map<_, _> =
            serde_json::from_str(text).map_err(|error| invalid(error.line()))?;
        return Ok(values.into_iter().map(|(name, it)| (name, it.into())).collect());
    }
    let at = |offset: usize| {
        invalid(text.as_bytes()[..offset.min(text.len())].split(|byte| *byte == b'\n').count())
    };
    let body = lang::parse_body(text, 0).map_err(|error| at(error.at))?;
    if let Some(block) = body.blocks.first() {
        return Err(at(block.at).into());
    }
    let mut evaluator = Evaluator::default();
    let values = body.attributes.iter().map(|it| {
        let value =
            evaluator.evaluate(&it.value, Default::default()).ok().filter(lang::Value::is_wholly_known);
        let value = value.and_then(|value| to_setting(&value, &Shape::Any).ok());
        Ok((it.name.to_string(), value.ok_or_else(|| at(it.at))?))
    });
    values.collect()
}
