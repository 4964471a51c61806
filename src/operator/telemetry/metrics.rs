//! What `/metrics` tells. No label names an Environment or a resource, so the fleet's size adds no series.

use std::sync::Arc;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;
use tokio::time::Instant;

use crate::api::status::{AutoApprovalReason, CheckResult, EnvironmentStatus, Phase};
use crate::backends::terraform::Renewal;
use crate::provisioner::{CallKind, Observer};
use crate::record::{Apply, Verdict};
use crate::status::conditions::{STALLED, holding};

type Labels<const N: usize> = [(&'static str, String); N];

const SECONDS: [f64; 12] = [0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0, 1000.0, 3600.0];
const PHASES: [Phase; 10] = {
    use Phase::*;
    [Pending, Deleting, Suspended, Invalid, Applying, Failed, Drifted, ChangesPending, Incomplete, InSync]
};

type Number = fn(&EnvironmentStatus) -> i64;

/// Each gauge that sums a number over all Environments.
const SUMS: [(&str, &str, Number); 8] = [
    ("drifted_resources", "Resources that are changed or absent", |it| {
        it.drift.as_ref().map_or(0, |drift| drift.count)
    }),
    ("unchecked_resources", "Resources that could not be read", |it| {
        it.drift.as_ref().map_or(0, |drift| drift.unchecked)
    }),
    ("overdue_environments", "Environments that have not been read for three intervals", |it| {
        it.unread_since.is_some().into()
    }),
    ("waiting_plans", "Plans that wait for an approval", |it| {
        it.plan.as_ref().is_some_and(|plan| plan.id.is_some()).into()
    }),
    ("waiting_destructive_plans", "Those of them that delete or replace", |it| {
        it.plan.as_ref().is_some_and(|plan| plan.id.is_some() && plan.destructive).into()
    }),
    ("stalled_environments", "Environments that need a person's fix", |it| {
        holding(it, STALLED).is_some().into()
    }),
    ("backing_off_environments", "Environments whose unasked applies fail or don't hold", |it| {
        it.auto_approval.as_ref().is_some_and(|it| it.reason == AutoApprovalReason::BackingOff).into()
    }),
    ("failed_checks", "Checks that fail", |it| {
        it.checks.iter().map(|check| i64::from(check.result == CheckResult::Failed)).sum()
    }),
];

pub struct Metrics {
    pub registry: Registry,
    pub leader: Gauge,
    refreshes: Counter,
    refresh_duration: Histogram,
    refresh_lateness: Histogram,
    environments: Family<Labels<1>, Gauge>,
    sums: [Gauge; SUMS.len()],
    applies: Family<Labels<2>, Counter>,
    apply_duration: Histogram,
    calls: Family<Labels<3>, Counter>,
    call_duration: Family<Labels<2>, Histogram>,
    provisioner_ready: Family<Labels<1>, Gauge>,
    provider_renewals: Family<Labels<1>, Counter>,
}

fn registered<M: prometheus_client::registry::Metric + Clone>(
    registry: &mut Registry,
    name: &str,
    help: &str,
    metric: M,
) -> M {
    registry.register(name, help, metric.clone());
    metric
}

fn apply_labels(has_succeeded: bool, is_unasked: bool) -> Labels<2> {
    let result = if has_succeeded { "succeeded" } else { "failed" };
    let approval = if is_unasked { "unasked" } else { "annotation" };
    [("result", result.to_owned()), ("approval", approval.to_owned())]
}

fn call_labels(provisioner: &str, kind: CallKind, is_ok: bool) -> (Labels<3>, Labels<2>) {
    let [provisioner, kind] =
        [("provisioner", provisioner.to_owned()), ("kind", format!("{kind:?}").to_lowercase())];
    (
        [provisioner.clone(), kind.clone(), ("result", if is_ok { "ok" } else { "error" }.to_owned())],
        [provisioner, kind],
    )
}

const CALLS: [(CallKind, bool); 4] =
    [(CallKind::Read, false), (CallKind::Read, true), (CallKind::Change, false), (CallKind::Change, true)];

impl Default for Metrics {
    fn default() -> Self {
        let (mut registry, seconds): (_, fn() -> _) =
            (Registry::with_prefix("joomiz"), || Histogram::new(SECONDS));
        let r = &mut registry;
        let metrics = Self {
            leader: registered(r, "leader", "1 while this process leads", Gauge::default()),
            refreshes: registered(
                r,
                "refreshes",
                "Times that an Environment was read and planned",
                Counter::default(),
            ),
            refresh_duration: registered(
                r,
                "refresh_duration_seconds",
                "How long reading and planning took",
                seconds(),
            ),
            refresh_lateness: registered(
                r,
                "refresh_lateness_seconds",
                "How long after its time a refresh began",
                seconds(),
            ),
            environments: registered(r, "environments", "Environments by phase", Family::default()),
            sums: SUMS.map(|(name, help, _)| registered(r, name, help, Gauge::default())),
            applies: registered(r, "applies", "Applies that have ended", Family::default()),
            apply_duration: registered(
                r,
                "apply_duration_seconds",
                "From an approval to the end of its apply",
                seconds(),
            ),
            calls: registered(r, "backend_calls", "Requests to backends", Family::default()),
            call_duration: registered(
                r,
                "backend_call_duration_seconds",
                "How long they took, without their wait for a turn",
                Family::new_with_constructor(seconds),
            ),
            provisioner_ready: registered(
                r,
                "provisioner_ready",
                "1 while the backend answers",
                Family::default(),
            ),
            provider_renewals: registered(
                r,
                "provider_renewals",
                "Provider processes that were replaced",
                Family::default(),
            ),
            registry,
        };
        // A series that appears only with its first event has no increase to alert on.
        for phase in PHASES {
            metrics.phase(phase);
        }
        for (has_succeeded, is_unasked) in [(false, false), (false, true), (true, false), (true, true)] {
            _ = metrics.applies.get_or_create_owned(&apply_labels(has_succeeded, is_unasked));
        }
        for reason in Renewal::ALL {
            metrics.provider_renewals(reason);
        }
        metrics
    }
}

impl Metrics {
    fn phase(&self, phase: Phase) -> Gauge {
        self.environments.get_or_create_owned(&[("phase", format!("{phase:?}"))])
    }

    /// For a refresh that ends now. `due` is the time for which it was set, if it was.
    pub fn refreshed(&self, due: Option<Instant>, started: Instant) {
        self.refreshes.inc();
        self.refresh_duration.observe(started.elapsed().as_secs_f64());
        if let Some(due) = due {
            self.refresh_lateness.observe((started - due).as_secs_f64());
        }
    }

    pub fn applied(&self, apply: &Apply) {
        self.applies
            .get_or_create(&apply_labels(apply.verdict == Verdict::Succeeded, apply.unasked.is_some()))
            .inc();
        if let Some(end) = apply.finished {
            self.apply_duration.observe(end.duration_since(apply.started).as_secs_f64());
        }
    }

    pub fn observer(&self, provisioner: &str) -> Observer {
        let series = CALLS.map(|(kind, is_ok)| {
            let (count, duration) = call_labels(provisioner, kind, is_ok);
            (
                (kind, is_ok),
                self.calls.get_or_create_owned(&count),
                self.call_duration.get_or_create_owned(&duration),
            )
        });
        Box::new(move |kind, is_ok, took| {
            for (_, count, duration) in series.iter().filter(|(which, ..)| *which == (kind, is_ok)) {
                count.inc();
                duration.observe(took.as_secs_f64());
            }
        })
    }

    pub fn provider_renewals(&self, reason: Renewal) -> Counter {
        self.provider_renewals.get_or_create_owned(&[("reason", reason.name().to_owned())])
    }

    pub fn provisioner_ready(&self, provisioner: &str) -> Gauge {
        self.provisioner_ready.get_or_create_owned(&[("provisioner", provisioner.to_owned())])
    }

    pub fn remove_provisioner(&self, provisioner: &str) {
        self.provisioner_ready.remove(&[("provisioner", provisioner.to_owned())]);
        for (count, duration) in CALLS.map(|(kind, is_ok)| call_labels(provisioner, kind, is_ok)) {
            self.calls.remove(&count);
            self.call_duration.remove(&duration);
        }
    }
}

/// One Environment's part in the gauges, for as long as this exists.
pub struct Share {
    metrics: Arc<Metrics>,
    phase: Phase,
    numbers: [i64; SUMS.len()],
}

impl Share {
    pub fn new(metrics: &Arc<Metrics>, status: &EnvironmentStatus) -> Self {
        let share = Self {
            metrics: metrics.clone(),
            phase: status.phase,
            numbers: SUMS.map(|(.., number)| number(status)),
        };
        share.add(1);
        share
    }

    fn add(&self, sign: i64) {
        self.metrics.phase(self.phase).inc_by(sign);
        for (sum, number) in self.metrics.sums.iter().zip(self.numbers) {
            sum.inc_by(number.wrapping_mul(sign));
        }
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.add(-1);
    }
}
