//! Environments that use each other's outputs, or wait for each other.

use serde_json::{Value, json};

use crate::support::*;

const PRODUCER: &str = r#"resources:
  jobs: {type: mock/queue, settings: {size: "${{ vars.size }}"}}
outputs:
  size: ${{ resources.jobs.settings.size }}
  zones: [a, b]
  login: {user: shop, password: "${{ secrets.login.password }}"}
  nothing: null
  private: for us
"#;

fn producer(team: &Team, more: Value) -> Environment {
    team.put_secret("login", json!({"password": SECRET}));
    let mut spec = json!({"joomizYaml": PRODUCER, "interval": "1h", "vars": {"size": 2}});
    spec.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    team.environment_with("base", spec)
}

fn queue(size: &str) -> String {
    format!("resources:\n  jobs: {{type: mock/queue, settings: {{size: '${{{{ {size} }}}}'}}}}\n")
}

#[test]
fn outputs_come_with_their_types_and_marks_and_a_change_is_planned_at_once() {
    let mock = Mock::start();
    let team = Team::new("linked").with_mock(&mock).with_kubernetes();
    let file = r#"resources:
  own: {type: mock/queue}
  zone:
    type: kubernetes/object
    for-each: ${{ environments.base.outputs.zones }}
    settings:
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: "${{ each.key }}"}
      data:
        size: size-${{ environments.base.outputs.size + 1 }}
        user: ${{ environments.base.outputs.login.user }}
        password: ${{ environments.base.outputs.login.password }}
        other: ${{ coalesce(environments.base.outputs.nothing, try(environments.base.outputs.none, "usual")) }}
"#;
    let consumer = team.environment("app", file);
    let status = consumer.status();
    assert_eq!((status.changes(), status.is("Stalled")), (vec!["create own".to_owned()], false));
    assert_has(
        status.diff(),
        "environments.base is awaited: linked/base doesn't exist, or has no applied outputs yet",
    );

    let base = producer(&team, json!({}));
    base.sync();
    let status = consumer.wait(|status| status.summary() == "+3");
    for shown in [r#""size-3""#, r#"user: "shop""#, "password: (sensitive)", r#""usual""#] {
        assert_has(status.text(), shown);
    }
    consumer.sync();
    assert_eq!(team.world.get(&team.path("configmaps/a")).unwrap()["data"]["password"], SECRET);
    assert_has(team.joomiz(&["graph", "app"], "").ok(), "environments.base");

    base.edit(json!({"vars": {"size": 5}}));
    let status =
        base.wait(|status| status.text().contains("the output size changes, and is used by linked/app"));
    assert_lacks(status.text(), "the output zones");
    assert_eq!(consumer.refresh()["phase"], "InSync");
    base.sync();
    consumer.wait(|status| status.summary() == "~2");
    consumer.sync();

    // Neither a lost output nor a lost producer means that there are no instances.
    base.edit_file(&PRODUCER.replace("zones:", "zone:"));
    let status = consumer.reaches("Incomplete");
    assert_has(status.diff(), r#"linked/base has no applied output "zones"; did you mean "zone"?"#);
    assert_eq!(status.summary(), "");
}

#[test]
fn another_namespace_gets_only_what_is_shared() {
    let mock = Mock::start();
    let platform = Team::new("sharing").with_mock(&mock);
    let base = producer(&platform, json!({}));
    base.sync();
    let team = Team::new("shared-with").with_mock(&mock);
    let file = |expr| format!("environments:\n  base: {{namespace: sharing}}\n{}", queue(expr));
    let consumer = team.environment("app", &file("environments.base.outputs.size"));
    let refusal = "sharing/base doesn't exist, or its spec.share leaves out namespace shared-with";
    assert_has(consumer.status().diff(), refusal);

    let share = |namespace: &str| {
        let selector = json!({"matchLabels": {"kubernetes.io/metadata.name": namespace}});
        base.edit(json!({"share": {"outputs": ["si*", "zones"], "namespaceSelector": selector}}));
    };
    share("shared-with");
    consumer.wait(|status| status.summary() == "+1");
    let all =
        consumer.edit_file(&format!("{}outputs: {{ALL: '${{{{ environments.base.outputs }}}}'}}", file("1")));
    assert_eq!(all["uses"], json!([{"namespace": "sharing", "name": "base", "state": "Reading"}]));
    consumer.sync();
    assert_eq!(consumer.output("ALL"), r#"{"size":2,"zones":["a","b"]}"#);
    let status = consumer.edit_file(&file("length(environments.base.outputs.private)"));
    assert_has(status.diff(), r#"sharing/base shares no applied output "private""#);
    assert_lacks(status.diff(), "login");

    // A preview reads no Environment that the file in the cluster doesn't.
    team.environment("other", &queue("1")).status();
    let preview = team.joomiz(&["plan", "other", "-f", "-"], &file("environments.base.outputs.size")).ok();
    assert_has(&preview, "environments.base: the Environment's own file doesn't read it");

    share("somebody-else");
    consumer.wait(|status| status.diff().contains(refusal));
}

#[test]
fn a_destroy_waits_until_its_consumers_have_applied_a_file_without_it() {
    let mock = Mock::start();
    let team = Team::new("used").with_mock(&mock);
    let base = producer(&team, json!({"deletionPolicy": "Destroy"}));
    base.sync();
    let consumer = team.environment("app", &queue("environments.base.outputs.size"));
    consumer.sync();
    base.edit(json!({"vars": {"size": 3}}));
    base.wait(|status| status.text().contains("used by used/app"));

    base.delete();
    let status = base.wait(|status| status["waitingFor"].is_string());
    assert_has(status.condition("Ready")["message"].as_str().unwrap(), "no longer used by used/app");
    assert_eq!(consumer.edit_file(&queue("7"))["uses"][0]["state"], "Leaving");
    assert_eq!((base.refresh()["waitingFor"].is_string(), mock.resources().len()), (true, 2));
    consumer.sync();
    base.vanishes();
    assert_eq!(mock.resources().len(), 1);
}

#[test]
fn a_use_that_was_never_applied_holds_up_no_destroy() {
    let mock = Mock::start();
    let team = Team::new("mutual").with_mock(&mock);
    let spec = |file: &str| json!({"joomizYaml": file, "deletionPolicy": "Destroy", "approval": "Auto"});
    let base = team.environment_with("base", spec("resources: {}\noutputs: {size: 1}"));
    let app =
        team.environment_with("app", spec(&(queue("environments.base.outputs.size") + "outputs: {size: 2}")));
    app.reaches("InSync");
    assert_has(base.edit_file(&queue("environments.app.outputs.size")).stall(), "cycle of Environments");
    base.delete();
    base.wait(|status| status["waitingFor"].is_string());
    app.delete();
    base.vanishes();
    assert!(mock.resources().is_empty());
}

#[test]
fn a_cycle_names_its_members() {
    let team = Team::new("circular");
    let uses = |other: &str| {
        format!("resources: {{}}\noutputs: {{it: '${{{{ environments.{other}.outputs.it }}}}'}}")
    };
    let a = team.environment("a", &uses("b"));
    let b = team.environment("b", &uses("c"));
    let c = team.environment_with(
        "c",
        json!({"joomizYaml": "resources: {}\noutputs: {it: 1}", "dependsOn": [{"name": "a"}]}),
    );
    assert_has(a.reaches("Invalid").stall(), "circular/a -> circular/b -> circular/c -> circular/a");
    c.edit(json!({"dependsOn": null}));
    b.reaches("InSync");
    a.reaches("InSync");
    until("the value has passed through", || a.output("it") == "1");
}

#[test]
fn an_approved_plan_waits_for_its_dependency_but_a_repair_does_not() {
    let mock = Mock::start();
    let team = Team::new("promoted").with_mock(&mock);
    let file = |size: u8| format!("resources:\n  first: {{type: mock/queue, settings: {{size: {size}}}}}\n");
    let dependency = json!([{"name": "dev", "sameFile": true}]);
    let production = team.environment_with(
        "production",
        json!({"joomizYaml": file(1), "interval": "1h", "dependsOn": dependency}),
    );
    let status = production.approve(&production.status().plan_id());
    assert_eq!(status["approval"]["result"], "Waiting");
    assert_eq!(status.condition("Ready")["reason"], "AwaitingDependency");

    let dev = team.environment_with("dev", json!({"joomizYaml": "resources: {}", "vars": {"a": 1}}));
    dev.reaches("InSync");
    assert_eq!(production.refresh().applies(), 0);
    dev.edit_file(&file(1).replace("first", "second"));
    dev.sync();
    dev.edit_file(&format!("# Comments make no other file.\n{}", file(1)));
    dev.sync();
    production.reaches("InSync");

    dev.edit_file("resources: {}");
    dev.sync();
    mock.change_by_hand("first", |settings| settings["size"] = json!(9));
    assert!(production.refresh()["waitingFor"].is_null());
    production.sync();
    assert_has(
        production.edit_file(&file(2))["waitingFor"].as_str().unwrap(),
        "promoted/dev is Ready on the same file",
    );
}

#[test]
fn the_example_takes_three_files_through_three_stages() {
    let team = Team::new("staged").with_postgres(Postgres::shared()).with_kubernetes();
    team.kubectl(&["apply", "-k", in_project("examples/stages").to_str().unwrap()], "");
    let promote = || {
        for part in ["network", "data", "app"] {
            let production = team.existing(&format!("{part}-production"));
            production.wait(|status| {
                status["plan"]["id"].is_string()
                    && status["waitingFor"].is_null()
                    && status["plan"]["incomplete"] == false
            });
            production.sync();
        }
    };
    promote();
    let settings = team.secret("app-production-b");
    assert_eq!(settings["TRUSTED_PROXIES"], "10.2.1.0/24");
    assert_eq!(Postgres::psql(&settings["DATABASE_URL"], "SELECT 1").ok(), "1\n");
    assert_lacks(team.existing("app-production").public_record(), &settings["DATABASE_URL"]);

    let network = example("stages/network.yaml").replace("b: 1}", "b: 1, c: 2}");
    team.world.patch(&team.path("configmaps/stages"), &json!({"data": {"network.yaml": network}}));
    until("the new zone has reached test", || !team.secret("app-test-c").is_empty());
    let status = team.existing("network-production").wait(|status| status.summary() == "+1");
    assert_has(
        status.text(),
        "the output subnets changes, and is used by staged/app-production, staged/data-production",
    );
    assert!(team.secret("app-production-c").is_empty());
    promote();
    assert_eq!(team.secret("app-production-c")["TRUSTED_PROXIES"], "10.2.2.0/24");
}
