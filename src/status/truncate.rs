//! Cutting the parts of a status to size.
//!
//! The allowances here, with the conditions, the history and the other fields at their longest, come
//! to less than 64 KiB. A test adds them up.

use serde::Serialize;

use crate::plan::{Detail, Document};

pub const PLAN_TEXT: usize = 16 << 10;
/// A plan has one or the other.
pub const CHANGES_OR_ERRORS: usize = 7 << 10;
pub const CHANGED_SETTINGS: usize = 4 << 10;
pub const HELD: usize = 960;
pub const OMITTED: usize = 1536;
/// For each of the three lists of names.
pub const OUTPUTS: usize = 160;
pub const OUTPUT_CHANGES: usize = 640;
pub const CHECKS: usize = 3 << 10;
pub const DRIFTED: usize = 10 << 10;
/// The settings of one drifted resource, which count towards `DRIFTED`.
pub const SETTINGS_OF_ONE: usize = 3 << 10;
pub const NOT_COMPARED: usize = 2 << 10;
/// These three take their room from the plan's text, where all other parts are at their longest.
pub const BASELINE: usize = 4 << 10;
pub const STATES: usize = 2 << 10;
pub const RULES: usize = 2 << 10;
/// The plan's short form gets what the drift, the plan and the checks leave of their allowances.
pub const PLAN_STATUS: usize =
    PLAN_TEXT + CHANGES_OR_ERRORS + CHANGED_SETTINGS + HELD + OMITTED + CHECKS + DRIFTED + NOT_COMPARED;
pub const APPLY_TEXT: usize = 6 << 10;
/// The list of steps also gets what the apply's text leaves unused.
pub const APPLY_PROGRESS: usize = 2 << 10;

/// Bytes as the API server writes them, which escapes more than JSON has to.
pub fn cost(item: &(impl Serialize + ?Sized)) -> usize {
    let json = serde_json::to_string(item).unwrap_or_default();
    json.len() + 5 * json.matches(['<', '>', '&']).count()
}

/// Remembers whether anything had to be cut.
#[derive(Default)]
pub struct Truncator {
    pub has_cut: bool,
    takes_all: bool,
}

impl Truncator {
    pub fn for_detail(detail: Detail) -> Self {
        Self { has_cut: false, takes_all: detail != Detail::Public }
    }

    /// The first items, as many as fit.
    pub fn list<T: Serialize>(&mut self, items: impl IntoIterator<Item = T>, mut bytes: usize) -> Vec<T> {
        if self.takes_all {
            return items.into_iter().collect();
        }
        let fits = |item: &T| {
            let left = bytes.checked_sub(cost(item) + 1);
            (bytes, self.has_cut) = (left.unwrap_or(0), self.has_cut || left.is_none());
            left.is_some()
        };
        items.into_iter().take_while(fits).collect()
    }

    /// The plan's text. One that is too long gives way to the short form, in which each resource then gets
    /// ever fewer lines, so that none is lost behind another.
    pub fn plan_text(&mut self, document: &Document) -> String {
        let text = document.text();
        if self.takes_all || cost(&text) <= PLAN_TEXT {
            return text;
        }
        self.has_cut = true;
        let mut forms = [usize::MAX, 100, 30, 10, 3].into_iter().map(|most_lines| document.diff(most_lines));
        forms.find(|diff| cost(diff) <= PLAN_TEXT).unwrap_or_else(|| self.text(&document.diff(0), PLAN_TEXT))
    }

    /// Leaves out lines in the middle: warnings come first, and totals last.
    pub fn text(&mut self, text: &str, bytes: usize) -> String {
        const LAST_LINES: usize = 4;
        if self.takes_all || text.len() <= bytes && cost(text) <= bytes {
            return text.to_owned();
        }
        let lines: Vec<_> = text.split_inclusive('\n').collect();
        let mut end = self.list(lines.iter().rev().take(LAST_LINES).copied(), bytes / 4);
        end.reverse();
        let start = self.list(lines[..lines.len() - end.len()].iter().copied(), bytes - cost(&end) - 40);
        self.has_cut = true;
        format!(
            "{}  … {} more lines\n{}",
            start.concat(),
            lines.len() - start.len() - end.len(),
            end.concat()
        )
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::rig::Rig;

    #[test]
    fn the_allowances_and_the_longest_other_fields_stay_under_64_kib() {
        let text = |bytes: usize| "x".repeat(bytes);
        let id = text(12);
        let seal = text(64);
        let time = "2026-01-01T00:00:00Z";
        let condition = |message| {
            json!({"type": "Reconciling", "status": "False", "reason": "RecordNeedsAdoption", "message": text(message),
                "observedGeneration": 1_000_000, "lastTransitionTime": time})
        };
        let summary = "+999 ~999 -999 -/+999 +/-999 <=999 import:999 move:999 forget:999 unprotect:999";
        let past = json!({"id": id, "plan": id, "revision": text(16), "summary": summary, "result": "Succeeded",
            "unasked": true, "stopped": "ModeLowered", "startTime": time, "endTime": time});
        let rest = json!({
            "observedGeneration": 1_000_000,
            "phase": "ChangesPending",
            // Ready repeats the message of Stalled or of Reconciling, and the other of those two has none.
            "conditions": [condition(900), condition(900), condition(0), condition(160)],
            "drift": {"count": 5000, "unchecked": 5000, "acceptId": id, "acceptSeal": seal, "resources": [],
                "notCompared": [], "truncated": false},
            "plan": {"id": id, "seal": seal, "complete": {"id": id, "seal": seal}, "revision": text(16),
                "summary": summary, "destructive": false, "incomplete": false, "truncated": false, "text": "",
                "secretName": text(253), "secretDigest": seal, "changes": [], "held": [], "omitted": [],
                "omittedSummary": "5000 held back, 5000 held, 5000 deferred",
                "outputs": {"added": [], "changed": [], "removed": []}},
            "outputChanges": [],
            "operatorNamespace": text(63),
            "approval": {"value": text(100), "result": "Rejected", "message": text(850)},
            "autoApproval": {"reason": "NeedsApproval", "message": text(500), "retryTime": time},
            "checks": [],
            "lastApply": {"id": id, "plan": id, "result": "Succeeded", "steps": 5000, "ended": 5000,
                "stopped": "ModeLowered", "progress": [], "text": ""},
            "history": vec![past; 10],
            "lastRefreshTime": time,
            "unreadSince": time,
            "lastHandledRefresh": text(256),
        "loggedDrift": text(17),
        });
        // Neither allowance counts the key under which a change has its settings.
        let smallest_settings = cost(&json!([{"path": "a", "after": "1"}])) + 1;
        let settings_keys = CHANGED_SETTINGS / smallest_settings * r#""settings":"#.len();
        let plan = PLAN_STATUS + settings_keys + 3 * OUTPUTS;
        let all = cost(&rest) + plan + OUTPUT_CHANGES + APPLY_TEXT + APPLY_PROGRESS;
        assert!(all < 64 << 10, "{all}");
    }

    #[tokio::test(start_paused = true)]
    async fn one_long_change_hides_no_other() {
        let first = |word: &str| {
            let long: String = (0..900).map(|n| format!("{word} {n}\\n")).collect();
            format!("resources:\n  first: {{type: keyed/thing, settings: {{note: \"{long}\"}}}}\n")
        };
        let others: String = (100..300).map(|n| format!("  new{n}: {{type: keyed/thing}}\n")).collect();
        let mut rig = Rig::after(&first("old")).await;
        let planned = rig.plan(&(first("new") + &others)).await;
        let text = Truncator::default().plan_text(&rig.document(&planned, Detail::Public));
        assert!(text.contains(" more lines\n  + new100 (keyed/thing)\n"), "{text}");
        assert_eq!(text.matches("\n  + new").count(), 200);
    }

    #[test]
    fn a_long_text_keeps_its_start_and_its_end() {
        let text: String = (0..1000).map(|n| format!("line {n} -> x\n")).collect();
        let mut truncator = Truncator::default();
        let cut = truncator.text(&text, 500);
        assert!(truncator.has_cut && cost(&cut) <= 500);
        assert!(cut.starts_with("line 0 ") && cut.ends_with("line 999 -> x\n") && cut.contains("more lines"));
    }
}
