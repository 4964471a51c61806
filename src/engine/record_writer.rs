//! A record in memory that is never ahead of its store for long.

use tokio::sync::{Mutex, MutexGuard};

use crate::record::{Edit, Record};

#[derive(Clone, Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the record was changed by another writer")]
    Superseded,
    #[error("the record could not be saved: {0}")]
    Refused(String),
}

pub trait Store: Send {
    /// Saves all of `edits` or none. `record` is the outcome of them.
    fn save(
        &mut self,
        edits: &[Edit],
        record: &Record,
    ) -> impl Future<Output = Result<(), StoreError>> + Send;
}

/// After a failed save, every later one fails too, until a `reset`.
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
        Self {
            waiting: parking_lot::Mutex::default(),
            state: Mutex::new(State { record, store, failure: None }),
        }
    }

    /// Starts again from a record that was just loaded.
    pub fn reset(&mut self, record: Record) {
        let state = self.state.get_mut();
        (state.record, state.failure) = (record, None);
    }

    pub fn record(&mut self) -> &Record {
        &self.state.get_mut().record
    }

    pub fn store(&mut self) -> &mut S {
        &mut self.state.get_mut().store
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
        if failure.is_none() && !edits.is_empty() {
            edits.iter().for_each(|edit| record.edit(edit.clone()));
            if record.has_begun() {
                *failure = store.save(&edits, record).await.err();
            }
        }
        failure.clone().map_or(Ok(()), Err)
    }
}
