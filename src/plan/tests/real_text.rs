//! Text that somebody typed into a real object shows only at `Detail::Full`, however it gets into a plan.

use crate::plan::Detail;
use crate::testing::cloud::Thing;
use crate::testing::rig::Rig;
use crate::value::{Value, value};

/// Every text and key that a case types by hand has this in it.
const TYPED: &str = "typed";

const DB: &str = "  db: {type: keyed/thing, settings: {size: 1}}\n";
const DB_IGNORING: &str =
    "  db: {type: keyed/thing, settings: {size: 1}, lifecycle: {ignore-changes: [name]}}\n";
const DB_NAMED: &str = "  db: {type: keyed/thing, settings: {size: 1, name: ours}}\n";
const IMPORT: &str = "imports: [{to: db, id: t1}]\n";

#[derive(Clone, Copy)]
enum Event<'a> {
    Apply(&'a [&'a str]),
    /// Somebody sets the `name` of `db`.
    Type(fn() -> Value),
    /// Somebody makes the object `t1`, with a `name`.
    Make,
    Accept,
}

use Event::{Accept, Apply, Make, Type};

fn text() -> Value {
    value!("typed by hand")
}

fn keys() -> Value {
    value!({"typed by hand": 1, "team": "typed"})
}

fn file(parts: &[&str]) -> String {
    format!("resources:\n{}", parts.concat())
}

/// A resource whose `note` is this expression.
fn using(id: &str, note: &str) -> String {
    format!("  {id}: {{type: keyed/thing, settings: {{note: '{note}'}}}}\n")
}

async fn after(events: &[Event<'_>]) -> Rig {
    let mut rig = Rig::after("resources: {}").await;
    for event in events {
        match event {
            Apply(parts) => rig.apply(&file(parts)).await,
            Type(value) => rig.change_by_hand("db", "name", value()),
            Make => {
                let settings = value!({"size": 1, "name": "typed by hand"});
                rig.cloud.lock().add(Thing { key: None, settings });
            }
            Accept => rig.accept().await,
        }
    }
    // The record has to hide the same after a restart.
    for entry in rig.record.resources.values_mut() {
        assert!(!entry.values().any(Value::holds_real_text), "the record has a mark");
        *entry = serde_json::from_value(serde_json::json!(crate::value::Revealed(&*entry))).unwrap();
    }
    rig
}

#[tokio::test(start_paused = true)]
async fn real_text_is_hidden_wherever_it_goes() {
    let app = &*using("app", "${{ resources.db.settings.name }}");
    let template = &*using("app", "db=${{ resources.db.settings.name }};");
    let plain = &*using("app", "plain");
    let web = &*using("web", "via ${{ resources.app.settings.note }}");
    // The data source answers with its note spelled backwards, so it echoes a palindrome.
    let palindrome = || value!("typed depyt");
    let reader = &*using("app", "${{ data.it.outputs.id }}");
    let data = "data: {it: {type: keyed/thing, settings: {note: '${{ resources.db.settings.name }}'}}}\n";
    let triggered =
        "  app: {type: keyed/thing, lifecycle: {replace-triggered-by: [resources.db.settings.name]}}\n";
    let note = "+ note: (real text)";
    // A name, what has happened, the file to plan, and a line of its public text.
    let cases: &[(&str, &[Event], &[&str], &str)] = &[
        ("drift", &[Apply(&[DB_NAMED]), Type(text)], &[DB_NAMED], r#"name: differs (recorded "ours")"#),
        ("revert", &[Apply(&[DB_NAMED]), Type(text)], &[DB_NAMED], r#"~ name: (real text) -> "ours""#),
        ("import", &[Make], &[DB_NAMED, IMPORT], r#"~ name: (real text) -> "ours""#),
        ("imported", &[Make, Apply(&[DB_IGNORING, IMPORT])], &[DB], "- name: (real text)"),
        ("accept", &[Apply(&[DB]), Type(text), Accept], &[DB], "- name: (real text)"),
        (
            "drift after accept",
            &[Apply(&[DB]), Type(text), Accept, Type(|| value!("typed anew"))],
            &[DB],
            "name: differs",
        ),
        ("reference to drift", &[Apply(&[DB_IGNORING]), Type(text)], &[DB_IGNORING, app], note),
        ("reference to an import", &[Make], &[DB_IGNORING, app, IMPORT], note),
        ("reference to the imported", &[Make, Apply(&[DB_IGNORING, IMPORT])], &[DB_IGNORING, app], note),
        ("reference to the accepted", &[Apply(&[DB]), Type(text), Accept], &[DB_IGNORING, app], note),
        ("template", &[Apply(&[DB_IGNORING]), Type(text)], &[DB_IGNORING, template], note),
        ("chain", &[Apply(&[DB_IGNORING]), Type(text)], &[DB_IGNORING, template, web], note),
        ("through data", &[Apply(&[DB_IGNORING]), Type(palindrome)], &[DB_IGNORING, reader, data], note),
        (
            "applied template",
            &[Apply(&[DB_IGNORING]), Type(text), Apply(&[DB_IGNORING, template])],
            &[DB_IGNORING, plain],
            r#"~ note: (real text) -> "plain""#,
        ),
        (
            "trigger",
            &[Make, Apply(&[DB_IGNORING, triggered, IMPORT]), Type(|| value!("typed anew"))],
            &[DB_IGNORING, triggered],
            r#"~ replace-triggered-by["resources.db.settings.name"]: (real text) -> (real text) # forces replacement"#,
        ),
        ("key", &[Apply(&[DB]), Type(keys)], &[DB], r#"name["(real text)"]: recorded unset, real 1"#),
        ("key in a change", &[Apply(&[DB]), Type(keys)], &[DB], r#"- name["(real text)"]: 1"#),
        ("key like a name", &[Apply(&[DB]), Type(keys)], &[DB], "- name.team: (real text)"),
        (
            "key in a value",
            &[Apply(&[DB_NAMED]), Type(keys)],
            &[DB_NAMED],
            r#"~ name: {team: (real text), "(real text)": 1} -> "ours""#,
        ),
        (
            "key in a template",
            &[Apply(&[DB_IGNORING]), Type(|| value!({"typed by hand": 1}))],
            &[DB_IGNORING, template],
            note,
        ),
    ];
    for (name, events, parts, line) in cases {
        let mut rig = after(events).await;
        let planned = rig.plan(&file(parts)).await;
        let public = rig.text(&planned, Detail::Public);
        assert!(public.lines().any(|it| it.trim() == *line), "{name}: {public}");
        for detail in [Detail::Public, Detail::Uncut] {
            let json = serde_json::json!(rig.document(&planned, detail)).to_string();
            assert!(!json.contains(TYPED), "{name}: {json}");
        }
        let full = rig.text(&planned, Detail::Full);
        assert!(full.contains(TYPED) && !full.contains("(real text)"), "{name}: {full}");
        let plan = planned.plan.as_ref().unwrap();
        assert!(!plan.settings().concat().contains(TYPED), "{name}");
        assert!(!format!("{:?}", plan.approved()).contains("(real text)"), "{name}: a step has a mark");
    }
}

#[tokio::test(start_paused = true)]
async fn the_files_own_text_shows_beside_real_text() {
    let mut rig = after(&[Apply(&[DB_IGNORING]), Type(|| value!("size"))]).await;
    let planned =
        rig.plan(&file(&[DB_IGNORING, &using("app", "size=${{ resources.db.settings.size }}")])).await;
    let public = rig.text(&planned, Detail::Public);
    assert!(public.contains(r#"+ note: "size=1""#), "{public}");
}

#[tokio::test(start_paused = true)]
async fn the_files_own_text_shows_though_the_imported_object_has_it_too() {
    let new = "  db: {type: keyed/thing, settings: {size: 1, note: typed by hand}}\n";
    for events in [&[Make][..], &[Make, Apply(&[DB_IGNORING, IMPORT])]] {
        let mut rig = after(events).await;
        let planned = rig.plan(&file(&[new, IMPORT])).await;
        let public = rig.text(&planned, Detail::Public);
        assert!(public.contains(r#"+ note: "typed by hand""#), "{public}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_output_that_quotes_real_text_is_hidden() {
    // The id of `db` is `t1`.
    let mut rig = after(&[Apply(&[DB_IGNORING]), Type(|| value!("t"))]).await;
    let file = file(&[DB_IGNORING, &using("app", "id=${{ resources.db.outputs.id }}")]);
    let planned = rig.plan(&file).await;
    let public = rig.text(&planned, Detail::Public);
    assert!(public.contains("+ note: (real text)"), "{public}");
    rig.apply(&file).await;
    let sent = rig.cloud.lock().things["t2"].settings.clone();
    assert!(matches!(sent.field("note"), Value::Text(text) if text == "id=t1"));
}
