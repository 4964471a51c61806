//! The document's JSON for each case of the engine's golden test, and the lines for drift.

use std::fmt::Write;

use crate::model::EnvironmentId;
use crate::plan::{Detail, Document, Drift, DriftState, Drifted, Plan};
use crate::testing::cases::{CASES, plan};
use crate::testing::cloud::SECRET;
use crate::value::{RealTexts, Shape, Value, differences, value};

#[tokio::test(start_paused = true)]
async fn the_short_form_keeps_its_wording() {
    let mut all = String::new();
    for case in CASES {
        let (rig, planned) = plan(case).await;
        writeln!(all, "## {}\n{}", case.0, rig.document(&planned, Detail::Public).diff(usize::MAX)).unwrap();
    }
    insta::assert_snapshot!(all);
}

#[tokio::test(start_paused = true)]
async fn documents_keep_their_json_and_hold_no_secret() {
    for case @ (name, ..) in CASES {
        let (rig, planned) = plan(case).await;
        let [public, full] = [Detail::Public, Detail::Full].map(|detail| {
            let document = rig.document(&planned, detail);
            let json = serde_json::to_string_pretty(&document).unwrap();
            assert!(!json.contains(SECRET), "{json}");
            assert_eq!(serde_json::from_str::<Document>(&json).unwrap(), document);
            json
        });
        assert!(!public.contains("typed"), "{public}");
        let mut snapshot = public;
        if full.contains("typed") {
            write!(snapshot, "\n\nwith real text:\n{full}").unwrap();
        }
        insta::assert_snapshot!(*name, snapshot);
    }
}

fn document_of(state: DriftState) -> Document {
    let drifted = Drifted { type_name: "keyed/thing".parse().unwrap(), state };
    let drift = Drift([("db".parse().unwrap(), drifted)].into());
    Document::new(&EnvironmentId::new("shop", "test"), &drift, Ok(&Plan::default()), None, Detail::Public)
}

#[test]
fn an_unchecked_resource_makes_the_document_incomplete() {
    let document = document_of(DriftState::Unchecked("no answer".to_owned()));
    assert_eq!(
        serde_json::json!(document.drift),
        serde_json::json!([{"id": "db", "type": "keyed/thing", "state": "unchecked", "reason": "no answer"}])
    );
    let text = document.text();
    assert!(
        text.contains("keyed/thing db: unchecked — no answer\n") && text.ends_with("\nincomplete\n"),
        "{text}"
    );
}

#[test]
fn drift_shows_numbers_and_hides_real_text() {
    let shape = Shape::object([("rules", Shape::Set(Box::default()))]);
    let secret = Value::map([("key", value!("a").sensitive())]);
    let cases = [
        (value!({"size": 20}), value!({"size": 21}), "size: recorded 20, real 21"),
        (value!({"on": true}), value!({}), "on: recorded true, real unset"),
        (value!({"plan": "small"}), value!({"plan": "typed"}), r#"plan: differs (recorded "small")"#),
        (value!({"size": 20}), value!({"size": "typed"}), "size: differs (recorded 20)"),
        (value!({"plan": "typed"}), value!({"plan": "other"}), "plan: differs"),
        (secret, value!({"key": "typed"}), "key: differs (sensitive)"),
        (value!({}), value!({"tags": {"team": "typed"}}), "tags.team: differs (recorded unset)"),
        (value!({}), value!({"tags": {"run this!": 1}}), r#"tags["(real text)"]: recorded unset, real 1"#),
        (
            value!({"rules": [{"port": 80}]}),
            value!({"rules": [{"port": 22, "note": "typed"}, {"port": 80}]}),
            "rules: added {note: (real text), port: 22}",
        ),
        (value!({}), value!({"rules": [{"run this!": 1}]}), r#"rules: added {"(real text)": 1}"#),
        (value!({}), value!({"rules": ["typed"]}), "rules: added (real text)"),
        (value!({}), value!({"rules": ["ours"]}), r#"rules: added "ours""#),
        (value!({"rules": ["ours"]}), value!({}), r#"rules: removed "ours""#),
    ];
    for (recorded, real, expected) in cases {
        let real_texts = RealTexts(["typed", "run this!", "team"].map(str::to_owned).into());
        let settings = differences(&recorded, &real, &shape);
        let settings: Vec<_> = settings.into_iter().map(|it| real_texts.mark_difference(it)).collect();
        let text = document_of(DriftState::Changed {
            lines: settings.iter().cloned().map(Into::into).collect(),
            settings,
            authors: Default::default(),
        })
        .text();
        let lines: Vec<_> = text.lines().filter_map(|line| line.strip_prefix("      ")).collect();
        assert_eq!(lines, [expected]);
    }
}
