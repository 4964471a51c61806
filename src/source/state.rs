//! A Terraform state from S3, GCS, Azure or a web server. It is only ever read, and never locked.
//!
//! A store gets the login of its AllowedSource or none. The operator's own identity in a cloud is never looked for,
//! since any tenant with an allowed URL would then read with it.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use futures::TryStreamExt;
use object_store::aws::{AmazonS3Builder, AwsCredential};
use object_store::azure::{AzureConfigKey, AzureCredential, MicrosoftAzureBuilder};
use object_store::client::{HttpClient, HttpConnector, HttpError, HttpRequest, HttpResponse, HttpService};
use object_store::gcp::{GcpCredential, GoogleCloudStorageBuilder};
use object_store::path::Path;
use object_store::{ClientOptions, GetOptions, ObjectStore, RetryConfig, StaticCredentialProvider};
use parking_lot::Mutex;
use reqwest::{StatusCode, Url};

use super::archive::{digest_of, download};
use super::room::SMALL;
use super::web::{Trust, Web, client, refusal};
use super::{Download, Error, Room, blocking};
use crate::lang::Folder;
use crate::model::check_url;
use crate::tfstate::{MOST_MIB, StateUrl, gzipped};
use crate::value::text::with_causes;

/// The one file of what is fetched.
pub const STATE_FILE: &str = "state";

/// The keys of an AllowedSource's Secret that are for a store, as their SDKs spell them.
pub const STORE_KEYS: [&str; 14] = [
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "AWS_REGION",
    "AWS_ENDPOINT_URL",
    "GOOGLE_CREDENTIALS",
    "GOOGLE_ENDPOINT",
    "ARM_STORAGE_ACCOUNT",
    "ARM_ACCESS_KEY",
    "ARM_SAS_TOKEN",
    "ARM_TENANT_ID",
    "ARM_CLIENT_ID",
    "ARM_CLIENT_SECRET",
    "ARM_ENDPOINT",
];

type Settings = BTreeMap<&'static str, String>;

/// The marker is the server's ETag.
pub async fn fetch(
    url: &StateUrl,
    trust: &Trust,
    known: &str,
    room: &Room,
) -> Result<Option<Download>, Error> {
    let fetched = match url.scheme() {
        "http" | "https" => {
            download(&Web::new((**url).clone(), trust, room)?, url, MOST_MIB << 20, known).await?
        }
        _ => from_a_store(url, trust, known, room).await?,
    };
    let Some((bytes, marker)) = fetched else { return Ok(None) };
    let revision = digest_of(&bytes);
    let folder = blocking(room, || Ok(Folder::from_iter([(STATE_FILE, gzipped(bytes))]))).await?;
    Ok(Some(Download { marker, ..Download::new(folder, revision) }))
}

async fn from_a_store(
    url: &Url,
    trust: &Trust,
    known: &str,
    room: &Room,
) -> Result<Option<(Vec<u8>, String)>, Error> {
    let link = Link {
        client: client(trust.ca.as_deref(), reqwest::redirect::Policy::none())?,
        failure: Arc::default(),
    };
    let store = store(url, &trust.store, link.clone())?;
    // The library's own messages quote addresses with their signatures, and answers with the id of the key.
    let failure = |_| Error::from(link.failure.lock().take().unwrap_or("its store can't be read".to_owned()));
    let path = Path::from_url_path(url.path()).map_err(|_| "its path is no key of a store")?;
    let options = GetOptions {
        if_none_match: Some(known.to_owned()).filter(|it| !it.is_empty()),
        ..Default::default()
    };
    let object = match store.get_opts(&path, options).await {
        Err(object_store::Error::NotModified { .. }) => return Ok(None),
        answer => answer.map_err(failure)?,
    };
    if object.meta.size > (MOST_MIB << 20) as u64 {
        return Err(format!("it is larger than the limit of {MOST_MIB} MiB").into());
    }
    if object.meta.size > SMALL as u64 {
        room.claim().await;
    }
    let marker = object.meta.e_tag.clone().unwrap_or_default();
    let chunks: Vec<_> = object.into_stream().try_collect().await.map_err(failure)?;
    Ok(Some((chunks.concat(), marker)))
}

fn store(url: &Url, settings: &Settings, link: Link) -> Result<Box<dyn ObjectStore>, Error> {
    let bucket = url.host_str().unwrap_or_default();
    for key in ["AWS_ENDPOINT_URL", "GOOGLE_ENDPOINT", "ARM_ENDPOINT"]
        .into_iter()
        .filter(|it| settings.contains_key(it))
    {
        let endpoint = Url::parse(&settings[key]).ok().filter(|it| it.scheme().starts_with("http"));
        check_url(&endpoint.ok_or(format!("the AllowedSource's {key} is no https:// address"))?)?;
    }
    // The cache of sources tries again by itself.
    let retry = RetryConfig { max_retries: 0, ..RetryConfig::default() };
    let store = match url.scheme() {
        "s3" => s3(bucket, settings)
            .with_retry(retry)
            .with_http_connector(link)
            .build()
            .map(|it| Box::new(it) as _),
        "gs" => gcs(bucket, settings)
            .with_retry(retry)
            .with_http_connector(link)
            .build()
            .map(|it| Box::new(it) as _),
        _ => azure(bucket, settings)?
            .with_retry(retry)
            .with_http_connector(link)
            .build()
            .map(|it| Box::new(it) as _),
    };
    store.map_err(|_| "the login in the AllowedSource's Secret is malformed".into())
}

fn s3(bucket: &str, settings: &Settings) -> AmazonS3Builder {
    let get = |key| settings.get(key).cloned();
    let login = AwsCredential {
        key_id: get("AWS_ACCESS_KEY_ID").unwrap_or_default(),
        secret_key: get("AWS_SECRET_ACCESS_KEY").unwrap_or_default(),
        token: get("AWS_SESSION_TOKEN"),
    };
    let builder = AmazonS3Builder::new()
        .with_bucket_name(bucket)
        .with_region(get("AWS_REGION").unwrap_or("us-east-1".to_owned()))
        .with_skip_signature(login.key_id.is_empty())
        .with_credentials(Arc::new(StaticCredentialProvider::new(login)));
    match get("AWS_ENDPOINT_URL") {
        Some(endpoint) => builder.with_endpoint(endpoint),
        None => builder,
    }
}

fn gcs(bucket: &str, settings: &Settings) -> GoogleCloudStorageBuilder {
    let endpoint = settings.get("GOOGLE_ENDPOINT").map_or("https://storage.googleapis.com", String::as_str);
    let builder = GoogleCloudStorageBuilder::new().with_bucket_name(bucket).with_base_url(endpoint);
    match settings.get("GOOGLE_CREDENTIALS") {
        Some(key) => builder.with_service_account_key(key),
        None => {
            let nobody = StaticCredentialProvider::new(GcpCredential { bearer: String::new() });
            builder.with_skip_signature(true).with_credentials(Arc::new(nobody))
        }
    }
}

fn azure(container: &str, settings: &Settings) -> Result<MicrosoftAzureBuilder, Error> {
    let account =
        settings.get("ARM_STORAGE_ACCOUNT").ok_or("the AllowedSource's Secret has no ARM_STORAGE_ACCOUNT")?;
    let endpoint =
        settings.get("ARM_ENDPOINT").cloned().unwrap_or(format!("https://{account}.blob.core.windows.net"));
    let builder = MicrosoftAzureBuilder::new()
        .with_container_name(container)
        .with_account(account)
        .with_endpoint(endpoint);
    let keys = ["ARM_ACCESS_KEY", "ARM_SAS_TOKEN", "ARM_CLIENT_ID", "ARM_CLIENT_SECRET", "ARM_TENANT_ID"];
    Ok(match keys.map(|key| settings.get(key)) {
        [Some(key), ..] => builder.with_access_key(key),
        [_, Some(token), ..] => builder.with_config(AzureConfigKey::SasKey, token),
        [.., Some(id), Some(secret), Some(tenant)] => {
            builder.with_client_secret_authorization(id, secret, tenant)
        }
        _ => {
            let nobody = StaticCredentialProvider::new(AzureCredential::SASToken(Vec::new()));
            builder.with_skip_signature(true).with_credentials(Arc::new(nobody))
        }
    })
}

/// Sends a store's requests as the operator sends all others, and keeps the cause of a failure in safe words.
#[derive(Clone, Debug)]
struct Link {
    client: reqwest::Client,
    failure: Arc<Mutex<Option<String>>>,
}

impl HttpConnector for Link {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.clone()))
    }
}

#[async_trait]
impl HttpService for Link {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let host = request.uri().host().unwrap_or_default().to_owned();
        let answer = self.client.call(request).await;
        *self.failure.lock() = match answer.as_ref().map(HttpResponse::status) {
            Ok(status) if status.is_success() => None,
            Ok(StatusCode::MOVED_PERMANENTLY) => {
                Some(format!("{host} has the bucket in another region than AWS_REGION"))
            }
            Ok(status) => Some(refusal(&host, status)),
            Err(error) => Some(format!("{host} gives no answer: {}", with_causes(error))),
        };
        answer
    }
}
