//! Who hears of what.

use std::collections::BTreeSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit, Mac};

use super::*;

#[test]
fn a_webhook_gets_every_event_and_a_chat_one_message() {
    let receiver = Receiver::start();
    let world = World::own_with(&["--notify-host", receiver.host()]);
    let mock = Mock::start();
    let team = Team::within(world.clone(), "heard").with_mock(&mock);
    let platform = Team { world: world.clone(), namespace: "joomiz-system".to_owned() };
    let url = |path: &str| format!("{}/{path}/{SECRET}", receiver.url);
    platform.put_secret(
        "audit",
        json!({"url": url("audit"), "key": format!("whsec_{}\n", STANDARD.encode(SECRET))}),
    );
    platform.kubectl(&["apply", "-f", "-"], &example("notifiers/audit.yaml"));
    platform.notifier_says("audit", "Its events are sent");
    let stranger = Team::within(world.clone(), "stranger");
    stranger.notifier("curious", &url("curious"), json!({"type": "Webhook"}));
    team.notifier("slow", &url("hang"), json!({"type": "Webhook"}));
    team.notifier("redirected", &url("redirect"), json!({"type": "Webhook"}));
    let unlisted = Receiver::start();
    team.notifier("unlisted", &format!("{}/unlisted", unlisted.url), json!({"type": "Slack"}));
    team.notifier_says("unlisted", "is not among the operator's --notify-host");

    // The receiver is away through an apply and a crash.
    receiver.set_away(true);
    let environment = team.environment("test", &jobs("size: 1"));
    team.as_admin().joomiz(&["apply", "test"], "yes\n").ok();
    platform.notifier_says("audit", "the receiver answers 503");
    world.stop_operator("KILL");
    world.start_operator();
    receiver.set_away(false);
    let event = receiver.gets("audit", "io.joomiz.ApplySucceeded");
    assert_eq!(event.json["specversion"], "1.0");
    assert_eq!(event.json["source"], "/apis/joomiz.io/namespaces/heard/environments/test");
    assert_eq!(event.json["data"]["apply"]["approvers"][0]["name"], "admin");
    let header = |name: &str| event.headers[name].to_str().unwrap();
    assert_has(header("content-type"), "application/cloudevents+json");
    let signed = format!("{}.{}.{}", text(&event.json["id"]), header("webhook-timestamp"), event.body);
    let mac =
        Hmac::<sha2::Sha256>::new_from_slice(SECRET.as_bytes()).unwrap().chain_update(signed).finalize();
    assert_eq!(header("webhook-signature"), format!("v1,{}", STANDARD.encode(mac.into_bytes())));
    for reason in ["Planned", "ApplyStarted", "ApplySucceeded"] {
        let all = receiver.all("audit").into_iter().filter(|it| it.json["data"]["reason"] == reason);
        assert_eq!(all.map(|it| it.json["id"].to_string()).collect::<BTreeSet<_>>().len(), 1, "{reason}");
    }
    team.notifier_says("redirected", "the receiver answers 307");

    let hostile = jobs(r#"size: 1, tags: {a: "<!channel> <https://evil.example|bank>"}"#);
    let fleet: Vec<_> =
        (0..12).map(|n| manifest(&format!("e{n}"), json!({"labels": {"app": "shop"}}), &hostile)).collect();
    team.put_secret("slack", json!({"url": url("slack")}));
    team.kubectl(&["apply", "-f", "-"], &example("notifiers/slack.yaml"));
    team.notifier_says("slack", "Its events are sent");
    let only_unlabelled = json!({"matchExpressions": [{"key": "app", "operator": "DoesNotExist"}]});
    team.notifier(
        "teams",
        &url("teams"),
        json!({"type": "Teams", "events": ["DriftDetected"], "environmentSelector": only_unlabelled}),
    );
    mock.change_by_hand("jobs", |settings| {
        (settings["size"], settings["note"]) = (json!(2), json!("typed-by-hand"))
    });
    // The drift and the new Environments are all found at the start.
    world.stop_operator("TERM");
    team.kubectl(&["apply", "-f", "-"], &fleet.join("\n---\n"));
    world.start_operator();

    let slack = receiver.gets("slack", "in 13 Environments");
    assert_eq!(
        (receiver.all("slack").len(), slack.body.matches("<!channel> <https[:]//evil").count()),
        (1, 1)
    );
    assert_eq!(slack.json["blocks"][1]["type"], "rich_text");
    let teams = receiver.gets("teams", "DriftDetected in 1 Environment");
    assert_eq!(teams.json["attachments"][0]["content"]["type"], "AdaptiveCard");
    assert_has(&teams.body, "~ size: 2 -> 1");
    assert_has(&teams.body, &format!("joomiz apply test -n heard --plan {}", environment.status().plan_id()));
    for path in ["audit", "slack", "teams"] {
        receiver.all(path).iter().for_each(|it| assert_lacks(&it.body, "typed-by-hand"));
    }
    assert!(
        receiver.all("curious").is_empty()
            && receiver.all("elsewhere").is_empty()
            && unlisted.all("unlisted").is_empty()
    );
    assert_lacks(world.log(), SECRET);

    let viewer = team.user("viewer", &["joomiz-view"]);
    assert_has(viewer.kubectl(&["delete", "notifiers", "--all"], "").refused(), "Forbidden");
    team.user("editor", &["joomiz-edit"]).kubectl(&["delete", "notifiers", "--all"], "").ok();
    until("all queues are empty", || {
        platform.kubectl(&["get", "configmaps", "-l", "joomiz.io/notifier", "-o", "name"], "").is_empty()
    });
}

#[test]
fn a_new_url_holds_within_a_backlog_and_an_approval_told_again_keeps_its_id() {
    let receiver = Receiver::start();
    let mock = Mock::start();
    let team = Team::new("retold").with_mock(&mock);
    let platform = Team { world: team.world.clone(), namespace: "joomiz-system".to_owned() };
    let labels = json!({"notifier": "retold"});
    let spec = json!({"type": "Webhook", "environmentSelector": {"matchLabels": labels}});
    platform.notifier("retold", &format!("{}/slow", receiver.url), spec);
    receiver.set_away(true);
    team.kubectl(&["apply", "-f", "-"], &manifest("test", json!({"labels": labels}), &jobs("size: 1")));
    let environment = team.existing("test");
    environment.sync();
    receiver.set_away(false);
    receiver.gets("slow", "io.joomiz.Planned");
    platform.put_secret("retold", json!({"url": format!("{}/new", receiver.url), "key": SECRET}));
    receiver.gets("new", "io.joomiz.ApplySucceeded");

    team.world.patch(&format!("{}/status", environment.path()), &json!({"status": {"approval": null}}));
    let ids = || {
        let all = [receiver.all("slow"), receiver.all("new")].concat();
        let accepted = all.into_iter().filter(|it| it.json["type"] == "io.joomiz.ApprovalAccepted");
        accepted.map(|it| it.json["id"].clone()).collect::<Vec<_>>()
    };
    until("the approval is told again", || ids().len() >= 2);
    assert_eq!(ids()[0], ids()[1]);
}
