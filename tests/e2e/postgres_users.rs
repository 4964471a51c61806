//! The type `postgres-user` on a real PostgreSQL.

use serde_json::json;

use crate::postgres::{as_owner, file};
use crate::support::*;

/// One more resource for a `file`.
pub fn user(id: &str, settings: &str) -> String {
    format!("  {id}:\n    type: managed-resource/postgres-user\n    settings: {{{settings}}}\n")
}

#[track_caller]
fn can(environment: &Environment, user: &str, sql: &str) -> String {
    Postgres::psql(&environment.output(&format!("{user}.url")), sql).ok().trim_end().to_owned()
}

#[track_caller]
fn cannot(environment: &Environment, user: &str, sql: &str) {
    let refusal = Postgres::psql(&environment.output(&format!("{user}.url")), sql).refused();
    assert!(refusal.contains("permission denied") || refusal.contains("must be owner"), "{refusal}");
}

fn roles(server: &Postgres, pattern: &str) -> String {
    server.sql(&format!("SELECT rolname FROM pg_roles WHERE rolname LIKE '{pattern}' ORDER BY 1"))
}

#[test]
fn users_reach_old_and_later_tables_as_their_access_says() {
    let server = Postgres::shared();
    let example = example_spec("postgres-users/environment.yaml")["joomizYaml"].as_str().unwrap().to_owned();
    let team = Team::new("access").with_postgres(server);
    let environment = team.environment("test", example.split_once("  app:").unwrap().0);
    environment.sync();
    let tables = |schema: &str| {
        format!(
            "CREATE SCHEMA {schema}; CREATE TABLE {schema}.t (id serial, n int); INSERT INTO {schema}.t (n) VALUES (1);
             CREATE VIEW {schema}.v AS SELECT n FROM {schema}.t; CREATE MATERIALIZED VIEW {schema}.m AS SELECT 1 AS n"
        )
    };
    let old = r#""o'ld""; DROP %s""#;
    as_owner(&environment, &(tables(old) + "; CREATE TABLE public.plain (n int); CREATE EXTENSION citext"));

    assert_eq!(environment.edit_file(&example).changes(), ["create app", "create reports"]);
    assert_lacks(environment.sync().text(), "checked");
    as_owner(&environment, &tables("later"));
    assert_eq!(environment.refresh()["phase"], "InSync");
    assert_eq!(environment.output("REPORTS_URL"), environment.output("reports.url"));
    for schema in [old, "later"] {
        let write = format!(
            "INSERT INTO {schema}.t (n) VALUES (2); UPDATE {schema}.t SET n = 3; DELETE FROM {schema}.t WHERE id = 1"
        );
        can(&environment, "app", &write);
        let read =
            format!("SELECT v.n, m.n, last_value FROM {schema}.t, {schema}.v, {schema}.m, {schema}.t_id_seq");
        assert_eq!(can(&environment, "reports", &read), "3|1|2");
        cannot(&environment, "reports", &format!("DELETE FROM {schema}.t"));
    }
    cannot(&environment, "reports", "SELECT nextval('later.t_id_seq')");
    for ddl in [
        "CREATE TABLE later.x ()",
        "CREATE SCHEMA x",
        "DROP TABLE plain",
        "TRUNCATE plain",
        "CREATE TEMP TABLE x ()",
    ] {
        cannot(&environment, "app", ddl);
    }

    let password = environment.output("app.password");
    let swapped = example.replace("access: write", "access:  read").replace("access: read", "access: write");
    let status = environment.edit_file(&swapped);
    assert_eq!(status.changes(), ["update app", "update reports"]);
    assert_has(status.text(), r#"~ access: "write" -> "read""#);
    environment.sync();
    as_owner(&environment, "CREATE TABLE later.last (n int)");
    for table in ["plain", "later.last"] {
        can(&environment, "reports", &format!("INSERT INTO {table} VALUES (1)"));
        cannot(&environment, "app", &format!("INSERT INTO {table} VALUES (1)"));
    }
    assert_eq!(environment.output("app.password"), password);

    // What is not compared is still taken away at the end.
    let function = "CREATE FUNCTION f() RETURNS int LANGUAGE sql AS 'SELECT 1'";
    let app = can(&environment, "app", "SELECT current_user");
    as_owner(&environment, &format!("{function}; GRANT ALL ON FUNCTION f TO {app}"));
    let status = environment.edit_file(example.split_once("  app:").unwrap().0);
    assert_eq!(status.changes(), ["delete app", "delete reports"]);
    assert_lacks(status.text(), "holds data");
    environment.sync();
    assert_eq!(roles(server, "access\\_test\\_%"), as_owner(&environment, "SELECT current_user"));
    assert_eq!(as_owner(&environment, "SELECT n FROM plain"), "1");
    assert_lacks(environment.public_record(), &password);
}

#[test]
fn privileges_changed_by_hand_are_drift_and_are_repaired() {
    let server = Postgres::shared();
    let with_user = file("grants", "") + &user("ro", "name: grants_ro, database: grants, access: read");
    let environment = Team::new("grants").with_postgres(server).environment("test", &with_user);
    environment.sync();
    as_owner(&environment, "CREATE SCHEMA s; CREATE TABLE s.stranger (n int)");
    let by_hand = |sql: &str| server.sql(&format!("\\c grants\n{sql}"));
    let missing = "privileges.missing: recorded false, real true";
    let extra = "privileges.extra: recorded false, real true";
    let edits = [
        (
            "REVOKE SELECT ON s.stranger FROM grants_ro; GRANT CREATE ON SCHEMA s TO grants_ro",
            [missing, extra],
        ),
        (
            "ALTER DEFAULT PRIVILEGES FOR ROLE grants REVOKE SELECT ON TABLES FROM grants_ro;
             GRANT UPDATE (n) ON s.stranger TO grants_ro",
            [missing, extra],
        ),
        (
            "ALTER DEFAULT PRIVILEGES FOR ROLE grants IN SCHEMA s GRANT INSERT ON TABLES TO grants_ro;
             SET ROLE admin; GRANT grants TO grants_ro",
            [extra, "member-of: added"],
        ),
        (
            "REVOKE CONNECT ON DATABASE grants FROM grants_ro; ALTER ROLE grants_ro CREATEDB;
             COMMENT ON ROLE grants_ro IS NULL",
            ["privileges.connect: recorded true, real false", "role.createdb: recorded false, real true"],
        ),
    ];
    for (edit, lines) in edits {
        by_hand(edit);
        let status = environment.refresh();
        for line in lines {
            assert_has(status.text(), line);
        }
        environment.sync();
    }
    as_owner(&environment, "CREATE TABLE s.later (n int)");
    assert_eq!(can(&environment, "ro", "SELECT count(*) FROM s.stranger, s.later"), "0");
    for sql in ["UPDATE s.stranger SET n = 1", "INSERT INTO s.later VALUES (1)", "CREATE TABLE s.x ()"] {
        cannot(&environment, "ro", sql);
    }

    // Exactly the other access reads as that, so a file can take it over.
    as_owner(
        &environment,
        "GRANT INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA s TO grants_ro;
         ALTER DEFAULT PRIVILEGES GRANT INSERT, UPDATE, DELETE ON TABLES TO grants_ro;
         ALTER DEFAULT PRIVILEGES GRANT USAGE, UPDATE ON SEQUENCES TO grants_ro",
    );
    assert_has(environment.refresh().text(), r#"access: differs (recorded "read")"#);
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("joomiz.yaml");
    std::fs::write(&path, &with_user).unwrap();
    environment.team.joomiz(&["absorb", "test", "-f", path.to_str().unwrap()], "").ok();
    assert_eq!(std::fs::read_to_string(&path).unwrap(), with_user.replace("read", "write"));
    environment.sync();

    // The owner can't take back what it doesn't own, and the apply doesn't claim to have.
    by_hand("CREATE TABLE s.theirs (n int); GRANT SELECT, DELETE ON s.theirs TO grants_ro");
    assert_has(environment.refresh().text(), extra);
    assert_has(environment.apply().report(), "the database's owner can't revoke");
    by_hand("REVOKE DELETE ON s.theirs FROM grants_ro");
    assert_eq!(environment.refresh()["phase"], "InSync");

    let url = environment.output("ro.url");
    environment.edit_file(&file("grants", ""));
    assert_has(environment.apply().report(), "the user can no longer log in");
    Postgres::psql(&url, "SELECT 1").refused();
    by_hand("DROP OWNED BY grants_ro");
    environment.refresh();
    environment.sync();
    assert_eq!(roles(server, "grants\\_ro"), "");
    assert_lacks(environment.public_record(), "stranger");
}

#[test]
fn a_user_follows_its_database_through_a_drop_a_replacement_and_a_delete() {
    let server = Postgres::shared();
    let name = "it's\"; --";
    let with_user = |database: &str, settings: &str| {
        let settings_of_user = format!("name: {}, database: {database}, access: write", json!(name));
        file(database, settings) + &user("app", &settings_of_user)
    };
    let environment =
        Team::new("follows").with_postgres(server).environment("test", &with_user("follows", ""));
    environment.sync();
    let password = environment.output("app.password");
    let works = || {
        as_owner(&environment, "CREATE TABLE t (n int)");
        assert_eq!(can(&environment, "app", "INSERT INTO t VALUES (1) RETURNING current_user"), name);
    };

    server.sql("DROP DATABASE follows WITH (FORCE)");
    let status = environment.refresh();
    assert_has(status.text(), "its database is made anew, so its privileges are granted again");
    environment.sync();
    works();
    let mut changes = environment.edit_file(&with_user("follows", "encoding: LATIN1")).changes();
    changes.sort();
    assert_eq!(changes, ["replace db", "update app"]);
    environment.sync();
    works();
    assert_eq!(environment.output("app.password"), password);

    environment.edit_file(&with_user("follows_next", ""));
    environment.sync();
    works();
    server.sql(
        r#"\c follows_next
        SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE usename LIKE 'it''s%';
        DROP OWNED BY "it's""; --"; DROP ROLE "it's""; --""#,
    );
    assert_eq!(environment.refresh().changes(), ["create app"]);
    environment.sync();
    can(&environment, "app", "DELETE FROM t");

    environment.edit_file(&with_user("follows_next", "allow-connections: false"));
    assert_has(
        environment.sync().text(),
        "app: its password and privileges are not checked while it may not connect",
    );
    environment.edit_file("resources: {}");
    environment.sync();
    assert_eq!(roles(server, "follows%") + &roles(server, "it''s%"), "");
}

#[test]
fn a_user_is_only_for_a_database_of_its_own_environment() {
    let server = Postgres::shared();
    let team = Team::new("fenced").with_postgres(server).allowing_imports("postgres");
    let neighbour = team.environment("neighbour", &file("fenced_other", ""));
    neighbour.sync();
    Postgres::psql(&server.admin_url, "CREATE ROLE fenced_role;\nCREATE DATABASE fenced_handmade").ok();
    let own = file("fenced", "");
    let environment = neighbour.team.environment("test", &own);
    environment.sync();

    let not_ours = "a user can only be for a postgres resource of the same file";
    let refusals = [
        ("database: fenced_other, access: read", not_ours),
        ("database: fenced_handmade, access: read", not_ours),
        ("database: fenced, access: all", "write read or write"),
        ("database: fenced", "access"),
        ("database: fenced, access: read, password-version: -1", "a whole number from 0 up"),
        ("database: fenced, access: read, name: fenced_role", "Joomiz didn't make it"),
        ("database: fenced, access: read, name: fenced_other", "belongs to another Joomiz resource"),
    ];
    for (settings, cause) in refusals {
        assert_has(environment.edit_file(&(own.clone() + &user("u", settings))).stall(), cause);
    }
    let reader = user("u", "name: fenced_u, database: fenced, access: read");
    let import = |id: &str, name: &str| format!("imports: [{{to: {id}, id: {name}}}]\n");
    assert_has(
        environment.edit_file(&(own.clone() + &reader + &import("u", "fenced_role"))).stall(),
        "can't be imported",
    );
    let imported = file("fenced_handmade", "").replace("resources:\n  db", "  old")
        + &user("u", "database: fenced_handmade, access: read")
        + &import("old", "fenced_handmade");
    assert_has(
        environment.edit_file(&(own.clone() + &imported)).stall(),
        "no password for an imported database",
    );

    let preview = environment.team.joomiz(&["plan", "test", "-f", "-"], &(own.clone() + &reader));
    assert_has(preview.stdout, "+ access: \"read\"");
    assert_has(environment.team.joomiz(&["types"], "").ok(), "managed-resource/postgres-user");

    // The database is swapped for another's between the plan and its approval.
    let plan = environment.edit_file(&(own.clone() + &reader)).plan_id();
    server.sql("DROP DATABASE fenced WITH (FORCE); CREATE DATABASE fenced OWNER fenced_other");
    assert_eq!(environment.approve(&plan)["approval"]["result"], "Rejected");
    assert_eq!(roles(server, "fenced\\_u"), "");
    server.sql("DROP DATABASE fenced");
    environment.refresh();
    environment.sync();
    assert_has(environment.edit_file(&format!("resources:\n{reader}")).stall(), not_ours);
    let trespass = environment.output("u.url") + "_other";
    assert_has(Postgres::psql(&trespass, "SELECT 1").refused(), "permission denied for database");
}
