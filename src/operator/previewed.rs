//! The plans that Previews have shown, each in a Secret of the operator's namespace, where no pipeline can write.

use std::collections::BTreeMap;
use std::io::{BufReader, BufWriter};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{ListParams, ObjectMeta, PostParams};
use kube::core::PartialObjectMeta;
use kube::{Api, ResourceExt};

use super::Operator;
use crate::api::Approvable;
use crate::k8s::pages;
use crate::model::{EnvironmentId, PreviewId, ambient};
use crate::plan::Plan;
use crate::plan::previewed::{Comparison, Previewed};
use crate::status::history::time;
use crate::value::Revealed;

const LIFE: SignedDuration = SignedDuration::from_hours(7 * 24);
/// A Preview of the same plan gives the same id, while that has this long to live.
const LEAST_LIFE_LEFT: SignedDuration = SignedDuration::from_hours(24);
const LARGEST: usize = 900 << 10;
/// Past these, the oldest of a namespace make way.
const MOST_OF_A_NAMESPACE: usize = 1000;
const MOST_BYTES_OF_A_NAMESPACE: usize = 32 << 20;

const PREFIX: &str = "previewed-";
const TYPE: &str = "joomiz.io/previewed";
const KEY: &str = "plan";
/// A label, with the namespace of the Preview.
const NAMESPACE: &str = "joomiz.io/previewed";
const OWNER: &str = "joomiz.io/owner";
const CONTENT: &str = "joomiz.io/content";
const EXPIRES: &str = "joomiz.io/expires";
const BYTES: &str = "joomiz.io/bytes";

/// Whose an id is. A namespace that is made again doesn't inherit any.
pub struct Owner<'a> {
    pub environment: &'a EnvironmentId,
    pub namespace_uid: &'a str,
}

impl Owner<'_> {
    fn name(&self) -> String {
        format!("{} {}", self.environment, self.namespace_uid)
    }
}

fn secrets(operator: &Operator) -> Api<Secret> {
    Api::namespaced(operator.cluster.requests.clone(), &operator.namespace)
}

fn annotation<'a>(metadata: &'a ObjectMeta, key: &str) -> &'a str {
    metadata.annotations.as_ref().and_then(|all| all.get(key)).map_or("", String::as_str)
}

fn expiry(metadata: &ObjectMeta) -> Timestamp {
    annotation(metadata, EXPIRES).parse().unwrap_or_default()
}

fn encode(previewed: &Previewed) -> Vec<u8> {
    let write = || -> std::io::Result<_> {
        let mut json = BufWriter::new(GzEncoder::new(Vec::new(), Compression::default()));
        serde_json::to_writer(&mut json, &Revealed(previewed))?;
        json.into_inner()?.finish()
    };
    write().expect("a plan has text keys, and memory takes every write")
}

fn decode(bytes: &[u8]) -> Option<Previewed> {
    let mut json = serde_json::Deserializer::from_reader(BufReader::new(GzDecoder::new(bytes)));
    json.disable_recursion_limit();
    serde::Deserialize::deserialize(&mut json).ok()
}

/// What is to be kept of a plan.
pub struct Packed {
    bytes: Vec<u8>,
    /// Equal for two plans if one id can stand for both.
    content: String,
}

impl Packed {
    /// None if the plan is too large. After `last_apply`, the same plan gets another id.
    pub fn new(plan: &Plan, last_apply: &str) -> Option<Self> {
        let bytes = Some(encode(&Previewed::of(plan))).filter(|it| it.len() <= LARGEST)?;
        Some(Self { bytes, content: format!("{} {last_apply} {}", plan.revision, plan.digest()) })
    }
}

pub async fn keep(operator: &Operator, owner: &Owner<'_>, packed: Packed) -> Result<Approvable, kube::Error> {
    let api = secrets(operator);
    let namespace = &*owner.environment.namespace;
    let content = operator.sealer.seal(&owner.name(), &packed.content);
    // From the API server's cache, since its store would read every record for this.
    let params = ListParams::default().labels(&format!("{NAMESPACE}={namespace}")).match_any();
    let mut kept: Vec<_> =
        api.list_metadata(&params).await?.items.into_iter().map(|it| it.metadata).collect();
    kept.sort_by_key(|it| std::cmp::Reverse(expiry(it)));
    let now = ambient::now();
    let same =
        kept.iter().find(|it| annotation(it, CONTENT) == content && expiry(it) > now + LEAST_LIFE_LEFT);
    if let Some(same) = same
        && let Some(id) = same.name.as_deref().and_then(|name| name.strip_prefix(PREFIX))
    {
        return Ok(Approvable { id: id.to_owned(), expires: time(expiry(same)) });
    }
    let mut bytes = packed.bytes.len();
    for (number, old) in (2..).zip(&kept) {
        bytes += annotation(old, BYTES).parse().unwrap_or(0);
        if number > MOST_OF_A_NAMESPACE || bytes > MOST_BYTES_OF_A_NAMESPACE {
            pages::delete(&api, old.name.as_deref().unwrap_or_default()).await?;
        }
    }
    let approvable = Approvable { id: PreviewId::random().to_string(), expires: time(now + LIFE) };
    let annotations = [
        (OWNER, owner.name()),
        (CONTENT, content),
        (EXPIRES, approvable.expires.0.to_string()),
        (BYTES, packed.bytes.len().to_string()),
    ];
    let secret = Secret {
        metadata: ObjectMeta {
            name: Some(format!("{PREFIX}{}", approvable.id)),
            labels: Some(BTreeMap::from([(NAMESPACE.to_owned(), namespace.to_owned())])),
            annotations: Some(annotations.into_iter().map(|(key, it)| (key.to_owned(), it)).collect()),
            ..ObjectMeta::default()
        },
        type_: Some(TYPE.to_owned()),
        immutable: Some(true),
        data: Some(BTreeMap::from([(KEY.to_owned(), ByteString(packed.bytes))])),
        ..Secret::default()
    };
    api.create(&PostParams::default(), &secret).await?;
    Ok(approvable)
}

/// The plan that the id stands for, or why it stands for none.
pub async fn find(
    operator: &Operator,
    owner: &Owner<'_>,
    id: &PreviewId,
) -> Result<Result<Previewed, Comparison>, kube::Error> {
    let found = secrets(operator).get_opt(&format!("{PREFIX}{id}")).await?;
    Ok(match found.filter(|it| annotation(&it.metadata, OWNER) == owner.name()) {
        Some(secret) if expiry(&secret.metadata) <= ambient::now() => Err(Comparison::Expired),
        found => found.and_then(|it| decode(&it.data?.get(KEY)?.0)).ok_or(Comparison::Unknown),
    })
}

/// The record forgets an id after ten applies, and with a destroy.
pub async fn use_up(operator: &Operator, id: &str) -> Result<(), kube::Error> {
    pages::delete(&secrets(operator), &format!("{PREFIX}{id}")).await
}

pub async fn sweep(operator: &Operator) -> Result<(), kube::Error> {
    let api =
        Api::<PartialObjectMeta<Secret>>::namespaced(operator.cluster.requests.clone(), &operator.namespace);
    let kept = api.list(&ListParams::default().labels(NAMESPACE).match_any()).await?;
    for secret in kept.iter().filter(|it| expiry(&it.metadata) <= ambient::now()) {
        pages::delete(&secrets(operator), &secret.name_any()).await?;
    }
    Ok(())
}
