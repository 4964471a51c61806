//! Requests in the name of an Environment's service account.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use http::{Method, Request, header};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, APIResource, APIResourceList};
use kube::core::Status;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};

use super::address::{Address, Location, root};
use crate::api::FIELD_MANAGER;
use crate::k8s::is_transient;
use crate::provisioner::{Caller, Error};
use crate::value::text::with_causes;

const MISFITS: [&str; 2] = ["failed to create typed patch", "failed to convert"];

/// The API server's answer, if it gave a final one.
pub type Answer<T> = Result<Result<T, Box<Status>>, Error>;

#[derive(Clone, Copy, PartialEq)]
pub enum Run {
    Dry,
    Real,
}

impl Run {
    fn query(self) -> String {
        let dry = if self == Self::Dry { "&dryRun=All" } else { "" };
        format!("fieldManager={FIELD_MANAGER}&fieldValidation=Strict{dry}")
    }
}

pub fn refused(status: Box<Status>) -> Error {
    Error::Permanent(status.message)
}

fn undecodable() -> Error {
    Error::Permanent("the API server's answer can't be read".to_owned())
}

/// A lost answer may come on a retry. One that can't be decoded would only come again.
fn no_answer(error: kube::Error) -> Error {
    match error {
        kube::Error::SerdeError(_) | kube::Error::FromUtf8(_) => undecodable(),
        _ => Error::transient(format!("the API server can't be reached: {}", with_causes(&error))),
    }
}

pub fn user(caller: &Caller) -> String {
    format!("system:serviceaccount:{}:{}", caller.environment.namespace, caller.service_account)
}

pub struct Api {
    client: kube::Client,
    /// The kinds of each group version, as last discovered.
    kinds: Mutex<HashMap<String, Arc<Vec<APIResource>>>>,
}

impl Api {
    pub fn new(client: kube::Client) -> Self {
        Self { client, kinds: Mutex::default() }
    }

    pub async fn version(&self) -> Result<(), Error> {
        self.client.apiserver_version().await.map(drop).map_err(no_answer)
    }

    /// Without a `caller`, the request runs with the operator's own rights.
    async fn send<T: DeserializeOwned>(
        &self,
        caller: Option<&Caller>,
        method: Method,
        url: String,
        body: Option<&Json>,
    ) -> Answer<T> {
        let content_type = match body {
            Some(Json::Array(_)) => "application/json-patch+json",
            _ if method == Method::PATCH => "application/apply-patch+yaml",
            _ => "application/json",
        };
        let mut request =
            Request::builder().method(method).uri(url).header(header::CONTENT_TYPE, content_type);
        if let Some(caller) = caller {
            request = request.header("Impersonate-User", user(caller));
        }
        let request = request.body(body.map(|body| body.to_string().into_bytes()).unwrap_or_default());
        match self.client.request_text(request.map_err(|error| Error::Permanent(error.to_string()))?).await {
            Ok(text) => serde_json::from_str(&text).map(Ok).map_err(|_| undecodable()),
            // A manifest that doesn't fit its kind's schema is answered with a 500.
            Err(kube::Error::Api(status)) if MISFITS.iter().any(|it| status.message.contains(it)) => {
                Ok(Err(status))
            }
            Err(ref error @ kube::Error::Api(ref status)) if is_transient(error) => {
                let seconds = status.details.as_ref().map_or(0, |it| it.retry_after_seconds).max(1);
                let retry_after = (status.code == 429).then_some(Duration::from_secs(seconds.into()));
                Err(Error::Transient { message: status.message.clone(), retry_after })
            }
            Err(kube::Error::Api(status)) => Ok(Err(status)),
            Err(error) => Err(no_answer(error)),
        }
    }

    async fn found<T: DeserializeOwned>(
        &self,
        caller: Option<&Caller>,
        url: String,
    ) -> Result<Option<T>, Error> {
        match self.send(caller, Method::GET, url, None).await? {
            Err(status) if status.code == 404 => Ok(None),
            answer => answer.map(Some).map_err(refused),
        }
    }

    pub async fn discover(&self, api_version: &str) -> Result<Arc<Vec<APIResource>>, Error> {
        // Not impersonated: discovery is open to all, and must work while the account is being deleted.
        let list: Option<APIResourceList> = self.found(None, root(api_version)).await?;
        let kinds = list.into_iter().flat_map(|list| list.resources).filter(|it| !it.name.contains('/'));
        let kinds = Arc::new(kinds.collect::<Vec<_>>());
        let mut known = self.kinds.lock();
        match kinds.is_empty() {
            true => known.remove(api_version),
            false => known.insert(api_version.to_owned(), kinds.clone()),
        };
        Ok(kinds)
    }

    /// None if the kind is not served at the address's version.
    pub async fn locate(&self, address: &Address) -> Result<Option<Location>, Error> {
        let known = self.kinds.lock().get(&address.api_version).cloned();
        match known.and_then(|kinds| address.among(&kinds, &address.api_version)) {
            Some(location) => Ok(Some(location)),
            None => Ok(address.among(&self.discover(&address.api_version).await?, &address.api_version)),
        }
    }

    /// Where the object would be, and the object if it exists. None if no version serves its kind.
    /// If the address's version is no longer served, the group's other versions are tried.
    pub async fn get(
        &self,
        caller: &Caller,
        address: &Address,
    ) -> Result<Option<(Location, Option<Json>)>, Error> {
        if let Some(location) = self.locate(address).await? {
            match self.send(Some(caller), Method::GET, location.url(), None).await? {
                Ok(live) => return Ok(Some((location, Some(live)))),
                Err(status) if status.code != 404 => return Err(refused(status)),
                Err(status) if status.details.as_ref().is_some_and(|it| !it.name.is_empty()) => {
                    return Ok(Some((location, None)));
                }
                Err(_) => {}
            }
        }
        let group: Option<APIGroup> = match address.group() {
            "" => None,
            group => self.found(Some(caller), format!("/apis/{group}")).await?,
        };
        for version in group.into_iter().flat_map(|group| group.versions) {
            if let Some(location) =
                address.among(&self.discover(&version.group_version).await?, &version.group_version)
            {
                let live = self.found(Some(caller), location.url()).await?;
                return Ok(Some((location, live)));
            }
        }
        Ok(None)
    }

    pub async fn live(&self, caller: &Caller, address: &Address) -> Result<Option<Json>, Error> {
        Ok(self.get(caller, address).await?.and_then(|(_, live)| live))
    }

    pub async fn list(&self, caller: &Caller, location: &Location) -> Answer<Json> {
        self.send(Some(caller), Method::GET, location.collection_url(), None).await
    }

    /// A JSON patch.
    pub async fn patch(&self, caller: &Caller, location: &Location, patch: &Json, run: Run) -> Answer<Json> {
        self.send(Some(caller), Method::PATCH, format!("{}?{}", location.url(), run.query()), Some(patch))
            .await
    }

    /// A dry run of a create. It gets as far as "already exists" only if all else is in order.
    pub async fn try_create(&self, caller: &Caller, location: &Location, manifest: &Json) -> Answer<Json> {
        let url = format!("{}?dryRun=All&fieldValidation=Strict", location.collection_url());
        self.send(Some(caller), Method::POST, url, Some(manifest)).await
    }

    /// Server-side apply. It takes over fields that somebody has changed by hand.
    pub async fn apply(
        &self,
        caller: &Caller,
        location: &Location,
        manifest: &Json,
        run: Run,
    ) -> Answer<Json> {
        let url = format!("{}?force=true&{}", location.url(), run.query());
        self.send(Some(caller), Method::PATCH, url, Some(manifest)).await
    }

    pub async fn delete(&self, caller: &Caller, location: &Location, uid: &Json) -> Result<(), Error> {
        let options = json!({"propagationPolicy": "Background", "preconditions": {"uid": uid}});
        match self.send::<Json>(Some(caller), Method::DELETE, location.url(), Some(&options)).await? {
            Err(status) if !matches!(status.code, 404 | 409) => Err(refused(status)),
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use kube::client::Body;

    use super::*;

    #[tokio::test]
    async fn an_answer_that_cant_be_decoded_is_not_asked_for_again() {
        for body in [&b"<html>"[..], b"\xff"] {
            let answer = move |_: Request<Body>| async move {
                Ok::<_, Infallible>(http::Response::new(Body::from(body.to_vec())))
            };
            let api = Api::new(kube::Client::new(tower::service_fn(answer), "default"));
            assert!(matches!(api.version().await, Err(Error::Permanent(_))));
            assert!(matches!(api.discover("v1").await, Err(Error::Permanent(_))));
        }
    }
}
