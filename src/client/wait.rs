use std::time::Duration;

use tokio::time::{Instant, sleep};

const LONGEST_PAUSE: Duration = Duration::from_millis(500);

/// Paces a loop that polls: its pauses grow, and it has a deadline.
pub struct Wait {
    timeout: Duration,
    deadline: Instant,
    pause: Duration,
}

impl Wait {
    pub fn start(timeout: Duration) -> Self {
        Self { timeout, deadline: Instant::now() + timeout, pause: Duration::from_millis(20) }
    }

    pub async fn pause(&mut self) {
        sleep(self.pause).await;
        self.pause = (self.pause * 3 / 2).min(LONGEST_PAUSE);
    }

    /// Pauses, or fails if the deadline has passed. The error names the `obstacle` if one is known, and
    /// otherwise says that no operator has answered.
    pub async fn or_give_up(&mut self, obstacle: Option<String>) -> Result<(), String> {
        if Instant::now() >= self.deadline {
            let timeout = self.timeout;
            return Err(match obstacle {
                Some(why) => format!("gave up after {timeout:?}: {why}"),
                None => format!(
                    "no operator answered within {timeout:?}; check that one is running, or raise --timeout"
                ),
            });
        }
        self.pause().await;
        Ok(())
    }
}
