//! A plan of each kind, for the snapshots of each form that plans take.

use super::cloud::Thing;
use super::rig::{Planned, Rig};
use crate::value::value;

pub const APPLIED: &str = r#"resources:
  db: {type: keyed/thing, settings: {size: "${{ vars.size }}", zone: a}}
  app: {type: keyed/thing, settings: {note: "db=${{ resources.db.outputs.id }}"}}
  login: {type: blind/thing, settings: {note: "${{ secrets.app.key }}"}, lifecycle: {prevent-destroy: true}}
outputs:
  ID: ${{ resources.db.outputs.id }}
"#;

const LOGIN: &str = r#"  login: {type: blind/thing, settings: {note: "${{ secrets.app.key }}"}, lifecycle: {prevent-destroy: true}}
"#;

/// A name, the edits to the applied file, and what happens to the rig before the plan.
pub type Case = (&'static str, &'static [(&'static str, &'static str)], fn(&mut Rig));

pub const CASES: &[Case] = &[
    ("nothing", &[], |_| {}),
    (
        "create",
        &[("outputs:", "  new: {type: keyed/thing, settings: {size: 1.50, note: 14.10}}\noutputs:")],
        |_| {},
    ),
    ("update", &[("zone: a", "zone: a, name: 日本")], |_| {}),
    ("secret", &[("secrets.app.key }}", "secrets.app.key }}!")], |_| {}),
    ("delete", &[("  app:", "  #")], |_| {}),
    ("replace", &[("zone: a", "zone: b")], |_| {}),
    ("another-type", &[("db: {type: keyed", "db: {type: blind")], |_| {}),
    ("create-first", &[("zone: a}", "zone: b}, lifecycle: {create-before-destroy: true}")], |_| {}),
    ("keep-old", &[("zone: a}", "zone: b}, lifecycle: {create-before-destroy: true}")], |rig| {
        rig.held.insert("app".to_owned());
    }),
    ("move", &[("  app:", "  web:"), ("outputs:", "moved: [{from: app, to: web}]\noutputs:")], |_| {}),
    ("unprotect", &[(", lifecycle: {prevent-destroy: true}", "")], |_| {}),
    ("forget", &[(LOGIN, ""), ("outputs:", "removed: [{from: login, destroy: false}]\noutputs:")], |_| {}),
    (
        "import",
        &[(
            "outputs:",
            "  old: {type: keyed/thing, settings: {size: 2}}\nimports: [{to: old, id: t4}]\noutputs:",
        )],
        |rig| _ = rig.cloud.lock().add(Thing { key: None, settings: value!({"size": 1, "note": "typed"}) }),
    ),
    (
        "deferred-read",
        &[
            ("zone: a", "zone: b"),
            ("db=${{ resources.db.outputs.id }}", "${{ data.it.outputs.id }}"),
            (
                "outputs:",
                "data: {it: {type: keyed/thing, settings: {note: '${{ resources.db.outputs.id }}'}}}\noutputs:",
            ),
        ],
        |_| {},
    ),
    (
        "trigger",
        &[(
            "outputs:",
            "  new: {type: keyed/thing, lifecycle: {replace-triggered-by: [resources.db.settings.zone]}}\noutputs:",
        )],
        |_| {},
    ),
    ("drift", &[], |rig| {
        rig.change_by_hand("db", "size", value!(21));
        rig.change_by_hand("db", "name", value!("typed by hand"));
    }),
    ("absent", &[], |rig| rig.delete_by_hand("db")),
    ("invalid", &[("zone: a", "zoen: a")], |_| {}),
    (
        "checks",
        &[(
            "outputs:",
            "checks:
  large: {value: '${{ resources.db.settings.size }}', at-least: 50}
  zoned: {value: '${{ resources.db.settings.zone }}', equals: a}
outputs:",
        )],
        |rig| _ = rig.held.insert("dbb".to_owned()),
    ),
];

pub async fn plan((_, edits, prepare): &Case) -> (Rig, Planned) {
    let mut rig = Rig::after(APPLIED).await;
    prepare(&mut rig);
    let file = edits.iter().fold(APPLIED.to_owned(), |file, (old, new)| file.replace(old, new));
    let planned = rig.plan(&file).await;
    (rig, planned)
}
