//! A limit on reads that run together, and whose answers are all kept.
//!
//! The allowance can't tell their size: a connection's task allocates what the reader's task frees.

use std::sync::atomic::{AtomicUsize, Ordering};

use futures::future::try_join_all;

use super::{Error, Found, Recorded};

const MOST_MIB: usize = 64;

#[derive(Default)]
pub struct Intake(AtomicUsize);

/// The reads are given up as a whole, since which of them came first differs from one refresh to the next.
#[derive(Debug)]
pub struct TooMuch;

impl From<TooMuch> for Error {
    fn from(_: TooMuch) -> Self {
        Self::Permanent(format!(
            "together with what is read beside it, it brings more than {MOST_MIB} MiB that is not in the record; \
             read less, or split the file among Environments"
        ))
    }
}

impl Intake {
    pub fn count(&self, bytes: usize) -> Result<(), TooMuch> {
        let all = self.0.fetch_add(bytes, Ordering::Relaxed) + bytes;
        if all > MOST_MIB << 20 { Err(TooMuch) } else { Ok(()) }
    }
}

/// For a backend that reads one object at a time. Only growth counts, so what is recorded can always be read.
pub async fn read_each<'a, F: Future<Output = Result<Option<Found>, Error>>>(
    resources: &[Recorded<'a>],
    read: impl Fn(Recorded<'a>) -> F,
) -> Vec<Result<Option<Found>, Error>> {
    let intake = &Intake::default();
    let reads = resources.iter().map(|&resource| {
        let read = read(resource);
        async move {
            let found = read.await;
            if let Ok(Some(found)) = &found {
                intake.count(found.object.weight().saturating_sub(resource.object.weight()))?;
            }
            Ok::<_, TooMuch>(found)
        }
    });
    try_join_all(reads).await.unwrap_or_else(|too_much| vec![Err(too_much.into()); resources.len()])
}
