//! Provider settings from a file.

use serde_json::{Value, json};

use crate::support::*;

/// The provider gets neither an address nor a login from its Provisioner.
fn team(namespace: &str) -> Team {
    let mut terraform =
        provider("postgresql", json!({"sslmode": "disable", "connect_timeout": 2, "superuser": false}));
    terraform["configurable"] = json!(["host", "port", "username", "password"]);
    Team::new(namespace).with_provider(terraform)
}

fn file(namespace: &str, config: Value, resources: Value) -> String {
    json!({"provisioners": {"db": {"use": format!("{namespace}-postgresql"), "config": config}}, "resources": resources}).to_string()
}

fn port(server: &Postgres) -> Value {
    server.provider_config()["port"].clone()
}

#[test]
fn a_new_object_feeds_a_provider_and_the_record_can_delete_without_the_file() {
    let server = Postgres::shared();
    let team = team("fed").with_postgres(server);
    let output = |name: &str| format!("${{{{ resources.shop.outputs.{name} }}}}");
    let config = json!({"host": "127.0.0.1", "port": port(server), "username": output("username"), "password": output("password")});
    let resources = json!({
        "shop": {"type": "managed-resource/postgres"},
        "sales": {"type": "terraform/postgresql_schema", "provisioner": "db", "settings": {"name": "sales", "database": output("database")}},
    });
    let environment = team.environment("test", &file("fed", config.clone(), resources.clone()));
    let status = environment.status();
    assert_eq!(status.changes(), ["create shop"]);
    assert_has(status.diff(), "the config of db is known only after an apply");
    assert_has(environment.apply().text(), "password: (sensitive)");
    environment.sync();
    let schemas = || {
        Postgres::psql(
            &environment.output("shop.url"),
            "SELECT count(*) FROM pg_namespace WHERE nspname = 'sales'",
        )
        .ok()
    };
    assert_eq!(schemas(), "1\n");
    assert_lacks(environment.public_record(), &environment.output("shop.password"));

    let mut other = config.clone();
    other["host"] = json!("localhost");
    let preview = team.joomiz(&["plan", "test", "-f", "-"], &file("fed", other, resources.clone())).ok();
    assert_has(preview, "a preview starts no provider with a config of db");
    let mut other = config;
    other["sslmode"] = json!("require");
    let status = environment.edit_file(&file("fed", other, resources));
    assert_has(status.stall(), r#"doesn't list "sslmode" in terraform.configurable"#);

    environment.edit_file("resources:\n  shop: {type: managed-resource/postgres}\n");
    environment.sync();
    assert_eq!(schemas(), "0\n");
}

#[test]
fn new_credentials_are_taken_over_and_another_place_is_a_replacement() {
    let servers = [Postgres::own(), Postgres::own()];
    for server in &servers {
        server.sql("CREATE ROLE keeper LOGIN CREATEROLE PASSWORD 'first-password'");
    }
    let team = team("moving");
    team.put_secret("login", json!({"password": "first-password"}));
    let at = |server: &Postgres| {
        let config = json!({"host": "127.0.0.1", "port": port(server), "username": "keeper", "password": "${{ secrets.login.password }}"});
        let role = json!({"type": "terraform/postgresql_role", "provisioner": "db", "settings": {"name": "reader", "skip_reassign_owned": true}});
        file("moving", config, json!({"reader": role}))
    };
    let roles =
        || servers.each_ref().map(|it| it.sql("SELECT count(*) FROM pg_roles WHERE rolname = 'reader'"));
    let environment = team.environment("test", &at(&servers[0]));
    let first = environment.status().plan_id();
    assert_ne!(environment.edit_file(&at(&servers[1])).plan_id(), first);
    environment.edit_file(&at(&servers[0]));
    environment.sync();

    for server in &servers {
        server.sql("ALTER ROLE keeper PASSWORD 'second-password'");
        server.sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'keeper'");
    }
    team.put_secret("login", json!({"password": "second-password"}));
    environment.refresh();
    assert_eq!(environment.reaches("InSync").applies(), 1);

    let status = environment.edit_file(&at(&servers[1]));
    assert_eq!(status.changes(), ["replace reader"]);
    assert_has(status.text(), "reader can't be found with its new provider config");
    assert_eq!(roles(), ["1", "0"]);
    environment.sync();
    assert_eq!(roles(), ["0", "1"]);
}
