//! The memory that a fetch may take. It is claimed only once it is needed, so a server that hangs holds none.

use std::sync::Arc;

use futures::future::select_all;
use tokio::sync::OnceCell;

use crate::allowance::{FairSemaphore, Permit};

/// A download up to this size needs no room.
pub const SMALL: usize = 1 << 20;

pub struct Room {
    places: Arc<FairSemaphore>,
    namespaces: Vec<Arc<str>>,
    place: OnceCell<Permit>,
}

/// That of the first of the namespaces to get one. There has to be at least one.
pub async fn any_permit(places: &Arc<FairSemaphore>, namespaces: &[Arc<str>]) -> Permit {
    select_all(namespaces.iter().map(|it| Box::pin(places.clone().acquire(it.clone(), 1)))).await.0
}

impl Room {
    pub fn new(places: Arc<FairSemaphore>, namespaces: Vec<Arc<str>>) -> Self {
        Self { places, namespaces, place: OnceCell::new() }
    }

    /// It is held until the fetch has ended.
    pub async fn claim(&self) {
        self.place.get_or_init(|| any_permit(&self.places, &self.namespaces)).await;
    }
}
