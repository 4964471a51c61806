//! A provider that has been started and configured.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::future::BoxFuture;
use prost::bytes::Bytes;
use tokio::time::{Instant, timeout};

use super::kind::{Kind, mirror, problems};
use super::package::Package;
use super::pool::Place;
use super::process::{Launch, Process};
use super::proto::{self, CAPABILITIES, Empty, Method, NamedSchema, Protocol};
use super::sandbox::{Paths, Readable};
use super::schema::Block;
use super::sources::Packages;
use super::wear::Wear;
use super::wire::Type;
use crate::expr::{Expr, Reference, Resolver};
use crate::model::{HoldsData, TypeSchema};
use crate::provisioner::{Error, Site};
use crate::value::{Path, Redactor, Shape, Value};

/// Providers switch features on by the version of their caller. This one has write-only attributes.
const TERRAFORM_VERSION: &str = "1.11.5";
const LONGEST_START: Duration = Duration::from_secs(120);

/// Gives a new token, and how long it lasts.
pub type TokenSource = Arc<dyn Fn() -> BoxFuture<'static, Result<(String, Duration), String>> + Send + Sync>;

/// What a Provisioner says of its provider. Only `identity.token` is still open in the expressions.
#[derive(Clone)]
pub struct Setup {
    pub package: Package,
    /// For downloading the package. It is sensitive.
    pub download_token: Value,
    /// Without one, the provider can only tell its types.
    pub config: Option<Expr>,
    pub env: Expr,
    pub identity: Option<TokenSource>,
    pub paths: Paths,
    /// An older process is renewed.
    pub max_age: Duration,
    /// The module's directory that it runs in, if it serves only that.
    pub site: Option<Arc<Site>>,
}

pub struct Session {
    pub process: Process,
    pub schemas: Arc<Schemas>,
    /// The secrets in its configuration.
    pub secrets: Redactor,
    pub wear: Wear,
    /// When its token was made, and how long that lasts.
    token_life: Option<(Instant, Duration)>,
    readable: Readable,
}

impl Session {
    /// `known` are the schemas that an earlier process has given.
    pub async fn open(
        setup: &Setup,
        packages: &Packages,
        known: Option<Arc<Schemas>>,
        place: impl Future<Output = Arc<Place>>,
    ) -> Result<Self, Error> {
        let message = |why: String| {
            format!(
                "the provider {} {} can't be started: {why}",
                setup.package.source(),
                setup.package.version
            )
        };
        let failed = |why: String| Error::transient(message(why));
        let program =
            packages.program(&setup.package, setup.download_token.reveal_text()).await.map_err(failed)?;
        let readable = setup.paths.readable_now();
        let place = place.await;
        let began = Instant::now();
        let (token, token_life) = match &setup.identity {
            Some(source) => source()
                .await
                .map(|(token, life)| (Value::Text(token).sensitive(), Some((began, life))))
                .map_err(failed)?,
            None => (Value::Null, None),
        };
        let mut secrets = vec![token.clone()];
        let open = async {
            let env = resolve(&setup.env, &Shape::map_of(Shape::Text), "env", &token)?;
            let env =
                env.entries().iter().map(|(name, value)| (name.clone(), value.reveal_as_text())).collect();
            let launch = Launch {
                program: &program,
                name: &setup.package.name,
                env,
                paths: setup.paths.clone(),
                site: setup.site.clone(),
                place: place.clone(),
            };
            let process = Process::start(launch).await.map_err(Error::transient)?;
            let schemas = match known.filter(|known| known.may_be_reused) {
                Some(known) => known,
                None => Arc::new(Schemas::fetch(&process, &setup.package).await?),
            };
            if let Some(config) = &setup.config {
                let config = resolve(config, &schemas.provider.shape(), "config", &token)?;
                secrets.push(schemas.provider.marked(&config));
                configure(&process, &schemas.provider, &config).await?;
            }
            Ok::<_, Error>((process, schemas))
        };
        let opened = timeout(LONGEST_START, open)
            .await
            .unwrap_or_else(|_| Err(Error::transient(format!("it gave no answer within {LONGEST_START:?}"))));
        let secrets = Redactor::of(&secrets);
        let (process, schemas) = opened.map_err(|error| match error {
            // Its answer can't be decoded, or it lacks a method.
            Error::Permanent(_) => Error::Permanent(message(error.message(&[&secrets]))),
            // A refused configuration may be a login that works next time.
            _ => failed(error.message(&[&secrets])),
        })?;
        place.has_started();
        Ok(Self { process, schemas, secrets, wear: Wear::new(began.elapsed()), token_life, readable })
    }

    /// Whether the process still answers, its token still holds, and it can read what its paths lead to.
    pub fn is_healthy(&self) -> bool {
        !self.process.is_lost()
            && self.token_life.is_none_or(|(made, life)| made.elapsed() < life)
            && self.readable.is_current()
    }

    pub fn needs_a_new_token(&self) -> bool {
        self.token_life.is_some_and(|(made, life)| made.elapsed() > life / 2)
    }
}

fn resolve(expr: &Expr, shape: &Shape, field: &str, token: &Value) -> Result<Value, Error> {
    let mut resolver = Resolver::default();
    let value = resolver.resolve(expr, shape, &Path::of([field]), &|_: &Reference| Ok(token.clone())).value;
    if resolver.problems.is_empty() { Ok(value) } else { Err(Error::Rejected(resolver.problems)) }
}

async fn configure(process: &Process, block: &Block, config: &Value) -> Result<(), Error> {
    let type_ = block.type_();
    let config = type_.encode(&type_.wire(&block.completed(config)));
    let validated: proto::ValidateProviderReply =
        process.call(Method::VALIDATE_PROVIDER, proto::ValidateProvider { config: config.clone() }).await?;
    problems(&validated.diagnostics)?;
    let request = proto::Configure {
        terraform_version: TERRAFORM_VERSION.to_owned(),
        config,
        capabilities: CAPABILITIES,
    };
    problems(&process.call::<_, proto::Verdict>(Method::CONFIGURE, request).await?.diagnostics)
}

type Lazy = (Bytes, OnceLock<Result<Arc<Kind>, Error>>);

/// All of a provider's types. They outlast its process.
pub struct Schemas {
    pub provider: Block,
    pub resources: BTreeMap<String, Lazy>,
    pub data_sources: BTreeMap<String, Lazy>,
    pub ephemerals: BTreeMap<String, Lazy>,
    pub functions: BTreeMap<String, proto::Function>,
    identities: BTreeMap<String, proto::IdentitySchema>,
    /// Null in the provider's own form, which is what a module without such a block sends.
    pub provider_meta: Option<proto::DynamicValue>,
    pub plans_deletes: bool,
    /// The provider works without being asked for them, which for a large one is most of its start.
    may_be_reused: bool,
    protocol: Protocol,
    writer: String,
}

impl Schemas {
    async fn fetch(process: &Process, package: &Package) -> Result<Self, Error> {
        let reply: proto::SchemaReply = process.call(Method::SCHEMA, Empty {}).await?;
        problems(&reply.diagnostics)?;
        let identities: Option<proto::IdentitySchemasReply> =
            process.try_call(Method::IDENTITY_SCHEMAS, Empty {}).await?;
        let lazy = |all: Vec<NamedSchema>| {
            all.into_iter().map(|it| (it.name, (it.schema, OnceLock::new()))).collect()
        };
        Ok(Self {
            provider: Block::decode(&reply.provider, process.protocol)?.0,
            resources: lazy(reply.resources),
            data_sources: lazy(reply.data_sources),
            ephemerals: lazy(reply.ephemerals),
            functions: reply.functions,
            identities: identities.map(|it| it.schemas).unwrap_or_default(),
            provider_meta: if reply.provider_meta.is_empty() {
                None
            } else {
                Type::Dynamic.encode(&Value::Null)
            },
            plans_deletes: reply.capabilities.as_ref().is_some_and(|it| it.plan_destroy),
            may_be_reused: reply.capabilities.is_some_and(|it| it.get_provider_schema_optional),
            protocol: process.protocol,
            writer: format!("{} {}", package.source(), package.version),
        })
    }

    /// `among` are the resources or the data sources.
    pub fn kind(&self, among: &BTreeMap<String, Lazy>, name: &str) -> Result<Option<Arc<Kind>>, Error> {
        among
            .get(name)
            .map(|(bytes, kind)| kind.get_or_init(|| self.decode(name, bytes).map(Arc::new)).clone())
            .transpose()
    }

    fn decode(&self, name: &str, bytes: &Bytes) -> Result<Kind, Error> {
        let (block, version) = Block::decode(bytes, self.protocol)?;
        let identity = |schema: &proto::IdentitySchema| {
            let fields = schema.attributes.iter().map(|it| Ok((it.name.clone(), Type::parse(&it.type_)?)));
            Ok::<_, Error>((Type::Object(fields.collect::<Result<_, Error>>()?), schema.version))
        };
        Ok(Kind {
            name: name.to_owned(),
            type_: block.type_(),
            schema: Arc::new(TypeSchema {
                settings: block.shape(),
                outputs: block.type_().shape(),
                holds_data: HoldsData::Maybe,
                deprecated: block
                    .0
                    .iter()
                    .filter(|(_, it)| it.deprecated)
                    .map(|(name, _)| name.clone())
                    .collect(),
                write_only: block.write_only_names(),
                mirror: mirror(&block),
                ..TypeSchema::default()
            }),
            identity: self.identities.get(name).map(identity).transpose()?,
            writer: self.writer.clone(),
            block,
            version,
        })
    }
}
