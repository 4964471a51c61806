//! What Joomiz promises, checked at every request that the operator sends and at every write that lands.
//!
//! These checks never ask `approval::decide`. They go by what people have said, what the status has shown,
//! what is stored and what is in the cloud.

mod approval;
mod estate;
mod objects;
mod peer;
mod policy;
mod status;

use std::time::Duration;

use tokio::time::Instant;

use self::approval::Approvals;
use self::estate::EstateHistory;
use self::objects::Objects;
use self::peer::PeerStatus;
use super::api_server::{Etcd, OPERATOR_NAMESPACE, PEER};
use super::people::REAL_TEXT;
use super::world::World;
use crate::model::Object;
use crate::record::{Record, log};
use crate::testing::cloud::{Request, SECRET};

/// What the runs must have got to, or their checks would prove little.
pub const CHECKS: &[&str] = &[
    "create",
    "update",
    "delete of a thing",
    "change in a module",
    "change while Git is away",
    "apply by annotation",
    "apply unasked",
    "destroy",
    "replacement completed after a cancel",
    "stopped: Cancelled",
    "stopped: Withdrawn",
    "stopped: ModeLowered",
    "stopped: Denied",
    "stopped: Observing",
    "stopped: Retained",
    "stopped: Orphaned",
    "stopped: Restored",
    "uncertain create is shown",
    "create repeated under its key",
    "restore during an apply",
    "empty plan after an apply",
    "deferred change",
    "deferred instances",
    "wait for ready-when",
    "wait for a dependency",
    "wait for a consumer",
    "cycle of Environments",
    "adopted thing is recorded",
    "observed drift is shown",
    "unreadable state is shown",
    "InSync is true",
    "quiet at the end",
    "quiet with drift",
    "refused past its allowance",
    "overdue refresh is shown",
    "apply by a Preview's id",
    "Preview's id rejected",
    "apply by two approvers",
    "apply under an override",
    "apply with an undecided rule",
    "apply paused by a freeze",
    "wait for a window",
    "wait for approvers",
    "plan denied",
    "history is whole",
];

/// A refresh that began before a disturbance has surely ended after this long.
const SETTLING: Duration = Duration::from_secs(15);

#[derive(Default)]
pub struct Promises {
    pub broken: Vec<String>,
    /// As it is stored.
    pub record: Record,
    log: Vec<u8>,
    /// When file, spec or reality last changed behind the operator's back.
    disturbed: Option<Instant>,
    approvals: Approvals,
    estate: EstateHistory,
    objects: Objects,
    peer: PeerStatus,
}

impl World {
    fn expect(&mut self, holds: bool, promise: impl FnOnce() -> String) {
        if !holds {
            let promise = promise();
            self.log(format!("BROKEN: {promise}"));
            self.promises.broken.push(promise);
        }
    }

    fn disturb(&mut self) {
        self.promises.disturbed = Some(Instant::now());
    }

    fn was_settled_at(&self, time: Instant) -> bool {
        self.promises.disturbed.is_none_or(|disturbed| disturbed + SETTLING < time)
    }

    /// Returns a number by which the request is known when it lands.
    pub fn check_request(&mut self, request: &Request) -> usize {
        if matches!(request, Request::Read { .. } | Request::Find { .. }) {
            return 0;
        }
        self.log(format!("> {request:?}"));
        self.check_is_not_observed(request);
        self.check_is_approved(request);
        self.note_sent(request)
    }

    pub fn land(&mut self, request: Request, number: usize) -> Option<Object> {
        if matches!(request, Request::Read { .. } | Request::Find { .. }) {
            return self.cloud.serve(request);
        }
        let object = self.land_change(request, number);
        self.check_nothing_is_lost();
        object
    }

    pub fn check_write(&mut self, path: &str, body: &[u8]) {
        if path.contains(OPERATOR_NAMESPACE) {
            let before = self.read_record();
            self.note_save(&before);
            self.note_recorded_things();
            self.check_nothing_is_lost_by_a_save();
        } else if path.contains(PEER)
            || path.ends_with("/secrets") && String::from_utf8_lossy(body).contains("peer-outputs")
        {
            self.follow_peer();
        } else if !path.contains("/secrets") {
            let text = String::from_utf8_lossy(body);
            self.expect(!text.contains(SECRET) && !text.contains(REAL_TEXT), || {
                format!("a secret or real text shows in {text}")
            });
            self.note_what_is_said(false);
            if path.ends_with("/status") {
                self.check_status();
            }
        }
    }

    pub fn restore(&mut self, backup: Etcd) {
        let newer = self.api.etcd.clone();
        self.api.restore(backup);
        self.read_record();
        self.promises.peer = PeerStatus::default();
        self.follow_peer();
        self.note_restore(&newer);
        self.promises.approvals.forget_used_plans();
    }

    /// Follows the stored record, and returns the one before.
    fn read_record(&mut self) -> Record {
        let data = self.api.head().and_then(|head| head.data.as_ref());
        let bytes = data.map(|data| data["log"].0.clone()).unwrap_or_default();
        let Promises { record, log, .. } = &mut self.promises;
        let next = match bytes.strip_prefix(&log[..]) {
            _ if bytes.is_empty() => Record::default(),
            Some([]) => record.clone(),
            Some(appended) => log::replay(record.clone(), appended).unwrap(),
            None => log::decode(&bytes).unwrap(),
        };
        *log = bytes;
        std::mem::replace(record, next)
    }

    /// After checks that found nothing new. `writes` is the count from before them.
    pub fn check_the_end(&mut self, writes: u64) {
        // The status may say when it was last refreshed.
        self.expect(self.api.writes <= writes + 1, || {
            "a check that found nothing new has written".to_owned()
        });
        self.end_restore();
        self.check_nothing_is_lost();
        self.check_reality_is_the_file();
        self.check_history_is_whole();
        self.count("quiet at the end");
    }

    /// None if the record has no object.
    pub fn resize_by_hand(&mut self, size: i64) -> Option<()> {
        let id = &self.promises.record.resources.values().next()?.object.external_id;
        self.cloud.things.get_mut(id)?.settings.set(&["size".into()], size.into());
        self.disturb();
        Some(())
    }

    pub fn check_drift_at_rest(&mut self, size: i64, writes: u64) {
        let status = self.api.etcd.environment.as_ref().map(|it| it["status"].clone()).unwrap_or_default();
        let is_shown = status["drift"]["resources"][0]["settings"][0]["real"] == *size.to_string();
        self.expect(is_shown && status["plan"]["id"].is_string(), || {
            format!("size {size} is missed: {status}")
        });
        self.expect(self.api.writes <= writes + 1, || {
            "a check that found the same drift has written".to_owned()
        });
        self.count("quiet with drift");
    }
}
