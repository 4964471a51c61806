//! Which record holds which real object, looked up in time that doesn't grow with the fleet.

use std::collections::{BTreeSet, HashMap};
use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::Arc;

use crate::engine::{Holding, Sought};
use crate::model::TypeName;
use crate::record::Record;

/// A Provisioner's name and one of its types.
type Kind = Arc<(String, TypeName)>;

/// Keys, names and records stand here as hashes under a random key, since a fleet has hundreds of thousands.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Row {
    object: u64,
    record: u64,
    /// None if `object` is of a key, and not of a name.
    kind: Option<Kind>,
}

#[derive(Default)]
pub struct Holders {
    hasher: RandomState,
    rows: BTreeSet<Row>,
    by_record: HashMap<u64, Box<[Row]>>,
    kinds: BTreeSet<Kind>,
}

impl Holders {
    fn hash(&self, text: impl Hash) -> u64 {
        self.hasher.hash_one(text)
    }

    /// `head` is the name of the record's head Secret.
    pub fn put(&mut self, head: &str, holdings: &Record) {
        self.remove(head);
        let record = self.hash(head);
        let mut rows = Vec::new();
        for Holding { key, external_id, provisioner, type_name } in Holding::all_of(holdings) {
            let kind = Arc::new((provisioner.to_owned(), type_name.clone()));
            let kind = self.kinds.get(&kind).cloned().unwrap_or(kind);
            self.kinds.insert(kind.clone());
            rows.push(Row { object: self.hash(&**key), record, kind: None });
            rows.push(Row { object: self.hash(external_id), record, kind: Some(kind) });
        }
        self.rows.extend(rows.iter().cloned());
        self.by_record.insert(record, rows.into());
    }

    pub fn remove(&mut self, head: &str) {
        for row in self.by_record.remove(&self.hash(head)).into_iter().flatten() {
            self.rows.remove(&row);
        }
    }

    pub fn any_other_than(&self, head: &str, Sought { key, name, is_alike }: &Sought<'_>) -> bool {
        let own = self.hash(head);
        let others = |text: &str| {
            let object = self.hash(text);
            let rows = self.rows.range(Row { object, record: 0, kind: None }..);
            rows.take_while(move |row| row.object == object).filter(move |row| row.record != own)
        };
        let mut named = name.iter().flat_map(|name| others(name)).filter_map(|row| row.kind.as_deref());
        others(key).any(|row| row.kind.is_none())
            || named.any(|(provisioner, type_name)| is_alike(provisioner, type_name))
    }
}
