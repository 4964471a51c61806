//! What `make fuzz` runs. An input is read as a joomiz.yaml if it has `resources:` in it, as a state if it has
//! `lineage`, as a module's file if it has `output`, and else as an expression.
//!
//! The crate is no library, so its lower folders are compiled into this program too.

#![no_main]
#![allow(dead_code, unused_imports, reason = "only a part of each folder is fuzzed")]

#[path = "../../src/allowance/mod.rs"]
mod allowance;
#[path = "../../src/config/mod.rs"]
mod config;
#[path = "../../src/expr/mod.rs"]
mod expr;
#[path = "../../src/lang/mod.rs"]
mod lang;
#[path = "../../src/model/mod.rs"]
mod model;
#[path = "../../src/tfstate/mod.rs"]
mod tfstate;
#[path = "../../src/value/mod.rs"]
mod value;

use config::{Blueprint, Given};
use expr::{Reference, Resolver};
use lang::{Evaluator, Folder, Kind, Marks, Name, Names, Node, Type};
use value::{Revealed, Shape, Value};

/// No input has it, unless the fuzzer has copied it from a comparison.
const SECRET: &str = "7hunter2";

libfuzzer_sys::fuzz_target!(|text: &str| {
    if text.contains("resources:") {
        file(text, folder());
    } else if text.contains("lineage") {
        state(text);
    } else if text.contains("output") {
        module(text);
    } else {
        expression(text);
    }
});

/// With little of its budget left, so that a costly input doesn't take the fuzzer's time.
fn evaluator() -> Evaluator {
    Evaluator::with_steps(100_000)
}

fn folder() -> Folder {
    Folder::from_iter([("hello.txt", "hello"), ("list.tftpl", "%{ for it in items }${it}%{ endfor }")])
}

fn assert_hidden(source: &str, shown: &str) {
    assert!(source.contains("hunter") || source.contains("nonsens") || !shown.contains(SECRET), "{shown}");
}

struct Inputs;

impl Names for Inputs {
    fn meaning(&self, name: &str, key: Option<&Name>) -> Option<(Node, bool)> {
        let place = ["secret", "any", "text", "number", "texts"]
            .iter()
            .position(|it| Some(*it) == key.map(|it| &**it));
        Some((Node::new(Kind::Input(place.filter(|_| name == "local")?), 0), true))
    }
}

fn expression(source: &str) {
    let Ok(node) = lang::parse(source) else { return };
    let folder = folder();
    let mut evaluator = evaluator();
    _ = lang::Constraint::read(&node, &mut evaluator)
        .map(|it| it.apply(&lang::Value::texts(["1"]), &mut evaluator));
    let Ok(simple) = lang::simplify(&node, &Inputs, &mut evaluator, Some(&folder)) else { return };
    let stored = serde_json::to_string(&simple).unwrap();
    let mut reader = serde_json::Deserializer::from_str(&stored);
    reader.disable_recursion_limit();
    let read: Node = serde::Deserialize::deserialize(&mut reader).unwrap();
    assert_eq!(serde_json::to_string(&read).unwrap(), stored);

    let unknowns = [Type::Any, Type::Text, Type::Number, Type::Text.list()].map(lang::Value::unknown);
    let inputs: Vec<_> =
        [lang::Value::from(SECRET).marked(Marks::SENSITIVE)].into_iter().chain(unknowns).map(Ok).collect();
    let result = evaluator.evaluate(&read, lang::Given { inputs: &inputs, folder: Some(&folder) });
    assert_hidden(source, &format!("{:?}", result.map(|value| expr::to_setting(&value, &Shape::Any))));
}

fn state(text: &str) {
    let pattern: tfstate::Pattern = "module.*.aws_*.*[0].tags".parse().unwrap();
    for object in tfstate::Snapshot::read(text.as_bytes()).into_iter().flat_map(|it| it.objects) {
        assert!(!object.address.contains(|c: char| c.is_ascii_control() && c != '\x7f'));
        pattern.is_about(&object.address);
        object.marks().put_on(object.state().json.into());
    }
}

fn module(text: &str) {
    const CALLER: &str =
        "{resources: {}, modules: {m: {source: ./m}}, outputs: {all: '${{ modules.m.outputs }}'}}";
    let name = if text.starts_with('{') { "m/main.tf.json" } else { "m/main.tf" };
    let half = include_str!("../e2e/modules/nested/half/main.tf");
    file(CALLER, Folder::from_iter([(name, text), ("m/half/main.tf", half)]));
}

fn file(text: &str, folder: Folder) {
    let vars = Value::from(serde_json::json!({"stage": "dev", "zones": {"a": 0, "b": 1}}));
    let file =
        Blueprint::parse(text).expand(Given { vars: Some(vars), folder: Some(folder), ..Given::default() });
    let scope = |reference: &Reference| match reference {
        Reference::Secret { .. } => Ok(Value::from(SECRET).sensitive()),
        _ => Ok(Value::Unknown),
    };
    let mut resolver = Resolver::default();
    resolver.evaluator = evaluator();
    for (path, expr) in file.exprs() {
        serde_json::to_string(&Revealed(&expr.bind(&scope))).unwrap();
        assert_hidden(text, &format!("{:?}", resolver.resolve(expr, &Shape::Any, &path, &scope).value));
    }
    assert_hidden(text, &format!("{:?}", file.diagnose(resolver.problems)));
}
