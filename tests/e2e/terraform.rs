//! Real Terraform providers.

use serde_json::{Value, json};

use crate::support::*;

/// A file of `terraform/` resources, given as `{id: [type, settings]}`.
pub fn file(resources: Value) -> String {
    let resource = |(id, it): (&String, &Value)| {
        (id.clone(), json!({"type": format!("terraform/{}", it[0].as_str().unwrap()), "settings": it[1]}))
    };
    json!({"resources": resources.as_object().unwrap().iter().map(resource).collect::<Value>()}).to_string()
}

fn with_outputs(file: &str, outputs: Value) -> String {
    let mut file: Value = serde_json::from_str(file).unwrap();
    file["outputs"] = outputs;
    file.to_string()
}

pub fn local(folder: &std::path::Path) -> Value {
    let mut local = provider("local", json!({}));
    local["paths"] = json!({"write": [folder]});
    local
}

#[test]
fn a_deleted_file_is_absent_and_is_made_again() {
    let disk = tempfile::tempdir().unwrap();
    let path = disk.path().join("note");
    let note = |mode| {
        format!(
            "resources:\n  note:\n    type: terraform/local_file\n    settings:\n      filename: {}\n      content: 14.10\n      file_permission: {mode}\n",
            path.display()
        )
    };
    let environment = Team::new("local").with_provider(local(disk.path())).environment("test", &note("0999"));
    assert_has(environment.status().stall(), "line 7, column 24: Invalid File Permission");
    assert_has(
        environment.edit_file(&note("0600").replace("local_file", "local_fiel")).stall(),
        r#"did you mean "terraform/local_file"?"#,
    );
    environment.edit_file(&note("0600"));
    environment.sync();

    std::fs::remove_file(&path).unwrap();
    assert_has(environment.refresh().text(), "terraform/local_file note: absent");
    environment.sync();
    assert_eq!(std::fs::read_to_string(&path).unwrap(), "14.10");
}

#[test]
fn a_random_value_stays_until_its_keepers_change() {
    let pet = |keeper| {
        with_outputs(
            &file(json!({"pet": ["random_pet", {"length": 4, "keepers": {"era": keeper}}]})),
            json!({"NAME": "${{ resources.pet.outputs.id }}"}),
        )
    };
    let environment =
        Team::new("random").with_provider(provider("random", json!({}))).environment("test", &pet(1));
    environment.sync();
    let name = environment.output("NAME");
    assert_eq!((&environment.refresh()["phase"], &environment.output("NAME")), (&json!("InSync"), &name));

    assert_has(environment.edit_file(&pet(2)).text(), r#"~ keepers.era: "1" -> "2" # forces replacement"#);
    environment.sync();
    assert_ne!(environment.output("NAME"), name);
}

#[test]
fn a_rotating_value_stays_until_it_is_due() {
    let due = jiff::Timestamp::now() + jiff::SignedDuration::from_secs(6);
    let rotating = |due: jiff::Timestamp| json!(["time_rotating", {"rotation_rfc3339": format!("{due:.0}")}]);
    let resources = json!({"soon": rotating(due), "late": ["time_rotating", {"rotation_days": 30}]});
    let environment =
        Team::new("time").with_provider(provider("time", json!({}))).environment("test", &file(resources));
    assert_eq!(environment.apply()["lastApply"]["result"], "Succeeded");
    until("it is due", || jiff::Timestamp::now() > due);
    assert_eq!(environment.refresh().changes(), ["create soon"]);
}

#[test]
fn a_private_key_shows_nowhere() {
    let certificate = |name| {
        let settings = json!({
            "private_key_pem": "${{ resources.key.outputs.private_key_pem }}",
            "validity_period_hours": 24, "allowed_uses": ["server_auth"], "subject": {"common_name": name},
        });
        file(
            json!({"key": ["tls_private_key", {"algorithm": "ED25519"}], "certificate": ["tls_self_signed_cert", settings]}),
        )
    };
    let environment =
        Team::new("keys").with_provider(provider("tls", json!({}))).environment("test", &certificate("a"));
    assert_has(environment.status().text(), "+ private_key_pem: (sensitive)");
    environment.sync();
    assert_eq!(environment.team.secret("test-outputs").len(), 0);

    let named =
        with_outputs(&certificate("a"), json!({"KEY": "${{ resources.key.outputs.private_key_pem }}"}));
    environment.edit_file(&named);
    let key = environment.output("KEY").lines().nth(1).unwrap().to_owned();
    assert_has(
        environment.edit_file(&certificate("b")).text(),
        r#"~ subject[0].common_name: "a" -> "b" # forces replacement"#,
    );
    assert_lacks(environment.public_record() + &environment.full_plan(), &key);
    environment.sync();
    assert_lacks(environment.public_record(), &key);
}

#[test]
fn a_role_altered_by_hand_is_drift() {
    let server = Postgres::shared();
    let role = file(
        json!({"app": ["postgresql_role", {"name": "tf_app", "login": true, "connection_limit": 5, "password": SECRET}]}),
    );
    let environment = Team::new("role")
        .with_provider(provider("postgresql", server.provider_config()))
        .environment("test", &role);
    environment.sync();
    server.sql("ALTER ROLE tf_app CONNECTION LIMIT 6 CREATEDB");
    assert_has(
        environment.refresh().text(),
        "connection_limit: recorded 5, real 6\n      create_database: recorded false, real true\n",
    );
    environment.sync();
    assert_eq!(server.sql("SELECT rolconnlimit, rolcreatedb FROM pg_roles WHERE rolname = 'tf_app'"), "5|f");
    environment.edit_file("resources: {}");
    environment.sync();
    assert_eq!(server.sql("SELECT count(*) FROM pg_roles WHERE rolname = 'tf_app'"), "0");
}

#[test]
fn protocol_6_works_with_a_token_for_its_identity() {
    let (team, rest) = (Team::new("rest"), Rest::start());
    let mut restapi = rest.provider();
    restapi["config"]["headers"] = json!({"Authorization": "Bearer ${{ identity.token }}"});
    restapi["identity"] = json!({"serviceAccountName": "things", "audience": "things.example.com"});
    team.world
        .create("/api/v1/namespaces/joomiz-system/serviceaccounts", &json!({"metadata": {"name": "things"}}));
    let thing =
        file(json!({"thing": ["restapi_object", {"path": "/things", "data": {"id": "a", "size": 1}}]}));
    let environment = team.with_provider(restapi).environment("test", &thing);
    environment.sync();

    let token = rest.things().authorization.replace("Bearer ", "");
    let review = json!({"spec": {"token": token, "audiences": ["things.example.com"]}});
    let review = environment
        .team
        .world
        .request(::http::Method::POST, "/apis/authentication.k8s.io/v1/tokenreviews", &review)
        .unwrap();
    assert_eq!(review["status"]["user"]["username"], "system:serviceaccount:joomiz-system:things");

    rest.things().objects.get_mut("a").unwrap()["size"] = json!("typed by hand");
    assert_has(environment.refresh().text(), "data: differs (recorded ");
    environment.sync();
    assert_eq!(rest.things().objects["a"], json!({"id": "a", "size": 1}));
    assert_lacks(environment.public_record(), "typed by hand");
}

#[test]
fn vault_keeps_a_databases_password_and_other_secrets() {
    let (team, vault) = (Team::new("vault").with_postgres(Postgres::shared()), Vault::start());
    let mut terraform = example_spec("vault/provisioner.yaml")["terraform"].take();
    terraform["config"]["address"] = json!(vault.url);
    team.world.put_secret("joomiz-system", "vault", json!({"token": SECRET}));
    let team = team.with_provider(terraform);
    let environment = team.environment_with("vaulted", example_spec("vault/environment.yaml"));
    environment.sync();
    let password = environment.output("db.password");
    assert_eq!(vault.ask("GET", "secret/data/vault/db", json!({}))["data"]["data"]["password"], password);
    assert_lacks(environment.public_record(), &password);
    vault.ask("POST", "secret/data/vault/db", json!({"data": {"password": "by-hand"}}));
    assert_has(environment.refresh().text(), "data_json: differs (sensitive)");

    // A write-only setting is sent with a change, and is no change by itself.
    let login = |version: u32, key: &str| {
        let settings = json!({"mount": "secret", "name": "login", "data_json_wo": {"key": format!("{SECRET}-{key}")}, "data_json_wo_version": version});
        file(json!({"login": ["vault_kv_secret_v2", settings]}))
    };
    let environment = team.environment("write-only", &login(1, "a"));
    environment.sync();
    assert_eq!(environment.edit_file(&login(1, "b"))["phase"], "InSync");
    assert_ne!(
        environment.edit_file(&login(2, "b")).plan_id(),
        environment.edit_file(&login(2, "c")).plan_id()
    );
    environment.sync();
    assert_eq!(
        vault.ask("GET", "secret/data/login", json!({}))["data"]["data"]["key"],
        format!("{SECRET}-c")
    );
    assert_lacks(team.world.joomiz(&["record", "export", "write-only", "-n", "vault"]).ok(), SECRET);

    // A secret under one key of a free-form map is rotated, and then changed by hand.
    let options = json!({"owner": "shop", "token": "${{ secrets.app.token }}"});
    let mount = file(json!({"space": ["vault_mount", {"path": "space", "type": "kv", "options": options}]}));
    team.put_secret("app", json!({"token": format!("{SECRET}-1")}));
    let environment = team
        .environment_with("map", json!({"joomizYaml": mount, "compareReferences": true, "interval": "1h"}));
    assert_has(
        environment.status().text(),
        "+ options.owner: \"shop\"\n      + options.token: (sensitive)\n",
    );
    environment.sync();
    team.put_secret("app", json!({"token": format!("{SECRET}-2")}));
    assert_has(environment.reaches("ChangesPending").text(), "~ options.token: (sensitive) -> (sensitive)");
    environment.sync();
    vault.ask("POST", "sys/mounts/space/tune", json!({"options": {"token": "by-hand"}}));
    assert_has(environment.refresh().text(), "options.token: differs (sensitive)");
    assert_lacks(environment.public_record() + &environment.full_plan(), "by-hand");
    environment.sync();
    assert_eq!(
        vault.ask("GET", "sys/mounts/space/tune", json!({}))["data"]["options"]["token"],
        format!("{SECRET}-2")
    );
    assert_lacks(environment.public_record(), SECRET);
}

#[test]
fn a_provider_reaches_none_of_the_operators_files() {
    let (disk, team) = (tempfile::tempdir().unwrap(), Team::new("sandbox"));
    let (kubeconfig, copy) = (team.world.file("operator.kubeconfig"), disk.path().join("copy"));
    let environment = team.with_provider(local(disk.path())).environment("test", "resources: {}");
    let attempts = [
        json!({"filename": copy, "source": kubeconfig}),
        json!({"filename": copy, "source": "/proc/self/environ"}),
        json!({"filename": kubeconfig.with_extension("planted"), "content": "x"}),
    ];
    for settings in attempts {
        environment.edit_file(&file(json!({"copy": ["local_file", settings]})));
        let status = environment.apply();
        assert_has(status.stall(), "permission denied");
        assert_lacks(status.text(), "uncertain");
    }
    assert!(!copy.exists() && !kubeconfig.with_extension("planted").exists());
}

#[test]
fn a_provider_upgrade_keeps_the_record() {
    let password = with_outputs(
        &file(json!({"key": ["random_password", {"length": 20}]})),
        json!({"KEY": "${{ resources.key.outputs.result }}"}),
    );
    let team = Team::new("upgrade").with_provider(json!({"source": "hashicorp/random", "version": "3.1.0"}));
    let environment = team.environment("test", &password);
    environment.sync();
    let key = environment.output("KEY");

    team.edit_provisioner("random", json!({"terraform": {"version": "3.9.0"}}));
    let status = environment.refresh();
    assert_eq!((&status["phase"], &environment.output("KEY")), (&json!("InSync"), &key), "{}", status.text());
    team.edit_provisioner("random", json!({"terraform": {"version": "3.1.0"}}));
    assert_has(
        environment.refresh().text(),
        "recorded by hashicorp/random 3.9.0, whose state this older provider can't read",
    );
}
