use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

const BETWEEN_ENTRIES: Duration = Duration::from_micros(2500);

/// Spaces out the reconciles of a fleet that falls due all at once, since each one under way holds memory.
#[derive(Default)]
pub struct StartupLimiter(Mutex<Option<Instant>>);

impl StartupLimiter {
    pub fn next(&self) -> Instant {
        let mut last = self.0.lock();
        let next = last.map_or_else(Instant::now, |last| Instant::now().max(last + BETWEEN_ENTRIES));
        *last.insert(next)
    }
}
