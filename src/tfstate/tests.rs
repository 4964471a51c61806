use serde_json::{Value as Json, json};

use super::read::Error;
use super::*;
use crate::value::Path;

fn state(resources: Json) -> Vec<u8> {
    json!({"version": 4, "serial": 7, "lineage": "l", "resources": resources}).to_string().into_bytes()
}

fn resource(module: &str, provider: &str, instances: Json) -> Json {
    json!({"module": module, "mode": "managed", "type": "aws_vpc", "name": "it", "provider": provider, "instances": instances})
}

const AWS: &str = r#"provider["registry.opentofu.org/hashicorp/aws"]"#;

fn one(instance: Json) -> Vec<u8> {
    state(json!([resource("", AWS, json!([instance]))]))
}

#[test]
fn addresses_and_providers_get_one_spelling() {
    let instance = |key: Json| json!({"index_key": key, "attributes": {}});
    let by_region =
        json!({"index_key": 1, "provider": format!(r#"{AWS}.by_region["eu"]"#), "attributes": {}});
    let bytes = state(json!([
        resource("", AWS, json!([instance(json!(0)), instance(json!("0")), instance(json!("a.b\n"))])),
        resource(r#"module.a["$${x}"].module.b[2]"#, &format!("module.a.{AWS}.west"), json!([instance(json!(null))])),
        resource("module.old", "provider.aws.west", json!([instance(json!(null)), by_region])),
        {"mode": "data", "type": "aws_region", "name": "it", "provider": AWS, "instances": [{"attributes": {}}]},
    ]));
    let objects = Snapshot::read(&bytes).unwrap().objects;
    let found: Vec<_> = objects.iter().map(|it| (&*it.address, &*it.provider.block)).collect();
    let expected = [
        ("aws_vpc.it[0]", "aws"),
        (r#"aws_vpc.it["0"]"#, "aws"),
        (r#"aws_vpc.it["a.b\n"]"#, "aws"),
        (r#"module.a["${x}"].module.b[2].aws_vpc.it"#, "module.a.aws.west"),
        ("module.old.aws_vpc.it", "aws.west"),
        ("module.old.aws_vpc.it[1]", r#"aws.by_region["eu"]"#),
    ];
    assert_eq!(found, expected);
    assert!(objects.iter().all(|it| it.provider.source == "hashicorp/aws"));
}

#[test]
fn a_state_is_the_same_however_it_is_saved() {
    let plain = one(json!({"attributes": {"id": "ä"}, "private": "AQI=", "schema_version": 2}));
    let text = String::from_utf8(plain.clone()).unwrap();
    let utf16 = format!("\u{feff}{text}\r\n").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [gzipped(plain), format!("\u{feff}{text}").into_bytes(), utf16] {
        let state = Snapshot::read(&bytes).unwrap().objects[0].state();
        assert_eq!((state.json, state.private, state.schema_version), (json!({"id": "ä"}), vec![1, 2], 2));
    }
}

#[test]
fn what_is_no_whole_state_names_its_cause() {
    let whole = one(json!({"attributes": {"password": "hunter2"}}));
    let packed = gzipped(whole.clone());
    let twice = json!([{"attributes": {}}, {"attributes": {}}]);
    let named = |name: &str| {
        let mut resource = resource("", AWS, json!([{"attributes": {}}]));
        resource["name"] = json!(name);
        state(json!([resource]))
    };
    let cases = [
        (b" \n".to_vec(), Error::Empty),
        (whole[..whole.len() - 9].to_vec(), Error::Truncated),
        (packed[..packed.len() - 3].to_vec(), Error::Truncated),
        (br#"{"serial": 1, "lineage": "l", "encrypted_data": "AA=="}"#.to_vec(), Error::Encrypted),
        (br#"{"version": 3, "modules": []}"#.to_vec(), Error::Older),
        (one(json!({"attributes_flat": {"id": "a"}})), Error::Older),
        (br#"{"version": 5}"#.to_vec(), Error::Newer(5)),
        (br#"{"format_version": "1.0", "values": {}}"#.to_vec(), Error::Shown),
        (br#"{"version": 3, "backend": {}}"#.to_vec(), Error::OfABackend),
        (br#"{"version":4,"serial":1,"lineage":"l"}"#.to_vec(), Error::Damaged(1, 38)),
        (b"<html>".to_vec(), Error::Damaged(1, 1)),
        (named("a\u{1b}[2J"), Error::Address(1)),
        (named("a.b"), Error::Address(1)),
        (state(json!([resource("", AWS, twice)])), Error::Twice(ResourceId::verbatim("aws_vpc.it"))),
        (gzipped(vec![b' '; (MOST_MIB << 20) + 1]), Error::TooLarge),
        ("0,".repeat(4_000_001).into_bytes(), Error::TooMany),
    ];
    for (bytes, expected) in cases {
        assert_eq!(Snapshot::read(&bytes).err(), Some(expected));
    }
}

#[test]
fn sensitive_paths_become_marks() {
    let attribute = |name: &str| json!({"type": "get_attr", "value": name});
    let index = |value: Json, ty: Json| json!({"type": "index", "value": {"value": value, "type": ty}});
    let paths = json!([
        [attribute("tags"), index(json!("a"), json!("string"))],
        [attribute("rule"), index(json!({"x": 1}), json!(["object", {"x": "number"}])), attribute("x")],
    ]);
    let attributes = json!({"tags": {"a": "1", "b": "2"}, "rule": [{"x": 1}]});
    let snapshot =
        Snapshot::read(&one(json!({"attributes": attributes, "sensitive_attributes": paths}))).unwrap();
    let marked = snapshot.objects[0].marks().put_on(attributes.into());
    assert_eq!(format!("{marked:?}"), r#"{"rule": (sensitive), "tags": {"a": (sensitive), "b": "2"}}"#);
    assert_eq!(json!(snapshot.objects[0].sensitive_paths()), paths);
}

#[test]
fn a_pattern_covers_what_starts_with_it() {
    let address = ResourceId::verbatim(r#"module.app["eu"].aws_asg.web[0]"#);
    let cases = [
        ("aws_asg.*.size", "size", true),
        ("aws_asg.web.size", "size_max", false),
        ("*.*.tags", "tags.owner", true),
        ("aws_*.w*.tags.owner", "tags.team", false),
        (r#"aws_asg.web.tags["a.b"]"#, r#"tags["a.b"]"#, true),
        ("aws_asg.web[1].size", "size", false),
        ("aws_asg.web[*].disk.size", "disk[2].size", true),
        ("module.app.aws_asg.web[0].size", "size", true),
        (r#"module.app["us"]"#, "size", false),
        ("module.app", "size", true),
        ("*.size", "size", false),
    ];
    for (pattern, path, expected) in cases {
        let covers = pattern.parse::<Pattern>().unwrap().covers(&address, &path.parse().unwrap());
        assert_eq!(covers, expected, "{pattern} and {path}");
    }
    assert!(!"aws_asg.*.size".parse::<Pattern>().unwrap().covers(&address, &Path::default()));
    assert!(["size", "a..b", "a.b[", "a.{b,c}", ""].iter().all(|it| it.parse::<Pattern>().is_err()));
}

#[test]
fn a_url_means_one_object() {
    assert!(
        ["s3://states/env:/prod/a b.tfstate", "az://c/k", "http://127.0.0.1:1/s?x=1"]
            .iter()
            .all(|it| it.parse::<StateUrl>().is_ok())
    );
    let refused = [
        "s3://states",
        "s3://states/a//b",
        "s3://states/a%2fb",
        "http://example.com/s",
        "https://u:p@example.com/s",
        "file:///etc/passwd",
        "gs://b/k?x=1",
    ];
    for url in refused {
        assert!(url.parse::<StateUrl>().is_err(), "{url}");
    }
    assert_eq!("s3://states/shop/../other".parse::<StateUrl>().unwrap().as_str(), "s3://states/other");
}
