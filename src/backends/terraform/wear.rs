//! The signs that a provider's process should make way for a new one.
//!
//! Providers are written to run for one plan. Many keep some memory from every call, and some log in only once.

use std::collections::HashSet;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// What a process takes within its first calls is its warm size.
const WARM_UP_CALLS: u64 = 200;
const CALLS_BETWEEN_LOOKS: u64 = 16;
const BETWEEN_LOOKS: Duration = Duration::from_secs(1);
const FAILURES_IN_A_ROW: u32 = 3;
/// Renewals after errors may take a tenth of a provider's time, and no more.
const LIFE_FOR_A_START: u32 = 10;
/// No login is shorter than this.
const FRESH: Duration = Duration::from_secs(5);
pub const MOST_REMEMBERED_CALLS: usize = 200_000;

/// Why a process is replaced.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Renewal {
    Memory,
    Age,
    Errors,
    /// To make sure that an object is gone.
    Absence,
}

impl Renewal {
    pub const ALL: [Self; 4] = [Self::Memory, Self::Age, Self::Errors, Self::Absence];

    pub fn name(self) -> &'static str {
        match self {
            Self::Memory => "memory",
            Self::Age => "age",
            Self::Errors => "errors",
            Self::Absence => "absence",
        }
    }
}

/// A process's memory, in bytes.
#[derive(Clone, Copy, Default)]
pub struct Footprint {
    pub resident: u64,
    /// Without the pages of its program, which processes share and the kernel can drop.
    pub own: u64,
}

impl Footprint {
    pub fn of(process: u32) -> Option<Self> {
        let statm = std::fs::read_to_string(format!("/proc/{process}/statm")).ok()?;
        let mut pages = statm.split(' ').skip(1).map(str::parse::<u64>);
        let resident = pages.next()?.ok()?;
        let of_files = pages.next()?.ok()?;
        let page = u64::try_from(rustix::param::page_size()).ok()?;
        Some(Self { resident: resident * page, own: resident.saturating_sub(of_files) * page })
    }

    pub fn max(self, other: Self) -> Self {
        Self { resident: self.resident.max(other.resident), own: self.own.max(other.own) }
    }

    /// By half. With its successor beside it, the operator then stays under twice its own warm size.
    pub fn has_outgrown(self, warm: Self) -> bool {
        self.resident > warm.resident + warm.resident / 2
    }

    /// By enough to be worth a start, when memory is short.
    pub fn has_grown_from(self, warm: Self) -> bool {
        self.own > warm.own + warm.own / 4
    }
}

/// Tells one call that is made again and again, such as the read of one resource, from the others.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct CallId(pub u64);

pub struct Wear {
    started: Instant,
    start_took: Duration,
    state: Mutex<State>,
}

struct State {
    calls: u64,
    last_look: Option<Instant>,
    succeeded: HashSet<CallId>,
    failures_in_a_row: u32,
}

#[derive(PartialEq)]
pub enum Stage {
    WarmingUp,
    Warm,
}

impl Wear {
    pub fn new(start_took: Duration) -> Self {
        let state = State { calls: 0, last_look: None, succeeded: HashSet::new(), failures_in_a_row: 0 };
        Self { started: Instant::now(), start_took, state: Mutex::new(state) }
    }

    pub fn age(&self) -> Duration {
        self.started.elapsed()
    }

    /// Whether a new process would be no better, or not worth its start.
    pub fn is_fresh(&self) -> bool {
        self.age() < FRESH.max(LIFE_FOR_A_START * self.start_took)
    }

    /// Counts a call. Returns the stage if it is time to look at the process's memory.
    pub fn count_call(&self) -> Option<Stage> {
        let state = &mut *self.state.lock();
        state.calls += 1;
        let is_due = state.calls.is_multiple_of(CALLS_BETWEEN_LOOKS)
            || state.last_look.is_none_or(|last| last.elapsed() >= BETWEEN_LOOKS);
        if !is_due {
            return None;
        }
        state.last_look = Some(Instant::now());
        Some(if state.calls <= WARM_UP_CALLS { Stage::WarmingUp } else { Stage::Warm })
    }

    pub fn note_success(&self, call: CallId) {
        let state = &mut *self.state.lock();
        state.failures_in_a_row = 0;
        if state.succeeded.len() < MOST_REMEMBERED_CALLS {
            state.succeeded.insert(call);
        }
    }

    /// Returns whether the process may be at fault: it has answered this very call before, or all its calls
    /// fail and it is older than `patience`. So a resource that no process can read starts few new ones.
    pub fn note_failure(&self, call: CallId, patience: Duration) -> bool {
        let state = &mut *self.state.lock();
        state.failures_in_a_row = state.failures_in_a_row.saturating_add(1);
        if self.age() < LIFE_FOR_A_START * self.start_took {
            return false;
        }
        state.succeeded.remove(&call)
            || state.failures_in_a_row >= FAILURES_IN_A_ROW && self.age() >= patience
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_process_is_suspected_when_what_worked_fails_or_all_does() {
        let patience = Duration::from_secs(60);
        let wear = Wear::new(Duration::from_secs(1));
        let [sound, broken] = [CallId(1), CallId(2)];
        wear.note_success(sound);
        assert!(!wear.note_failure(sound, patience), "it has only just started");

        tokio::time::advance(patience / 2).await;
        assert!((0..5).all(|_| !wear.note_failure(broken, patience)));
        assert!(wear.note_failure(sound, patience) && !wear.note_failure(sound, patience));

        tokio::time::advance(patience).await;
        wear.note_success(sound);
        assert_eq!([(); 3].map(|()| wear.note_failure(broken, patience)), [false, false, true]);
    }
}
