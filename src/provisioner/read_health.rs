//! Whether a backend that answers can also read anything.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::model::EnvironmentId;

const FAILURES_IN_A_ROW: u32 = 3;
/// An older refresh says nothing of the present.
const MEMORY: Duration = Duration::from_secs(3600);

#[derive(Default)]
pub struct ReadHealth(Mutex<State>);

#[derive(Default)]
struct State {
    /// The last Environment that could read something, unless it has failed since. While there is one, the
    /// failures may be the fault of another's settings or rights.
    witness: Option<(EnvironmentId, Instant)>,
    failures: u32,
    last_failure: Option<Instant>,
}

impl ReadHealth {
    /// For each refresh of an Environment that has resources here.
    pub fn note(&self, environment: &EnvironmentId, has_read_any: bool) {
        let state = &mut *self.0.lock();
        if has_read_any {
            *state = State { witness: Some((environment.clone(), Instant::now())), ..State::default() };
            return;
        }
        state.witness.take_if(|(witness, _)| witness == environment);
        state.failures = state.failures.saturating_add(1);
        state.last_failure = Some(Instant::now());
    }

    pub fn all_fail(&self) -> bool {
        let state = self.0.lock();
        let is_recent = |time: Instant| time.elapsed() < MEMORY;
        state.failures >= FAILURES_IN_A_ROW
            && state.last_failure.is_some_and(is_recent)
            && !state.witness.as_ref().is_some_and(|(_, time)| is_recent(*time))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn one_tenants_failures_dont_count_while_another_reads() {
        let health = ReadHealth::default();
        let [broken, sound] = ["broken", "sound"].map(|name| EnvironmentId::new(name, "test"));
        let after = |environment, outcomes: &[bool]| {
            outcomes.iter().for_each(|has_read| health.note(environment, *has_read));
            health.all_fail()
        };
        assert!(!after(&broken, &[false, false]) && after(&broken, &[false]));
        assert!(!after(&sound, &[true]) && !after(&broken, &[false; 10]));
        assert!(after(&sound, &[false]));
        tokio::time::advance(MEMORY).await;
        assert!(!health.all_fail());
    }
}
