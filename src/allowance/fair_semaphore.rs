//! A semaphore at which namespaces take turns, and of which none gets all.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::RoundRobin;

pub struct FairSemaphore(Mutex<State>);

struct State {
    usage: Usage,
    waiting: RoundRobin<Arc<str>, VecDeque<(usize, oneshot::Sender<Permit>)>>,
}

struct Usage {
    total: usize,
    /// The most for one namespace.
    share: usize,
    used: usize,
    by_namespace: HashMap<Arc<str>, usize>,
}

impl Usage {
    fn of(&self, namespace: &str) -> usize {
        self.by_namespace.get(namespace).copied().unwrap_or(0)
    }

    fn has_room(&self, namespace: &str, more: usize) -> bool {
        self.used + more <= self.total && self.of(namespace) + more <= self.share
    }

    fn change(&mut self, namespace: &Arc<str>, from: usize, to: usize) {
        self.used = self.used + to - from;
        match self.of(namespace) + to - from {
            0 => self.by_namespace.remove(namespace),
            held => self.by_namespace.insert(namespace.clone(), held),
        };
    }
}

impl FairSemaphore {
    pub fn new(total: usize, share: usize) -> Arc<Self> {
        let usage = Usage { total, share, used: 0, by_namespace: HashMap::new() };
        Arc::new(Self(Mutex::new(State { usage, waiting: RoundRobin::default() })))
    }

    /// A permit for nothing, which can grow.
    pub fn empty_permit(self: &Arc<Self>, namespace: Arc<str>) -> Permit {
        Permit { semaphore: self.clone(), namespace, amount: 0 }
    }

    /// `amount` must be within a namespace's share.
    pub async fn acquire(self: Arc<Self>, namespace: Arc<str>, amount: usize) -> Permit {
        let (grant, granted) = oneshot::channel();
        self.0.lock().waiting.queue(&namespace).push_back((amount, grant));
        self.dispatch();
        granted.await.expect("a waiter keeps the semaphore alive, and that keeps its sender")
    }

    fn dispatch(self: &Arc<Self>) {
        // A permit that nobody takes is dropped, which locks the state: so hand it over unlocked.
        while let Some((grant, permit)) = self.next_grant() {
            _ = grant.send(permit);
        }
    }

    fn next_grant(self: &Arc<Self>) -> Option<(oneshot::Sender<Permit>, Permit)> {
        let State { usage, waiting } = &mut *self.0.lock();
        if usage.used >= usage.total {
            return None;
        }
        waiting.serve(|namespace, queue| {
            while queue.pop_front_if(|(_, grant)| grant.is_closed()).is_some() {}
            let (amount, grant) = queue.pop_front_if(|(amount, _)| usage.has_room(namespace, *amount))?;
            usage.change(namespace, 0, amount);
            Some((grant, Permit { semaphore: self.clone(), namespace: namespace.clone(), amount }))
        })
    }
}

pub struct Permit {
    semaphore: Arc<FairSemaphore>,
    namespace: Arc<str>,
    amount: usize,
}

impl Permit {
    /// Returns false if there is no room for that much.
    pub fn try_grow_to(&mut self, amount: usize) -> bool {
        if amount <= self.amount {
            return true;
        }
        let usage = &mut self.semaphore.0.lock().usage;
        if !usage.has_room(&self.namespace, amount - self.amount) {
            return false;
        }
        usage.change(&self.namespace, std::mem::replace(&mut self.amount, amount), amount);
        true
    }

    /// For what is in use already, whether there is room for it or not.
    pub fn set(&mut self, amount: usize) {
        let earlier = std::mem::replace(&mut self.amount, amount);
        if earlier != amount {
            self.semaphore.0.lock().usage.change(&self.namespace, earlier, amount);
        }
        if earlier > amount {
            self.semaphore.dispatch();
        }
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.set(0);
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use futures::future::join_all;

    use super::*;

    #[tokio::test]
    async fn namespaces_take_turns() {
        let semaphore = FairSemaphore::new(1, 1);
        let served = Mutex::new(Vec::new());
        join_all(["big", "big", "big", "big", "small", "other"].map(async |namespace| {
            let _permit = semaphore.clone().acquire(namespace.into(), 1).await;
            served.lock().push(namespace);
            tokio::task::yield_now().await;
        }))
        .await;
        assert_eq!(*served.lock(), ["big", "big", "small", "other", "big", "big"]);
    }

    #[test]
    fn no_namespace_gets_more_than_its_share() {
        let semaphore = FairSemaphore::new(10, 6);
        let acquire =
            |namespace: &str, amount| semaphore.clone().acquire(namespace.into(), amount).now_or_never();
        let mut big = acquire("big", 5).unwrap();
        assert!(acquire("big", 2).is_none() && big.try_grow_to(6) && !big.try_grow_to(7));
        assert!(acquire("small", 5).is_none() && acquire("small", 4).is_some());
        big.set(10);
        assert!(acquire("small", 1).is_none());
        drop(big);
        assert!(acquire("small", 6).is_some());
    }
}
