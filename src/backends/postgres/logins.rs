//! Checking a password, and a user's privileges, by logging in.
//!
//! A limited administrator can't read password hashes, and never connects to a team's database. A login costs
//! a process at the server and a key derivation, so an idle check reuses a recent finding.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;
use tokio_postgres::Client;

use super::password::PasswordState;
use super::privileges::{self, Access, Standing};
use super::server::{LoginError, Server};
use crate::model::{Key, digest};
use crate::provisioner::{Call, Error};

/// A finding is reused only if the next check still comes within this time of its login.
const LIFETIME: Duration = Duration::from_secs(10 * 60);
const LIFETIME_OF_A_DOUBT: Duration = Duration::from_secs(2 * 60);
/// A check may begin this late without a login of its own. Otherwise that would fall just before the plan's.
const LATENESS: Duration = Duration::from_secs(3);

#[derive(Clone, Copy)]
pub struct Login<'a> {
    pub key: &'a Key,
    pub database: &'a str,
    pub role: &'a str,
    pub password: &'a str,
    /// The access that a user's privileges are compared with.
    pub inspect: Option<Access>,
}

#[derive(Clone, PartialEq)]
pub enum Verdict {
    Same,
    Changed,
    /// It could not be checked, for this reason.
    Unknown(String),
}

impl Verdict {
    /// Puts what is known into `state`, and returns a caveat for what isn't.
    pub fn enter(&self, state: &mut PasswordState) -> Option<String> {
        match self {
            Self::Same => state.is_changed = false,
            Self::Changed => state.is_changed = true,
            Self::Unknown(reason) => return Some(format!("its password could not be checked: {reason}")),
        }
        None
    }
}

#[derive(Clone)]
pub struct Finding {
    pub password: Verdict,
    /// None if it was not asked for, or the login was refused. An error if there was no answer.
    pub privileges: Result<Option<Standing>, Error>,
}

struct Recent {
    /// A digest of what was asked, since a finding says nothing about another password.
    question: String,
    until: Instant,
    finding: Finding,
}

#[derive(Default)]
pub struct Logins {
    recent: Mutex<HashMap<Key, Recent>>,
    /// A role that Joomiz made has logged in, so a pooler on the way does look such roles up.
    has_admitted_a_role: AtomicBool,
}

impl Logins {
    pub async fn check(&self, call: Call<'_>, server: &Server, login: Login<'_>) -> Finding {
        let question = digest(&(login.database, login.role, login.password, login.inspect));
        if let Some(interval) = call.caller.idle_interval
            && let Some(finding) = self.reuse(login.key, &question, interval)
        {
            return finding;
        }
        let (finding, lifetime) = match call.read(self.log_in(server, login)).await {
            Ok(answer) => answer,
            Err(error) => {
                let password = Verdict::Unknown(error.message(&[]));
                let lifetime =
                    if matches!(error, Error::Stopped) { Duration::ZERO } else { LIFETIME_OF_A_DOUBT };
                (Finding { password, privileges: Err(error) }, lifetime)
            }
        };
        self.remember(login.key, question, finding.clone(), lifetime);
        finding
    }

    /// For a role that has just been changed.
    pub fn forget(&self, key: &Key) {
        self.recent.lock().remove(key);
    }

    /// Whether a refusal shows that the role has another password.
    pub fn means_changed(&self, refusal: &LoginError) -> bool {
        match refusal {
            LoginError::WrongPassword => true,
            LoginError::UnknownToPooler => self.has_admitted_a_role.load(Ordering::Relaxed),
            _ => false,
        }
    }

    fn remember(&self, key: &Key, question: String, finding: Finding, lifetime: Duration) {
        let now = Instant::now();
        let mut recent = self.recent.lock();
        // Dropping the old ones only before the map would grow keeps a check's cost constant.
        if recent.len() == recent.capacity() {
            recent.retain(|_, it| it.until > now);
        }
        recent.insert(key.clone(), Recent { question, until: now + lifetime, finding });
    }

    fn reuse(&self, key: &Key, question: &str, interval: Duration) -> Option<Finding> {
        let recent = self.recent.lock();
        let recent = recent.get(key).filter(|it| it.question == question)?;
        let left = recent.until.saturating_duration_since(Instant::now());
        let lasts_until_the_next_check = left > interval.saturating_sub(LATENESS);
        lasts_until_the_next_check.then(|| recent.finding.clone())
    }

    /// Returns the finding, and its lifetime.
    async fn log_in(&self, server: &Server, login: Login<'_>) -> Result<(Finding, Duration), Error> {
        let Login { database, role, password, inspect, .. } = login;
        let look = async |client: &Client| match inspect {
            Some(access) => privileges::standing(client, access).await.map(Some),
            None => Ok(None),
        };
        let attempt = async {
            let is_asked = server.asks_for_password(database, role).await?;
            Ok((is_asked, server.as_role(database, role, password, look).await?))
        };
        let (password, privileges, lifetime) = match attempt.await {
            Ok((true, privileges)) => {
                self.has_admitted_a_role.store(true, Ordering::Relaxed);
                (Verdict::Same, privileges, LIFETIME)
            }
            Ok((false, privileges)) => {
                (Verdict::Unknown("the server lets Joomiz in without one".to_owned()), privileges, LIFETIME)
            }
            Err(LoginError::Failed(error)) => return Err(error),
            Err(refusal) if self.means_changed(&refusal) => (Verdict::Changed, None, LIFETIME),
            Err(refusal) => (Verdict::Unknown(refusal.reason()), None, LIFETIME_OF_A_DOUBT),
        };
        Ok((Finding { password, privileges: Ok(privileges) }, lifetime))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn logged_in(logins: &Logins, key: &Key) {
        let finding = Finding { password: Verdict::Same, privileges: Ok(None) };
        logins.remember(key, "old".to_owned(), finding, LIFETIME);
    }

    #[tokio::test(start_paused = true)]
    async fn a_finding_says_nothing_about_another_password() {
        let logins = Logins::default();
        let key = Key::random();
        logged_in(&logins, &key);
        assert!(logins.reuse(&key, "old", Duration::from_secs(60)).is_some());
        assert!(logins.reuse(&key, "new", Duration::from_secs(60)).is_none());
    }

    #[tokio::test(start_paused = true)]
    async fn the_last_check_within_ten_minutes_logs_in_again() {
        for (seconds, between_logins) in [(1, 600), (60, 600), (180, 540), (300, 600), (420, 420), (900, 900)]
        {
            let logins = Logins::default();
            let key = Key::random();
            let interval = Duration::from_secs(seconds);
            logged_in(&logins, &key);
            let started = Instant::now();
            tokio::time::advance(interval).await;
            while logins.reuse(&key, "old", interval).is_some() {
                tokio::time::advance(interval).await;
            }
            assert_eq!(started.elapsed().as_secs(), between_logins, "at an interval of {seconds} s");
        }
    }
}
