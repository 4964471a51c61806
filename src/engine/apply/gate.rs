//! The gate that every change of a running apply has to pass.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use crate::model::ResourceId;
use crate::record::StopReason;

/// The steps that may not start.
pub type Held = BTreeMap<ResourceId, Hold>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Hold {
    Annotation,
    /// The file now has `prevent-destroy` for an object that the step would end, or lets go of it.
    Protected,
}

/// How a running apply may go on.
#[derive(Clone, Debug, PartialEq)]
pub enum Clearance {
    Go(Held),
    /// Running calls end, and a replacement whose old object is gone gets its new one. Nothing else starts.
    WindDown(StopReason, Held),
    /// No request starts, and the apply ends.
    Stop(StopReason),
    /// No request starts, and the apply goes on later.
    Pause,
}

/// Asks the gate's keeper to decide again on fresh facts, and to answer once the gate shows that.
pub type Recheck = oneshot::Sender<()>;

pub struct Gate {
    clearance: Mutex<Clearance>,
    changed: Notify,
    /// Ends the waits of all calls, also between the requests of one that has begun.
    stop: CancellationToken,
    rechecks: mpsc::UnboundedSender<Recheck>,
}

impl Gate {
    /// The gate is shut until its first `set`. Its keeper has to answer the rechecks, or no change passes.
    pub fn new(stop: CancellationToken) -> (Self, mpsc::UnboundedReceiver<Recheck>) {
        let (rechecks, requests) = mpsc::unbounded_channel();
        (Self { clearance: Mutex::new(Clearance::Pause), changed: Notify::new(), stop, rechecks }, requests)
    }

    pub fn set(&self, clearance: Clearance) {
        let ends_requests = matches!(clearance, Clearance::Stop(_) | Clearance::Pause);
        *self.clearance.lock() = clearance;
        if ends_requests {
            self.stop.cancel();
        }
        self.changed.notify_waiters();
    }

    /// Why the step is to be skipped, if it is. One that `completes` a replacement survives a wind-down.
    pub(super) fn refusal(&self, id: &ResourceId, completes: bool) -> Option<&'static str> {
        let clearance = self.clearance.lock();
        let hold = match &*clearance {
            Clearance::Go(held) => held.get(id)?,
            Clearance::WindDown(_, held) if completes => held.get(id)?,
            Clearance::WindDown(reason, _) | Clearance::Stop(reason) => return Some(reason.explanation()),
            Clearance::Pause => return None,
        };
        match hold {
            Hold::Annotation => Some("it is named in the hold annotation"),
            // The old object is gone, so there is nothing left to protect.
            Hold::Protected if completes => None,
            Hold::Protected => Some("the file now protects its object"),
        }
    }

    pub fn stop_reason(&self) -> Option<StopReason> {
        match *self.clearance.lock() {
            Clearance::WindDown(reason, _) | Clearance::Stop(reason) => Some(reason),
            Clearance::Go(_) | Clearance::Pause => None,
        }
    }

    pub fn is_paused(&self) -> bool {
        *self.clearance.lock() == Clearance::Pause
    }

    pub(super) fn is_winding_down(&self) -> bool {
        matches!(*self.clearance.lock(), Clearance::WindDown(..))
    }

    /// Returns once the step is refused.
    pub(super) async fn refuses(&self, id: &ResourceId, completes: bool) {
        loop {
            let changed = self.changed.notified();
            if self.refusal(id, completes).is_some() {
                return;
            }
            changed.await;
        }
    }

    /// Whether a change may be sent now. A watch can lag, so this waits for a decision on fresh facts.
    pub(super) async fn admits(&self, id: &ResourceId, completes: bool) -> bool {
        let (recheck, is_decided) = oneshot::channel();
        if self.rechecks.send(recheck).is_err() || is_decided.await.is_err() {
            return false;
        }
        !self.is_paused() && self.refusal(id, completes).is_none()
    }
}
