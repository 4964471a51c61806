//! From a Provisioner's spec and Secrets to its backend.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use k8s_openapi::api::authentication::v1::{TokenRequest, TokenRequestSpec};
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::Api;
use kube::api::PostParams;
use serde_json::{Value as Json, json};

use crate::api::{Identity, KeyRef, ProvisionerSpec, TerraformBackend, globs};
use crate::backends::terraform::{Package, Paths, Setup, Terraform, TokenSource};
use crate::backends::{Catalog, Http, Kubernetes, Postgres};
use crate::config::embedded;
use crate::expr::{Expr, Provided, Reference};
use crate::k8s::describe;
use crate::model::digest;
use crate::operator::Operator;
use crate::provisioner::{Backend, Limits};
use crate::value::Value;

/// The provider is started anew at half of this, and a running apply keeps the old one.
const TOKEN_LIFE: Duration = Duration::from_secs(4 * 3600);
const USUAL_MAX_AGE: Duration = Duration::from_secs(24 * 3600);

/// The Secrets that a spec names.
pub fn secret_names(spec: &ProvisionerSpec) -> BTreeSet<String> {
    let postgres = spec.postgres.iter().flat_map(|it| it.ca_secret_ref.iter().chain([&it.url_secret_ref]));
    let http = spec.http.iter().flat_map(|it| it.ca_secret_ref.iter().chain(&it.token_secret_ref));
    let registry = spec.terraform.iter().flat_map(|it| &it.token_secret_ref);
    let mut names: BTreeSet<_> = postgres.chain(http).chain(registry).map(|it| it.name.clone()).collect();
    let terraform = spec.terraform.iter().flat_map(|it| [it.config.json(), json!(it.env)]);
    let catalog = spec.catalog.values().flat_map(|it| [it.fixed.json(), it.initial.json()]);
    let anything = [Provided::IdentityToken, Provided::UniqueName, Provided::GeneratedPassword];
    for expr in terraform.chain(catalog).filter_map(|json| embedded(&json, &anything).ok()) {
        names.extend(expr.references().into_iter().filter_map(|(_, reference)| match reference {
            Reference::Secret { name, .. } => Some(name.clone()),
            _ => None,
        }));
    }
    names
}

pub struct Factory<'a> {
    pub operator: &'a Operator,
    /// By name; null for one that doesn't exist.
    pub secrets: &'a BTreeMap<String, Value>,
    /// The sensitive values that went into the backend.
    pub credentials: std::cell::RefCell<Vec<Value>>,
}

impl<'a> Factory<'a> {
    pub fn backend(&self, spec: &ProvisionerSpec, limits: Limits) -> Result<Arc<dyn Backend>, String> {
        let base: Arc<dyn Backend> = match (&spec.postgres, &spec.http, &spec.terraform, &spec.kubernetes) {
            (Some(postgres), None, None, None) => {
                let url = self.credential(&postgres.url_secret_ref)?;
                let backend =
                    Postgres::new(url, self.optional(postgres.ca_secret_ref.as_ref())?, limits.concurrency)?;
                self.credentials.borrow_mut().push(backend.credential());
                Arc::new(backend)
            }
            (None, Some(http), None, None) => {
                let token = http.token_secret_ref.as_ref().map(|it| self.credential(it)).transpose()?;
                Arc::new(Http::new(&http.url, token, self.optional(http.ca_secret_ref.as_ref())?)?)
            }
            (None, None, Some(terraform), None) => Arc::new(self.terraform(terraform)?),
            (None, None, None, Some(kubernetes)) => {
                let people = globs(&kubernetes.people())?;
                let cluster = &self.operator.cluster;
                Arc::new(Kubernetes::new(cluster.for_backends.clone(), cluster.watch_config.clone(), people))
            }
            _ => return Err("it must have exactly one backend".to_owned()),
        };
        if spec.catalog.is_empty() {
            return Ok(base);
        }
        let is_allowed = |it: &Reference| {
            matches!(
                it,
                Reference::Provided(_) | Reference::EnvironmentName | Reference::EnvironmentNamespace
            )
        };
        Ok(Arc::new(Catalog::new(base, &spec.catalog, &|expr| self.with_secrets(&expr, is_allowed))?))
    }

    fn terraform(&self, spec: &TerraformBackend) -> Result<Terraform, String> {
        let expr = |field: &str, json: &Json| {
            let is_allowed = |it: &Reference| spec.identity.is_some() && matches!(it, Reference::Provided(_));
            let expr = embedded(json, &[Provided::IdentityToken])
                .and_then(|expr| self.with_secrets(&expr, is_allowed));
            expr.map_err(|why| format!("in its {field}, {why}"))
        };
        let paths = |all: &[String]| all.iter().map(Into::into).collect();
        let setup = Setup {
            package: Package::new(&spec.source, &spec.version, &spec.sha256)?,
            download_token: match &spec.token_secret_ref {
                Some(reference) => Value::from(self.credential(reference)?).sensitive(),
                None => Value::Null,
            },
            config: Some(expr("config", &spec.config.json())?),
            env: expr("env", &json!(spec.env))?,
            identity: spec.identity.clone().map(|identity| self.tokens(identity)),
            paths: Paths { read: paths(&spec.paths.read), write: paths(&spec.paths.write) },
            site: None,
            max_age: spec.max_age.map_or(USUAL_MAX_AGE, Into::into),
        };
        // As written, so that rotating a Secret leaves waiting plans their ids.
        Ok(Terraform::new(
            &self.operator.providers,
            setup,
            &digest(&(&spec.config, &spec.env, &spec.identity)),
            globs(&spec.configurable)?,
        ))
    }

    fn tokens(&self, identity: Identity) -> TokenSource {
        let api = Api::<ServiceAccount>::namespaced(
            self.operator.cluster.requests.clone(),
            &self.operator.namespace,
        );
        Arc::new(move || {
            let (api, Identity { service_account_name: name, audience }) = (api.clone(), identity.clone());
            let request = async move {
                let spec = TokenRequestSpec {
                    audiences: vec![audience],
                    expiration_seconds: TOKEN_LIFE.as_secs().try_into().ok(),
                    bound_object_ref: None,
                };
                let answer = api
                    .create_token_request(
                        &name,
                        &PostParams::default(),
                        &TokenRequest { spec, ..TokenRequest::default() },
                    )
                    .await;
                let status = answer
                    .map_err(|error| format!("there is no token for its identity: {}", describe(&error)))?
                    .status;
                let status = status.ok_or("the API server gave no token for its identity")?;
                // The server may grant less time than was asked for.
                let life = status.expiration_timestamp.0.duration_since(jiff::Timestamp::now());
                Ok((status.token, life.try_into().unwrap_or(TOKEN_LIFE)))
            };
            request.boxed()
        })
    }

    /// Writes the Secrets' values in. Any other reference must be allowed.
    fn with_secrets(&self, expr: &Expr, is_allowed: impl Fn(&Reference) -> bool) -> Result<Expr, String> {
        let lookup = |reference: &Reference| match reference {
            Reference::Secret { name, key } => {
                Ok(Value::from(self.credential(&KeyRef { name: name.clone(), key: key.clone() })?)
                    .sensitive())
            }
            other if is_allowed(other) => Ok(Value::Unknown),
            other => Err(format!("{other} can't be used here")),
        };
        expr.references().into_iter().try_for_each(|(_, reference)| lookup(reference).map(drop))?;
        Ok(expr.bind(&lookup))
    }

    fn credential(&self, reference: &KeyRef) -> Result<&'a str, String> {
        self.text(reference)
            .inspect(|text| self.credentials.borrow_mut().push(Value::from(*text).sensitive()))
    }

    fn optional(&self, reference: Option<&KeyRef>) -> Result<Option<&'a str>, String> {
        reference.map(|reference| self.text(reference)).transpose()
    }

    /// Trimmed, since a Secret made from a file ends in a line break.
    fn text(&self, KeyRef { name, key }: &KeyRef) -> Result<&'a str, String> {
        let missing = || format!("there is no Secret {name} in namespace {}", self.operator.namespace);
        let secret = self.secrets.get(name).filter(|secret| !secret.is_null()).ok_or_else(missing)?;
        secret
            .field(key)
            .reveal_text()
            .map(str::trim)
            .ok_or_else(|| format!("the Secret {name} has no text under the key {key}"))
    }
}
