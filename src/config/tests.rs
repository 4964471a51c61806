use std::collections::BTreeMap;

use super::*;
use crate::expr::Resolver;
use crate::model::EnvironmentId;
use crate::value::Path;
use crate::value::{Shape, value};

const CLEAN: &str = r#"resources:
  db:
    type: managed/postgres
    settings:
      limit: 20
      note: "日本語 и مرحبا"
  cache:
    type: managed/postgres
    settings:
      limit: 20
outputs:
  URL: ${{ resources.db.outputs.url }}
"#;

fn errors(text: &str) -> Vec<String> {
    let diagnostics = file(text).diagnose(Vec::new());
    diagnostics.iter().map(ToString::to_string).collect()
}

fn revision(text: &str) -> String {
    assert_eq!(errors(text), [""; 0], "{text}");
    file(text).revision(&Value::Null)
}

/// The value of `setting: <yaml>` for a setting of this shape, or the first problem.
fn resolved(yaml: &str, shape: Shape) -> Result<Value, String> {
    let file = file(&format!("resources: {{}}\noutputs:\n  it: {yaml}\n"));
    assert_eq!(file.errors, []);
    let inputs = Inputs {
        environment: EnvironmentId::new("shop", "test"),
        vars: value!({"size": 20, "none": null, "sly": "${{ vars.size }}", "list": [{"a.b": true}]}),
        secrets: BTreeMap::from([("db".into(), value!({"password": "hunter2"}))]),
        links: Default::default(),
        states: Default::default(),
    };
    let mut resolver = Resolver::default();
    let value = resolver.resolve(&file.outputs["it"], &shape, &Path::default(), &inputs).value;
    resolver.problems.pop().map_or(Ok(value), |problem| Err(problem.message))
}

#[test]
fn errors_in_lifecycle_handovers_data_and_checks_name_their_cause() {
    let text = r#"resources:
  db:
    type: a/b
    settings: {size: "${{ data.helth.outputs.size }}"}
    lifecycle: {prevent-destroy: yes, ignore-changes: size, replace-triggered-by: [other], ignore: []}
data:
  health: {type: a/b, lifecycle: {}}
checks:
  a: {value: 1}
  b: {value: 1, at-least: many, matches: "("}
imports:
  - {to: bd, id: x}
  - {to: db, id: "${{ secrets.a.b }}"}
moved:
  - {from: x, to: y}
  - {from: y, to: x}
removed:
  - {from: old}
  - {from: db, destroy: false}
"#;
    insta::assert_snapshot!(errors(text).join("\n"));
}

#[test]
fn a_file_as_people_save_it_is_the_same_file() {
    let anchors = r#"x-base: &base {type: managed/postgres}
resources:
  cache:
    <<: *base
    settings: &small {limit: 20}
  db:
    <<: [*base]
    settings: {<<: *small, note: 日本語 и مرحبا}
outputs: {URL: "${{resources.db.outputs.url}}"}
"#;
    let json = serde_json::to_string_pretty(&serde_yaml::from_str::<serde_json::Value>(CLEAN).unwrap());
    let json = json.unwrap();
    let variants = [
        CLEAN.replace('\n', "\r\n"),
        format!("\u{feff}{CLEAN}"),
        format!("\u{feff}---\r\n{CLEAN}...\r\n"),
        format!("\u{feff}---\r\n# 注釈\r\n{}", CLEAN.replace('\n', "  \r\n")),
        format!("---\n{CLEAN}---\n"),
        format!("# über\n{}", CLEAN.replace('\n', " # 注釈\n\n")),
        CLEAN.replace('\n', "  \t\n"),
        CLEAN.trim_end().to_owned(),
        anchors.to_owned(),
        json.replace("  ", "\t"),
        json.replace('\n', ""),
        json,
    ];
    for variant in variants {
        assert_eq!(revision(&variant), revision(CLEAN), "{variant}");
    }
    assert_ne!(revision(&CLEAN.replace("20", "21")), revision(CLEAN));
    assert_ne!(file(CLEAN).revision(&value!({"a": 1})), revision(CLEAN));
}

#[test]
fn unreadable_text_names_its_cause() {
    let cases = [
        ("", "line 1, column 1: the file is empty"),
        ("# nothing\n", "line 1, column 1: the file is empty"),
        ("resources:\n", "line 1, column 1: the file has no resources"),
        ("resources:\n\tdb: {}\n", "line 2, column 1: this line is indented with a tab"),
        (
            "resources:\n  db:\n    type: a/b\n\tsettings: {}\n",
            "line 4, column 1: this line is indented with a tab",
        ),
        ("resources: {}\n---\nresources: {}\n", "line 3, column 1: a second YAML document"),
        ("resources: {}\noutputs: {A: ${{ vars.a }}}\n", "line 2, column 15: a ${{ reference }} inside { }"),
        ("resources: {}\noutputs:\n  A: !Ref b\n", "line 3, column 11: YAML tags are not supported"),
        ("resources: \"open\n", "line 1, column 12: this is not valid YAML"),
        ("resources:\u{a0}{}\noutputs: {}\n", "line 2, column 8: this line or the one before has a no-break"),
        ("- a\n", "line 1, column 1: the file must be a map"),
    ];
    for (text, expected) in cases {
        let errors = errors(text);
        assert!(errors[0].starts_with(expected), "{text:?} gave {errors:?}");
    }
}

#[test]
fn every_error_is_reported_at_once() {
    let text = r#"resources:
  db:
    type: postgres
    setings: {}
  app:
    type: a/b
    depends-on: [dbb, web]
    settings:
      url: ${{ resources.db.output.url }}
      key: ${{ secret.db.key }}
      key: again
      far: ${{ secrets["../other/secrets/db"].key }}
      sum: ${{ vars.a + 1 }}
  web:
    type: a/b
    settings: {next: "${{ resources.app.settings.url }}"}
  "no\e[2Jgood": {type: a/b}
  untyped:
output: {}
"#;
    insta::assert_snapshot!(errors(text).join("\n"));
}

#[test]
fn input_past_a_limit_is_refused() {
    let mut bomb = String::from("x-0: &a0 [x, x, x, x, x, x, x, x, x]\n");
    for n in 1..40 {
        bomb += &format!("x-{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9));
    }
    let chain: String = (1..70).map(|n| format!("x-{n}: &a{n} [*a{}]\n", n - 1)).collect();
    let many: String = (0..=MAX_RESOURCES).map(|n| format!("  r{n}: {{type: a/b}}\n")).collect();
    let cases = [
        ("[".repeat(100_000), "deeper than the limit of 64"),
        ("- ".repeat(100_000), "deeper than the limit of 64"),
        (format!("x-0: &a0 []\n{chain}"), "deeper than the limit of 64"),
        (bomb, "aliases expand the file past the limit"),
        ("x-a: &a [*a]".to_owned(), "inside its own anchor"),
        (format!("resources:\n{many}"), "the limit is 5000"),
        ("#".repeat(MAX_BYTES + 1), "larger than the limit of 1 MiB"),
    ];
    for (text, expected) in cases {
        let errors = errors(&text);
        assert!(errors.len() == 1 && errors[0].contains(expected), "{errors:?}");
    }
}

#[test]
fn the_longest_chain_is_put_in_order() {
    let link = |n| format!("  r{n}: {{type: a/b, depends-on: [r{}]}}\n", n + 1);
    let chain: String = (1..MAX_RESOURCES).map(link).collect();
    let file = file(&format!("resources:\n{chain}  r5000: {{type: a/b}}\n"));
    assert_eq!(file.errors, []);
    assert_eq!(file.levels.len(), MAX_RESOURCES);
    assert_eq!(&*file.levels[0][0], "r5000");
}

#[test]
fn scalars_follow_the_settings_type() {
    let cases = [
        ("14.10", Shape::Text, value!("14.10")),
        ("True", Shape::Text, value!("True")),
        ("no", Shape::Any, value!("no")),
        ("0123", Shape::Any, value!("0123")),
        ("123456789012345678901234", Shape::Any, value!("123456789012345678901234")),
        ("!!str 1", Shape::Any, value!("1")),
        ("1e3", Shape::Any, value!(1000)),
        ("'20'", Shape::Number, value!(20)),
        ("'false'", Shape::Bool, value!(false)),
        ("{b: [1, no], a: true}", Shape::Text, value!(r#"{"a":true,"b":[1,"no"]}"#)),
        ("{v: 1.50}", Shape::map_of(Shape::Text), value!({"v": "1.50"})),
    ];
    for (yaml, shape, expected) in cases {
        assert_eq!(resolved(yaml, shape), Ok(expected), "{yaml}");
    }
    assert_eq!(resolved("no", Shape::Bool).unwrap_err(), "expected true or false, but this is text");
}

#[test]
fn references_resolve_once_and_carry_sensitivity() {
    let cases = [
        ("${{ vars.size }}", value!(20)),
        ("${{ vars.size }}Gi", value!("20Gi")),
        (r#"${{ vars.list[0]["a.b"] }}"#, value!(true)),
        ("${{ environment.namespace }}/${{ environment.name }}", value!("shop/test")),
        ("${{ '${{' }} vars.size }}", value!("${{ vars.size }}")),
        ("<${{ vars.sly }}>", value!("<${{ vars.size }}>")),
        ("app:${{ secrets.db.password }}", value!("app:hunter2").sensitive()),
    ];
    for (yaml, expected) in cases {
        assert_eq!(resolved(yaml, Shape::Any), Ok(expected), "{yaml}");
    }
    let policy = resolved("{key: '${{ secrets.db.password }}'}", Shape::Text);
    assert_eq!(policy, Ok(value!(r#"{"key":"hunter2"}"#).sensitive()));
}

#[test]
fn a_reference_to_nothing_names_the_nearest() {
    let cases = [
        ("${{ vars.sise }}", r#""vars.sise" does not exist; did you mean "size"?"#),
        ("${{ secrets.db.pasword }}", r#""secrets.db.pasword" does not exist; did you mean "password"?"#),
        ("${{ secrets.other.key }}", r#"there is no Secret "other" in namespace shop"#),
        ("a${{ vars.none }}", "vars.none is null, so it can't be part of a text"),
    ];
    for (yaml, expected) in cases {
        assert_eq!(resolved(yaml, Shape::Any).unwrap_err(), expected);
    }
}

#[test]
fn errors_in_a_manifest_point_into_the_manifest() {
    let manifest = "kind: Environment\nspec:\n  joomizYaml: |\n\n    resources:\n      db: {typ: a/b}\n";
    let source = Source::all(manifest).remove(0);
    let errors = source.place(source.blueprint.errors());
    assert_eq!(errors[1].to_string(), r#"line 6, column 12: unknown key "typ"; did you mean "type"?"#);
}

fn expansion_errors(text: &str, vars: Value) -> String {
    let given = Given { vars: Some(vars), folder: Some(Default::default()), ..Given::default() };
    let errors = Blueprint::parse(text).expand(given).diagnose(Vec::new());
    errors.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n")
}

#[test]
fn errors_in_expressions_come_at_once_and_point_into_them() {
    let text = r#"vars:
  stage: {type: strng}
  zones: {type: "map(object({size = number}))"}
  count: {type: number, default: many}
  needed:
locals:
  one: ${{ locals.two }}
  two: ${{ locals.one }}
  range: >-
    ${{ cidrsubnet("10.0.0.0/16",
          8, 1 + "one") }}
resources:
  net:
    type: a/b
    for-each: [a, a]
  db:
    type: a/b
    enabled: ${{ each.key }}
    settings:
      name: "${{ \"é\" }} ${{ uper(vars.stag) }}"
      size: ${{ 1 + }}
  web:
    type: a/b
    for-each: {x: 1}
    depends-on: ['web["y"]x']
    settings: ${{ each.value }}
    lifecycle: {ready-when: self.output.up}
  off: {type: a/b, enabled: false}
imports: [{to: 'web["y"]', id: it}]
outputs:
  OFF: ${{ resources.off.outputs.id }}
  KEYLESS: ${{ resources.web.outputs.id }}
  NOW: ${{ timestamp() }}
  FILE: ${{ file("none.txt") }}
  WHICH: ${{ secrets[resources.web["x"].outputs.name].key }}
"#;
    insta::assert_snapshot!(expansion_errors(
        text,
        value!({"stage": "a", "zones": {"a": {"size": "big"}}, "cuont": 1})
    ));
}

#[test]
fn a_colon_that_breaks_yaml_asks_for_quotes() {
    for value in [" ${{ a ? b : c }}", "\n    - ${{ a ? b : c }}", " ${{ [for a in\n      b : a] }}"] {
        let errors = errors(&format!("resources: {{}}\noutputs:\n  it:{value}\n"));
        assert!(errors[0].contains("put the whole value in single quotes"), "{value}: {errors:?}");
    }
}

#[test]
fn a_revision_follows_what_expressions_mean() {
    let with = |local: &str| revision(&format!("resources: {{}}\nlocals:\n  it: {local}\n"));
    assert_eq!(with("${{ max(1,2) }}"), with("'${{max( 1, /* two */ 2.0 )}}'"));
    assert_ne!(with("${{ max(1, 2) }}"), with("${{ max(1, 3) }}"));
}

#[test]
fn odd_ids_and_spelled_numbers_survive_in_expressions() {
    let text = "locals: {version: 14.10}\nresources: {1db: {type: a/b}, '007': {type: a/b}}\n\
        outputs: {A: '${{ [resources.1db.outputs.id, resources.007.outputs.id] }}', B: 'v${{ locals.version }}'}";
    let file = file(text);
    let references: Vec<_> = file.references().map(|(_, it)| it.to_string()).collect();
    assert_eq!(references, ["resources.1db.outputs.id", "resources.007.outputs.id"]);
    let none = |_: &crate::expr::Reference| Ok(Value::Null);
    let version = Resolver::default().resolve(&file.outputs["B"], &Shape::Text, &Path::default(), &none);
    assert_eq!(version.value, value!("v14.10"));
}

#[test]
fn loops_that_multiply_are_refused() {
    let keys = "'${{ flatten([for a in range(6) : formatlist(\"%d-%d\", a, range(900))]) }}'";
    let many = format!("resources: {{it: {{type: a/b, for-each: {keys}}}}}");
    assert!(expansion_errors(&many, Value::Null).contains("limit of 5000 resources"));
    let large =
        "resources: {it: {type: a/b, for-each: '${{ range(999) }}', settings: {a: '${{ [vars.text] }}'}}}";
    assert!(expansion_errors(large, value!({"text": "x".repeat(100_000)})).contains("limit of 64 MiB"));
}
