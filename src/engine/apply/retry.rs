use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};

use crate::engine::Context;
use crate::provisioner::{Error, Failure, PartialState};

/// About half a minute to a minute in all. After that the step fails, and is part of a new plan.
const BACKOFF: ExponentialBuilder =
    ExponentialBuilder::new().with_min_delay(Duration::from_millis(250)).with_max_times(7).with_jitter();
const LONGEST_PAUSE: Duration = Duration::from_secs(300);

/// Repeats a call while its error is transient, unless it has left an object that must be recorded.
pub async fn retry<T, E, F>(context: &Context, call: impl Fn() -> F) -> Result<T, Failure>
where
    E: Into<Failure>,
    F: Future<Output = Result<T, E>>,
{
    let mut pauses = BACKOFF.build();
    loop {
        let failure = match call().await {
            Ok(value) => return Ok(value),
            Err(error) => error.into(),
        };
        let pause = match (&failure.error, &failure.left, pauses.next()) {
            (
                Error::Transient { retry_after, .. },
                PartialState::Unknown | PartialState::Nothing,
                Some(pause),
            ) => pause.max(retry_after.unwrap_or_default()).min(LONGEST_PAUSE),
            _ => return Err(failure),
        };
        context.caller.pause(pause).await.map_err(|error| Failure { error, ..failure })?;
    }
}
