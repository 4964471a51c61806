//! What a few lists fetch at the start, so that thousands of Environments need not each ask.

use std::collections::{HashMap, HashSet};

use kube::api::ListParams;
use kube::{Api, ResourceExt};
use parking_lot::Mutex;

use super::watch::{Address, Kind};

const PAGE: u32 = 500;

pub struct Prefetch<K>(Mutex<State<K>>);

struct State<K> {
    /// All that the watch has listed. None once it has lost track.
    existing: Option<HashSet<Address>>,
    /// Those that it has seen change since.
    changed: HashSet<Address>,
    objects: HashMap<Address, Box<K>>,
}

impl<K: Kind> Prefetch<K> {
    pub fn new() -> Self {
        Self(Mutex::new(State {
            existing: Some(HashSet::new()),
            changed: HashSet::new(),
            objects: HashMap::new(),
        }))
    }

    pub fn note(&self, address: Address, is_listed: bool) {
        let state = &mut *self.0.lock();
        let set = if is_listed { state.existing.as_mut() } else { Some(&mut state.changed) };
        if let Some(set) = set {
            set.insert(address);
        }
    }

    pub fn invalidate(&self) {
        self.0.lock().existing = None;
    }

    /// What a failed list leaves out is asked for later, one by one.
    pub async fn fill(&self, api: Api<K>, params: ListParams) {
        let mut params = params.limit(PAGE);
        while let Ok(page) = api.list(&params).await {
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            self.0.lock().objects.extend(page.items.into_iter().map(|mut object| {
                object.meta_mut().managed_fields = None;
                ((object.namespace(), object.name_any()), Box::new(object))
            }));
            if params.continue_token.is_none() {
                break;
            }
        }
    }

    /// The object, or that there is none, if either is known. One that `is_shared` stays for others.
    pub fn take(&self, address: &Address, is_shared: bool) -> Option<Option<Box<K>>> {
        let State { existing, changed, objects } = &mut *self.0.lock();
        if changed.contains(address) {
            return None;
        }
        match existing.as_ref()?.contains(address) {
            true if is_shared => objects.get(address).cloned().map(Some),
            true => objects.remove(address).map(Some),
            false => Some(None),
        }
    }
}
