//! A provisioner for Joomiz's HTTP protocol, whose one type is a folder with text files in it.
//!
//! Usage: `TOKEN=... folder-provisioner ROOT [ADDRESS]`

mod folders;

use std::sync::{Arc, Mutex, PoisonError};

use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::folders::{Error, Folders, Settings};

/// One request at a time: a repeated one may arrive while the first is still being served.
type Shared = State<Arc<Mutex<Folders>>>;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut args = std::env::args().skip(1);
    let (Some(root), Ok(token)) = (args.next(), std::env::var("TOKEN")) else {
        return Err("usage: TOKEN=... folder-provisioner ROOT [ADDRESS]".into());
    };
    let listener = tokio::net::TcpListener::bind(args.next().as_deref().unwrap_or("127.0.0.1:8090")).await?;
    let routes = Router::new()
        .route("/v1/types", get(types))
        .route("/v1/read", post(read))
        .route("/v1/apply", post(apply))
        .layer(middleware::from_fn_with_state(format!("Bearer {token}"), authenticate))
        .with_state(Arc::new(Mutex::new(Folders::open(root.as_ref())?)));
    println!("listening on http://{}", listener.local_addr()?);
    Ok(axum::serve(listener, routes).await?)
}

async fn authenticate(State(expected): State<String>, request: Request, next: Next) -> Response {
    // Comparing digests takes the same time however much of a guess is right.
    match request.headers().get(header::AUTHORIZATION) {
        Some(given) if Sha256::digest(given) == Sha256::digest(expected) => next.run(request).await,
        _ => (StatusCode::UNAUTHORIZED, Json(json!({"message": "wrong token"}))).into_response(),
    }
}

async fn types() -> Json<Value> {
    let name = json!({"type": "string", "pattern": "^[a-zA-Z0-9][-_.a-zA-Z0-9]{0,99}$"});
    let properties = json!({
        "name": name,
        "mode": {"type": "string", "pattern": "^07[0-7]{2}$", "default": folders::USUAL_MODE},
        "files": {"type": "object", "propertyNames": name, "additionalProperties": {"type": "string"}},
    });
    let settings = json!({"type": "object", "required": ["name"], "properties": properties});
    Json(json!({"types": {"folder": {"settings": settings, "replaceOn": ["name"], "holdsData": true}}}))
}

#[derive(Deserialize)]
struct Read {
    resources: Vec<Wanted>,
}

/// The key alone finds a folder, so this provisioner can ignore `externalId`.
#[derive(Deserialize)]
struct Wanted {
    key: String,
}

async fn read(State(folders): Shared, Json(request): Json<Read>) -> Json<Value> {
    let folders = folders.lock().unwrap_or_else(PoisonError::into_inner);
    let result = |wanted: &Wanted| match folders.read(&wanted.key) {
        Ok(Some(folder)) => folder,
        Ok(None) => json!({"state": "absent"}),
        // Never "absent" when in doubt: Joomiz would plan to create it again.
        Err(error) => json!({"state": "unreadable", "reason": error.to_string()}),
    };
    Json(json!({"results": request.resources.iter().map(result).collect::<Vec<_>>()}))
}

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "lowercase")]
enum Apply {
    Create { key: String, environment: Environment, settings: Settings },
    Update { key: String, settings: Settings },
    Delete { key: String },
}

#[derive(Deserialize)]
struct Environment {
    namespace: String,
}

async fn apply(State(folders): Shared, Json(request): Json<Apply>) -> Result<Json<Value>, Error> {
    let folders = folders.lock().unwrap_or_else(PoisonError::into_inner);
    Ok(Json(match request {
        Apply::Create { key, environment, settings } => {
            folders.create(&key, &environment.namespace, &settings)?
        }
        Apply::Update { key, settings } => folders.update(&key, &settings)?,
        Apply::Delete { key } => folders.delete(&key).map(|()| json!({}))?,
    }))
}

/// Joomiz repeats a request after a 5xx, and gives up after a 4xx.
impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let status = match self {
            Self::Refused(_) => StatusCode::UNPROCESSABLE_ENTITY,
            Self::Disk(_) => StatusCode::INTERNAL_SERVER_ERROR,
        };
        (status, Json(json!({"message": self.to_string()}))).into_response()
    }
}
