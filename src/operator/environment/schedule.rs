//! When an Environment's next reconcile is due.

use std::time::Duration;

use tokio::time::{Instant, sleep_until};

/// An object that never stops changing is read no more often than this.
const BETWEEN_ALARMS: Duration = Duration::from_millis(250);
/// Outputs can feed back into the file that makes them. After so many reconciles that were each followed
/// at once by a changed input, the next one waits.
const MOST_ECHOES: u32 = 20;
const ECHO: Duration = Duration::from_secs(1);
const BETWEEN_ECHOES: Duration = Duration::from_secs(10);
const FIRST_RETRY: Duration = Duration::from_secs(1);
pub const SLOWEST_RETRY: Duration = Duration::from_secs(60);

/// What a reconcile asks for.
pub enum Requeue {
    Now,
    After(Duration),
    /// After the interval, and also at this time.
    AfterAndAt(Duration, Instant),
    OnChange,
}

pub struct Schedule {
    /// Reconciles move to whole intervals from here, which spreads a fleet evenly.
    origin: Instant,
    /// How far into the interval, from 0 to 1.
    phase: f64,
    started: Instant,
    due: Option<Instant>,
    retry: Duration,
    echoes: u32,
    has_changed_inputs: bool,
}

impl Schedule {
    pub fn new(first: Instant, phase: f64) -> Self {
        let now = Instant::now();
        Self {
            origin: now,
            phase,
            started: now,
            due: Some(first),
            retry: FIRST_RETRY,
            echoes: 0,
            has_changed_inputs: false,
        }
    }

    /// Returns when the reconcile was due, if its time has come.
    pub fn start_reconcile(&mut self) -> Option<Instant> {
        let due = self.due.filter(|due| *due > self.started && *due <= Instant::now());
        self.started = Instant::now();
        self.due = None;
        self.has_changed_inputs = false;
        due
    }

    pub fn succeeded(&mut self, next: &Requeue) {
        self.retry = FIRST_RETRY;
        self.due = match *next {
            Requeue::Now => Some(self.started),
            // A reconcile that takes longer than its interval still leaves a pause.
            Requeue::After(interval) | Requeue::AfterAndAt(interval, _) => {
                Some((self.started + self.gap(interval)).max(Instant::now() + interval / 10))
            }
            Requeue::OnChange => None,
        };
        if let Requeue::AfterAndAt(_, time) = *next {
            self.also_at(time);
        }
    }

    /// From the start of this reconcile to its slot, but at least half of the interval.
    fn gap(&self, interval: Duration) -> Duration {
        let past_slot = (self.started - self.origin + interval.mul_f64(1.0 - self.phase)).as_nanos()
            % interval.as_nanos().max(1);
        (interval - Duration::from_nanos_u128(past_slot)).max(interval / 2)
    }

    pub fn also_at(&mut self, time: Instant) {
        self.due = self.due.into_iter().chain([time]).min();
    }

    pub fn failed(&mut self) {
        self.due = Some(Instant::now() + self.retry);
        self.retry = (self.retry * 2).min(SLOWEST_RETRY);
    }

    /// A backend has seen a real object change. A suspended Environment doesn't care.
    pub fn alarmed(&mut self) {
        if self.due.is_some() {
            self.no_later_than(BETWEEN_ALARMS);
        }
    }

    pub fn inputs_changed(&mut self) {
        if !std::mem::replace(&mut self.has_changed_inputs, true) {
            self.echoes = if self.started.elapsed() < ECHO { self.echoes.saturating_add(1) } else { 0 };
            self.no_later_than(if self.echoes < MOST_ECHOES { Duration::ZERO } else { BETWEEN_ECHOES });
        }
    }

    fn no_later_than(&mut self, after_start: Duration) {
        self.also_at(self.started + after_start);
    }

    pub async fn due(&self) {
        match self.due {
            Some(due) => sleep_until(due).await,
            None => std::future::pending().await,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE: Requeue = Requeue::After(Duration::from_secs(60));

    /// Milliseconds from the start of a reconcile to the next.
    async fn gap(schedule: &mut Schedule, reconcile: impl FnOnce(&mut Schedule)) -> u128 {
        schedule.start_reconcile();
        reconcile(schedule);
        schedule.due().await;
        schedule.started.elapsed().as_millis()
    }

    #[tokio::test(start_paused = true)]
    async fn failures_back_off_until_a_turn_succeeds() {
        let schedule = &mut Schedule::new(Instant::now(), 0.0);
        for seconds in [1, 2, 4, 8, 16, 32, 60, 60] {
            assert_eq!(gap(schedule, Schedule::failed).await, seconds * 1000);
        }
        assert_eq!(gap(schedule, |schedule| schedule.succeeded(&MINUTE)).await, 57_000);
        assert_eq!(gap(schedule, Schedule::failed).await, 1000);
    }

    #[tokio::test(start_paused = true)]
    async fn reconciles_move_to_their_slot_and_never_wait_longer_than_the_interval() {
        for (phase, gaps) in [(0.75, [45, 60, 60]), (0.25, [30, 45, 60])] {
            let schedule = &mut Schedule::new(Instant::now(), phase);
            for seconds in gaps {
                assert_eq!(gap(schedule, |schedule| schedule.succeeded(&MINUTE)).await, seconds * 1000);
            }
        }
    }

    #[tokio::test(start_paused = true)]
    async fn news_is_answered_at_once_unless_it_never_ends() {
        let schedule = &mut Schedule::new(Instant::now(), 0.0);
        let followed_by = |news: fn(&mut Schedule)| {
            move |schedule: &mut Schedule| {
                schedule.succeeded(&MINUTE);
                news(schedule);
            }
        };
        assert_eq!(gap(schedule, followed_by(Schedule::alarmed)).await, 250);
        for _ in 1..MOST_ECHOES {
            assert_eq!(gap(schedule, followed_by(Schedule::inputs_changed)).await, 0);
        }
        assert_eq!(gap(schedule, followed_by(Schedule::inputs_changed)).await, 10_000);
    }
}
