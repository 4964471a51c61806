//! Metrics, and the chart's alerts and dashboard on a real Prometheus.

use serde_json::{Value, json};

use crate::approval::CHAIN;
use crate::support::*;

#[test]
fn metrics_follow_the_fleet_and_feed_every_alert_and_panel() {
    let (world, mock) = (World::own(), Mock::start());
    let team = Team::within(world.clone(), "measured").with_mock(&mock);
    let metric = |series: &str| world.with_operator(|operator| operator.metric(&format!("joomiz_{series}")));
    let series = || world.probe("/metrics").1.lines().count();
    let environment = team.environment_with("test", json!({"joomizYaml": CHAIN, "interval": "1s"}));
    environment.sync();
    let few = series();
    team.environment("invalid", "resources: []").status();
    mock.change_by_hand("first", |settings| settings["retention"] = json!(9));
    environment.reaches("Drifted");
    let expected = [
        "drifted_resources",
        "waiting_plans",
        "stalled_environments",
        "leader",
        r#"environments{phase="Drifted"}"#,
        r#"applies_total{result="succeeded",approval="annotation"}"#,
        r#"provisioner_ready{provisioner="measured-mock"}"#,
    ];
    assert_eq!((expected.map(metric), series()), ([1.0; 7], few));
    assert!(metric("refresh_lateness_seconds_count") > 0.0);

    let address = world.with_operator(|operator| operator.announced("/metrics on "));
    let config = json!({
        "global": {"scrape_interval": "200ms", "evaluation_interval": "200ms"},
        "rule_files": [in_project("charts/joomiz/files/alerts.yaml")],
        "scrape_configs": [{"job_name": "joomiz", "static_configs": [{"targets": [address]}]}],
    });
    std::fs::write(world.file("prometheus.json"), config.to_string()).unwrap();
    let mut prometheus = world.tool("prometheus");
    prometheus
        .current_dir(world.file(""))
        .args(["--config.file=prometheus.json", &format!("--web.listen-address=127.0.0.1:{}", free_port())]);
    let prometheus = Daemon::start(&mut prometheus, &world.file("prometheus.log"));
    prometheus.announced("Server is ready");
    let address = prometheus.announced(r#"msg="Start listening for connections" address="#);
    let has_samples = |query: &str| {
        let form = url::form_urlencoded::Serializer::new(String::new()).append_pair("query", query).finish();
        let answer: Value =
            serde_json::from_str(&http("GET", &format!("http://{address}/api/v1/query?{form}"), &[], "").1)
                .unwrap();
        answer["data"]["result"].as_array().is_some_and(|all| !all.is_empty())
    };
    until("the alerts are pending", || {
        has_samples(
            r#"count(ALERTS{alertname=~"Joomiz(DriftIsUnanswered|PlanIsWaiting|EnvironmentIsStalled)"}) == 3"#,
        )
    });
    let read = |name: &str| {
        serde_yaml::from_str::<Value>(
            &std::fs::read_to_string(in_project("charts/joomiz/files").join(name)).unwrap(),
        )
        .unwrap()
    };
    let (alerts, dashboard) = (read("alerts.yaml"), read("dashboard.json"));
    let targets =
        dashboard["panels"].as_array().unwrap().iter().flat_map(|panel| panel["targets"].as_array().unwrap());
    for query in targets.chain(alerts["groups"][0]["rules"].as_array().unwrap()) {
        // Without its threshold, an alert has a value too.
        let query =
            query["expr"].as_str().unwrap().split(" > ").next().unwrap().split(" == ").next().unwrap();
        until(query, || has_samples(query));
    }

    environment.delete();
    world.delete("/apis/joomiz.io/v1alpha1/provisioners/measured-mock");
    until("they are forgotten", || {
        metric("drifted_resources") == 0.0 && !world.probe("/metrics").1.contains("measured")
    });
}
