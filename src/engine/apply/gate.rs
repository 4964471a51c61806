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
    /// A replacement whose new object would wait for a step that is held.
    Dependency,
}

/// How a running apply may go on.
#[derive(Clone, Debug, PartialEq)]
pub enum Clearance {
    Go(Held),
    /// Running calls end, and a replacement whose old object is gone gets its new one. Nothing else starts.
    WindDown(StopReason, Held),
    /// No request starts, and the apply ends.
    Stop(StopReason),
    /// No request starts. Later the apply goes on, or winds down if it has a reason to.
    Pause(Option<StopReason>),
}

/// Why a step may go on after others have been refused.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Exemption {
    None,
    /// It only adds what a replacement needs to be completed. It survives a wind-down.
    Prerequisite,
    /// It gives a replacement whose old object is gone its new one. It survives a wind-down and a hold.
    Completion,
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
        (
            Self { clearance: Mutex::new(Clearance::Pause(None)), changed: Notify::new(), stop, rechecks },
            requests,
        )
    }

    pub fn set(&self, clearance: Clearance) {
        let ends_requests = matches!(clearance, Clearance::Stop(_) | Clearance::Pause(_));
        *self.clearance.lock() = clearance;
        if ends_requests {
            self.stop.cancel();
        }
        self.changed.notify_waiters();
    }

    /// Why the step is to be skipped, if it is.
    pub(super) fn refusal(&self, id: &ResourceId, exemption: Exemption) -> Option<&'static str> {
        match (&*self.clearance.lock(), exemption) {
            (Clearance::Stop(reason), _) => Some(reason.explanation()),
            (Clearance::Pause(_), _) | (_, Exemption::Completion) => None,
            (Clearance::WindDown(reason, _), Exemption::None) => Some(reason.explanation()),
            (Clearance::Go(held) | Clearance::WindDown(_, held), _) => match held.get(id)? {
                Hold::Annotation => Some("it is named in the hold annotation"),
                Hold::Protected => Some("the file now protects its object"),
                Hold::Dependency => Some("it depends on a resource that is held or protected"),
            },
        }
    }

    pub fn stop_reason(&self) -> Option<StopReason> {
        match *self.clearance.lock() {
            Clearance::WindDown(reason, _) | Clearance::Stop(reason) => Some(reason),
            Clearance::Pause(reason) => reason,
            Clearance::Go(_) => None,
        }
    }

    pub fn is_paused(&self) -> bool {
        matches!(*self.clearance.lock(), Clearance::Pause(_))
    }

    /// Returns once the step is refused.
    pub(super) async fn refuses(&self, id: &ResourceId, exemption: Exemption) {
        loop {
            let changed = self.changed.notified();
            if self.refusal(id, exemption).is_some() {
                return;
            }
            changed.await;
        }
    }

    /// Whether a change may be sent now. A watch can lag, so this waits for a decision on fresh facts.
    pub(super) async fn admits(&self, id: &ResourceId, exemption: Exemption) -> bool {
        let (recheck, is_decided) = oneshot::channel();
        if self.rechecks.send(recheck).is_err() || is_decided.await.is_err() {
            return false;
        }
        !self.is_paused() && self.refusal(id, exemption).is_none()
    }
}
