//! The Environments as one watch shows them, and how well the page is in touch with the cluster.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures::TryStreamExt;
use kube::Api;
use kube::api::ListParams;
use kube::runtime::watcher::{self, Event, watcher};
use parking_lot::{RwLock, RwLockReadGuard};
use tokio::time::sleep;

use super::row::Row;
use crate::api::EnvironmentObject;
use crate::client::{self, Error, Operators, Remote};
use crate::model::EnvironmentId;

const BETWEEN_CHECKS: Duration = Duration::from_secs(3);
/// A watch is begun anew this often, so that a dead connection or a revoked role shows.
const WATCH_SECONDS: u32 = 15;
const FIRST_PAUSE: Duration = Duration::from_secs(1);
/// A kubeconfig may run a program at each attempt, which may open a window.
const LONGEST_PAUSE: Duration = Duration::from_secs(15);

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Link {
    #[default]
    Loading,
    Live,
    LoginExpired,
    Forbidden(String),
    NotInstalled,
    Lost(String),
}

impl From<Error> for Link {
    fn from(error: Error) -> Self {
        match error.downcast_ref() {
            Some(kube::Error::Auth(_)) => Self::LoginExpired,
            Some(kube::Error::Service(cause)) if cause.is::<kube::client::AuthError>() => Self::LoginExpired,
            Some(kube::Error::Api(status)) if status.code == 401 => Self::LoginExpired,
            Some(kube::Error::Api(status)) if status.code == 403 => Self::Forbidden(status.message.clone()),
            Some(kube::Error::Api(status)) if status.code == 404 => Self::NotInstalled,
            _ => Self::Lost(client::message(&error)),
        }
    }
}

pub struct Seen {
    pub row: Arc<Row>,
    /// Why its status may be out of date.
    pub stale: Option<String>,
}

#[derive(Default)]
pub struct State {
    /// While the link is down, they stay as last seen.
    pub environments: BTreeMap<EnvironmentId, Seen>,
    pub link: Link,
    pub user: String,
    /// None if it has all.
    pub namespace: Option<String>,
    pub lacks_an_operator: bool,
    /// Goes up with every change.
    pub version: u64,
}

pub struct Live {
    state: RwLock<State>,
    remote: RwLock<Remote>,
}

impl Live {
    pub fn new(remote: Remote) -> Self {
        Self { state: RwLock::default(), remote: RwLock::new(remote) }
    }

    pub fn read(&self) -> RwLockReadGuard<'_, State> {
        self.state.read()
    }

    pub fn remote(&self, namespace: &str) -> Remote {
        self.remote.read().within(namespace)
    }

    fn change(&self, edit: impl FnOnce(&mut State)) {
        let state = &mut *self.state.write();
        edit(state);
        state.version += 1;
    }

    pub async fn follow(
        &self,
        keeps_to_the_namespace: bool,
        reconnect: impl AsyncFn() -> Result<Remote, Error>,
    ) -> Infallible {
        let mut pause = FIRST_PAUSE;
        loop {
            let remote = self.remote.read().clone();
            let result = tokio::select! {
                result = self.watch(&remote, keeps_to_the_namespace) => result,
                Err(error) = self.keep_checking(&remote) => Err(error),
            };
            let Err(error) = result else { continue };
            let link = Link::from(error);
            pause = if self.read().link == link { (pause * 2).min(LONGEST_PAUSE) } else { FIRST_PAUSE };
            self.change(|state| state.link = link.clone());
            sleep(pause).await;
            if link == Link::LoginExpired
                && let Ok(remote) = reconnect().await
            {
                *self.remote.write() = remote;
            }
        }
    }

    /// Returns without an error if it only has to list anew.
    async fn watch(&self, remote: &Remote, keeps_to_the_namespace: bool) -> Result<(), Error> {
        let user = remote.user().await?;
        let all = Api::<EnvironmentObject>::all(remote.cluster.watches.clone());
        let is_forbidden =
            |error: kube::Error| matches!(error, kube::Error::Api(status) if status.code == 403);
        let has_one = keeps_to_the_namespace
            || all.list(&ListParams::default().limit(1)).await.is_err_and(is_forbidden);
        let api =
            if has_one { Api::namespaced(remote.cluster.watches.clone(), &remote.namespace) } else { all };
        self.change(|state| {
            state.user = user;
            state.namespace = has_one.then(|| remote.namespace.clone());
        });
        let mut events = std::pin::pin!(watcher(api, watcher::Config::default().timeout(WATCH_SECONDS)));
        let mut listed = Vec::new();
        loop {
            match events.try_next().await {
                Ok(Some(Event::Init)) => listed.clear(),
                Ok(Some(Event::InitApply(object))) => listed.push(Row::new(object)),
                Ok(Some(Event::InitDone)) => self.change(|state| {
                    let mut earlier = std::mem::take(&mut state.environments);
                    for row in listed.drain(..) {
                        let stale = earlier.remove(&row.id).and_then(|it| it.stale);
                        state.environments.insert(row.id.clone(), Seen { row: Arc::new(row), stale });
                    }
                    state.link = Link::Live;
                }),
                Ok(Some(Event::Apply(object))) => {
                    let row = Arc::new(Row::new(object));
                    self.change(|state| {
                        state
                            .environments
                            .entry(row.id.clone())
                            .or_insert(Seen { row: row.clone(), stale: None })
                            .row = row.clone();
                    });
                }
                Ok(Some(Event::Delete(object))) => {
                    self.change(|state| _ = state.environments.remove(&object.id()))
                }
                Ok(None) => return Ok(()),
                Err(watcher::Error::WatchError(status)) if status.code == 410 => return Ok(()),
                Err(
                    watcher::Error::InitialListFailed(error)
                    | watcher::Error::WatchStartFailed(error)
                    | watcher::Error::WatchFailed(error),
                ) => {
                    return Err(error.into());
                }
                Err(other) => return Err(other.into()),
            }
        }
    }

    /// A watch that is silent doesn't tell of an expired login, a dead connection or an operator that has gone.
    async fn keep_checking(&self, remote: &Remote) -> Result<Infallible, Error> {
        loop {
            while self.read().link != Link::Live {
                sleep(Duration::from_millis(50)).await;
            }
            let rows: Vec<_> = self.read().environments.values().map(|it| it.row.clone()).collect();
            let mut operators = Operators::default();
            let mut news = Vec::new();
            for row in rows {
                let stale = operators.staleness(remote, &row.object).await;
                if self.read().environments.get(&row.id).is_some_and(|it| it.stale != stale) {
                    news.push((row.id.clone(), stale));
                }
            }
            if !news.is_empty() || self.read().lacks_an_operator != operators.has_missed_one() {
                self.change(|state| {
                    state.lacks_an_operator = operators.has_missed_one();
                    for (id, stale) in news {
                        state.environments.entry(id).and_modify(|it| it.stale = stale);
                    }
                });
            }
            sleep(BETWEEN_CHECKS).await;
            remote.user().await?;
        }
    }
}
