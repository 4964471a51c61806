//! The same expressions go to `tofu plan` and to the evaluator. Values agree, and so do what is unknown, what is
//! sensitive and what fails.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Command;

use base64::prelude::*;
use rsa::pkcs1::EncodeRsaPrivateKey;
use rsa::pkcs8::{EncodePrivateKey, LineEnding};
use rsa::rand_core::OsRng;
use rsa::{Pkcs1v15Encrypt, RsaPrivateKey};
use serde_json::{Value as Json, json};

use super::{FILES, UNKNOWNS, evaluate, random, with_locals};
use crate::lang::{Data, Value, functions, parse};

const TABLE: &str = include_str!("table.txt");

/// The entries of a section of the table. One that has several lines goes on in lines that start with `|`.
fn section(title: &str) -> Vec<String> {
    let (_, rest) = TABLE.split_once(&format!("== {title}\n")).unwrap();
    let text = rest.split("\n== ").next().unwrap().replace("\n|", "\r");
    text.split('\n')
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .map(|it| it.replace('\r', "\n"))
        .collect()
}

#[derive(Debug, PartialEq)]
enum Answer {
    Value(Json),
    Error,
    /// A function of OpenTofu has panicked, so there is nothing to compare with.
    Panic,
}

fn tofu(folder: &Path, arguments: &[&str]) -> Vec<Json> {
    let program = Path::new(env!("CARGO_MANIFEST_DIR")).join(".tools/providers/bin/tofu");
    let output = Command::new(program).args(arguments).current_dir(folder).env_clear().output();
    let output = output.expect("tofu is missing; run `make test-tools`");
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(matches!(output.status.code(), Some(0 | 1)), "tofu has crashed: {errors}");
    serde_json::Deserializer::from_slice(&output.stdout).into_iter().map(Result::unwrap).collect()
}

fn errors(messages: &[Json]) -> impl Iterator<Item = &Json> {
    messages.iter().map(|message| &message["diagnostic"]).filter(|it| it["severity"] == "error")
}

/// One resource gets all expressions. Those that fail are taken out, until there is a plan.
fn ask_tofu(expressions: &[String]) -> Vec<Answer> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("conf")).unwrap();
    for (name, content) in FILES {
        std::fs::write(folder.path().join(name), content).unwrap();
    }
    let locals: String = UNKNOWNS.iter().map(|(name, source, _)| format!("{name} = {source}\n")).collect();
    let mut failed = BTreeMap::new();
    loop {
        let mut text = "resource \"terraform_data\" \"all\" {\ntriggers_replace = [\n".to_owned();
        let mut places = BTreeMap::new();
        for (place, source) in expressions.iter().enumerate() {
            places.insert(text.len() as u64, place);
            text += &format!("(\n{}\n),\n", if failed.contains_key(&place) { "null" } else { source });
        }
        std::fs::write(folder.path().join("main.tf"), format!("{text}]\n}}\nlocals {{\n{locals}}}\n"))
            .unwrap();
        let messages = tofu(folder.path(), &["plan", "-json", "-out=plan"]);
        for error in errors(&messages) {
            let at = error["range"]["start"]["byte"].as_u64().unwrap_or_else(|| panic!("{error}"));
            let place = *places.range(..=at).next_back().unwrap_or_else(|| panic!("{error}")).1;
            let has_panicked = error["detail"].as_str().is_some_and(|it| it.contains("panic in function"));
            failed.entry(place).or_insert(if has_panicked { Answer::Panic } else { Answer::Error });
        }
        if errors(&messages).next().is_none() {
            break;
        }
    }
    let plan = tofu(folder.path(), &["show", "-json", "plan"]).remove(0);
    let part =
        |side: &str, place: usize| &plan["resource_changes"][0]["change"][side]["triggers_replace"][place];
    let planned =
        |n| Answer::Value(merged(part("after", n), part("after_unknown", n), part("after_sensitive", n)));
    (0..expressions.len()).map(|place| failed.remove(&place).unwrap_or_else(|| planned(place))).collect()
}

/// Numbers are compared as floats here, and to the last digit where an expression makes them text.
fn merged(value: &Json, unknown: &Json, sensitive: &Json) -> Json {
    let keys = || [value, unknown].into_iter().filter_map(Json::as_object).flat_map(|map| map.keys());
    match value {
        _ if *sensitive == true => json!({"(sensitive)": merged(value, unknown, &Json::Null)}),
        _ if *unknown == true => json!("(unknown)"),
        Json::Array(items) => {
            (items.iter().enumerate()).map(|(n, it)| merged(it, &unknown[n], &sensitive[n])).collect()
        }
        Json::Object(_) => {
            keys().map(|key| (key, merged(&value[key], &unknown[key], &sensitive[key]))).collect()
        }
        Json::Number(number) => json!(number.as_f64()),
        other => other.clone(),
    }
}

fn as_json(value: &Value) -> Json {
    match &value.data {
        _ if value.marks.is_sensitive => json!({"(sensitive)": as_json(&value.unmarked())}),
        Data::Unknown(_) => json!("(unknown)"),
        Data::Null(_) => Json::Null,
        Data::Bool(value) => json!(value),
        Data::Number(number) => json!(number.to_f64()),
        Data::Text(text) => json!(text),
        Data::Items(_) => value.items().iter().map(as_json).collect(),
        Data::Entries(_) => value.entries().iter().map(|(key, it)| (key.to_string(), as_json(it))).collect(),
    }
}

fn ask_joomiz(source: &str) -> Answer {
    evaluate(&with_locals(source, |it| it.1)).map_or(Answer::Error, |value| Answer::Value(as_json(&value)))
}

/// Returns OpenTofu's answers.
fn assert_agreement(expressions: &[String]) -> Vec<Answer> {
    // For each error OpenTofu reads its file again.
    let answers: Vec<_> = expressions.chunks(200).flat_map(ask_tofu).collect();
    let both = expressions.iter().zip(&answers).map(|(source, theirs)| (source, theirs, ask_joomiz(source)));
    let mut differences: Vec<_> = both
        .filter(|(_, theirs, ours)| **theirs != Answer::Panic && *theirs != ours)
        .map(|(source, theirs, ours)| format!("{source}\n    tofu:   {theirs:?}\n    joomiz: {ours:?}"))
        .collect();
    differences.sort_by_key(String::len);
    let shortest = differences[..differences.len().min(40)].join("\n");
    assert!(differences.is_empty(), "{} differences:\n{shortest}", differences.len());
    answers
}

fn called(expressions: &[String]) -> BTreeSet<String> {
    let nodes: Vec<_> =
        expressions.iter().map(|it| parse(it).unwrap_or_else(|error| panic!("{it}: {error:?}"))).collect();
    nodes.iter().flat_map(|node| node.calls()).map(|(call, _)| call.name.to_string()).collect()
}

/// The table can't have this one, since no private key belongs in a repository.
fn decryption() -> String {
    let key = RsaPrivateKey::new(&mut OsRng, 1024).unwrap();
    let text =
        BASE64_STANDARD.encode(key.to_public_key().encrypt(&mut OsRng, Pkcs1v15Encrypt, b"hello").unwrap());
    let forms = [key.to_pkcs1_pem(LineEnding::LF).unwrap(), key.to_pkcs8_pem(LineEnding::LF).unwrap()];
    format!("[for key in {:?} : rsadecrypt({text:?}, key)]", forms.each_ref().map(|pem| pem.as_str()))
}

#[test]
fn every_function_gives_and_refuses_what_opentofu_does() {
    let values = [section("values"), vec![decryption()]].concat();
    let failures = section("errors");
    let answers = assert_agreement(&[&values[..], &failures].concat());
    let is_misplaced =
        |(place, answer): &(usize, &Answer)| matches!(answer, Answer::Value(_)) != (*place < values.len());
    let misplaced = answers.iter().enumerate().filter(is_misplaced);
    let misplaced: Vec<_> =
        misplaced.map(|(place, _)| values.iter().chain(&failures).nth(place).unwrap()).collect();
    assert!(misplaced.is_empty(), "in the wrong section: {misplaced:#?}");

    let empty = tempfile::tempdir().unwrap();
    let listed = tofu(empty.path(), &["metadata", "functions", "-json"]).remove(0);
    let names = listed["function_signatures"].as_object().unwrap().keys().filter(|name| !name.contains("::"));
    let (with_values, with_errors) = (called(&values), called(&failures));
    for name in names.filter(|name| !["list", "map", "type"].contains(&name.as_str())) {
        assert!(functions::named(name).is_ok(), "{name} is missing");
        assert!(
            with_values.contains(name) && with_errors.contains(name),
            "the table lacks a value or an error of {name}"
        );
    }
}

#[test]
fn what_opentofu_cannot_parse_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let sources = section("syntax errors");
    for (place, source) in sources.iter().enumerate() {
        assert!(parse(source).is_err(), "{source}");
        std::fs::write(
            folder.path().join(format!("{place}.tf")),
            format!("locals {{\nit{place} = (\n{source}\n)\n}}\n"),
        )
        .unwrap();
    }
    let messages = tofu(folder.path(), &["plan", "-json"]);
    let refused: BTreeSet<_> =
        errors(&messages).filter_map(|error| error["range"]["filename"].as_str()).collect();
    let taken: Vec<_> =
        (0..sources.len()).filter(|n| !refused.contains(&*format!("{n}.tf"))).map(|n| &sources[n]).collect();
    assert!(taken.is_empty(), "OpenTofu takes {taken:#?}");
}

#[test]
fn random_expressions_agree_with_opentofu() {
    let seed = std::env::var("EXPRESSION_SEED").map_or(1, |seed| seed.parse().unwrap());
    // A plan can't hold an infinite number.
    let is_finite = |source: &String| {
        !format!("{:?}", evaluate(&with_locals(source, |it| it.1)).map(|it| it.unmarked())).contains("Inf")
    };
    let mut seen = BTreeSet::new();
    let distinct = random::expressions(seed).filter(|source| seen.insert(source.clone()));
    let answers = assert_agreement(&distinct.filter(is_finite).take(5000).collect::<Vec<_>>());
    let count = |word: &str| answers.iter().filter(|answer| format!("{answer:?}").contains(word)).count();
    let counts = ["Value", "Error", "(unknown)", "(sensitive)", "Panic"].map(count);
    assert!(counts[..4].iter().all(|count| *count > 400) && counts[4] < 50, "{counts:?}");
}
