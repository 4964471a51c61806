//! The one way in which a loaded record changes.

use tokio::sync::{Mutex, MutexGuard};

use crate::record::{Edit, Record};

#[derive(Clone, Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the record was changed by another writer")]
    Superseded,
    #[error("the record could not be saved: {0}")]
    Refused(String),
    #[error("a save of the record was given up halfway")]
    Abandoned,
}

pub trait Store: Send {
    /// Saves all of `edits` or none. `record` is the outcome of them.
    fn save(
        &mut self,
        edits: &[Edit],
        record: &Record,
    ) -> impl Future<Output = Result<(), StoreError>> + Send;
}

/// For a copy of a record, whose edits go nowhere.
pub struct NoStore;

impl Store for NoStore {
    async fn save(&mut self, _: &[Edit], _: &Record) -> Result<(), StoreError> {
        Ok(())
    }
}

/// A record with its store. After a save that failed or was dropped, every later one fails too: the
/// record has to be loaded again.
pub struct RecordWriter<S> {
    waiting: parking_lot::Mutex<Vec<Edit>>,
    state: Mutex<State<S>>,
}

struct State<S> {
    record: Record,
    store: S,
    failure: Option<StoreError>,
}

impl<S: Store> RecordWriter<S> {
    pub fn new(record: Record, store: S) -> Self {
        let state = Mutex::new(State { record, store, failure: None });
        Self { waiting: parking_lot::Mutex::default(), state }
    }

    pub fn record(&mut self) -> &Record {
        &self.state.get_mut().record
    }

    pub fn store(&mut self) -> &mut S {
        &mut self.state.get_mut().store
    }

    /// False if the record in memory may be ahead of the stored one.
    pub fn is_saved(&mut self) -> bool {
        self.state.get_mut().failure.is_none() && self.waiting.get_mut().is_empty()
    }

    /// The record as last saved. Saves wait while it is held.
    pub async fn read(&self) -> impl std::ops::Deref<Target = Record> + Send {
        MutexGuard::map(self.state.lock().await, |state| &mut state.record)
    }

    /// Returns once the edits are stored. Those that arrive during a write share the next one.
    pub async fn save(&self, edits: impl IntoIterator<Item = Edit>) -> Result<(), StoreError> {
        self.waiting.lock().extend(edits);
        let State { record, store, failure } = &mut *self.state.lock().await;
        let edits = std::mem::take(&mut *self.waiting.lock());
        // Also after a failure: if that came from a restore, the record in memory is the one to keep.
        for edit in &edits {
            record.edit(edit.clone());
        }
        if failure.is_none() && !edits.is_empty() && record.has_begun() {
            *failure = Some(StoreError::Abandoned);
            *failure = store.save(&edits, record).await.err();
        }
        failure.clone().map_or(Ok(()), Err)
    }
}
