//! Dependencies that a file doesn't write, since one object names another.

use std::collections::{BTreeMap, HashMap};

use super::serving::Serving;
use crate::config::{File, Inputs};
use crate::expr::Resolver;
use crate::model::Graph;
use crate::value::Path;

/// What each resource needs of the others, beyond what it already depends on.
pub fn implied(file: &File, inputs: &Inputs, serving: &Serving<'_>) -> Graph {
    let mut resolver = Resolver::default();
    let mut providers = HashMap::new();
    let mut needs = BTreeMap::new();
    for (id, resource) in &file.resources {
        let Some(served) = serving.served(id) else { continue };
        let mut config =
            || resolver.resolve(&resource.settings, &served.schema.settings, &Path::default(), inputs).value;
        let namespace = &inputs.environment.namespace;
        let Some(links) = served.backend.links(namespace, resource.type_name.name(), &mut config) else {
            continue;
        };
        let target = &served.binding.target;
        providers.extend(links.provides.map(|name| ((target, name), id)));
        needs.insert(id, (target, links.needs));
    }
    let mut implied = Graph::new();
    for (id, (target, names)) in needs {
        for other in names.into_iter().filter_map(|name| providers.get(&(target, name)).copied()) {
            if other != id && !file.resources[id].depends_on.contains(other) {
                implied.entry(id.clone()).or_default().insert(other.clone());
            }
        }
    }
    implied
}
