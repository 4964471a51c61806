//! Drift and repair on a real PostgreSQL.

use serde_json::json;

use crate::support::*;

/// A file with one database, `db`, which has this name and these further settings.
pub fn file(name: &str, settings: &str) -> String {
    format!(
        "resources:\n  db:\n    type: managed-resource/postgres\n    settings: {{name: {name}, {settings}}}\n"
    )
}

/// An applied Environment, whose namespace and database have the same name.
fn database(name: &str, settings: &str) -> (Environment, &'static Postgres) {
    let server = Postgres::shared();
    let environment = Team::new(name).with_postgres(server).environment("test", &file(name, settings));
    environment.sync();
    (environment, server)
}

/// In a new session at the server itself, since a pooler's sessions keep the parameters that they began with.
pub fn as_owner(environment: &Environment, sql: &str) -> String {
    let mut url = url::Url::parse(&environment.output("db.url")).unwrap();
    let port = Postgres::psql(url.as_str(), "SHOW port").ok();
    url.set_port(port.trim().parse().ok()).unwrap();
    Postgres::psql(url.as_str(), sql).ok().trim_end().to_owned()
}

#[test]
fn plan_approve_connect_drift_and_repair() {
    let server = Postgres::shared();
    let team = Team::new("story").with_postgres(server);
    team.kubectl(&["apply", "-f", "-"], &example("postgres/environment.yaml"));
    let environment = team.existing("test");

    let status = environment.reaches("ChangesPending");
    assert_eq!(status.changes(), ["create shop-db"]);
    assert!(!status.is("Ready") && status.is("Reconciling"));
    assert_eq!(server.database("shop", "oid"), "");
    assert_eq!(environment.record_secrets(), [""; 0]);

    let (_, command) = status.condition("Ready")["message"].as_str().unwrap().split_once("run: ").unwrap();
    team.as_admin().shell(command).ok();
    team.kubectl(&["wait", "environment/test", "--for=condition=Ready", "--timeout=90s"], "");
    assert_eq!(Postgres::psql(&environment.output("DATABASE_URL"), "SELECT current_user").ok(), "shop\n");

    server.sql("ALTER DATABASE shop CONNECTION LIMIT 21");
    let status = environment.reaches("Drifted");
    let (revision, plan) = (status["plan"]["revision"].as_str().unwrap(), status.plan_id());
    insta::assert_snapshot!(status.text().replace(revision, "REVISION").replace(&plan, "ID"));
    let settings = json!([{"path": "connection-limit", "recorded": "20", "real": "21"}]);
    assert_eq!(status["drift"]["resources"][0]["settings"], settings);
    let table = team.kubectl(&["get", "env"], "").split_whitespace().collect::<Vec<_>>().join(" ");
    assert_has(
        table,
        &format!("NAME PHASE READY DRIFT CHANGES PLAN OMITTED AGE test Drifted True 1 ~1 {plan} "),
    );

    let status = environment.sync();
    assert_has(status.report(), &format!("apply succeeded (plan {plan}, apply a-"));
    assert_has(status.text(), "0 resource types, 0 resources");
    assert_eq!(server.database("shop", "datconnlimit"), "20");
    for reason in ["Planned", "ApprovalAccepted", "ApplySucceeded", "DriftDetected", "DriftResolved"] {
        team.event(reason);
    }
    assert_lacks(environment.public_record(), &environment.output("shop-db.password"));
}

#[test]
fn a_dropped_database_is_absent_and_is_made_again() {
    let (environment, server) = database("dropped", "connection-limit: 5");
    server.sql("DROP DATABASE dropped");
    let status = environment.refresh();
    assert_eq!(
        (&status["drift"]["resources"][0]["state"], &status["plan"]["summary"]),
        (&json!("absent"), &json!("+1"))
    );
    assert_eq!(status.condition("Ready")["reason"], "ResourcesAbsent");
    environment.sync();
    assert_eq!(as_owner(&environment, "SELECT current_database()"), "dropped");
}

#[test]
fn drift_in_text_hides_the_real_value() {
    let (environment, server) = database("texts", "parameters: {application_name: shop}");
    server.sql("ALTER DATABASE texts SET application_name = 'typed-by-a-stranger'");
    let status = environment.refresh();
    assert_has(status.text(), r#"parameters.application_name: differs (recorded "shop")"#);
    assert_has(status.text(), r#"~ parameters.application_name: (real text) -> "shop""#);
    environment.team.event("DriftDetected");
    assert_lacks(environment.public_record(), "stranger");
    assert_has(environment.full_plan(), r#"recorded "shop", real "typed-by-a-stranger""#);

    environment.sync();
    assert_lacks(environment.public_record(), "stranger");
    assert_eq!(environment.full_plan(), "");
}

#[test]
fn a_stopped_server_is_unchecked_and_an_approval_waits_for_it() {
    let mut server = Postgres::own();
    let environment = Team::new("stopped").with_postgres(&server).environment("test", &file("db", ""));
    environment.sync();
    server.stop();
    let status = environment.refresh();
    assert_eq!(
        (&status["phase"], &status["drift"]["count"], &status["drift"]["unchecked"]),
        (&json!("Incomplete"), &json!(0), &json!(1))
    );
    assert!(status.is("Ready") && status["plan"]["id"].is_null());
    assert_has(status.text(), "managed-resource/postgres db: unchecked — PostgreSQL");

    server.start();
    let plan = environment.edit_file(&file("db", "connection-limit: 3")).plan_id();
    server.stop();
    assert_eq!(environment.approve(&plan)["approval"]["result"], "Waiting");
    server.start();
    environment.refresh();
    assert_eq!(environment.reaches("InSync")["lastApply"]["plan"], *plan);
    assert_eq!(server.database("db", "datconnlimit"), "3");
}

#[test]
fn a_stale_approval_changes_nothing() {
    let (environment, server) = database("stale", "connection-limit: 20");
    server.sql("ALTER DATABASE stale CONNECTION LIMIT 21");
    let plan = environment.refresh().plan_id();
    server.sql("ALTER DATABASE stale CONNECTION LIMIT 22");
    let status = environment.approve(&plan);
    assert_eq!((&status["approval"]["result"], status.applies()), (&json!("Rejected"), 1));
    assert_has(environment.team.event("ApprovalRejected"), &status.plan_id());
    assert_eq!(server.database("stale", "datconnlimit"), "22");
}

#[test]
fn another_encoding_is_a_replacement_with_a_warning() {
    let (environment, server) = database("encoding", "encoding: utf-8");
    let oid = server.database("encoding", "oid");
    for (settings, cause) in [
        ("encoding: KLINGON", "can't have this encoding"),
        ("locale: xx_XX", "doesn't list this locale"),
        ("encoding: LATIN1, parameters: {work_mem: lots}", "doesn't take this value"),
    ] {
        assert_has(environment.edit_file(&file("encoding", settings)).stall(), cause);
    }
    let status = environment.edit_file(&file("encoding", "encoding: LATIN1"));
    let warning = "  Warning: this plan destroys 1 resource\n    -/+ managed-resource/postgres db will be replaced. It holds data";
    assert!(status.text().split_once('\n').unwrap().1.starts_with(warning), "{}", status.text());
    assert_has(status.text(), r#"~ encoding: "UTF8" -> "LATIN1" # forces replacement"#);
    assert_eq!((&status["plan"]["destructive"], server.database("encoding", "oid")), (&json!(true), oid));
    environment.sync();
    assert_eq!(as_owner(&environment, "SHOW server_encoding"), "LATIN1");
}

#[test]
fn an_invalid_file_names_line_and_cause_and_loses_nothing() {
    let (environment, server) = database("invalid", "connection-limit: 20");
    as_owner(&environment, "CREATE TABLE orders AS SELECT 42 AS id");
    server.sql("ALTER DATABASE invalid CONNECTION LIMIT 21");
    let plan = environment.refresh().plan_id();

    let status = environment.edit_file(
        &(file("invalid", "conection-limit: 20")
            + "  other: {type: managed-resource/postgress}\nouputs: {}\n"),
    );
    assert_eq!((&status["phase"], &status["drift"]["count"]), (&json!("Invalid"), &json!(1)));
    assert_has(
        status.text(),
        r#"line 4, column 31: unknown setting "conection-limit"; did you mean "connection-limit"?"#,
    );
    assert_has(status.text(), r#"did you mean "managed-resource/postgres"?"#);
    assert_eq!(
        status["plan"]["errors"][2],
        json!({"line": 6, "column": 1, "message": r#"unknown key "ouputs"; did you mean "outputs"?"#})
    );
    assert_eq!(environment.approve(&plan)["approval"]["result"], "Rejected");
    assert_has(environment.edit_file("").stall(), "the file is empty");

    // The file takes over the real value, so the record catches up without an approval.
    let status = environment.edit_file(&file("invalid", "connection-limit: 21"));
    assert_eq!((&status["phase"], status.applies()), (&json!("InSync"), 1));
    assert_eq!(as_owner(&environment, "SELECT id FROM orders"), "42");
}

#[test]
fn the_owner_and_its_role_can_drift_too() {
    let (environment, server) = database("roles", "extensions: [citext]");
    server.sql("ALTER ROLE roles NOLOGIN CREATEDB; GRANT CONNECT ON DATABASE roles TO PUBLIC");
    let status = environment.refresh();
    assert_has(status.text(), "role.login: recorded true, real false");
    assert_has(status.text(), "public-connect: recorded false, real true");
    environment.sync();

    server.sql("ALTER ROLE roles SUPERUSER");
    assert_has(environment.refresh().text(), "role.superuser: recorded false, real true");
    assert_has(environment.apply().stall(), r#"A superuser can run: ALTER ROLE "roles" NOSUPERUSER;"#);
    server.sql("ALTER ROLE roles NOSUPERUSER");
    assert_eq!(environment.refresh()["phase"], "InSync");

    server.sql("\\c roles\nREASSIGN OWNED BY roles TO admin; DROP ROLE roles");
    let status = environment.refresh();
    assert_has(status.text(), r#"owner: differs (recorded "roles")"#);
    assert_has(status.text(), "role.exists: recorded true, real false");
    environment.sync();
    assert_eq!(as_owner(&environment, "SELECT current_user"), "roles");
}

#[test]
fn parameters_and_extensions_change_in_place() {
    let settings = "parameters: {work_mem: 64MB, timezone: UTC, search_path: 'app,public', default_transaction_read_only: on}";
    let (environment, server) = database("tuning", &format!("{settings}, extensions: [pg_trgm, citext]"));
    assert_eq!(as_owner(&environment, "SHOW search_path"), "app, public");
    server.sql("ALTER DATABASE tuning SET work_mem = '65536kB'");
    assert_eq!(environment.refresh()["phase"], "InSync");

    as_owner(
        &environment,
        "SET default_transaction_read_only = off;\nDROP EXTENSION citext; CREATE EXTENSION hstore",
    );
    assert_has(
        environment.refresh().text(),
        "      extensions: removed \"citext\"\n      extensions: added (real text)\n",
    );
    environment.sync();
    assert_eq!(
        as_owner(&environment, "SELECT extname FROM pg_extension ORDER BY 1"),
        "citext\npg_trgm\nplpgsql"
    );

    assert_has(
        environment.edit_file(&file("tuning", "parameters: {work_men: 1MB}")).stall(),
        r#"did you mean "work_mem"?"#,
    );
    environment.edit_file(&file("tuning", "allow-connections: false"));
    environment.sync();
    environment.edit_file(&file("tuning", "allow-connections: false, parameters: {work_mem: 8MB}"));
    environment.sync();
    let parameters = "datallowconn, (SELECT setconfig FROM pg_db_role_setting WHERE setdatabase = oid)";
    assert_eq!(server.database("tuning", parameters), "f|{work_mem=8MB}");
}

#[test]
fn a_create_that_fails_halfway_is_recorded_and_mended_in_place() {
    let server = Postgres::shared();
    let environment = Team::new("halfway")
        .with_postgres(server)
        .environment("test", &file("halfway", "parameters: {timezone: Mars}"));
    let status = environment.apply();
    assert_has(status.stall(), r#"invalid value for parameter "TimeZone""#);

    // A setting that never got applied is still to do, though it is not compared.
    environment.team.put_secret("tuning", json!({"zone": "Mars"}));
    let status =
        environment.edit_file(&file("halfway", "parameters: {timezone: '${{ secrets.tuning.zone }}'}"));
    assert_eq!((&status["plan"]["summary"], status.is("Ready")), (&json!("~1"), false));
    assert_eq!(
        environment.edit_file(&file("halfway", "parameters: {work_mem: 4MB}"))["plan"]["summary"],
        "~1"
    );
    environment.sync();
    assert_eq!(as_owner(&environment, "SHOW work_mem"), "4MB");
}

#[test]
fn other_databases_are_neither_taken_nor_reachable() {
    let (environment, server) = database("mine", "");
    server.sql("CREATE DATABASE handmade");
    let other = Team::new("theirs").with_postgres(server).environment("test", &file("handmade", ""));
    assert_has(
        other.status().stall(),
        "line 4, column 22: a database of this name exists, and Joomiz didn't make it",
    );
    assert_has(other.edit_file(&file("mine", "")).stall(), "belongs to another Joomiz resource");

    other.edit_file(&file("theirs", ""));
    other.sync();
    let trespass = other.output("db.url").strip_suffix("theirs").unwrap().to_owned() + "mine";
    assert_has(Postgres::psql(&trespass, "SELECT 1").refused(), "permission denied for database");

    // Once its database and role are gone, the name may pass to another team for good.
    server.sql("DROP DATABASE mine; DROP ROLE mine");
    other.edit_file(&file("mine", ""));
    other.sync();
    assert_has(environment.edit_file("resources: {}").text(), "already absent");
    environment.sync();
    assert_eq!(as_owner(&other, "SELECT current_database()"), "mine");
}

#[test]
fn a_delete_takes_the_database_its_role_and_its_outputs() {
    let (environment, server) = database("deleted", "");
    assert_has(
        environment.edit_file("resources: {}").text(),
        "- managed-resource/postgres db will be deleted. It holds data",
    );
    assert_ne!(environment.output("db.url"), "");
    environment.sync();
    assert_eq!(
        server.database("deleted", "oid") + &server.sql("SELECT 1 FROM pg_roles WHERE rolname = 'deleted'"),
        ""
    );
    assert_eq!(environment.output("db.url"), "");
}

#[test]
fn hostile_names_and_values_stay_text() {
    let (name, value) =
        ("x\"; DROP ROLE admin; --'\\\n\u{1b}[31m", "'; RESET ALL; -- \\'\n\u{1b}]0;title\u{7} 日本");
    let server = Postgres::shared();
    let settings = format!("parameters: {{application_name: {}}}", json!(value));
    let environment = Team::new("hostile")
        .with_postgres(server)
        .environment("test", &file(&json!(name).to_string(), &settings));
    assert_has(environment.status().text(), r#"+ name: "x\"; DROP ROLE admin; --'\\\n\u001b[31m""#);
    environment.sync();
    assert_eq!(
        as_owner(
            &environment,
            "SELECT datname || setconfig[1] FROM pg_db_role_setting JOIN pg_database ON oid = setdatabase AND datname = current_database()"
        ),
        format!("{name}application_name={value}")
    );

    let status = environment.edit_file(&file(&json!(name).to_string(), r#"parameters: {"a = 1; --": x}"#));
    assert_has(status.stall(), "a parameter's name has only letters");
    environment.edit_file("resources: {}");
    environment.sync();
    assert_eq!(server.database(name, "oid"), "");
}

#[test]
fn the_example_file_comes_from_a_config_map_with_vars() {
    let team = Team::new("shared-file").with_postgres(Postgres::shared());
    team.kubectl(&["apply", "-f", "-"], &example("postgres/environment-from-configmap.yaml"));
    let environment = team.existing("staging");
    assert_has(environment.edit(json!({"interval": "1h"})).stall(), r#"there is no ConfigMap "orders""#);

    let file = example("postgres/joomiz.yaml");
    team.world.create(
        &team.path("configmaps"),
        &json!({"metadata": {"name": "orders"}, "data": {"joomiz.yaml": file}}),
    );
    environment.sync();
    assert_eq!(environment.output("LABEL"), "shared-file/staging");
    let orders = Postgres::psql(&environment.output("REPORTS_URL"), "SELECT setconfig FROM pg_db_role_setting JOIN pg_database ON oid = setdatabase AND datname = current_database()").ok();
    let orders = orders.split_once("reports on ").unwrap().1.split_once('"').unwrap().0;
    assert_eq!(Postgres::shared().database(orders, "datconnlimit"), "30");

    team.world.patch(
        &team.path("configmaps/orders"),
        &json!({"data": {"joomiz.yaml": file.replace("16MB", "32MB")}}),
    );
    assert_has(environment.reaches("ChangesPending").text(), r#"~ parameters.work_mem: "16MB" -> "32MB""#);
}

#[test]
fn a_database_that_was_swapped_or_renamed_by_hand_is_not_destroyed() {
    let (environment, server) = database("swapped", "");
    let plan = environment.edit_file("resources: {}").plan_id();
    server.sql("DROP DATABASE swapped; CREATE DATABASE swapped OWNER swapped");
    assert_eq!(environment.approve(&plan)["approval"]["result"], "Rejected");

    server.sql("ALTER DATABASE swapped RENAME TO swapped_old");
    assert_has(environment.edit_file(&file("swapped", "")).stall(), "perhaps this one renamed");
    server.sql("ALTER DATABASE swapped_old OWNER TO postgres; CREATE DATABASE swapped");
    assert_has(environment.refresh().stall(), "its owner is not this resource's role");
    environment.edit_file("resources: {}");
    environment.sync();
    assert_ne!(server.database("swapped", "oid"), "");

    let twins = file("twin", "") + &file("twin", "").replace("resources:\n  db", "  other");
    assert_has(environment.edit_file(&twins).stall(), "this would make the same object as");
}

#[test]
fn an_owner_who_cant_log_in_hides_no_other_drift() {
    let (environment, server) = database("locked", "extensions: [citext]");
    server.sql("ALTER DATABASE locked SET local_preload_libraries = 'typed-by-hand'");
    assert_eq!(environment.refresh()["phase"], "Drifted");
    environment.sync();
    server.sql("ALTER ROLE locked PASSWORD 'other'");
    assert_has(environment.refresh().text(), "password-changed: recorded unset, real true");
    server.sql("ALTER ROLE locked SUPERUSER");
    assert_has(environment.refresh().text(), "role.superuser: recorded false, real true");
    assert_lacks(environment.public_record(), "typed-by-hand");
}

#[test]
fn the_sql_for_a_superuser_holds_no_secret() {
    let (environment, _) = database("custom-parameter", "");
    environment.team.put_secret("app", json!({"key": format!("a'b\\{SECRET}")}));
    environment.edit_file(&file("custom-parameter", "parameters: {app.key: '${{ secrets.app.key }}'}"));
    assert_has(environment.apply().stall(), r#"SET "app"."key" TO <value>;"#);
}

#[test]
fn a_statement_that_times_out_is_cancelled_at_the_server() {
    let (environment, server) = database("blocked", "");
    environment.team.edit_provisioner("postgres", json!({"limits": {"applyTimeout": "2s"}}));
    let running = |start: &str| {
        server.sql(&format!(
            "SELECT pid FROM pg_stat_activity WHERE state = 'active' AND query LIKE '{start}%'"
        ))
    };
    // Each change waits for a lock, first as the owner and then as the administrator.
    let cases = [
        (file("blocked", "parameters: {work_mem: 8MB}"), r#"ALTER DATABASE "blocked" SET"#),
        ("resources: {}".to_owned(), r#"DROP DATABASE IF EXISTS "blocked""#),
    ];
    let lock = "BEGIN; ALTER DATABASE blocked SET work_mem = '1MB'; COMMENT ON DATABASE blocked IS 'x';\n\
                SELECT pg_sleep(600) AS blocker";
    let url = server.superuser_url.clone();
    let holder = std::thread::spawn(move || Postgres::psql(&url, lock));
    until("the lock is held", || !running("SELECT pg_sleep(600) AS blocker").is_empty());
    for (file, statement) in cases {
        environment.edit_file(&file);
        assert_has(environment.apply().report(), "applyTimeout of 2s");
        until("the statement has ended", || running(statement).is_empty());
    }
    server.sql(&format!("SELECT pg_terminate_backend({})", running("SELECT pg_sleep(600) AS blocker")));
    holder.join().unwrap().refused();
    assert_eq!(as_owner(&environment, "SHOW work_mem"), "4MB");
}

#[test]
fn a_replacement_that_could_not_finish_is_refused_before_the_drop() {
    let server = Postgres::own();
    let environment = Team::new("preflight").with_postgres(&server).environment("test", &file("db", ""));
    environment.sync();
    let oid = server.database("db", "oid");
    let replace =
        |settings: &str| environment.edit_file(&file("db", &format!("encoding: LATIN1, {settings}")));
    let files = [
        ("extensions: [pageinspect]", r#"only a superuser can install "pageinspect""#),
        ("extensions: [earthdistance]", r#"needs the extension "cube""#),
        ("parameters: {log_statement: all}", "may not set this parameter"),
        ("parameters: {app.mode: x}, extensions: [citext]", "may not set this parameter"),
        ("parameters: {timezone: Mars}", "doesn't take this value"),
        ("parameters: {application_name: 日本}", "can hold only ASCII"),
    ];
    for (settings, cause) in files {
        assert_has(replace(settings).stall(), cause);
    }

    replace("extensions: [pg_trgm], parameters: {timezone: UTC, pg_trgm.similarity_threshold: 0.5}");
    // Each of these comes after the plan, so it is the approval's own check that finds it.
    let servers = [
        ("ALTER ROLE admin NOCREATEDB", "ALTER ROLE admin CREATEDB", "needs CREATEDB"),
        ("ALTER ROLE db SUPERUSER", "ALTER ROLE db NOSUPERUSER", "may not drop that role"),
        (
            "GRANT CREATE ON DATABASE postgres TO db",
            "REVOKE CREATE ON DATABASE postgres FROM db",
            "outside this",
        ),
    ];
    for (harm, repair, cause) in servers {
        let plan = environment.refresh().plan_id();
        server.sql(harm);
        assert_has(environment.approve(&plan).stall(), cause);
        server.sql(repair);
    }
    assert_eq!(server.database("db", "oid"), oid);
    environment.refresh();
    environment.sync();
    assert_eq!(as_owner(&environment, "SHOW server_encoding; SHOW timezone"), "LATIN1\nUTC");
}

#[test]
fn an_answer_that_cant_be_decoded_is_not_taken_for_an_outage() {
    let server = Postgres::own();
    let environment =
        Team::new("undecodable").with_postgres(&server).environment("test", &file("db", "encoding: LATIN1"));
    environment.sync();
    // The server keeps this in LATIN1, and hands the same bytes to a client that expects UTF-8.
    as_owner(&environment, "SET client_encoding = UTF8;\nALTER DATABASE db SET search_path = 'ä'");
    assert_has(environment.refresh().text(), "unchecked — PostgreSQL's answer can't be read");
}
