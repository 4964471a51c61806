//! Calls that change nothing, and so can be made again.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use tokio::time::{Instant, timeout};

use super::access::Access;
use super::provider::Provider;
use super::session::Session;
use super::wear::{CallId, MOST_REMEMBERED_CALLS, Renewal};
use crate::model::ResourceId;
use crate::provisioner::{Call, Desired, Error, Found, Recorded};
use crate::value::Value;

const NO_ROOM: &str = "the provider can't start while others are busy; the operator needs a higher --max-providers or --provider-memory";

#[derive(Clone, Copy, Hash)]
pub enum Purpose {
    Read,
    Plan,
}

#[derive(Clone, Copy)]
pub struct Question<'a> {
    pub purpose: Purpose,
    pub id: &'a ResourceId,
    pub type_name: &'a str,
    /// Its secrets are taken out of any error.
    pub config: &'a Value,
}

impl<'a> Question<'a> {
    pub fn about(Desired { id, type_name, config, .. }: Desired<'a>, purpose: Purpose) -> Self {
        Self { purpose, id, type_name, config }
    }

    fn call_id(self, call: Call<'_>) -> CallId {
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        CallId(hasher.hash_one((&call.caller.environment, self.id, self.purpose)))
    }
}

impl Provider {
    /// Some providers take a refused login for an object that is gone. So only a fresh process is believed in that.
    pub async fn read(&self, call: Call<'_>, resource: Recorded<'_>) -> Result<Option<Found>, Error> {
        let Recorded { id, type_name, config, .. } = resource;
        let question = Question { purpose: Purpose::Read, id, type_name, config };
        let id = question.call_id(call);
        let read =
            || {
                self.ask(call, question, |access| async move {
                    Ok((access.read(resource).await?, access.session))
                })
            };
        let (mut found, session) = read().await?;
        let mut is_sure = session.wear.is_fresh();
        if found.is_none() && !is_sure && !self.absent.lock().contains(&id) {
            let doubted = Instant::now();
            self.replace_in_time(call, session, Renewal::Absence).await;
            if let Some(error) = self.failure() {
                return Err(error);
            }
            let session;
            (found, session) = read().await?;
            is_sure = session.wear.is_fresh() || session.wear.age() <= doubted.elapsed();
        }
        let mut absent = self.absent.lock();
        if found.is_some() {
            absent.remove(&id);
        } else if is_sure {
            if absent.len() >= MOST_REMEMBERED_CALLS {
                absent.clear();
            }
            absent.insert(id);
        }
        Ok(found)
    }

    /// Returns false if the caller can wait no longer.
    async fn replace_in_time(&self, call: Call<'_>, session: Arc<Session>, reason: Renewal) -> bool {
        let replaced = timeout(call.budget.limits.read_timeout, self.replace(session, reason));
        matches!(call.caller.stop.run_until_cancelled(replaced).await, Some(Ok(())))
    }

    /// Runs calls that change nothing. If they fail twice and the process may be at fault, as when its login has
    /// expired, a new one gets them.
    pub async fn ask<T, F>(
        &self,
        call: Call<'_>,
        question: Question<'_>,
        work: impl Fn(Access) -> F,
    ) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let id = question.call_id(call);
        let attempt = || self.ask_once(call, question, id, &work);
        let (answer, failed) = attempt().await;
        let Some(suspect) = failed.filter(|session| self.note_failure(session, id)) else { return answer };
        // Each attempt may take the whole readTimeout, so one without an answer is not repeated.
        if !matches!(answer, Err(Error::Permanent(_))) {
            self.renew(&suspect, Renewal::Errors);
            return answer;
        }
        // Holding it would keep the process from making way for its successor.
        let first = Arc::downgrade(&suspect);
        drop(suspect);
        let (answer, failed) = attempt().await;
        let Some(failed) = failed.filter(|session| Arc::as_ptr(session) == first.as_ptr()) else {
            return answer;
        };
        if !self.replace_in_time(call, failed, Renewal::Errors).await {
            return answer;
        }
        attempt().await.0.inspect(|_| self.note_cure())
    }

    /// The calls together count as one request of the budget. With an error comes the session that gave it, unless
    /// the settings are at fault.
    async fn ask_once<T, F>(
        &self,
        call: Call<'_>,
        question: Question<'_>,
        id: CallId,
        work: impl Fn(Access) -> F,
    ) -> (Result<T, Error>, Option<Arc<Session>>)
    where
        F: Future<Output = Result<T, Error>>,
    {
        let mut asked = None;
        let request = async {
            let (session, _read) = self.session_for_read().await?;
            let access = Access::new(asked.insert(session).clone(), question.id, question.type_name)?;
            work(access.clone()).await.map_err(|error| call.abridged(access.scrub(error, question.config)))
        };
        let answer = call.read(request).await.map_err(|error| match error {
            Error::Transient { .. } if asked.is_none() && self.waits_for_room() => Error::transient(NO_ROOM),
            other => other,
        });
        if let (Ok(_), Some(session)) = (&answer, &asked) {
            session.wear.note_success(id);
        }
        let has_failed = matches!(answer, Err(Error::Permanent(_) | Error::Transient { .. }));
        (answer, asked.filter(|_| has_failed))
    }
}
