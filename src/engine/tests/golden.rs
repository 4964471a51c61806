//! What a release has fixed for good: revisions, the digests behind plan ids, and the text of plans.
//!
//! A change to these snapshots retires the plans that wait at an upgrade, so it is never routine.

use std::fmt::Write;

use crate::plan::Detail;
use crate::testing::cases::{CASES, plan};

#[tokio::test(start_paused = true)]
async fn plans_keep_their_revision_digest_and_text() {
    for case @ (name, ..) in CASES {
        let (rig, planned) = plan(case).await;
        let mut golden = rig.text(&planned, Detail::Public);
        let full = rig.text(&planned, Detail::Full);
        if full != golden {
            writeln!(golden, "\nwith real text:\n{full}").unwrap();
        }
        if let Ok(plan) = &planned.plan {
            writeln!(golden, "\nsummary: {}\ndigest: {}", plan.summary(), plan.digest()).unwrap();
        }
        writeln!(golden, "drift digest: {:?}", planned.drift.digest(&rig.record)).unwrap();
        insta::assert_snapshot!(*name, golden);
    }
}
