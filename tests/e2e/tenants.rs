//! One tenant's files, errors and applies beside another's. `make bench` has the times.

use serde_json::{Value, json};

use crate::support::neighbours::*;
use crate::support::*;
use crate::terraform::{file, local};

fn every_second(file: &str) -> Value {
    json!({"joomizYaml": file, "interval": "1s"})
}

/// Two namespaces, and one Provisioner for both with these limits.
fn sharing(mock: &Mock, names: [&str; 2], limits: Value) -> [Team; 2] {
    let teams = names.map(Team::new);
    let selector = json!({"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "In", "values": names}]});
    let spec = json!({"category": "mock", "http": {"url": mock.url}, "namespaceSelector": selector, "limits": limits});
    teams[0].provisioner("mock", spec);
    teams
}

#[test]
fn costly_previews_are_refused_while_all_else_goes_on() {
    let world = World::own_with(&["--lease-seconds", "3"]);
    let mock = Mock::start();
    let team = Team::within(world.clone(), "costly").with_mock(&mock);
    let environment = team.environment("test", &queues(1));
    let slow = ["one", "two"].map(|name| preview(&team, name, slow_patterns()));
    environment.sync();
    assert_eq!(world.probe("/healthz").0, 200);
    assert!(slow.iter().any(|path| world.get(path).unwrap()["status"]["plan"].is_null()));
    for path in slow {
        assert_has(answer(&world, &path)["plan"]["errors"].to_string(), "its allowance of 5 s of CPU time");
    }

    let status = answer(&world, &preview(&team, "patterns", many_patterns()));
    assert_eq!((&status["phase"], &status["checks"][0]["result"]), (&json!("Succeeded"), &json!("Passed")));
    let status = answer(&world, &preview(&team, "checks", large_checks()));
    assert_has(status["plan"]["errors"].to_string(), "references expand to more than 64 MiB");
    let status = answer(&world, &preview(&team, "typos", many_typos()));
    assert_has(status["plan"]["errors"][0]["message"].as_str().unwrap(), r#"long-name-0100"?"#);
    assert_lacks(world.log(), "Lease can't be renewed");
}

#[test]
fn files_that_multiply_a_value_are_refused_and_write_no_secrets() {
    let (team, mock) = (Team::within(World::own(), "multiplying"), Mock::start());
    let team = team.with_mock(&mock).with_kubernetes();
    let applied = team.environment("applied", &queues(1));
    applied.sync();
    mock.change_by_hand("r0", |settings| settings["size"] = json!(2));
    let large = ["a", "b", "c"].map(|name| team.environment_with(name, large_references(660)));
    assert_eq!(applied.edit(large_references(660))["drift"]["count"], 1);
    for environment in large.iter().chain([&applied]) {
        assert_has(environment.reaches("Invalid").stall(), "come to more than 12 MiB");
    }
    let status = team.environment_with("keys", long_paths()).reaches("Invalid");
    assert_has(status.stall(), "allowance");
    let secrets = team.world.get(&team.path("secrets")).unwrap();
    assert!(secrets["items"].as_array().unwrap().len() <= 2);
    assert!(team.world.with_operator(|operator| operator.most_mib()) < 600);
    assert_eq!(applied.edit(large_references(10)).summary(), "+9 ~1");
}

#[test]
fn a_file_at_the_limit_of_its_settings_can_be_applied_and_changed() {
    let folder = tempfile::tempdir().unwrap();
    let team = Team::within(World::own(), "brimming").with_provider(local(folder.path()));
    let resource = |n: usize| {
        let settings = json!({"filename": folder.path().join(n.to_string()), "content": "${{ vars.text }}"});
        (format!("r{n}"), json!(["local_file", settings]))
    };
    // This is about memory. A long comment buys the CPU time that an unoptimized build needs besides.
    let resources =
        format!("{}\n# {}\n", file((0..62).map(resource).collect::<Value>()), "x".repeat(900 << 10));
    let vars = |last: &str| json!({"text": format!("{}{last}", format!("{:063}\n", 0).repeat(3125))});
    let environment = team.environment_with("test", json!({"joomizYaml": resources, "vars": vars("old")}));
    environment.sync();
    let status = environment.edit(json!({"vars": vars("new")}));
    assert_eq!(status.summary(), "-/+62", "{}", status.text());
}

#[test]
fn large_answers_are_taken_in_only_so_far() {
    let folder = tempfile::tempdir().unwrap();
    let large = folder.path().join("large");
    std::fs::write(&large, "a".repeat(1 << 20)).unwrap();
    let team = Team::within(World::own(), "answers").with_provider(local(folder.path()));
    team.edit_provisioner("local", json!({"dataTypes": ["*"]}));
    let entry = json!({"type": "terraform/local_file", "settings": {"filename": large}});
    let data: Value = (0..600).map(|n| (format!("d{n}"), entry.clone())).collect();
    let status = team.environment("data", &json!({"resources": {}, "data": data}).to_string()).status();
    assert_has(status.text(), "more than 64 MiB that is not in the record");
    assert!(team.world.with_operator(|operator| operator.most_mib()) < 600);
}

#[test]
fn an_apply_adds_nothing_to_a_record_that_has_grown_too_large() {
    let (team, mock) = (Team::within(World::own(), "swollen"), Mock::start());
    let team = team.with_mock(&mock);
    team.edit_provisioner("mock", json!({"limits": {"concurrency": 1}}));
    mock.inject(|name, body| {
        let (outputs, key) = (json!({"zeros": vec![0; 400_000]}), &body["key"]);
        let object =
            json!({"state": "present", "externalId": key, "settings": body["settings"], "outputs": outputs});
        name.starts_with("create").then(|| Fault::Reply(200, object.to_string()))
    });
    let environment = team.environment("test", &queues(20));
    environment.annotate("approve", Some(&environment.status().plan_id()));
    assert_has(
        environment.reaches("Failed")["lastApply"]["text"].to_string(),
        "the record has grown past 96 MiB",
    );
    assert!((0..20).map(|n| mock.count(&format!("create r{n}"))).sum::<usize>() < 10);
}

#[test]
fn a_long_error_is_kept_once_and_shows_no_secret() {
    let (team, mock) = (Team::within(World::own(), "wordy"), Mock::start());
    let team = team.with_mock(&mock);
    let environment = team.environment_with("test", large_secret(&team));
    environment.sync();
    let before = team.world.with_operator(|operator| operator.most_mib());
    // Without its end, a secret would not be found, so the cut must come after the search.
    let unused = team.secret("large").remove("unused").unwrap();
    let message = json!({"message": format!("away: {unused} {}", "and so on ".repeat(120_000))}).to_string();
    mock.fail("read", move || Fault::Reply(503, message.clone()));
    let status = environment.refresh();
    assert_eq!(status["drift"]["unchecked"], 500);
    assert_has(status["drift"]["resources"][0]["reason"].as_str().unwrap(), "away: (sensitive) and so on");
    assert!(team.world.with_operator(|operator| operator.most_mib()) < before + 100);
}

#[test]
fn reads_go_on_beside_creates_that_never_end() {
    let working = || Fault::Reply(202, String::new());
    let cases: [(_, _, fn() -> Fault); 2] = [
        (["polling", "beside-polls"], json!({}), working),
        (["never-ending", "beside-hangs"], json!({"concurrency": 2}), || Fault::Hang),
    ];
    for (names, limits, fault) in cases {
        let mock = Mock::start();
        let [busy, small] = sharing(&mock, names, limits);
        let small = small.environment_with("test", every_second("resources: {mine: {type: mock/queue}}"));
        small.sync();
        mock.inject(move |name, _| name.starts_with("create").then(fault));
        let busy = busy.environment("test", &queues(60));
        busy.begin_apply();
        until("a create is under way", || (0..60).any(|n| mock.count(&format!("create r{n}")) > 0));
        mock.change_by_hand("mine", |settings| settings["retention"] = json!(9));
        small.reaches("Drifted");
        assert_eq!(busy.status()["phase"], "Applying");
        mock.heal();
        busy.reaches("InSync");
    }
}

#[test]
fn a_status_says_when_it_has_not_been_read_for_three_intervals() {
    let (team, mock) = (Team::new("unread"), Mock::start());
    let team = team.with_mock(&mock);
    team.edit_provisioner("mock", json!({"limits": {"readTimeout": "1h"}}));
    let environment = team.environment_with("test", every_second(&queues(1)));
    environment.sync();
    mock.fail("read", || Fault::Hang);
    let status = environment.reaches("Incomplete");
    assert!(status["unreadSince"].is_string());
    let drifted = status.condition("Drifted");
    assert_eq!((&drifted["status"], &drifted["reason"]), (&json!("Unknown"), &json!("RefreshOverdue")));
    assert_has(team.event("RefreshOverdue"), "No refresh has ended since");
    let strict = team.joomiz(&["drift", "test", "--strict"], "");
    assert_eq!(strict.code, Some(1));
    assert_has(strict.stdout + &strict.stderr, "its refresh is overdue");

    mock.heal();
    let status = environment.reaches("InSync");
    assert_eq!(
        (&status["unreadSince"], &status.condition("Drifted")["status"]),
        (&Value::Null, &json!("False"))
    );
}

#[test]
fn an_environment_that_has_never_been_read_is_overdue_too() {
    let (team, mock) = (Team::new("never-read"), Mock::start());
    let team = team.with_mock(&mock).allowing_imports("mock");
    team.edit_provisioner("mock", json!({"limits": {"readTimeout": "1h"}}));
    mock.put_by_hand("there", Some(json!({"size": 1})));
    mock.inject(|name, _| (name != "types").then_some(Fault::Hang));
    let file = format!("{}imports: [{{to: r0, id: there}}]\n", queues(1));
    let environment = team.environment_with("test", every_second(&file));
    assert_has(team.event("RefreshOverdue"), "No refresh has ended since");
    assert!(team.world.get(&environment.path()).unwrap()["status"]["unreadSince"].is_string());
    mock.heal();
    assert!(environment.reaches("ChangesPending")["unreadSince"].is_null());
}

#[test]
fn an_unavailable_aggregated_api_is_asked_once_for_each_read() {
    let team = Team::within(World::own(), "aggregated").with_kubernetes();
    let mut spec = unavailable_api(&team.world);
    spec["interval"] = json!("1h");
    let status = team.environment_with("test", spec).reaches("Incomplete");
    assert_eq!(status["plan"]["omittedSummary"], "50 held back");
    let asked = team.world.audit().iter().filter(|it| it.contains("away.example.com")).count();
    // A Provisioner's change can bring a second reconcile.
    assert!((1..=100).contains(&asked), "{asked}");
}

#[test]
fn a_provisioner_whose_reads_all_fail_is_not_ready() {
    let (team, mock) = (Team::new("illegible"), Mock::start());
    let team = team.with_mock(&mock);
    let environment = team.environment_with("test", every_second(&queues(1)));
    environment.sync();
    mock.fail("read", || Fault::refusal("only the tenant may see this"));
    assert_lacks(team.provisioner_says("mock", "all reads of resources fail"), "tenant");
    mock.heal();
    team.provisioner_says("mock", "The backend answers.");
}

#[test]
fn applies_imports_and_deletions_list_nothing() {
    let (world, mock) = (World::own(), Mock::start());
    let team = Team::within(world.clone(), "unlisted").with_mock(&mock).allowing_imports("mock");
    let holder = team.environment("holder", &queues(1));
    holder.sync();
    let (held, _) = mock.snapshot().pop_first().unwrap();
    // The record of a deleted Environment is one that no reconcile has loaded.
    holder.delete();
    world.start_operator();
    team.environment("first", "resources: {}").reaches("InSync");
    let earlier = world.audit().len();

    mock.put_by_hand("free", Some(json!({"size": 1})));
    let importing = |id: &str| format!("{}imports: [{{to: r0, id: {id}}}]\n", queues(1));
    let environment = team.environment("test", &importing(&held));
    assert_has(environment.status().stall(), "another Environment holds this object");
    environment.edit(json!({"joomizYaml": importing("free"), "deletionPolicy": "Destroy"}));
    environment.refresh();
    environment.sync();
    environment.delete();
    environment.vanishes();
    let lists: Vec<_> = world
        .audit()
        .split_off(earlier)
        .into_iter()
        .filter(|it| it.starts_with("list") && it.contains("secrets"))
        .collect();
    assert_eq!(lists, [""; 0]);
    assert_eq!(environment.record_secrets(), [""; 0]);
}
