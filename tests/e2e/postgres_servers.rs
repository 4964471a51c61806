//! PostgreSQL servers and administrators of other kinds than the usual one.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::thread;

use serde_json::json;

use crate::postgres::{as_owner, file};
use crate::support::*;

const ORDER: &str = "SELECT string_agg(it, '' ORDER BY it) FROM unnest('{a,B}'::text[]) AS it";

#[test]
fn a_locale_in_the_file_holds_whatever_the_servers_provider() {
    let server = Postgres::own_with(&["--locale-provider=icu", "--icu-locale=en-US"]);
    let environment = Team::new("icu").with_postgres(&server).environment("test", &file("db", ""));
    environment.sync();
    assert_eq!(as_owner(&environment, ORDER), "aB");

    let status = environment.edit_file(&file("db", "locale: C"));
    assert_has(status.text(), r#"- icu-locale: "en-US" # forces replacement"#);
    environment.sync();
    assert_eq!(as_owner(&environment, ORDER), "Ba");

    // ICU itself doesn't know this encoding.
    environment.edit_file(&file("db", "encoding: LATIN10"));
    environment.sync();
    assert_eq!(as_owner(&environment, "SHOW server_encoding"), "LATIN10");
}

#[test]
fn an_import_with_another_ctype_is_not_taken_for_the_files_locale() {
    let server = Postgres::own();
    Postgres::psql(
        &server.admin_url,
        "CREATE DATABASE mixed TEMPLATE template0 LC_COLLATE 'C' LC_CTYPE 'C.utf8'",
    )
    .ok();
    let importing = |settings| file("mixed", settings) + "imports: [{to: db, id: mixed}]\n";
    let team = Team::new("ctype").with_postgres(&server).allowing_imports("postgres");
    let environment = team.environment("test", &importing("locale: C"));
    assert_has(environment.status().stall(), "another ctype");
    environment.edit_file(&importing(""));
    environment.sync();
}

/// PostgreSQL has such grants from version 15.
#[test]
fn a_granted_parameter_passes_the_plan() {
    let server = Postgres::own();
    server.sql("GRANT SET ON PARAMETER log_statement, app.mode TO PUBLIC");
    let file = file("db", "parameters: {log_statement: all, app.mode: x}");
    let environment = Team::new("granted").with_postgres(&server).environment("test", &file);
    environment.sync();
    assert_eq!(as_owner(&environment, "SHOW app.mode"), "x");
}

#[test]
fn another_administrator_takes_over() {
    let server = Postgres::own();
    let environment = Team::new("successor").with_postgres(&server).environment("test", &file("db", ""));
    environment.sync();
    server.sql("CREATE ROLE next LOGIN CREATEDB CREATEROLE PASSWORD 'next-password'");
    let address = server.admin_url.split_once('@').unwrap().1;
    let url = format!("postgresql://next:next-password@{address}");
    environment.team.world.put_secret("joomiz-system", "successor-next", json!({"url": url}));
    environment
        .team
        .edit_provisioner("postgres", json!({"postgres": {"urlSecretRef": {"name": "successor-next"}}}));
    environment.edit_file(&file("db", "connection-limit: 5, parameters: {work_mem: 8MB}"));
    environment.sync();
    assert_eq!(server.database("db", "datconnlimit"), "5");

    environment.edit_file("resources: {}");
    let report = environment.apply().report().to_owned();
    server.sql(
        report.split_once("can run: ").unwrap_or_else(|| panic!("{report}")).1.split(';').next().unwrap(),
    );
    environment.refresh();
    environment.sync();
    assert_eq!(server.database("db", "oid"), "");
}

#[test]
fn a_certificate_of_version_1_is_enough_to_encrypt() {
    let mut server = Postgres::own();
    server.use_old_certificate();
    server.admin_url += "?sslmode=require";
    Team::new("old-certificate").with_postgres(&server).environment("test", &file("db", "")).sync();
}

#[test]
fn a_half_dropped_database_is_named_and_replaced() {
    let server = Postgres::own();
    let environment = Team::new("half-dropped")
        .with_postgres(&server)
        .environment("test", &file("db", "extensions: [citext]"));
    environment.sync();
    server.sql("UPDATE pg_database SET datconnlimit = -2 WHERE datname = 'db'");
    let status = environment.refresh();
    assert_has(status.text(), "changed\n      half-dropped: recorded unset, real true\n  managed");
    assert_eq!(status.changes(), ["replace db"]);
    environment.sync();
}

#[test]
fn a_limited_administrator_drops_a_database_that_another_role_is_using() {
    let server = Postgres::own();
    let environment = Team::new("in-use").with_postgres(&server).environment("test", &file("db", ""));
    environment.sync();
    Postgres::psql(
        &server.admin_url,
        "CREATE ROLE reader LOGIN PASSWORD 'reader'; GRANT CONNECT ON DATABASE db TO reader",
    )
    .ok();
    let address = server.admin_url.split_once('@').unwrap().1.replace("/postgres", "/db");
    let mut psql = Command::new(tool("psql"));
    let mut reader =
        psql.arg(format!("postgresql://reader:reader@{address}")).stdin(Stdio::piped()).spawn().unwrap();
    until("it is connected", || {
        server.sql("SELECT count(*) FROM pg_stat_activity WHERE usename = 'reader'") == "1"
    });
    environment.edit_file("resources: {}");
    environment.sync();
    assert_eq!(server.database("db", "oid"), "");
    assert_eq!(server.sql("SELECT pg_has_role('admin', 'reader', 'USAGE')"), "f");
    reader.wait().unwrap();
}

/// Passes connections on to `address`, and garbles each hashed password so that the server refuses it by name.
fn refusing_hashes(address: &str) -> String {
    const HASHED: &[u8] = b"PASSWORD 'SCRAM";
    fn relay(mut from: TcpStream, mut to: TcpStream) {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            let bytes = &mut buffer[..length];
            if let Some(at) = bytes.windows(HASHED.len()).position(|it| it == HASHED) {
                bytes[at + "PASSWORD".len()] = b'_';
            }
            _ = to.write_all(bytes);
        }
        _ = to.shutdown(Shutdown::Both);
    }
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let own_address = listener.local_addr().unwrap().to_string();
    let address = address.to_owned();
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let Ok(server) = TcpStream::connect(&address) else { return };
            let (client_copy, server_copy) = (client.try_clone().unwrap(), server.try_clone().unwrap());
            thread::spawn(|| relay(client, server));
            thread::spawn(|| relay(server_copy, client_copy));
        }
    });
    own_address
}

#[test]
fn a_server_that_refuses_a_hashed_password_gets_it_plain() {
    let mut server = Postgres::own();
    let address = format!("127.0.0.1:{}", server.provider_config()["port"]);
    server.admin_url = server.admin_url.replace(&address, &refusing_hashes(&address)) + "?sslmode=disable";
    let hashed = Postgres::psql(&server.admin_url, "CREATE ROLE other PASSWORD 'SCRAM-SHA-256$'");
    assert_has(hashed.refused(), "password_");

    let environment = Team::new("unhashed").with_postgres(&server).environment("test", &file("db", ""));
    environment.sync();
    assert_eq!(as_owner(&environment, "SELECT current_user"), "db");
    assert_lacks(environment.public_record(), &environment.output("db.password"));
}
