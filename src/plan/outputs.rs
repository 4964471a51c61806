//! References to resources, and what the outputs Secret holds.

use std::collections::BTreeMap;

use crate::config::part_of;
use crate::expr::{Reference, Resolver, Scope};
use crate::model::Object;
use crate::record::Record;
use crate::value::text::is_name;
use crate::value::{Path, Shape, Value};

/// The value that `reference` means within a resource.
pub fn lookup_in(config: &Value, object: &Object, reference: &Reference) -> Result<Value, String> {
    match reference {
        Reference::Output { path, .. } => part_of(&object.outputs, path, reference),
        Reference::Setting { path, .. } => match config.get(path).filter(|value| !value.is_null()) {
            Some(written) => Ok(written),
            None => part_of(&object.settings, path, reference),
        },
        _ => Ok(Value::Unknown),
    }
}

/// Resolves references to resources as they are recorded.
pub struct RecordScope<'a>(pub &'a Record);

impl Scope for RecordScope<'_> {
    fn lookup(&self, reference: &Reference) -> Result<Value, String> {
        if let Reference::Output { resource, path } = reference
            && let Some(outputs) = self.0.data.get(resource)
        {
            return part_of(outputs, path, reference);
        }
        match reference.resource().and_then(|id| self.0.resources.get(id)) {
            Some(entry) => lookup_in(&entry.intended.config, &entry.object, reference),
            None => Ok(Value::Unknown),
        }
    }
}

/// What the outputs Secret holds: the file's outputs, and each sensitive output as `<id>.<output>`.
pub fn outputs_secret_values(record: &Record) -> BTreeMap<String, Value> {
    let mut values = BTreeMap::new();
    for (id, entry) in record.resources.iter().filter(|(_, entry)| entry.intended.traits.publishes_secrets) {
        let outputs = entry.object.outputs.entries().iter();
        let secrets =
            outputs.filter(|(name, value)| is_name(name) && name.len() <= 100 && value.holds_sensitive());
        values.extend(secrets.map(|(name, value)| (format!("{}.{name}", id.in_a_secret()), value.clone())));
    }
    let mut resolver = Resolver::default();
    for (name, expr) in &record.outputs {
        let value = resolver.resolve(expr, &Shape::Text, &Path::default(), &RecordScope(record)).value;
        if value.is_known() && !value.is_null() {
            values.insert(name.clone(), value);
        }
    }
    values
}
