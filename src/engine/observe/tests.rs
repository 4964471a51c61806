use serde_json::{Value as Json, json};

use super::baseline::Baseline;
use super::fillers::Fillers;
use super::read::Changed;
use crate::model::Object;
use crate::tfstate::Snapshot;
use crate::value::{Shape, Value};

/// Each resource as its type and attributes.
fn snapshot(resources: &[(&str, Json)]) -> Snapshot {
    let resource = |((type_name, attributes), number): (&(&str, Json), usize)| {
        json!({
            "mode": "managed", "type": type_name, "name": format!("n{number}"), "provider": "provider.aws",
            "instances": [{"attributes": attributes}],
        })
    };
    let resources: Json = resources.iter().zip(0..).map(resource).collect();
    let state = json!({"version": 4, "serial": 1, "lineage": "l", "resources": resources});
    Snapshot::read(state.to_string().as_bytes()).unwrap()
}

/// What the group `sg-1` is expected to have in `setting`, where its state has `stated` and reality has `real`.
fn expected(
    setting: &str,
    [stated, real]: [&Json; 2],
    others: &[(&str, Json)],
    departed: &[(&str, Json)],
) -> Json {
    let rule = Shape::object([
        ("port", Shape::Number),
        ("from", Shape::Number),
        ("self", Shape::Bool),
        ("protocol", Shape::Text),
        ("cidr", Shape::Text),
    ]);
    let rules = Shape::Set(rule.into());
    let shape = Shape::object([
        ("ingress", rules.clone()),
        ("egress", rules),
        ("size", Shape::Number),
        ("interface", Shape::Text),
    ]);
    let object = |it: &Json| Object {
        settings: Value::map([(setting, it.clone().into())]),
        outputs: json!({"id": "sg-1"}).into(),
        ..Object::default()
    };
    let changed = Changed { stated: object(stated), real: object(real) };
    let present = snapshot(&[&[("aws_group", json!({"id": "sg-1"}))], others].concat()).objects;
    let fillers = Fillers::of(&[(&present[0], &changed)], &present, &snapshot(departed).objects);
    Baseline::of(&present[0], &changed, &shape, &fillers, None).settings.field(setting).reveal_json()
}

#[test]
fn a_difference_is_a_baseline_only_as_far_as_another_resource_accounts_for_it() {
    let item = |port: u16| json!({"from": port, "port": port, "protocol": "6", "cidr": "10.0.0.0/8"});
    let rule = |group: &str, kind: &str, port: u16| {
        let attributes = json!({"id": "r", "group": group, "type": kind, "from": port, "self": false, "interface_id": null, "port": port, "protocol": "tcp", "cidr": "10.0.0.0/8"});
        vec![("aws_rule", attributes)]
    };
    let [none, web, both] = [json!([]), json!([item(443)]), json!([item(443), item(22)])];
    let with = |name: &str, value: Json| {
        let mut all = web.clone();
        all[0][name] = value;
        all
    };
    let [wider, to_itself, spelled_out] =
        [with("from", json!(0)), with("self", json!(true)), with("self", json!(false))];
    let its_rule = rule("sg-1", "ingress", 443);
    let cases = [
        ("a rule of its own", [&none, &web], its_rule.clone(), vec![], &web),
        ("another one by hand", [&none, &both], its_rule.clone(), vec![], &web),
        ("another group's rule", [&none, &web], rule("sg-2", "ingress", 443), vec![], &none),
        ("a rule for the other direction", [&none, &web], rule("sg-1", "egress", 443), vec![], &none),
        ("a range from port 0", [&none, &wider], its_rule.clone(), vec![], &none),
        ("a switch that no rule has on", [&none, &to_itself], its_rule.clone(), vec![], &none),
        ("false for null", [&web, &spelled_out], vec![], vec![], &spelled_out),
        ("a loss by hand", [&web, &none], vec![], vec![], &web),
        ("a rule that Terraform has deleted", [&web, &none], vec![], its_rule.clone(), &none),
        ("that rule, made again by hand", [&none, &web], vec![], its_rule.clone(), &none),
    ];
    for (case, values, others, departed, baseline) in cases {
        assert_eq!(expected("ingress", values, &others, &departed), *baseline, "{case}");
    }
    assert_eq!(expected("size", [&json!(1), &json!(443)], &its_rule, &[]), 1);
    let interface = |stated: &str| expected("interface", [&json!(stated), &json!("eni-2")], &its_rule, &[]);
    assert_eq!([interface(""), interface("eni-1")], ["eni-2", "eni-1"]);
}
