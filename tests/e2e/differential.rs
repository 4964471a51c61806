//! The same changes given to OpenTofu and to Joomiz must give the same plans.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::support::*;
use crate::terraform::{file, local};
use crate::terraform_drift::in_cluster;

/// Each resource with its action and the top-level settings that change.
type Changes = BTreeMap<String, (String, BTreeSet<String>)>;

/// Each side has real objects of its own: `SIDE` in a name stands for `tofu` or `joomiz`.
pub struct Pair {
    tofu: Tofu,
    schemas: Value,
    environment: Environment,
    /// As `{id: [type, settings]}`, where `@id.attribute@` is a reference.
    resources: Value,
}

impl Pair {
    pub fn new(namespace: &str, providers: &[Value]) -> Self {
        let team = providers.iter().cloned().fold(Team::new(namespace), Team::with_provider);
        let tofu = Tofu::new(providers);
        let schemas = serde_json::from_str(&tofu.run(&["providers", "schema", "-json"])).unwrap();
        Self { tofu, schemas, environment: team.environment("test", "resources: {}"), resources: json!({}) }
    }

    /// Sets these resources, or removes those that are null. `actions` are those expected, by id.
    #[track_caller]
    pub fn edit(&mut self, resources: Value, actions: &str) {
        for (id, resource) in resources.as_object().unwrap() {
            self.resources[id] = resource.clone();
        }
        self.resources.as_object_mut().unwrap().retain(|_, resource| !resource.is_null());
        let (plan, (ours, text)) = (self.tofu_plan(), self.joomiz_changes());
        assert_eq!(ours, self.changes_in(&plan["resource_changes"]), "{text}");
        for resource in plan["resource_changes"].as_array().into_iter().flatten() {
            self.compare_nested(resource, &text);
        }
        assert_eq!(ours.values().map(|(action, _)| action.as_str()).collect::<Vec<_>>().join(" "), actions);
        self.tofu.run(&["apply", "plan"]);
        if !ours.is_empty() {
            self.environment.sync();
        }
    }

    #[track_caller]
    pub fn by_hand(&mut self, change: impl Fn(&str), actions: &str) {
        // A state lags behind in what one resource fills into another.
        self.tofu.run(&["apply", "-refresh-only", "-auto-approve"]);
        ["tofu", "joomiz"].into_iter().for_each(change);
        let status = self.environment.refresh();
        let plan = self.tofu_plan();
        let mut ours = Changes::new();
        for resource in status["drift"]["resources"].as_array().into_iter().flatten() {
            let id = resource["id"].as_str().unwrap();
            let theirs =
                plan["resource_changes"].as_array().unwrap().iter().find(|it| it["name"] == id).unwrap();
            let paths = resource["settings"].as_array().into_iter().flatten();
            let names = paths.map(|it| top_level(it["path"].as_str().unwrap()));
            let action = if resource["state"] == "absent" { "delete" } else { "update" };
            ours.insert(
                id.to_owned(),
                (action.to_owned(), names.filter(|it| self.settable(theirs).contains(it)).collect()),
            );
        }
        let mut theirs = self.changes_in(&plan["resource_drift"]);
        theirs.retain(|id, (action, settings)| {
            action == "delete" || !settings.is_empty() || ours.contains_key(id)
        });
        assert_eq!(ours, theirs, "the drift differs: {}", status.text());
        self.edit(json!({}), actions);
    }

    fn spelled_for(&self, side: &str, reference: impl Fn(&str, &str) -> String) -> Value {
        let text = self.resources.to_string().replace("SIDE", side);
        let part = |(n, part): (usize, &str)| {
            part.split_once('.')
                .filter(|_| n % 2 == 1)
                .map_or(part.to_owned(), |(id, path)| reference(id, path))
        };
        serde_json::from_str(&text.split('@').enumerate().map(part).collect::<String>()).unwrap()
    }

    fn joomiz_changes(&self) -> (Changes, String) {
        self.environment.edit_file(&file(
            self.spelled_for("joomiz", |id, path| format!("${{{{ resources.{id}.outputs.{path} }}}}")),
        ));
        let status = self.environment.refresh();
        assert_eq!(
            (&status["plan"]["errors"], &status["plan"]["incomplete"]),
            (&json!(null), &json!(false)),
            "{}",
            status.text()
        );
        let changes = status["plan"]["changes"].as_array().into_iter().flatten().map(|change| {
            let id = change["id"].as_str().unwrap();
            let settings = lines_of(id, status.text()).map(|(path, _)| top_level(path));
            (id.to_owned(), (change["action"].as_str().unwrap().to_owned(), settings.collect()))
        });
        (changes.collect(), status.text().to_owned())
    }

    fn tofu_plan(&self) -> Value {
        let mut config = json!({});
        let resources = self.spelled_for("tofu", |id, path| {
            format!("${{{}.{id}.{path}}}", self.resources[id][0].as_str().unwrap())
        });
        for (id, resource) in resources.as_object().unwrap() {
            config[resource[0].as_str().unwrap()][id] = resource[1].clone();
        }
        self.tofu.configure(&config);
        self.tofu.run(&["plan", "-out=plan"]);
        serde_json::from_str(&self.tofu.run(&["show", "-json", "plan"])).unwrap()
    }

    /// Each leaf that OpenTofu changes is under a line of ours and the reverse, and written values agree.
    fn compare_nested(&self, resource: &Value, text: &str) {
        let (id, change) = (resource["name"].as_str().unwrap(), &resource["change"]);
        if change["after"].is_null() {
            return;
        }
        let mut theirs = BTreeMap::new();
        for name in self.settable(resource) {
            let [before, after] = ["before", "after"].map(|side| without_blanks(&change[side][&name]));
            changed_leaves(name.clone(), &before, &after, &change["after_unknown"][&name], &mut theirs);
        }
        let is_within = |inner: &str, outer: &str| {
            inner.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
        };
        let overlaps = |a: &str, b: &str| is_within(a, b) || is_within(b, a);
        let ours: Vec<_> = lines_of(id, text).collect();
        for leaf in theirs.keys() {
            assert!(ours.iter().any(|(path, _)| overlaps(path, leaf)), "{id} has no line for {leaf}: {text}");
        }
        for (path, shown) in ours {
            assert!(
                theirs.keys().any(|leaf| overlaps(path, leaf)),
                "OpenTofu leaves {id} {path} alone: {text}"
            );
            let written = self.resources[id][1][top_level(path)].to_string();
            let is_literal = written != "null" && !written.contains('@');
            if let (true, Some(expected), Ok(shown)) =
                (is_literal, theirs.get(path), serde_json::from_str::<Value>(shown))
                && !expected.is_null()
            {
                assert_eq!(
                    shown.to_string().replace("joomiz", "tofu"),
                    expected.to_string().replace("joomiz", "tofu"),
                    "{id} {path}"
                );
            }
        }
    }

    fn changes_in(&self, resources: &Value) -> Changes {
        let changes = resources.as_array().into_iter().flatten().filter_map(|resource| {
            let change = &resource["change"];
            let action = match change["actions"].as_array().unwrap().as_slice() {
                [only] if only == "no-op" => return None,
                [only] => only.as_str().unwrap(),
                _ => "replace",
            };
            let is_changed = |name: &String| {
                let [before, after] = ["before", "after"].map(|side| without_blanks(&change[side][name]));
                action != "delete"
                    && (before != after || change["after_unknown"][name].to_string().contains("true"))
            };
            let settings = self.settable(resource).into_iter().filter(is_changed);
            Some((resource["name"].as_str().unwrap().to_owned(), (action.to_owned(), settings.collect())))
        });
        changes.collect()
    }

    /// Joomiz shows neither the id, nor `tags_all` where it only repeats `tags`.
    fn settable(&self, resource: &Value) -> Vec<String> {
        let provider = &self.schemas["provider_schemas"][resource["provider_name"].as_str().unwrap()];
        let block = &provider["resource_schemas"][resource["type"].as_str().unwrap()]["block"];
        let attributes = block["attributes"]
            .as_object()
            .unwrap()
            .iter()
            .filter(|(_, it)| it["optional"] == true || it["required"] == true);
        let all = attributes
            .chain(block["block_types"].as_object().into_iter().flatten())
            .map(|(name, _)| name.clone());
        all.filter(|name| {
            name != "id" && (name != "tags_all" || resource["change"]["after_unknown"][name] == true)
        })
        .collect()
    }
}

fn top_level(path: &str) -> String {
    path.split(['.', '[']).next().unwrap().to_owned()
}

/// The path and the new value of each line of a resource's change.
fn lines_of<'a>(id: &str, text: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
    let heading = format!("    {id} (");
    let lines = text.lines().skip_while(move |line| !line.starts_with(&heading)).skip(1);
    let lines = lines.map_while(|line| line.strip_prefix("      "));
    // Only Joomiz takes a computed attribute for a setting, where that is the one sign of drift.
    let lines = lines.filter(|line| !line.contains("_incluster"));
    lines.filter_map(|line| line.strip_prefix(['+', '-', '~'])).map(|line| {
        let line = line.trim_start().split(" # ").next().unwrap();
        let (path, values) = line.split_once(": ").unwrap_or((line, ""));
        (path, values.rsplit(" -> ").next().unwrap())
    })
}

fn changed_leaves(
    path: String,
    before: &Value,
    after: &Value,
    unknown: &Value,
    found: &mut BTreeMap<String, Value>,
) {
    let sides = [before, after, unknown];
    let keys: BTreeSet<_> = sides.iter().filter_map(|it| it.as_object()).flat_map(|it| it.keys()).collect();
    let length = sides.iter().filter_map(|it| it.as_array()).map(Vec::len).max().unwrap_or(0);
    if *unknown == true || keys.is_empty() && length == 0 && before != after {
        found.insert(path, after.clone());
        return;
    }
    for key in keys {
        let step = if key.contains(['.', '/']) { format!("[{key:?}]") } else { format!(".{key}") };
        changed_leaves(path.clone() + &step, &before[key], &after[key], &unknown[key], found);
    }
    for at in 0..length {
        changed_leaves(format!("{path}[{at}]"), &before[at], &after[at], &unknown[at], found);
    }
}

/// Joomiz takes an empty text or collection for none. What Kubernetes counts up is no setting.
fn without_blanks(value: &Value) -> Value {
    let value = match value {
        Value::Object(map) => {
            let settings =
                map.iter().filter(|(key, _)| !["resource_version", "generation"].contains(&key.as_str()));
            settings.map(|(key, it)| (key, without_blanks(it))).filter(|(_, it)| !it.is_null()).collect()
        }
        Value::Array(items) => items.iter().map(without_blanks).collect(),
        other => other.clone(),
    };
    if [json!(""), json!([]), json!({})].contains(&value) { Value::Null } else { value }
}

#[test]
fn files_and_random_values() {
    let disk = tempfile::tempdir().unwrap();
    let mut pair = Pair::new("diff-local", &[local(disk.path()), provider("random", json!({}))]);
    let note = |content, mode| json!(["local_file", {"filename": disk.path().join("SIDE"), "content": content, "file_permission": mode}]);
    let pet = |keepers| json!(["random_pet", {"keepers": keepers}]);
    pair.edit(json!({"note": note("a", "0600")}), "create");
    pair.edit(json!({}), "");
    pair.edit(json!({"note": note("b", "0644")}), "replace");
    pair.by_hand(|side| std::fs::write(disk.path().join(side), "edited").unwrap(), "create");
    pair.edit(
        json!({"note": note("hello @pet.id@", "0644"), "pet": pet(json!({"era": "1"}))}),
        "replace create",
    );
    pair.edit(json!({}), "");
    pair.edit(json!({"pet": pet(json!({"era": "2"}))}), "replace replace");
    pair.edit(json!({"pet": pet(json!({"era": "2", "more": "x"}))}), "replace replace");
    pair.edit(json!({"order": ["random_shuffle", {"input": ["a", "b", "@pet.id@"]}], "key": ["random_password", {"length": 8}]}), "create create");
    pair.edit(json!({"key": ["random_password", {"length": 8, "special": false}]}), "replace");
    pair.edit(json!({"note": null, "order": null, "pet": null}), "delete delete delete");
}

#[test]
fn times_and_certificates() {
    let mut pair = Pair::new("diff-tls", &[provider("time", json!({})), provider("tls", json!({}))]);
    let offset = |days, triggers| json!(["time_offset", {"base_rfc3339": "2026-01-01T00:00:00Z", "offset_days": days, "triggers": triggers}]);
    let certificate = |name, renewal| {
        json!(["tls_self_signed_cert", {
            "private_key_pem": "@key.private_key_pem@", "validity_period_hours": 48, "early_renewal_hours": renewal,
            "allowed_uses": ["server_auth"], "subject": [{"common_name": name}],
        }])
    };
    pair.edit(json!({"later": offset(1, json!({"a": "1"}))}), "create");
    pair.edit(json!({"later": offset(2, json!({"a": "1"}))}), "update");
    pair.edit(json!({"later": offset(2, json!({"a": "2"}))}), "replace");
    pair.edit(
        json!({"cert": certificate("a", 1), "key": ["tls_private_key", {"algorithm": "ED25519"}]}),
        "create create",
    );
    pair.edit(json!({}), "");
    pair.edit(json!({"cert": certificate("a", 2)}), "update");
    pair.edit(json!({"cert": certificate("b", 2)}), "replace");
    pair.edit(
        json!({"key": ["tls_private_key", {"algorithm": "ECDSA", "ecdsa_curve": "P256"}]}),
        "replace replace",
    );
}

#[test]
fn roles_and_nested_sets_in_the_legacy_sdk() {
    let server = Postgres::shared();
    let mut pair = Pair::new("diff-postgres", &[provider("postgresql", server.provider_config())]);
    let role = |name: &str, more: Value| {
        let mut role = json!(["postgresql_role", more]);
        role[1]["name"] = json!(format!("SIDE_{name}"));
        role
    };
    let schema = |policies| json!(["postgresql_schema", {"name": "SIDE_space", "policy": policies}]);
    let [reads, writes] = [
        json!({"role": "@a.name@", "usage": true}),
        json!({"role": "@b.name@", "usage": true, "create": true}),
    ];
    pair.edit(json!({"a": role("a", json!({})), "b": role("b", json!({})), "user": role("user", json!({"login": true}))}), "create create create");
    pair.edit(json!({}), "");
    pair.edit(
        json!({"user": role("user", json!({"connection_limit": 5, "roles": ["@a.name@", "@b.name@"]}))}),
        "update",
    );
    pair.edit(
        json!({"user": role("user", json!({"connection_limit": 5, "roles": ["@b.name@", "@a.name@"]}))}),
        "",
    );
    pair.by_hand(
        |side| drop(server.sql(&format!("ALTER ROLE {side}_user CONNECTION LIMIT 6 CREATEDB"))),
        "update",
    );
    pair.by_hand(|side| drop(server.sql(&format!("DROP ROLE {side}_user"))), "create");
    pair.edit(json!({"space": schema(json!([reads]))}), "create");
    pair.edit(json!({"space": schema(json!([reads, writes]))}), "update");
    pair.edit(json!({"space": schema(json!([writes, reads]))}), "");
    pair.edit(json!({"space": schema(json!([writes]))}), "update");
    pair.edit(json!({"space": null, "user": null}), "delete delete");
}

#[test]
fn objects_over_protocol_6() {
    let rest = Rest::start();
    let mut pair = Pair::new("diff-rest", &[rest.provider()]);
    let thing = |size: u32| json!(["restapi_object", {"path": "/things", "data": json!({"id": "SIDE", "size": size}).to_string()}]);
    pair.edit(json!({"thing": thing(1)}), "create");
    pair.edit(json!({}), "");
    pair.edit(json!({"thing": thing(2)}), "update");
    pair.by_hand(|side| rest.things().objects.get_mut(side).unwrap()["size"] = json!(3), "update");
    pair.edit(json!({"thing": null}), "delete");
}

#[test]
fn archives_cloud_init_and_null_resources() {
    let disk = tempfile::tempdir().unwrap();
    let mut archive = provider("archive", json!({}));
    archive["paths"] = json!({"write": [disk.path()]});
    let mut pair =
        Pair::new("diff-archive", &[archive, provider("cloudinit", json!({})), provider("null", json!({}))]);
    let zip = |content| json!(["archive_file", {"type": "zip", "output_path": disk.path().join("SIDE.zip"), "source": [{"filename": "a", "content": content}]}]);
    let boot = |scripts: &[&str]| json!(["cloudinit_config", {"gzip": false, "part": scripts.iter().map(|it| json!({"content": it})).collect::<Value>()}]);
    let after = |more| json!(["null_resource", {"triggers": {"zip": "@zip.output_sha@", "more": more}}]);
    pair.edit(json!({"zip": zip("one"), "boot": boot(&["a"]), "after": after("x")}), "create create create");
    pair.edit(json!({}), "");
    pair.edit(json!({"after": after("y")}), "replace");
    pair.edit(json!({"boot": boot(&["a", "b"])}), "replace");
    pair.edit(json!({"zip": zip("two")}), "replace replace");
    pair.edit(json!({"zip": null, "boot": null, "after": null}), "delete delete delete");
}

#[test]
fn kubernetes_objects_through_three_providers() {
    let mut pair = Pair::new("diff-cluster", &["kubernetes", "kubectl", "helm"].map(in_cluster));
    let team = pair.environment.team.clone();
    let metadata = |name: &str| json!({"name": format!("SIDE-{name}"), "namespace": "diff-cluster"});
    let typed = |data| json!(["kubernetes_config_map_v1", {"metadata": [metadata("typed")], "data": data}]);
    let object = |name, size| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata(name), "data": {"size": size}});
    let manifest = |size| json!(["kubernetes_manifest", {"manifest": object("manifest", size), "field_manager": [{"force_conflicts": true}]}]);
    let yaml = |size| json!(["kubectl_manifest", {"yaml_body": object("yaml", size).to_string()}]);
    let release = |greeting| {
        let set = json!([{"name": "greeting", "value": greeting, "type": null}]);
        json!(["helm_release", {"name": "SIDE", "namespace": "diff-cluster", "chart": in_project("tests/e2e/chart"), "set": set}])
    };
    pair.edit(
        json!({"typed": typed(json!({"size": "1"})), "manifest": manifest("1"), "yaml": yaml("1"), "release": release("hello")}),
        "create create create create",
    );
    pair.edit(
        json!({"typed": typed(json!({"size": "2", "more": "x"})), "manifest": manifest("2"), "yaml": yaml("2"), "release": release("hi")}),
        "update update update update",
    );
    let resize = |side: &str| {
        for name in ["typed", "manifest", "yaml"] {
            team.kubectl(
                &["patch", &format!("configmap/{side}-{name}"), "-p", r#"{"data": {"size": "9"}}"#],
                "",
            );
        }
    };
    pair.by_hand(resize, "update update update");
    pair.by_hand(|side| drop(team.world.helm(&["uninstall", side, "-n", "diff-cluster"]).ok()), "create");
    pair.edit(
        json!({"typed": null, "manifest": null, "yaml": null, "release": null}),
        "delete delete delete delete",
    );
}
