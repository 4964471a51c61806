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
    assert_has(&preview, "a preview starts no provider with a config of db");
    assert_has(&preview, "incomplete");
    let mut other = config;
    other["sslmode"] = json!("require");
    let status = environment.edit_file(&file("fed", other, resources));
    assert_has(status.stall(), r#"doesn't list "sslmode" in terraform.configurable"#);

    environment.edit_file("resources:\n  shop: {type: managed-resource/postgres}\n");
    environment.sync();
    assert_eq!(schemas(), "0\n");
}

/// Two servers with the same login, and a role that a file makes on one of them.
struct Servers {
    both: [Postgres; 2],
    team: Team,
}

impl Servers {
    fn new(namespace: &str) -> Self {
        let servers = Self { both: [Postgres::own(), Postgres::own()], team: team(namespace) };
        for server in &servers.both {
            server.sql("CREATE ROLE keeper LOGIN CREATEROLE");
        }
        servers.rotate("first-password");
        servers
    }

    fn rotate(&self, password: &str) {
        for server in &self.both {
            server.sql(&format!("ALTER ROLE keeper PASSWORD '{password}'"));
            server.sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'keeper'");
        }
        self.team.put_secret("login", json!({"password": password}));
    }

    fn file(&self, server: usize, edit: impl FnOnce(&mut Value, &mut Value)) -> String {
        let password = "${{ secrets.login.password }}";
        let mut config = json!({"host": "127.0.0.1", "port": port(&self.both[server]), "username": "keeper", "password": password});
        let settings = json!({"name": "reader", "skip_reassign_owned": true});
        let mut resources = json!({"reader": {"type": "terraform/postgresql_role", "provisioner": "db", "settings": settings}});
        edit(&mut config, &mut resources);
        file(&self.team.namespace, config, resources)
    }

    fn on(&self, server: usize) -> String {
        self.file(server, |_, _| {})
    }

    fn roles(&self) -> [String; 2] {
        self.both.each_ref().map(|it| it.sql("SELECT count(*) FROM pg_roles WHERE rolname = 'reader'"))
    }
}

#[test]
fn rotated_credentials_are_taken_over_also_for_a_delete() {
    let servers = Servers::new("rotating-config");
    let environment = servers.team.environment("test", &servers.on(0));
    environment.sync();
    servers.rotate("second-password");
    environment.refresh();
    assert_eq!(environment.reaches("InSync").applies(), 1);

    servers.team.put_secret("login", json!({"password": "wrong-password"}));
    let status = environment.refresh();
    assert_eq!((&status["phase"], status.summary()), (&json!("Incomplete"), ""));

    environment.edit_file(&servers.file(0, |_, resources| *resources = json!({})));
    servers.rotate("third-password");
    environment.refresh();
    environment.sync();
    assert_eq!(servers.roles(), ["0", "0"]);
}

#[test]
fn another_place_is_a_replacement_and_never_a_takeover() {
    let servers = Servers::new("other-place");
    let environment = servers.team.environment("test", &servers.on(0));
    let first = environment.status().plan_id();
    assert_ne!(environment.edit_file(&servers.on(1)).plan_id(), first);
    environment.edit_file(&servers.on(0));
    environment.sync();

    environment.edit(json!({"approval": "Auto"}));
    let status = environment.edit_file(&servers.file(0, |config, _| config["host"] = json!("localhost")));
    assert_has(status.text(), r#"provider-config.host: "127.0.0.1" -> "localhost""#);
    assert_eq!((status.summary(), &status["autoApproval"]["reason"]), ("~1", &json!("NeedsApproval")));
    environment.sync();

    servers.both[1].sql("CREATE ROLE reader CONNECTION LIMIT 77");
    assert_has(environment.edit_file(&servers.on(1)).diff(), "leads to another object of its name");
    servers.both[1].sql("DROP ROLE reader");
    let status = environment.refresh();
    assert_eq!(status.changes(), ["replace reader"]);
    assert_lacks(status.text(), "halfway");
    environment.sync();
    assert_eq!(servers.roles(), ["0", "1"]);

    let early =
        |_: &mut Value, all: &mut Value| all["reader"]["lifecycle"] = json!({"create-before-destroy": true});
    assert_eq!(environment.edit_file(&servers.file(0, early)).summary(), "+/-1");
    environment.sync();
    assert_eq!(servers.roles(), ["1", "0"]);
}

#[test]
fn an_address_in_a_secret_leads_to_no_takeover_either() {
    let servers = Servers::new("secret-place");
    let lead_to = |server: usize| {
        servers.team.put_secret("place", json!({"port": port(&servers.both[server]).to_string()}))
    };
    lead_to(0);
    let file = servers.file(0, |config, _| config["port"] = json!("${{ secrets.place.port }}"));
    let environment = servers.team.environment("test", &file);
    environment.sync();
    servers.both[0].sql("DROP ROLE reader");
    servers.both[1].sql("CREATE ROLE reader CONNECTION LIMIT 77");
    lead_to(1);
    let status = environment.wait(|status| status.diff().contains("leads to another object of its name"));
    assert_eq!(status.summary(), "");
}

#[test]
fn a_failed_create_ends_and_a_lost_place_can_be_left() {
    let mut servers = Servers::new("lost-place");
    servers.both[0].sql("ALTER ROLE keeper NOCREATEROLE");
    let environment = servers.team.environment("test", &servers.on(0));
    assert_has(environment.apply().report(), "permission denied");
    servers.both[0].sql("ALTER ROLE keeper CREATEROLE");
    environment.sync();

    servers.both[0].stop();
    let status = environment.edit_file(&servers.on(1));
    assert_has(status.text(), "making the new one leaves it behind");
    assert_eq!(status.changes(), ["create reader"]);
    environment.sync();
}
