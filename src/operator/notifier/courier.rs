//! Delivers one Notifier's queue, and keeps its status.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use backon::{ConstantBuilder, Retryable};
use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::Secret;
use kube::{Api, ResourceExt};
use tokio::time::{Instant, sleep, sleep_until};

use super::Object;
use super::chat::Digest;
use super::endpoint::{Endpoint, Failure};
use super::queue::Queue;
use super::webhook::{self, Signer};
use crate::api::KeyRef;
use crate::api::notifier::{NotifierSpec, Receiver};
use crate::k8s::cache::Cached;
use crate::k8s::{describe, is_transient};
use crate::model::ambient;
use crate::operator::secrets::secret_values;
use crate::operator::{Operator, ready};
use crate::status::conditions::Statement;
use crate::value::text::{count, printable};

/// A fleet finds one cause over a whole interval. So a chat message waits for a lull, but not for ever.
const LULL: Duration = Duration::from_secs(10);
const LONGEST_GATHERING: Duration = Duration::from_secs(120);
const MOST_IN_A_MESSAGE: usize = 20_000;
const PARCELS_IN_A_ROUND: usize = 200;
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(600);
const BETWEEN_STOCKTAKINGS: Duration = Duration::from_secs(3600);

/// The `queue` is an error if the spec is invalid.
pub async fn run(operator: Arc<Operator>, mut object: Object, queue: Result<Arc<Queue>, String>) {
    let api = Api::namespaced(operator.cluster.requests.clone(), &object.namespace().unwrap_or_default());
    let (spec, queue) = match object.spec.clone().and_then(|spec| Ok((spec, queue?))) {
        Ok(both) => both,
        Err(why) => {
            let statement =
                Statement::no("InvalidSpec", format!("It hears of nothing, since {}.", printable(&why)));
            while ready::report(&operator, &api, &mut object, statement.clone())
                .await
                .is_err_and(|it| is_transient(&it))
            {
                sleep(LONGEST_PAUSE).await;
            }
            return;
        }
    };
    let mut courier = Courier::new(&operator, &object, spec, queue.clone());
    let mut pause = FIRST_PAUSE;
    loop {
        let result = courier.deliver_some().await;
        let lost = match queue.lost.load(Ordering::Relaxed) {
            0 => String::new(),
            lost => format!(
                " {} were dropped, since the queue was full or they had waited for three days.",
                count(lost, "notification")
            ),
        };
        let statement = match &result {
            Ok(_) => Some(Statement::yes("InForce", format!("Its events are sent.{lost}"))),
            Err(Trouble::Spec(why)) => {
                Some(Statement::no("InvalidSpec", format!("Its events wait, since {why}.{lost}")))
            }
            Err(Trouble::Receiver(it)) => {
                Some(Statement::no("DeliveryFailing", format!("Its events wait, since {}.{lost}", it.why)))
            }
            Err(Trouble::Api(_)) => None,
        };
        let reported = match statement {
            Some(statement) => ready::report(&operator, &api, &mut object, statement).await,
            None => Ok(()),
        };
        let wait = match result.and_then(|progress| Ok(reported.map(|()| progress)?)) {
            Ok(progress) => {
                pause = FIRST_PAUSE;
                if progress == Progress::Empty {
                    queue.wake.notified().await;
                }
                continue;
            }
            Err(Trouble::Spec(_)) => BETWEEN_STOCKTAKINGS,
            Err(Trouble::Receiver(failure)) => pause.max(failure.retry_after.min(LONGEST_RETRY_AFTER)),
            Err(Trouble::Api(error)) => {
                tracing::warn!(notifier = object.name_any(), "its events wait: {}", describe(&error));
                pause
            }
        };
        _ = tokio::time::timeout(wait, courier.secrets_change()).await;
        pause = (pause * 2).min(LONGEST_PAUSE);
    }
}

#[derive(PartialEq)]
enum Progress {
    Empty,
    /// There may be more.
    Some,
}

enum Trouble {
    Spec(String),
    Receiver(Failure),
    Api(kube::Error),
}

impl From<kube::Error> for Trouble {
    fn from(error: kube::Error) -> Self {
        Self::Api(error)
    }
}

struct Courier<'a> {
    operator: &'a Operator,
    spec: NotifierSpec,
    is_a_tenants: bool,
    queue: Arc<Queue>,
    url: Cached<Secret>,
    key: Option<Cached<Secret>>,
    next_stocktaking: Instant,
}

/// The text under the key, and the Secret's `ca.crt`.
async fn read(
    cached: &mut Cached<Secret>,
    KeyRef { name, key }: &KeyRef,
) -> Result<(String, Option<String>), Trouble> {
    let secret = cached
        .get()
        .await?
        .map(secret_values)
        .ok_or_else(|| Trouble::Spec(format!("there is no Secret {name}")))?;
    let text = |key: &str| secret.field(key).reveal_text().map(str::to_owned);
    Ok((
        text(key).ok_or_else(|| Trouble::Spec(format!("the Secret {name} has no text under {key}")))?,
        text("ca.crt"),
    ))
}

impl<'a> Courier<'a> {
    fn new(operator: &'a Operator, object: &Object, spec: NotifierSpec, queue: Arc<Queue>) -> Self {
        let namespace = object.namespace().unwrap_or_default();
        let track = |reference: &KeyRef| {
            operator.secrets.track(
                Api::namespaced(operator.cluster.requests.clone(), &namespace),
                &reference.name,
                &queue.wake,
            )
        };
        Self {
            url: track(&spec.url_secret_ref),
            key: spec.signing_secret_ref.as_ref().map(track),
            is_a_tenants: namespace != operator.namespace,
            next_stocktaking: Instant::now(),
            operator,
            spec,
            queue,
        }
    }

    fn has_changed_secrets(&self) -> bool {
        self.url.has_changed() || self.key.as_ref().is_some_and(Cached::has_changed)
    }

    async fn secrets_change(&self) {
        while !self.has_changed_secrets() {
            self.queue.wake.notified().await;
        }
    }

    async fn deliver_some(&mut self) -> Result<Progress, Trouble> {
        if self.next_stocktaking <= Instant::now() {
            self.queue.take_stock().await?;
            self.next_stocktaking = Instant::now() + BETWEEN_STOCKTAKINGS;
        }
        let (url, ca) = read(&mut self.url, &self.spec.url_secret_ref).await?;
        let hosts = self.is_a_tenants.then_some(&self.operator.notifiers.hosts[..]);
        let endpoint = Endpoint::new(&url, ca.as_deref(), hosts).map_err(Trouble::Spec)?;
        match (self.spec.receiver, self.key.as_mut().zip(self.spec.signing_secret_ref.as_ref())) {
            (Receiver::Slack, _) => self.to_a_chat(&endpoint, Digest::for_slack).await,
            (Receiver::Teams, _) => self.to_a_chat(&endpoint, Digest::for_teams).await,
            (Receiver::Webhook, Some((cached, reference))) => {
                let signer = Signer::new(&read(cached, reference).await?.0).map_err(Trouble::Spec)?;
                self.to_a_webhook(&endpoint, &signer).await
            }
            (Receiver::Webhook, None) => Err(Trouble::Spec("it has no signingSecretRef".to_owned())),
        }
    }

    /// In order, so none goes before one that has failed.
    async fn to_a_webhook(&self, endpoint: &Endpoint, signer: &Signer) -> Result<Progress, Trouble> {
        let parcels: Vec<_> = self.queue.parcels().take(PARCELS_IN_A_ROUND).try_collect().await?;
        for parcel in &parcels {
            // The old URL or key may have leaked.
            if self.has_changed_secrets() {
                return Ok(Progress::Some);
            }
            for message in &parcel.messages {
                let body = webhook::cloud_event(message);
                let headers = signer.headers(&message.id, ambient::now(), &body);
                endpoint.post(webhook::CONTENT_TYPE, &headers, body).await.map_err(Trouble::Receiver)?;
            }
            self.queue.remove(&parcel.name).await?;
        }
        // A push since the list has left a wake-up behind, so there is no need to list again.
        Ok(if parcels.len() < PARCELS_IN_A_ROUND { Progress::Empty } else { Progress::Some })
    }

    async fn to_a_chat(
        &self,
        endpoint: &Endpoint,
        payload: fn(&Digest) -> String,
    ) -> Result<Progress, Trouble> {
        if self.queue.parcels().try_next().await?.is_none() {
            return Ok(Progress::Empty);
        }
        let latest = Instant::now() + LONGEST_GATHERING;
        let lull = || (*self.queue.last_push.lock() + LULL).min(latest);
        while Instant::now() < lull() {
            sleep_until(lull()).await;
        }
        let mut digest = Digest::default();
        let mut names = Vec::new();
        let mut parcels = self.queue.parcels().take(MOST_IN_A_MESSAGE);
        while let Some(parcel) = parcels.try_next().await? {
            parcel.messages.into_iter().for_each(|message| digest.add(message));
            names.push(parcel.name);
        }
        if !digest.is_empty() {
            endpoint.post("application/json", &[], payload(&digest)).await.map_err(Trouble::Receiver)?;
        }
        // A parcel that stayed would be told again.
        for name in &names {
            let remove = || self.queue.remove(name);
            remove
                .retry(ConstantBuilder::new().with_delay(FIRST_PAUSE).without_max_times())
                .when(is_transient)
                .await?;
        }
        Ok(Progress::Some)
    }
}
