//! What must hold of any expression.

use super::{Only, UNKNOWNS, evaluate, random, simplified, with_locals};
use crate::lang::{Evaluator, Given, Kind, Marks, Node, Value, parse};
use crate::value::Path;

fn agrees(planned: &Value, applied: &Value) -> bool {
    let is_open_set = planned.known_length().is_none() && !planned.items().is_empty();
    match planned.parts().next() {
        _ if planned.is_unknown() || is_open_set => true,
        // A type may be settled only once all values are known, and then a number can become text.
        None if planned.ty().is_primitive() => {
            planned.convert(&applied.ty()).is_ok_and(|it| it.equals(applied) == Some(true))
        }
        None => planned.is_null() == applied.is_null() && applied.parts().next().is_none(),
        Some(_) => {
            planned.parts().count() == applied.parts().count()
                && planned.parts().zip(applied.parts()).all(|(planned, applied)| agrees(planned, applied))
        }
    }
}

#[test]
fn what_a_plan_knows_is_still_so_in_the_apply() {
    let mut compared = 0;
    // These three tell of errors and marks, which a value can have only once it is known.
    let sources = random::expressions(2).filter(|it| {
        it.contains("local.") && !["can(", "try(", "issensitive("].iter().any(|name| it.contains(name))
    });
    for source in sources.take(1500) {
        if let (Ok(planned), Ok(applied)) =
            (evaluate(&with_locals(&source, |it| it.1)), evaluate(&with_locals(&source, |it| it.2)))
        {
            assert!(
                agrees(&planned, &applied),
                "{source}: {:?}, then {:?}",
                planned.unmarked(),
                applied.unmarked()
            );
            compared += 1;
        }
    }
    assert!(compared > 700, "{compared}");
}

#[test]
fn simplifying_and_storing_change_no_value() {
    let external =
        |(name, ..): &(&str, &str, &str)| ((*name).into(), Node::new(Kind::External(Path::of([name])), 0));
    let names = Only("local", Node::new(Kind::Fields(UNKNOWNS.iter().map(external).collect()), 0));
    let mut compared = 0;
    for source in random::expressions(3).take(2000) {
        let Ok(expected) = evaluate(&with_locals(&source, |it| it.2)) else { continue };
        let mut inputs = Vec::new();
        let simple = simplified(&source, &names).with_inputs(&mut |path, _| {
            let whole = UNKNOWNS.iter().find(|it| Some(it.0) == path.key(0)).unwrap().2;
            let keys: String =
                (1..path.len()).map(|place| format!("[{:?}]", path.key(place).unwrap())).collect();
            inputs.push(evaluate(&format!("{whole}{keys}")).map_err(|_| "missing".to_owned()));
            inputs.len() - 1
        });
        let stored: Node = serde_json::from_str(&serde_json::to_string(&simple).unwrap()).unwrap();
        assert_eq!(stored, simple, "{source}");
        let value = Evaluator::default().evaluate(&stored, Given { inputs: &inputs, folder: None });
        // A part that is left out can no longer fail, so only `can` and `try` may see a difference.
        if !source.contains("can(") && !source.contains("try(") {
            assert_eq!(
                value.map(|it| (it.facts().marks, it.identity())),
                Ok((expected.facts().marks, expected.identity())),
                "{source}"
            );
            compared += 1;
        }
    }
    assert!(compared > 1000, "{compared}");
}

#[test]
fn a_marked_text_shows_in_no_error_and_no_unmarked_result() {
    const SECRET: &str = "hunter2";
    for marks in [Marks::SENSITIVE, Marks::REAL_TEXT] {
        let inputs = [Ok(Value::from(SECRET).marked(marks))];
        let names = Only("secret", Node::new(Kind::Input(0), 0));
        let sources = random::expressions(4)
            .filter(|it| it.contains(r#""a""#) && !it.contains("local.") && !it.contains("nonsensitive"));
        let mut failures = 0;
        for source in sources.take(600).map(|it| it.replace(r#""a""#, "secret")) {
            let result = Evaluator::default()
                .evaluate(&simplified(&source, &names), Given { inputs: &inputs, folder: None });
            failures += usize::from(result.is_err());
            assert!(!format!("{result:?}").to_lowercase().contains(SECRET), "{source}: {result:?}");
        }
        assert!(failures > 50, "{failures}");
    }
}

#[test]
fn a_result_that_tells_of_a_sensitive_key_is_sensitive() {
    assert!(evaluate(r#"{a = 1, b = 2}[sensitive("a")]"#).unwrap().marks.is_sensitive);
}

#[test]
fn only_the_external_values_that_are_used_are_left() {
    let instance = |key: &str| (key.into(), Node::new(Kind::External(Path::of(["net", key, "outputs"])), 0));
    let names = Only("net", Node::new(Kind::Fields(["a", "b"].map(instance).into()), 0));
    for (source, expected) in [
        (r#"net["a"].id"#, "net.a.outputs.id"),
        ("[for key, it in net : it.id if key != \"a\"]", "net.b.outputs.id"),
        ("{for key, it in net : upper(key) => it.tags.team}.B", "net.b.outputs.tags.team"),
        ("values(net)[*].id", "net.a.outputs.id net.b.outputs.id"),
        (r#"[for x in ["b"] : [for y in [1] : net[x].ips[y]]]"#, "net.b.outputs.ips"),
        ("[keys(net), length(net), net == null]", ""),
    ] {
        let mut used = Vec::new();
        simplified(source, &names).with_inputs(&mut |path, _| {
            used.push(path.to_string());
            0
        });
        assert_eq!(used.join(" "), expected, "{source}");
    }
}

#[test]
fn all_errors_come_at_once_each_with_its_place() {
    let source = r#"[upper([]), {name = 1}.nme, 1 + "one", try(1 / [], 2)]"#;
    let errors = evaluate(source).unwrap_err();
    let told: Vec<_> =
        errors.iter().map(|it| format!("{} {}", &source[it.at..it.at + 4], it.message)).collect();
    assert_eq!(
        told,
        [
            "uppe upper: argument 1: expected text, but this is a list",
            r#".nme there is no such key: "nme"; did you mean "name"?"#,
            r#""one this text is not a number: "one""#,
        ]
    );
}

#[test]
fn manifests_are_read_as_kubectl_reads_them() {
    let text = "---\n# nothing\n---\nkind: Namespace\nmetadata: {name: shop}\n---\nkind: List\nitems:\n\
        - {kind: Pod, metadata: {name: web, namespace: shop}, mode: 0440, day: 2030-01-02, up: yes}\n";
    let objects = evaluate(&format!("manifests({text:?})")).unwrap();
    assert_eq!(
        objects.entries().keys().map(|key| &**key).collect::<Vec<_>>(),
        ["Namespace/shop", "Pod/shop/web"]
    );
    let pod = format!("{:?}", objects.entries()["Pod/shop/web"]);
    assert!(
        pod.starts_with(r#"{"day": "2030-01-02""#) && pod.ends_with(r#""mode": 288, "up": true}"#),
        "{pod}"
    );
    for wrong in [format!("{text}{text}"), "kind: Pod".to_owned(), "a: [".to_owned()] {
        assert!(evaluate(&format!("manifests({wrong:?})")).is_err(), "{wrong}");
    }
}

#[test]
fn an_apply_has_the_clock_and_chance() {
    let mut evaluator = Evaluator::default();
    evaluator.purity = crate::lang::Purity::Impure;
    let node = parse(r#"[timestamp(), plantimestamp(), uuid(), uuid(), bcrypt("a", 4)]"#).unwrap();
    let all = evaluator.evaluate(&node, Given::default()).unwrap();
    let [now, planned, first, second, hash] = all.items() else { panic!("{all:?}") };
    assert!(now.text().parse::<jiff::Timestamp>().is_ok() && now == planned);
    assert!(first != second && first.text().parse::<uuid::Uuid>().is_ok());
    assert!(hash.text().starts_with("$2a$04$") && bcrypt::verify("a", hash.text()).unwrap());
}

#[test]
fn no_path_leads_out_of_the_folder() {
    for source in
        [r#"file("../hello.txt")"#, r#"file("/etc/hostname")"#, r#"file("~/x")"#, r#"fileset("..", "*")"#]
    {
        assert!(evaluate(source).is_err(), "{source}");
    }
    assert_eq!(evaluate(r#"file(abspath("conf/../hello.txt"))"#), evaluate(r#"file("hello.txt")"#));
}
