//! Git's own HTTP server on loopback, and a registry of modules that names its repositories' tags.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use axum::body::Bytes;
use axum::extract::{Path as Parts, State};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;

use super::{run, serve};

pub struct Git {
    pub url: String,
    pub state: Arc<Server>,
}

pub struct Server {
    root: tempfile::TempDir,
    /// Every request needs it as its password.
    token: Option<String>,
    pub is_away: AtomicBool,
    /// It speaks only version 0 of the protocol.
    pub is_old: AtomicBool,
    pub requests: AtomicUsize,
}

pub struct Repository {
    pub folder: PathBuf,
    /// As a module's `source`.
    pub source: String,
}

fn git(folder: &Path) -> Command {
    let mut command = Command::new("git");
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).current_dir(folder);
    command.args(["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "safe.directory=*"]);
    command
}

pub fn copy_folder(from: &Path, to: &Path) {
    std::fs::create_dir_all(to).unwrap();
    for entry in from.read_dir().unwrap().map(Result::unwrap) {
        let name = entry.file_name();
        if name == ".git" || name == ".terraform" || name.to_string_lossy().contains(".tfstate") {
            continue;
        }
        if entry.path().is_dir() {
            copy_folder(&entry.path(), &to.join(name));
        } else {
            std::fs::copy(entry.path(), to.join(name)).unwrap();
        }
    }
}

impl Git {
    pub fn start() -> Self {
        Self::with_token(None)
    }

    pub fn with_token(token: Option<&str>) -> Self {
        let state = Arc::new(Server {
            root: tempfile::tempdir().unwrap(),
            token: token.map(str::to_owned),
            is_away: false.into(),
            is_old: false.into(),
            requests: 0.into(),
        });
        let routes = axum::Router::new()
            .route("/.well-known/terraform.json", get(r#"{"modules.v1": "/v1/modules/"}"#))
            .route("/v1/modules/{namespace}/{name}/{system}/versions", get(versions))
            .route("/v1/modules/{namespace}/{name}/{system}/{version}/download", get(download))
            .fallback(backend);
        Self { url: serve(routes.with_state(state.clone())), state }
    }

    pub fn host(&self) -> &str {
        self.url.trim_start_matches("http://")
    }

    /// The registry has one that is named `terraform-<system>-<name>` in every namespace.
    pub fn repository(&self, name: &str) -> Repository {
        let folder = self.state.root.path().join(name);
        std::fs::create_dir(&folder).unwrap();
        let repository = Repository { folder, source: format!("git::{}/{name}", self.url) };
        repository.git(&["init", "--initial-branch=main"]);
        repository
    }

    /// Serves a repository that exists already.
    #[cfg(feature = "aws-tests")]
    pub fn link(&self, folder: &Path) {
        std::os::unix::fs::symlink(folder, self.state.root.path().join(folder.file_name().unwrap())).unwrap();
    }
}

impl Repository {
    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        run(git(&self.folder).args(args), "").ok().trim().to_owned()
    }

    /// Commits all that is in its folder, and these files. Returns the commit.
    pub fn commit(&self, files: &[(&str, &str)]) -> String {
        for (path, content) in files {
            let path = self.folder.join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, content).unwrap();
        }
        self.git(&["add", "--all", "--force"]);
        self.git(&["commit", "--allow-empty", "--message=Change"]);
        self.git(&["rev-parse", "HEAD"])
    }
}

impl Server {
    fn tags(&self, name: &str, system: &str) -> Vec<String> {
        let folder = self.root.path().join(format!("terraform-{system}-{name}"));
        let tags = if folder.exists() { run(git(&folder).arg("tag"), "").ok() } else { String::new() };
        tags.lines().map(str::to_owned).collect()
    }
}

async fn versions(
    State(server): State<Arc<Server>>,
    Parts((_, name, system)): Parts<(String, String, String)>,
) -> String {
    let tags = server.tags(&name, &system);
    let versions: Vec<_> = tags.iter().map(|tag| json!({"version": tag.trim_start_matches('v')})).collect();
    json!({"modules": [{"versions": versions}]}).to_string()
}

async fn download(
    State(server): State<Arc<Server>>,
    Parts((_, name, system, version)): Parts<(String, String, String, String)>,
    headers: HeaderMap,
) -> Response {
    let tag =
        server.tags(&name, &system).into_iter().find(|tag| tag.trim_start_matches('v') == version).unwrap();
    let host = headers["host"].to_str().unwrap();
    let location = format!("git::http://{host}/terraform-{system}-{name}?ref={tag}");
    (StatusCode::NO_CONTENT, [("x-terraform-get", location)]).into_response()
}

/// Hands the request to `git http-backend`, as a web server does by CGI.
async fn backend(
    State(server): State<Arc<Server>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    server.requests.fetch_add(1, Ordering::Relaxed);
    let header = |name: &str| headers.get(name).map_or("", |it| it.to_str().unwrap());
    let login = String::from_utf8(STANDARD.decode(header("authorization").replace("Basic ", "")).unwrap());
    if server.is_away.load(Ordering::Relaxed) {
        return StatusCode::SERVICE_UNAVAILABLE.into_response();
    } else if login.unwrap().split_once(':').map(|(_, password)| password) != server.token.as_deref() {
        return StatusCode::UNAUTHORIZED.into_response();
    }
    let mut command = git(server.root.path());
    command.arg("http-backend").env("GIT_PROJECT_ROOT", server.root.path()).env("GIT_HTTP_EXPORT_ALL", "1");
    command.envs([
        ("REQUEST_METHOD", method.as_str()),
        ("PATH_INFO", uri.path()),
        ("QUERY_STRING", uri.query().unwrap_or_default()),
        ("CONTENT_TYPE", header("content-type")),
        ("HTTP_CONTENT_ENCODING", header("content-encoding")),
        ("GIT_PROTOCOL", if server.is_old.load(Ordering::Relaxed) { "" } else { header("git-protocol") }),
    ]);
    let answer = tokio::task::spawn_blocking(move || {
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        _ = std::io::Write::write_all(&mut child.stdin.take().unwrap(), &body);
        child.wait_with_output().unwrap().stdout
    });
    let answer = answer.await.unwrap();
    let end = answer.windows(4).position(|it| it == b"\r\n\r\n").unwrap();
    let mut response = Response::builder();
    for (name, value) in str::from_utf8(&answer[..end]).unwrap().lines().filter_map(|it| it.split_once(": "))
    {
        response = if name == "Status" { response.status(&value[..3]) } else { response.header(name, value) };
    }
    response.body(answer[end + 4..].to_vec().into()).unwrap()
}
