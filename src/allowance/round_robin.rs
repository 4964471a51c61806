//! Queues that are served in turn.

use std::collections::{HashMap, VecDeque};
use std::hash::Hash;

pub trait Queue: Default {
    fn is_empty(&self) -> bool;
}

impl<T> Queue for VecDeque<T> {
    fn is_empty(&self) -> bool {
        self.is_empty()
    }
}

/// A queue for each key. The queues may be `RoundRobin`s themselves.
pub struct RoundRobin<K, Q> {
    order: VecDeque<K>,
    queues: HashMap<K, Q>,
}

impl<K, Q> Default for RoundRobin<K, Q> {
    fn default() -> Self {
        Self { order: VecDeque::new(), queues: HashMap::new() }
    }
}

impl<K, Q> Queue for RoundRobin<K, Q> {
    fn is_empty(&self) -> bool {
        self.order.is_empty()
    }
}

impl<K: Clone + Eq + Hash, Q: Queue> RoundRobin<K, Q> {
    /// A key that is new gets the last turn.
    pub fn queue(&mut self, key: &K) -> &mut Q {
        self.queues.entry(key.clone()).or_insert_with(|| {
            self.order.push_back(key.clone());
            Q::default()
        })
    }

    /// Offers the queues to `take` in turn, until it takes from one. Those that it passes over keep their places.
    pub fn serve<T>(&mut self, mut take: impl FnMut(&K, &mut Q) -> Option<T>) -> Option<T> {
        let mut place = 0;
        while let Some(key) = self.order.get(place) {
            let queue = self.queues.get_mut(key)?;
            let taken = take(key, queue);
            if queue.is_empty() {
                self.queues.remove(key);
                self.order.remove(place);
            } else if taken.is_some() {
                let served = self.order.remove(place);
                self.order.extend(served);
            } else {
                place += 1;
            }
            if taken.is_some() {
                return taken;
            }
        }
        None
    }
}
