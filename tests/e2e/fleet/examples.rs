//! The examples for policies, fleets, approval modes and the answers to drift, on PostgreSQL.

use std::process::Command;

use super::*;

#[test]
fn each_answer_to_drift_does_what_its_script_says() {
    let server = Postgres::shared();
    let team = Team::new("answered").with_postgres(server);
    team.example("answers/environment.yaml").sync();
    let admin = team.as_admin();
    for (script, limit) in [("hold", "20"), ("absorb", "30"), ("accept", "40")] {
        let mut command = Command::new(in_project(&format!("examples/answers/{script}.sh")));
        run(admin.set_up(&mut command).env("ADMIN_URL", &server.admin_url), "").ok();
        assert_eq!(server.database("orders_of_the_shop", "datconnlimit"), limit);
    }
    let history = admin.joomiz(&["history", "orders", "--drift"], "").ok();
    ["Reverted", "Absorbed", "Accepted"].into_iter().for_each(|ending| assert_has(&history, ending));
}

#[test]
fn the_modes_a_fleet_and_the_policies_work_as_their_files_say() {
    let team = Team::new("exemplary").with_postgres(Postgres::shared());
    let admin = team.as_admin();
    team.kubectl(&["apply", "-f", "-"], &example("approval-modes/environments.yaml"));
    team.existing("auto").reaches("InSync");
    for (name, has_an_id) in [("manual", true), ("self-heal", true), ("never", false)] {
        assert_eq!(team.existing(name).reaches("ChangesPending")["plan"]["id"].is_string(), has_an_id);
    }

    team.kubectl(&["apply", "-k", in_project("examples/fleet").to_str().unwrap()], "");
    let fleet = ["shop-asia", "shop-europe", "shop-us"].map(|name| team.existing(name));
    fleet.iter().for_each(|it| _ = it.reaches("ChangesPending"));
    admin.joomiz(&["apply", "-l", "app=shop", "--batch", "1"], &"yes\n".repeat(3)).ok();

    // No other test's namespace has this label.
    let policies = format!("{}---\n{}", example("policy/production.yaml"), example("policy/freeze.yaml"));
    team.kubectl(&["apply", "-f", "-"], &policies.replace("stage: production", "stage: exemplary"));
    for name in ["production", "year-end"] {
        team.world.ready_message(&format!("applypolicies/{name}"), "It holds");
    }
    team.kubectl(&["label", "namespace", "exemplary", "stage=exemplary"], "");
    let edited = example("fleet/joomiz.yaml").replace("10", "200");
    let plans = admin.joomiz(&["plan", "-f", "-", "-l", "app=shop", "--strict"], &edited).ok();
    for part in ["for 3 Environments: ~1", "A pooler would serve better.", "freezes all applies: year end"] {
        assert_has(&plans, part);
    }
}
