//! Providers that have run for long.

use serde_json::{Value, json};

use crate::supervision::{pet, providers};
use crate::support::*;
use crate::terraform::{file, local};

fn metric(world: &World, series: &str) -> f64 {
    world.with_operator(|operator| operator.metric(&format!("joomiz_{series}")))
}

fn renewals(world: &World, reason: &str) -> f64 {
    metric(world, &format!(r#"provider_renewals_total{{reason="{reason}"}}"#))
}

#[track_caller]
fn assert_no_read_was_missed(team: &Team) {
    let events = team.events();
    assert!(!events.iter().any(|it| it.starts_with("Unchecked")), "{events:#?}");
}

#[test]
fn a_provider_that_grows_is_renewed_and_no_read_fails_even_in_a_pool_of_one() {
    let folder = tempfile::tempdir().unwrap();
    let team = Team::within(World::own_with(&["--max-providers", "1"]), "growing")
        .with_provider(local(folder.path()));
    team.edit_provisioner("local", json!({"limits": {"requestsPerSecond": 5000}}));
    let resource = |n| {
        (
            format!("r{n}"),
            json!(["local_file", {"filename": folder.path().join(format!("{n}")), "content": "text"}]),
        )
    };
    let files = file((0..100).map(resource).collect::<Value>());
    let environment = team.environment("test", &files);
    environment.sync();
    let first = providers(&team.world);
    let earlier = renewals(&team.world, "memory");
    until("it has grown", || {
        environment.refresh()["phase"] == "InSync" && renewals(&team.world, "memory") > earlier
    });
    assert_eq!(environment.refresh()["phase"], "InSync");
    assert!(providers(&team.world).len() <= 1 && !first.iter().any(|id| is_running(*id)));
    assert_eq!(
        metric(&team.world, r#"backend_calls_total{provisioner="growing-local",kind="read",result="error"}"#),
        0.0
    );
    assert_no_read_was_missed(&team);
}

#[test]
fn an_old_provider_makes_way_and_still_ends_its_change() {
    let (world, rest) = (World::own(), Rest::start());
    let mut provider = rest.provider();
    provider["maxAge"] = json!("1s");
    let team = Team::within(world.clone(), "aging").with_provider(provider);
    let thing = |id: &str| file(json!({id: ["restapi_object", {"path": "/things", "data": {"id": id}}]}));
    team.environment_with("reader", json!({"joomizYaml": thing("a"), "interval": "1s"})).sync();
    rest.things().held.insert("b".to_owned());
    let busy = team.environment("busy", &thing("b"));
    busy.begin_apply();
    until("the create has arrived", || rest.things().creates == 2);
    let applying = providers(&world);
    let before = renewals(&world, "age");
    until("others have come and gone", || renewals(&world, "age") >= before + 3.0);
    assert!(applying.iter().any(|id| is_running(*id)));
    rest.things().held.clear();
    assert_eq!(busy.reaches("InSync")["lastApply"]["result"], "Succeeded");
    until("the old one has ended", || !applying.iter().any(|id| is_running(*id)));
    assert_eq!(rest.things().creates, 2);
    assert_no_read_was_missed(&team);
}

#[test]
fn a_provider_whose_login_expires_is_renewed_before_a_check_fails() {
    let vault = Vault::start();
    let team = Team::within(World::own(), "expiring").with_provider(vault.provider(15));
    let policy = file(json!({"it": ["vault_policy", {"name": "it", "policy": "# nothing"}]}));
    let environment = team.environment_with("test", json!({"joomizYaml": policy, "interval": "1s"}));
    environment.sync();
    until("its token has expired", || renewals(&team.world, "errors") > 0.0);
    assert_eq!(environment.refresh()["phase"], "InSync");
    assert_no_read_was_missed(&team);
}

#[test]
fn an_expired_login_is_not_taken_for_an_object_that_is_gone() {
    let vault = Vault::start();
    let team = Team::within(World::own(), "forbidden").with_provider(vault.provider(15));
    // This type answers a refusal with "gone".
    let secret =
        file(json!({"it": ["vault_generic_secret", {"path": "secret/it", "data_json": {"a": "b"}}]}));
    let environment = team.environment_with("test", json!({"joomizYaml": secret, "interval": "1s"}));
    environment.sync();
    until("its token has expired", || renewals(&team.world, "absence") > 0.0);
    assert_eq!(environment.refresh()["phase"], "InSync");
    assert!(!team.events().iter().any(|it| it.starts_with("DriftDetected")));
}

#[test]
fn a_read_that_waits_for_a_full_pool_says_so() {
    let (world, rest) = (World::own_with(&["--max-providers", "1"]), Rest::start());
    let team = Team::within(world, "full").with_provider(provider("random", json!({})));
    let team = team.with_provider(rest.provider());
    let pets = team.environment("pets", &pet());
    pets.sync();
    rest.things().held.insert("a".to_owned());
    let thing = file(json!({"a": ["restapi_object", {"path": "/things", "data": {"id": "a"}}]}));
    team.edit_provisioner("random", json!({"limits": {"readTimeout": "2s"}}));
    team.environment("busy", &thing).begin_apply();
    until("the create has arrived", || rest.things().creates == 1);
    assert_has(pets.refresh().text(), "a higher --max-providers");
    rest.things().held.clear();
}

#[test]
fn providers_that_dont_fit_the_memory_budget_take_turns() {
    let world = World::own_with(&["--provider-memory", "1Mi"]);
    let team = Team::within(world.clone(), "cramped").with_provider(provider("random", json!({})));
    let team = team.with_provider(provider("time", json!({})));
    let pets = team.environment("pets", &pet());
    let times = team.environment("times", &file(json!({"now": ["time_static", {}]})));
    for environment in [&pets, &times] {
        environment.sync();
        assert_eq!(providers(&world).len(), 1);
    }
    assert_eq!(pets.refresh()["phase"], "InSync");
    assert_no_read_was_missed(&team);
}
