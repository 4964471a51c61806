//! Rotating and checking the passwords of `postgres` and `postgres-user`.

use serde_json::json;

use crate::postgres::file;
use crate::postgres_users::user;
use crate::support::*;

const CHANGED: &str = "password-changed: recorded unset, real true";

/// The database `db` and its user `app`, which both have these settings.
fn both(name: &str, settings: &str) -> String {
    file(name, &format!("extensions: [citext], {settings}"))
        + &user("app", &format!("name: {name}_app, database: {name}, access: write, {settings}"))
}

fn urls(environment: &Environment) -> [String; 2] {
    ["db.url", "app.url"].map(|key| environment.output(key))
}

fn work(urls: &[String; 2]) -> [bool; 2] {
    urls.each_ref().map(|url| Postgres::psql(url, "SELECT 1").stdout == "1\n")
}

#[test]
fn a_raised_version_rotates_and_a_change_by_hand_is_repaired() {
    let server = Postgres::shared();
    let environment =
        Team::new("pg-rotation").with_postgres(server).environment("test", &both("rotation", ""));
    environment.sync();
    let mut passwords = Vec::new();
    let mut rotate = |file: &str| {
        let old = urls(&environment);
        let status = environment.edit_file(file);
        assert_has(status.text(), "password-version is raised, so the password is rotated");
        assert_eq!(urls(&environment), old);
        environment.sync();
        assert_eq!((work(&old), work(&urls(&environment))), ([false; 2], [true; 2]));
        passwords.extend(["db.password", "app.password"].map(|key| environment.output(key)));
    };
    rotate(&both("rotation", "password-version: 2"));

    let second = urls(&environment);
    assert_has(
        environment.edit_file(&both("rotation", "password-version: 1")).text(),
        "the password stays as it is",
    );
    environment.sync();
    server.sql("ALTER ROLE rotation PASSWORD 'by-hand'; ALTER ROLE rotation_app VALID UNTIL '2001-01-01'");
    let status = environment.refresh();
    assert_eq!(status.text().matches(CHANGED).count(), 2, "{}", status.text());
    assert_has(status.text(), "app: its privileges are not checked until its password is repaired");
    assert_lacks(environment.sync().text(), "checked");
    assert_eq!((urls(&environment), work(&second)), (second, [true; 2]));

    // Work as the owner, a rotation and a repair all fit into one apply.
    server.sql("ALTER ROLE rotation PASSWORD 'by-hand'");
    rotate(
        &both("rotation", "password-version: 2").replace("citext", "citext, hstore").replace("write", "read"),
    );
    assert_ne!(passwords[..2], passwords[2..]);
    server.sql("ALTER ROLE rotation PASSWORD 'by-hand'");
    let ignoring =
        both("rotation", "password-version: 2").replace("write", "read").replace("citext", "citext, hstore");
    let ignoring = ignoring.replacen(
        "    settings",
        "    lifecycle: {ignore-changes: [password-changed]}\n    settings",
        1,
    );
    let status = environment.edit_file(&ignoring);
    assert_eq!(status["phase"], "InSync", "{}", status.text());

    let public = environment.public_record();
    for secret in passwords.iter().map(String::as_str).chain(["SCRAM-SHA-256$", "by-hand"]) {
        assert_lacks(&public, secret);
    }
}

#[test]
fn a_catalogs_database_rotates_and_is_repaired_too() {
    let server = Postgres::shared();
    let team = Team::new("rotation-catalog");
    team.world.put_secret("joomiz-system", "rotation-catalog", json!({"url": server.admin_url}));
    let settings = json!({"version": {"type": "number", "to": "password-version", "default": 1}});
    let database = json!({"base": "postgres", "settings": settings, "fixed": {"name": "rotation_catalog"}, "outputs": {"url": "url"}});
    let postgres = json!({"urlSecretRef": {"name": "rotation-catalog", "key": "url"}});
    team.provisioner("pg", json!({"category": "small", "postgres": postgres, "catalog": {"db": database}}));
    let file = |settings: &str| format!("resources:\n  db: {{type: small/db, settings: {{{settings}}}}}\n");
    let environment = team.environment("test", &file(""));
    environment.sync();
    let old = environment.output("db.url");
    environment.edit_file(&file("version: 2"));
    environment.sync();
    Postgres::psql(&old, "SELECT 1").refused();

    server.sql("ALTER ROLE rotation_catalog PASSWORD 'by-hand'");
    assert_eq!(environment.refresh().changes(), ["update db"]);
    environment.sync();
    Postgres::psql(&environment.output("db.url"), "SELECT 1").ok();
}

#[test]
fn idle_checks_log_in_rarely_and_a_crash_loses_no_rotation() {
    let server = Postgres::own();
    let world = World::own();
    let with_version = |version: u8| {
        let settings = format!("password-version: {version}");
        both("db", &settings).replace("extensions: [citext], ", "")
    };
    let environment =
        Team::within(world.clone(), "idle").with_postgres(&server).environment("test", &with_version(1));
    environment.sync();

    environment.edit(json!({"interval": "1s"}));
    let idle_for = |checks: u64| {
        let start = world.refreshes();
        until("more checks have run", || world.refreshes() >= start + checks);
        server.sql("SELECT sessions FROM pg_stat_database WHERE datname = 'db'")
    };
    assert_eq!(idle_for(2), idle_for(2));

    // Each new password waits for a lock, and is set only once the operator that chose it is dead.
    let running = |start: &str| {
        server.sql(&format!(
            "SELECT pid FROM pg_stat_activity WHERE state = 'active' AND query LIKE '{start}%'"
        ))
    };
    for (role, file) in
        [("db", with_version(1).replacen("version: 1", "version: 2", 1)), ("db_app", with_version(2))]
    {
        let url = server.superuser_url.clone();
        let lock = format!("BEGIN; ALTER ROLE {role} CONNECTION LIMIT 50;\nSELECT pg_sleep(600)");
        let holder = std::thread::spawn(move || Postgres::psql(&url, &lock));
        until("the lock is held", || !running("SELECT pg_sleep").is_empty());
        let old = urls(&environment);
        environment.edit_file(&file);
        environment.begin_apply();
        until("the rotation waits", || !running("ALTER ROLE").is_empty());
        world.stop_operator("KILL");
        server.sql(&format!("SELECT pg_terminate_backend({})", running("SELECT pg_sleep")));
        holder.join().unwrap().refused();
        until("the old password is gone", || work(&old) != [true; 2]);
        world.start_operator();
        assert_eq!(environment.reaches("InSync")["lastApply"]["result"], "Succeeded");
        assert_eq!(work(&urls(&environment)), [true; 2]);
    }
}

#[test]
fn a_password_that_cant_be_checked_is_neither_drift_nor_passed_over() {
    let mut server = Postgres::own();
    // A pooler would check the passwords itself.
    server.admin_url = server.superuser_url.clone();
    let file = both("db", "").replace("extensions: [citext], ", "");
    let environment = Team::new("doubt").with_postgres(&server).environment("test", &file);
    environment.sync();
    let rules = "'host db db 127.0.0.1/32 reject', 'host db db_app 127.0.0.1/32 trust', 'host all all 127.0.0.1/32 scram-sha-256'";
    let path = server.sql("SHOW hba_file");
    server.sql(&format!("COPY (SELECT unnest(ARRAY[{rules}])) TO '{path}'; SELECT pg_reload_conf()"));
    let notes = [
        "db: its password could not be checked: the server refuses it with SQLSTATE 28000",
        "app: its password could not be checked: the server lets Joomiz in without one",
    ];
    let status = eventually(|| {
        let status = environment.refresh();
        let says_so = notes.iter().all(|note| status.text().contains(note));
        if says_so { Ok(status) } else { Err(status.text().to_owned()) }
    });
    assert_eq!((&status["phase"], &status["drift"]["count"]), (&json!("InSync"), &json!(0)));
}
