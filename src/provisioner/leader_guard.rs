//! How long this operator is sure to be the only one that leads.

use tokio::sync::watch;
use tokio::time::Instant;

/// The default never ends.
#[derive(Clone, Default)]
pub struct LeaderGuard(Option<watch::Receiver<Instant>>);

impl LeaderGuard {
    /// It lasts until the instant that was last sent, and is lost when the sender is dropped.
    pub fn new(until: Instant) -> (watch::Sender<Instant>, Self) {
        let (renew, until) = watch::channel(until);
        (renew, Self(Some(until)))
    }

    /// Waits while it is in doubt, as after a freeze or while the API server is away. False once it is lost.
    pub async fn holds(&self) -> bool {
        let Some(mut until) = self.0.clone() else { return true };
        until.has_changed().is_ok() && until.wait_for(|until| *until > Instant::now()).await.is_ok()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use futures::FutureExt;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn it_is_in_doubt_from_its_end_until_it_is_renewed_or_lost() {
        let second = Duration::from_secs(1);
        let (renew, leader_guard) = LeaderGuard::new(Instant::now() + second);
        assert_eq!(leader_guard.holds().now_or_never(), Some(true));
        tokio::time::advance(second).await;
        assert_eq!(leader_guard.holds().now_or_never(), None);
        renew.send_replace(Instant::now() + second);
        assert_eq!(leader_guard.holds().now_or_never(), Some(true));
        drop(renew);
        assert_eq!(leader_guard.holds().now_or_never(), Some(false));
    }
}
