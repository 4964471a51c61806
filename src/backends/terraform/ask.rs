//! Calls that change nothing, and so can be made again.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use tokio::time::timeout;

use super::access::Access;
use super::provider::Provider;
use super::session::Session;
use super::wear::{CallId, Renewal};
use crate::model::ResourceId;
use crate::provisioner::{Call, Desired, Error};
use crate::value::Value;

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
}

impl Provider {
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
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        let id = CallId(hasher.hash_one((&call.caller.environment, question.id, question.purpose)));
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
        let replaced = timeout(call.budget.limits.read_timeout, self.replace(failed, Renewal::Errors));
        if !matches!(call.caller.stop.run_until_cancelled(replaced).await, Some(Ok(()))) {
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
        let answer = call.read(request).await;
        if let (Ok(_), Some(session)) = (&answer, &asked) {
            session.wear.note_success(id);
        }
        let has_failed = matches!(answer, Err(Error::Permanent(_) | Error::Transient { .. }));
        (answer, asked.filter(|_| has_failed))
    }
}
