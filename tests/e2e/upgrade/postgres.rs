//! The backend `postgres`.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;

use serde_json::{Value, json};

use super::backend::{Backend, Call, Object, Shape};
use crate::support::*;

pub struct Databases {
    server: Postgres,
    /// A session whose lock lets reads of the catalog pass, and keeps changes waiting.
    locker: Mutex<Option<Child>>,
    seen_log_lines: Mutex<usize>,
}

impl Databases {
    pub fn start(team: &Team) -> Self {
        let server = Postgres::own();
        server.sql("ALTER SYSTEM SET log_statement = 'mod'; SELECT pg_reload_conf()");
        team.clone().with_postgres(&server);
        Self { server, locker: Mutex::default(), seen_log_lines: Mutex::default() }
    }
}

impl Backend for Databases {
    const OUTPUT: &str = "password";

    fn resource(&self, name: &str, shape: Shape, note: &str) -> Value {
        let settings = json!({
            "name": name,
            "connection-limit": shape.size,
            "encoding": if shape.is_variant { "LATIN1" } else { "UTF8" },
            "parameters": {"application_name": note},
        });
        json!({"type": "managed-resource/postgres", "settings": settings})
    }

    fn objects(&self) -> BTreeMap<String, Object> {
        let rows = self.server.sql(
            "SELECT datname, oid, datconnlimit, pg_encoding_to_char(encoding), split_part(setconfig[1], '=', 2)
             FROM pg_database LEFT JOIN pg_db_role_setting ON setdatabase = oid
             WHERE datname <> 'postgres' AND NOT datistemplate",
        );
        let mut objects = BTreeMap::new();
        for row in rows.lines() {
            let [name, oid, limit, encoding, note] = row.split('|').collect::<Vec<_>>()[..] else {
                panic!("{row}")
            };
            // A database that is half made has no limit yet.
            let shape = Shape { size: limit.parse().unwrap_or(0), is_variant: encoding == "LATIN1" };
            objects
                .insert(name.to_owned(), Object { identity: oid.to_owned(), shape, note: note.to_owned() });
        }
        objects
    }

    /// The server logs each statement that changes something. Its first quoted name is its subject.
    fn written(&self) -> BTreeSet<String> {
        let log = self.server.sql("SELECT pg_read_file(current_setting('data_directory') || '/../log')");
        let seen = std::mem::replace(&mut *self.seen_log_lines.lock().unwrap(), log.lines().count());
        let lines = log.lines().skip(seen);
        let statements =
            lines.filter(|line| line.contains("LOG:  statement") || line.contains("LOG:  execute"));
        statements.map(|line| line.split('"').nth(1).unwrap_or(line).to_owned()).collect()
    }

    fn resize_by_hand(&self, name: &str, size: u64) {
        self.server.sql(&format!("ALTER DATABASE {name} CONNECTION LIMIT {size}"));
    }

    fn delete_by_hand(&self, name: &str) {
        self.server.sql(&format!("DROP DATABASE {name}"));
    }

    fn hold(&self, _: &[Call]) {
        let mut psql = Command::new(tool("psql"));
        psql.env_clear().args(["-Xq", &self.server.superuser_url]).stdin(Stdio::piped());
        let mut locker = self.locker.lock().unwrap();
        let session = locker.insert(psql.spawn().unwrap());
        writeln!(session.stdin.as_ref().unwrap(), "BEGIN; LOCK pg_database IN SHARE MODE;").unwrap();
        let locks = "SELECT count(*) FROM pg_locks \
                     WHERE relation = 'pg_database'::regclass AND mode = 'ShareLock' AND granted";
        until("the catalog is locked", || self.server.sql(locks) == "1");
    }

    fn has_received(&self, call: Call) -> bool {
        let statement = match call {
            Call::Create(name) => format!("CREATE DATABASE \"{name}\""),
            Call::Delete(name) => format!("DROP DATABASE IF EXISTS \"{name}\""),
        };
        self.server
            .sql("SELECT query FROM pg_stat_activity WHERE wait_event_type = 'Lock'")
            .contains(&statement)
    }

    fn let_go(&self) {
        // Waiting closes the session's input, which ends its transaction.
        self.locker.lock().unwrap().take().unwrap().wait().unwrap();
        let running = "SELECT query FROM pg_stat_activity WHERE usename = 'admin' AND state = 'active'";
        until("the held statements have ended", || self.server.sql(running).is_empty());
    }
}
