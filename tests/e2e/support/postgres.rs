use std::process::Command;
use std::sync::LazyLock;

use super::process::Script;
use super::{Output, run, tool};

pub struct Postgres {
    /// Has only CREATEDB and CREATEROLE.
    pub admin_url: String,
    pub superuser_url: String,
    pub ca: String,
    script: Script,
}

impl Postgres {
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Postgres> = LazyLock::new(Postgres::own);
        &SHARED
    }

    pub fn own() -> Self {
        Self::of(Script::start("postgres"))
    }

    pub fn own_with(initdb_options: &[&str]) -> Self {
        let mut script = Script::start("postgres");
        script.order(&format!("initdb {}", initdb_options.join(" ")));
        Self::of(script)
    }

    fn of(script: Script) -> Self {
        let read = |name| std::fs::read_to_string(script.dir.join(name)).unwrap().trim().to_owned();
        Self {
            admin_url: read("admin.url"),
            superuser_url: read("superuser.url"),
            ca: read("ca.crt"),
            script,
        }
    }

    /// For the provider `postgresql`.
    pub fn provider_config(&self) -> serde_json::Value {
        let url = url::Url::parse(&self.superuser_url).unwrap();
        serde_json::json!({"host": "127.0.0.1", "port": url.port(), "username": url.username(), "password": url.password(), "sslmode": "disable"})
    }

    pub fn stop(&mut self) {
        self.script.order("stop");
    }

    pub fn start(&mut self) {
        self.script.order("start");
    }

    pub fn use_old_certificate(&mut self) {
        self.script.order("old-certificate");
    }

    pub fn psql(url: &str, sql: &str) -> Output {
        run(Command::new(tool("psql")).env_clear().args(["-XAtq", "-v", "ON_ERROR_STOP=1", url]), sql)
    }

    /// As the superuser.
    #[track_caller]
    pub fn sql(&self, sql: &str) -> String {
        Self::psql(&self.superuser_url, sql).ok().trim_end().to_owned()
    }

    /// Empty if there is no such database.
    pub fn database(&self, name: &str, column: &str) -> String {
        self.sql(&format!("SELECT {column} FROM pg_database WHERE datname = $name${name}$name$"))
    }
}
