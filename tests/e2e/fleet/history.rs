//! What the history keeps, and who may touch it.

use super::*;

#[test]
fn it_has_each_apply_and_each_drift_and_outlives_the_environment() {
    let (environment, mock) = with_mock("chronicle", &jobs("size: 1"));
    let team = &environment.team;
    let viewer = team.user("viewer", &["view"]);
    let by_hand = |key: &str, value: Value| {
        mock.change_by_hand("jobs", |settings| settings[key] = value);
        environment.refresh()
    };
    environment.sync();
    by_hand("note", json!("typed-by-hand"));
    by_hand("note", Value::Null);
    by_hand("size", json!(2));
    by_hand("size", json!(3));
    let revert = text(&environment.sync()["lastApply"]["id"]).to_owned();
    by_hand("size", json!(4));
    environment.edit_file(&jobs("size: 4"));
    by_hand("retention", json!(9));
    mock.fail("read", || Fault::Reply(503, String::new()));
    environment.refresh();
    mock.heal();
    by_hand("size", json!(5));
    environment.accept();
    mock.delete_by_hand("jobs");
    environment.refresh();
    environment.delete();

    let drift = viewer.json(&["history", "test", "--drift"]);
    let mut endings: Vec<_> =
        drift.as_array().unwrap().iter().map(|it| it["end"]["how"].as_str().unwrap_or("open")).collect();
    endings.sort_unstable();
    assert_eq!(endings, ["Absorbed", "Accepted", "Reverted", "Superseded", "Undone", "open"]);
    let table = viewer.joomiz(&["history", "--drift", "--since", "30d"], "").ok();
    assert_has(table.lines().find(|line| line.contains(&revert)).unwrap(), "console");

    let applies = viewer.json(&["history", "test"]);
    assert_eq!(applies.as_array().unwrap().len(), 3);
    let one = viewer.joomiz(&["history", "test", "--apply", &revert], "").ok();
    for part in ["unnamed", "~ size: 3 -> 1", "apply succeeded", "Revision:"] {
        assert_has(&one, part);
    }
    assert_has(team.as_admin().joomiz(&["history", "-A"], "").ok(), "chronicle");
    assert_has(viewer.joomiz(&["history", "-A", "--drift"], "").refused(), "forbidden");
    assert_has(viewer.joomiz(&["history", "tset"], "").refused(), "there is no Environment tset");
    let stored = team.kubectl(&["get", "historyentries", "-o", "yaml"], "");
    assert_lacks(&stored, "typed-by-hand");
    assert_lacks(&stored, SECRET);

    let entry = format!("historyentry/test-{revert}");
    let forged = json!({"apiVersion": "joomiz.io/v1alpha1", "kind": "HistoryEntry", "metadata": {"name": "x"}, "spec": {"environment": "test"}});
    for user in [team.user("editor", &["edit"]), team.user("owner", &["admin"])] {
        user.kubectl(&["get", &entry], "").ok();
        for args in [&["delete", &entry][..], &["label", &entry, "a=b"], &["create", "-f", "-"]] {
            assert_has(user.kubectl(args, &forged.to_string()).refused(), "Forbidden");
        }
    }
}

/// The two CRDs stand in for Flux's and Argo CD's, with the fields that their controllers write before they apply.
#[test]
fn an_approval_through_git_names_the_controller_and_the_commit() {
    let mock = Mock::start();
    let team = Team::new("committed").with_mock(&mock);
    let synced = |group: &str, version: &str, kind: &str, status: Value| {
        let plural = format!("{}s", kind.to_lowercase());
        let schema =
            json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let versions = json!([{"name": version, "served": true, "storage": true, "schema": schema}]);
        let spec = json!({"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": versions});
        team.world.create(
            "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
            &json!({"metadata": {"name": format!("{plural}.{group}")}, "spec": spec}),
        );
        let object = json!({"apiVersion": format!("{group}/{version}"), "kind": kind, "metadata": {"name": "committed"}, "status": status});
        eventually(|| {
            team.world.request(
                ::http::Method::POST,
                &format!("/apis/{group}/{version}/namespaces/committed/{plural}"),
                &object,
            )
        });
    };
    synced(
        "kustomize.toolkit.fluxcd.io",
        "v1",
        "Kustomization",
        json!({"lastAttemptedRevision": "main@sha1:1a2b"}),
    );
    synced(
        "argoproj.io",
        "v1alpha1",
        "Application",
        json!({"operationState": {"syncResult": {"revision": "3c4d"}}}),
    );
    let flux = json!({"labels": {"kustomize.toolkit.fluxcd.io/name": "committed", "kustomize.toolkit.fluxcd.io/namespace": "committed"}});
    let argo = json!({"annotations": {"argocd.argoproj.io/tracking-id": "committed:joomiz.io/Environment:committed/argo"}});
    for (name, mut metadata, controller, commit) in [
        ("flux", flux, "kustomize-controller", "main@sha1:1a2b"),
        ("argo", argo, "argocd-controller", "3c4d"),
    ] {
        let sync = |metadata: &Value| {
            let args = ["apply", "--server-side", &format!("--field-manager={controller}"), "-f", "-"];
            team.kubectl(&args, &manifest(name, metadata.clone(), &jobs("")))
        };
        sync(&metadata);
        metadata["annotations"]["joomiz.io/approve"] = team.existing(name).status().plan_id().into();
        sync(&metadata);
        team.existing(name).reaches("InSync");
        let entry = &team.as_admin().json(&["history", name])[0];
        assert_eq!(
            (&entry["throughGit"], &entry["commit"]),
            (&json!({"controller": controller, "commit": commit}), &json!(commit))
        );
    }
}
