//! Providers with settings from a file: one for each config that is in use.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use globset::GlobSet;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::pool::Pool;
use super::provider::Provider;
use super::session::Setup;
use crate::expr::{Expr, Reference, Resolver};
use crate::model::{Problem, digest};
use crate::provisioner::Error;
use crate::value::text::mention;
use crate::value::{Path, Revealed, Shape, Value, differences};

/// A provider that nobody has asked for since this long is let go of.
const UNUSED: Duration = Duration::from_secs(15 * 60);

pub struct Configurable {
    pool: Arc<Pool>,
    setup: Setup,
    /// Over the dotted paths of the settings that a file may set.
    allowed: GlobSet,
    /// It is never configured, since the Provisioner's own settings may be too few for that.
    pub describer: Arc<Provider>,
    /// By the digest of the file's settings, each with the time of its last use.
    providers: Mutex<HashMap<String, (Arc<Provider>, Instant)>>,
}

impl Configurable {
    pub fn new(pool: &Arc<Pool>, setup: Setup, allowed: GlobSet) -> Self {
        let describer = Provider::new(pool, Setup { config: None, ..setup.clone() });
        Self { pool: pool.clone(), setup, allowed, describer, providers: Mutex::default() }
    }

    /// Its process starts with its first call.
    pub fn provider(&self, configuration: &Value) -> Result<Arc<Provider>, Error> {
        let key = digest(&Revealed(configuration));
        if let Some((provider, used)) = self.providers.lock().get_mut(&key) {
            *used = Instant::now();
            return Ok(provider.clone());
        }
        let mut resolver = Resolver::default();
        refuse_others(&self.allowed, configuration, &Path::default(), &mut resolver.problems);
        let config = merged(self.setup.config.as_ref(), configuration);
        let schemas = self.describer.known_schemas();
        if let Some(schemas) = schemas.as_ref().filter(|_| resolver.problems.is_empty()) {
            resolver.resolve(&config, &schemas.provider.shape(), &Path::default(), &no_token);
        }
        if !resolver.problems.is_empty() {
            return Err(Error::Rejected(resolver.problems));
        }
        let provider = Provider::new(&self.pool, Setup { config: Some(config), ..self.setup.clone() });
        if let Some(schemas) = &schemas {
            provider.share_schemas(schemas);
        }
        Ok(self.providers.lock().entry(key).or_insert((provider, Instant::now())).0.clone())
    }

    pub fn drop_unused(&self) {
        self.providers.lock().retain(|_, (provider, used)| {
            provider.drop_unused();
            used.elapsed() < UNUSED
        });
    }
}

/// What `given` has beyond the Provisioner's `own` settings. A secret of those is never compared, since the outcome
/// would tell of it.
pub fn without_repeats(own: Option<&Expr>, given: &Value, shape: &Shape) -> Value {
    fn beyond(own: &Value, given: &Value, shape: &Shape) -> Value {
        let typed = Resolver::default().resolve(&Expr::of(given), shape, &Path::default(), &no_token).value;
        let is_open = !own.holds_sensitive() && own.is_known() && typed.is_known();
        match (given, own) {
            _ if is_open && !own.is_null() && differences(own, &typed, shape).is_empty() => Value::Null,
            (Value::Map(map), Value::Map(_) | Value::List(_)) if own.items().len() <= 1 => {
                let (own, shape) = own.items().first().map_or((own, shape), |block| (block, shape.item()));
                let rest = map.iter().map(|(key, it)| (key, beyond(own.field(key), it, shape.field(key))));
                Some(Value::map(rest.filter(|(_, it)| !it.is_null())))
                    .filter(|it| !it.is_empty())
                    .unwrap_or_default()
            }
            _ => given.clone(),
        }
    }
    let own = own.map(|it| Resolver::default().resolve(it, shape, &Path::default(), &no_token).value);
    beyond(&own.unwrap_or_default(), given, shape)
}

fn no_token(_: &Reference) -> Result<Value, String> {
    Ok(Value::Unknown)
}

/// Only a plain map is merged key by key. Any other value takes a setting's place whole, so all of that must be allowed.
pub fn refuse_others(allowed: &GlobSet, value: &Value, path: &Path, problems: &mut Vec<Problem>) {
    let keys: Vec<_> = (0..path.len()).filter_map(|at| path.key(at)).collect();
    let name = keys.join(".");
    match value {
        _ if !path.is_empty() && allowed.is_match(&name) => {}
        Value::Map(map) if !map.is_empty() => {
            for (key, inner) in map {
                refuse_others(allowed, inner, &path.child(key.as_str()), problems);
            }
        }
        _ if problems.len() < 20 => {
            let message =
                format!("the Provisioner doesn't list {} in terraform.configurable", mention(&name));
            problems.push(Problem { in_key: true, ..Problem::new(path.clone(), message) });
        }
        _ => {}
    }
}

/// The Provisioner's own settings, with those of a file over them.
fn merged(own: Option<&Expr>, given: &Value) -> Expr {
    let Value::Map(entries) = given else { return Expr::of(given) };
    let mut map = match own {
        Some(Expr::Map(map)) => map.clone(),
        // A block may be written as a list of one.
        Some(Expr::List(blocks)) if blocks.len() == 1 => return merged(blocks.first(), given),
        _ => BTreeMap::new(),
    };
    for (key, value) in entries {
        let value = merged(map.get(key), value);
        map.insert(key.clone(), value);
    }
    Expr::Map(map)
}

#[cfg(test)]
mod tests {
    use globset::Glob;

    use super::*;
    use crate::value::value;

    #[test]
    fn a_file_sets_only_what_is_listed_and_keeps_the_rest() {
        let allowed = GlobSet::new(["region", "role.arn", "tags"].map(|it| Glob::new(it).unwrap())).unwrap();
        let refused = |given: Value| {
            let mut problems = Vec::new();
            refuse_others(&allowed, &given, &Path::default(), &mut problems);
            problems.iter().map(|it| it.path.to_string()).collect::<Vec<_>>()
        };
        assert_eq!(refused(value!({"region": "a", "role": {"arn": "b"}, "tags": {"team": ["c"]}})), [""; 0]);
        assert_eq!(refused(value!({"endpoint": "a", "role": {"policy": null}})), ["endpoint", "role.policy"]);
        for whole in [value!([{"arn": "b"}]), value!({"arn": "b"}).sensitive(), value!({}), Value::Unknown] {
            assert_eq!(refused(Value::map([("role", whole)])), ["role"]);
        }

        let own = Expr::of(&value!({"key": "k", "region": "a", "role": [{"arn": "a", "policy": "p"}]}));
        assert_eq!(
            merged(Some(&own), &value!({"region": "b", "role": {"arn": "b"}})),
            Expr::of(&value!({"key": "k", "region": "b", "role": {"arn": "b", "policy": "p"}}))
        );
    }
}
