//! Connections to the server: pooled as the administrator, and short ones as an owner or a user.

use std::time::Duration;

use deadpool_postgres::{Manager, Pool, PoolError};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres::error::SqlState;
use tokio_postgres::{CancelToken, Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;
use tokio_util::task::AbortOnDropHandle;

use super::cancel::cancel;
use crate::provisioner::Error;
use crate::tls::{self, Verify};
use crate::value::Value;
use crate::value::text::with_causes;

const SILENCE: Duration = Duration::from_secs(30);
/// How the driver's errors start for an answer that it can't decode. Their kinds are private.
const UNDECODABLE: [&str; 2] = ["error deserializing column", "error parsing response"];
/// What the driver says when it is asked for a password and has none.
const NO_PASSWORD: &str = "password missing";
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

pub struct Server {
    pub host: String,
    pub port: u16,
    /// `host:port`.
    pub address: String,
    /// Sensitive.
    pub password: Value,
    ssl_mode: Option<String>,
    config: Config,
    admin_tls: MakeRustlsConnect,
    /// Without the administrator's client certificate.
    owner_tls: MakeRustlsConnect,
    pool: Pool,
}

/// The parameters of a libpq URL that the driver doesn't know.
#[derive(Default)]
struct Ssl {
    mode: Option<String>,
    root_cert: Option<String>,
    cert: Option<String>,
    key: Option<String>,
}

impl Ssl {
    fn split_off(url: &str) -> (String, Self) {
        let (base, query) = url.split_once('?').unwrap_or((url, ""));
        let mut ssl = Self::default();
        let mut others = Vec::new();
        for pair in query.split('&') {
            let (field, value) = match pair.split_once('=') {
                Some(("sslmode", value)) => (&mut ssl.mode, value),
                Some(("sslrootcert", value)) => (&mut ssl.root_cert, value),
                Some(("sslcert", value)) => (&mut ssl.cert, value),
                Some(("sslkey", value)) => (&mut ssl.key, value),
                _ => {
                    others.push(pair);
                    continue;
                }
            };
            *field = Some(percent_decode_str(value).decode_utf8_lossy().into_owned());
        }
        (format!("{base}?{}", others.join("&")), ssl)
    }

    fn demands(&self, has_ca: bool) -> Result<(SslMode, Verify), String> {
        let usual = if self.root_cert.as_deref() == Some("system") { "verify-full" } else { "prefer" };
        let if_possible = if has_ca { Verify::Issuer } else { Verify::Nothing };
        match self.mode.as_deref().unwrap_or(usual) {
            "disable" => Ok((SslMode::Disable, Verify::Nothing)),
            "allow" | "prefer" => Ok((SslMode::Prefer, if_possible)),
            "require" => Ok((SslMode::Require, if_possible)),
            "verify-ca" if has_ca => Ok((SslMode::Require, Verify::Issuer)),
            "verify-ca" => Err("sslmode=verify-ca needs caSecretRef or sslrootcert".to_owned()),
            "verify-full" => Ok((SslMode::Require, Verify::IssuerAndName)),
            _ => Err("sslmode must be disable, allow, prefer, require, verify-ca or verify-full".to_owned()),
        }
    }
}

fn read_file(path: &str) -> Result<String, String> {
    std::fs::read_to_string(path).map_err(|error| format!("{path} can't be read: {error}"))
}

impl Server {
    /// No error quotes the URL.
    pub fn new(url: &str, ca: Option<&str>, connections: usize) -> Result<Self, String> {
        const FORM: &str =
            "write postgresql://user:password@host:port/database, with special characters percent-encoded";
        if !["postgres://", "postgresql://"].iter().any(|scheme| url.starts_with(scheme)) {
            return Err(format!("its URL is not one of PostgreSQL: {FORM}"));
        }
        let (url, ssl) = Ssl::split_off(url);
        let mut config: Config = url
            .parse()
            .map_err(|_| format!("its URL has an invalid part or an unknown parameter: {FORM}"))?;
        let host = match config.get_hosts() {
            [Host::Tcp(host)] if !host.contains('@') && config.get_user().is_some() => host.clone(),
            _ => return Err(format!("its URL must name a user and exactly one host: {FORM}")),
        };
        let port = config.get_ports().first().copied().unwrap_or(5432);

        let root_file = ssl.root_cert.as_deref().filter(|path| ca.is_none() && *path != "system");
        let root_file = root_file.map(read_file).transpose()?;
        let ca = ca.or(root_file.as_deref());
        let (mode, verify) = ssl.demands(ca.is_some())?;
        let admin_tls = match (&ssl.cert, &ssl.key) {
            (Some(cert), Some(key)) => {
                let key = PrivateKeyDer::from_pem_slice(read_file(key)?.as_bytes())
                    .map_err(|_| "sslkey holds no PEM key")?;
                let with_cert = tls::client(verify, ca)?
                    .with_client_auth_cert(tls::certificates(&read_file(cert)?)?, key);
                with_cert.map_err(|error| format!("sslcert and sslkey can't be used: {error}"))?
            }
            (None, None) => tls::client(verify, ca)?.with_no_client_auth(),
            _ => return Err("sslcert and sslkey go together".to_owned()),
        };
        config.ssl_mode(mode).keepalives_idle(SILENCE).tcp_user_timeout(SILENCE);
        config.connect_timeout(config.get_connect_timeout().copied().unwrap_or(SILENCE));
        config.application_name(config.get_application_name().unwrap_or("joomiz").to_owned());
        config.dbname(config.get_dbname().unwrap_or("postgres").to_owned());

        let admin_tls = MakeRustlsConnect::new(admin_tls);
        let pool = Pool::builder(Manager::new(config.clone(), admin_tls.clone()));
        let password =
            config.get_password().map(|bytes| Value::Text(String::from_utf8_lossy(bytes).into_owned()));
        Ok(Self {
            address: if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") },
            host,
            port,
            password: password.unwrap_or_default().sensitive(),
            ssl_mode: ssl.mode,
            admin_tls,
            owner_tls: MakeRustlsConnect::new(tls::client(verify, ca)?.with_no_client_auth()),
            pool: pool.max_size(connections).build().map_err(|error| error.to_string())?,
            config,
        })
    }

    pub fn url(&self, name: &str, user: &str, password: Option<&str>) -> String {
        let encoded = |text| utf8_percent_encode(text, RESERVED);
        let password = password.map(|text| format!(":{}", encoded(text))).unwrap_or_default();
        let query = self.ssl_mode.as_ref().map(|mode| format!("?sslmode={mode}")).unwrap_or_default();
        format!("postgresql://{}{password}@{}/{}{query}", encoded(user), self.address, encoded(name))
    }

    pub async fn as_admin<T, E: From<Error>>(
        &self,
        work: impl AsyncFnOnce(&deadpool_postgres::Client) -> Result<T, E>,
    ) -> Result<T, E> {
        let client = self.pool.get().await.map_err(|error| match error {
            PoolError::Backend(error) => Error::from(error),
            other => Error::transient(other.to_string()),
        })?;
        let mut busy = Busy { connection: None, server: self, tls: &self.admin_tls };
        let result = work(busy.connection.insert(client)).await;
        busy.finish();
        result
    }

    /// The owner's code runs inside its database and can undo `SET ROLE`, so the administrator
    /// never connects there.
    pub async fn as_owner<T>(
        &self,
        name: &str,
        password: &str,
        work: impl AsyncFnOnce(&Client) -> Result<T, Error>,
    ) -> Result<T, LoginError> {
        self.as_role(name, name, password, work).await
    }

    pub async fn as_role<T>(
        &self,
        database: &str,
        role: &str,
        password: &str,
        work: impl AsyncFnOnce(&Client) -> Result<T, Error>,
    ) -> Result<T, LoginError> {
        let session = self.log_in(database, role, password).await?;
        let mut busy = Busy { connection: None, server: self, tls: &self.owner_tls };
        let result = work(&busy.connection.insert(session).client).await;
        busy.finish();
        result.map_err(LoginError::Failed)
    }

    /// Whether a login proves anything about a password. Under `trust` in pg_hba.conf it doesn't.
    /// This hangs up when it is asked, as psql does, so the server counts no failed login.
    pub async fn asks_for_password(&self, database: &str, role: &str) -> Result<bool, LoginError> {
        let mut config = Config::new();
        config.host(&self.host).port(self.port).user(role).dbname(database).application_name("joomiz");
        config.ssl_mode(self.config.get_ssl_mode()).ssl_negotiation(self.config.get_ssl_negotiation());
        for address in self.config.get_hostaddrs() {
            config.hostaddr(*address);
        }
        match config.connect(self.owner_tls.clone()).await {
            Ok(_) => Ok(false),
            Err(error) if error.code().is_none() && with_causes(&error).contains(NO_PASSWORD) => Ok(true),
            // The server has got past the password, or refuses the login that follows as well.
            Err(error) if error.code().is_some() => Ok(false),
            Err(error) => Err(LoginError::of(error)),
        }
    }

    async fn log_in(&self, database: &str, role: &str, password: &str) -> Result<Session, LoginError> {
        let mut config = self.config.clone();
        config.user(role).dbname(database).password(password);
        // A wrong library among the database's own parameters would keep us from removing it.
        let options =
            format!("{} -c local_preload_libraries=", self.config.get_options().unwrap_or_default());
        let connected = match config.clone().options(options).connect(self.owner_tls.clone()).await {
            // A pooler takes no options.
            Err(error) if error.code() == Some(&SqlState::PROTOCOL_VIOLATION) => {
                config.connect(self.owner_tls.clone()).await
            }
            connected => connected,
        };
        let (client, connection) = connected.map_err(LoginError::of)?;
        Ok(Session { client, _connection: AbortOnDropHandle::new(tokio::spawn(connection)) })
    }
}

trait Connection {
    /// The way to cancel its statement, and the connection itself, which no pool gets back.
    fn detach(self) -> (CancelToken, Box<dyn Send>);
}

impl Connection for deadpool_postgres::Client {
    fn detach(self) -> (CancelToken, Box<dyn Send>) {
        (self.cancel_token(), Box::new(Self::take(self)))
    }
}

impl Connection for Session {
    fn detach(self) -> (CancelToken, Box<dyn Send>) {
        (self.client.cancel_token(), Box::new(self))
    }
}

/// Cancels the running statement if work on a connection is dropped halfway, as at a time-out.
/// Closing the connection is not enough: the server would still run a DROP that waits for a lock.
struct Busy<'a, C: Connection> {
    connection: Option<C>,
    server: &'a Server,
    tls: &'a MakeRustlsConnect,
}

impl<C: Connection> Busy<'_, C> {
    fn finish(mut self) {
        self.connection = None;
    }
}

impl<C: Connection> Drop for Busy<'_, C> {
    fn drop(&mut self) {
        let Some(connection) = self.connection.take() else { return };
        let (token, connection) = connection.detach();
        let Ok(runtime) = tokio::runtime::Handle::try_current() else { return };
        let tls = self.tls.clone();
        let host = self.server.host.clone();
        let port = self.server.port;
        runtime.spawn(async move {
            _ = tokio::time::timeout(SILENCE, cancel(&token, &host, port, &tls)).await;
            // A pooler passes a cancel on only while the client that it is for is connected.
            drop(connection);
        });
    }
}

/// Why work as an owner or a user failed.
pub enum LoginError {
    /// The database is at its connection limit.
    Full,
    WrongPassword,
    /// A pooler says the same of a wrong password and of a role that it doesn't look up.
    UnknownToPooler,
    /// The login was refused for this other reason.
    Refused(String),
    /// There was no answer, or the work itself failed.
    Failed(Error),
}

impl LoginError {
    fn of(error: tokio_postgres::Error) -> Self {
        match error.code() {
            Some(&SqlState::TOO_MANY_CONNECTIONS) => Self::Full,
            Some(&SqlState::INVALID_PASSWORD) => Self::WrongPassword,
            // This is how PgBouncer gives all of its own refusals.
            Some(&SqlState::PROTOCOL_VIOLATION) if with_causes(&error).contains("authentication failed") => {
                Self::UnknownToPooler
            }
            Some(&SqlState::PROTOCOL_VIOLATION) => Self::Refused(
                "the connection pooler must serve every database and look up passwords by auth_query; its log tells more"
                    .to_owned(),
            ),
            // The message could quote a parameter that somebody has set by hand.
            Some(code) => Self::Refused(format!("the server refuses it with SQLSTATE {}", code.code())),
            None => Self::Failed(error.into()),
        }
    }

    pub fn reason(&self) -> String {
        match self {
            Self::Full => "all of the database's connections are in use".to_owned(),
            Self::WrongPassword => "its password was changed by hand".to_owned(),
            Self::UnknownToPooler => {
                "its password was changed by hand, or the connection pooler doesn't look it up by auth_query"
                    .to_owned()
            }
            Self::Refused(reason) => reason.clone(),
            Self::Failed(error) => error.message(&[]),
        }
    }
}

/// For work as an owner.
impl From<LoginError> for Error {
    fn from(error: LoginError) -> Self {
        match error {
            LoginError::Failed(error) => error,
            LoginError::WrongPassword => Self::Permanent(
                "the owner's password was changed by hand; apply the database's repair, or set it back to the one \
                 in the outputs Secret"
                    .to_owned(),
            ),
            other => Self::transient(format!("the owner can't log in: {}", other.reason())),
        }
    }
}

struct Session {
    client: Client,
    _connection: AbortOnDropHandle<Result<(), tokio_postgres::Error>>,
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        let Some(refusal) = error.as_db_error() else {
            let causes = with_causes(&error);
            if UNDECODABLE.iter().any(|start| causes.starts_with(start)) {
                return Self::Permanent(format!("PostgreSQL's answer can't be read: {causes}"));
            }
            return Self::transient(format!("PostgreSQL can't be reached: {causes}"));
        };
        let detail = refusal.detail().map(|detail| format!(" ({detail})")).unwrap_or_default();
        let message = format!("PostgreSQL says: {}{detail}", refusal.message());
        // Lost connections, conflicts, exhausted resources, shutdowns, busy objects, catalog races.
        let transient = ["08", "40", "53", "57", "55006", "55P03", "XX000"];
        match transient.iter().any(|class| refusal.code().code().starts_with(class)) {
            true => Self::transient(message),
            false => Self::Permanent(message),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_owners_url_is_encoded_and_keeps_the_ssl_mode() {
        let server =
            Server::new("postgres://admin:p%40ss@[::1]/postgres?sslmode=require&connect_timeout=5", None, 1);
        let url = server.unwrap().url("a b/c", "a b/c", Some("pw"));
        assert_eq!(url, "postgresql://a%20b%2Fc:pw@[::1]:5432/a%20b%2Fc?sslmode=require");
    }

    #[test]
    fn a_bad_url_is_refused_without_being_quoted() {
        let urls = [
            "mysql://u:hunter2@h",
            "postgres://u:x@hunter2@h",
            "postgres://u@h?hunter2=1",
            "postgres://u@h?sslmode=hunter2",
        ];
        for url in urls {
            let error = Server::new(url, None, 1).err().unwrap();
            assert!(!error.contains("hunter2"), "{error}");
        }
    }
}
