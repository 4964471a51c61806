//! The way from the operator to the API server and to the cloud. A request that is sent lands, or not,
//! whether or not its sender still lives.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use http::{Method, Response};
use kube::client::Body;
use rand::RngExt;
use serde_json::json;
use tokio::time::sleep;

use super::api_server::{OPERATOR_NAMESPACE, PREVIEWED};
use super::world::{Shared, World};
use crate::config::{Location, Package};
use crate::lang::Folder;
use crate::model::Object;
use crate::provisioner::Error;
use crate::source::{self, Content, Fetcher, Origin, Room, Trust};
use crate::testing::cloud::{Link, Request};

pub const FAULTS: &[&str] = &[
    "save fails before it lands",
    "save fails after it lands",
    "save is refused",
    "save is slow",
    "API request fails",
    "read is lost",
    "read is slow",
    "change is lost",
    "change is refused",
    "update fails halfway",
    "change's answer is lost",
    "change's answer is late",
    "change lands late",
    "change is slow",
    "fetch fails",
];

/// What becomes of one request.
#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Served,
    Lost,
    Refused,
    AnswerLost,
    /// It lands only after this many milliseconds.
    Slow(u64),
    /// It lands at once, and is answered after the caller has given up.
    AnswerLate,
    /// It lands, and is answered with a final error.
    FailsHalfway,
}

/// Each fault has a chance in hundredths.
fn fate(world: &mut World, faults: &[(&'static str, u32, Fate)]) -> Fate {
    world.activity.notify_waiters();
    for (name, chance, fate) in faults {
        if world.has_faults && world.rng.random_ratio(*chance, 100) {
            world.happen(name);
            return *fate;
        }
    }
    Fate::Served
}

async fn travel(world: &Shared, at_most: u64) {
    let milliseconds = world.lock().rng.random_range(1..=at_most);
    sleep(Duration::from_millis(milliseconds)).await;
}

pub fn client(world: &Shared) -> kube::Client {
    let world = world.clone();
    // A request can still set out after its process has died.
    let sender = world.lock().process;
    let service =
        tower::service_fn(move |request| tokio::spawn(to_api_server(world.clone(), sender, request)));
    kube::Client::new(service, "default")
}

async fn to_api_server(world: Shared, sender: u64, request: http::Request<Body>) -> Response<Body> {
    let (parts, body) = request.into_parts();
    let body = body.collect_bytes().await.unwrap();
    let path = parts.uri.path();
    let is_write = parts.method != Method::GET;
    let is_of_a_preview =
        path.contains(PREVIEWED) || String::from_utf8_lossy(&body).contains("joomiz.io/previewed");
    let is_a_save = is_write && path.contains(OPERATOR_NAMESPACE) && !is_of_a_preview;
    let faults: &[_] = if is_a_save {
        &[
            ("save fails before it lands", 2, Fate::Lost),
            ("save fails after it lands", 2, Fate::AnswerLost),
            ("save is refused", 1, Fate::Refused),
            ("save is slow", 4, Fate::Slow(1900)),
        ]
    } else {
        &[("API request fails", 1, Fate::Lost), ("API request fails", 1, Fate::AnswerLost)]
    };
    let (fate, started) = {
        let world = &mut *world.lock();
        world.api.in_flight += 1;
        (fate(world, faults), world.api.started)
    };
    travel(&world, 5).await;
    if let Fate::Slow(milliseconds) = fate {
        sleep(Duration::from_millis(milliseconds)).await;
    }
    let answer = match (fate, &mut *world.lock()) {
        // The API server that it was sent to is gone.
        (_, world) if world.api.started != started => Err(503),
        (Fate::Lost, _) => Err(503),
        (Fate::Refused, _) => Err(422),
        (_, world) => {
            let answer = world.api.serve(&parts.method, &parts.uri, &body);
            if is_write && answer.is_ok() && !is_of_a_preview {
                world.has_loaded_the_record |= sender == world.process && is_a_save;
                world.check_write(path, &body);
            }
            if fate == Fate::AnswerLost { Err(504) } else { answer }
        }
    };
    world.lock().api.in_flight -= 1;
    travel(&world, 5).await;
    let response = Response::builder().header("Process-Start-Time-Unix", started.as_second());
    let (code, body) = match answer {
        Ok(body) => (200, body),
        Err(code) => {
            let reason = if code == 404 { "NotFound" } else { "" };
            let message =
                if code == 403 { "ValidatingAdmissionPolicy 'joomiz-approval' denied request" } else { "no" };
            (
                code,
                json!({"status": "Failure", "code": code, "reason": reason, "message": message})
                    .to_string()
                    .into_bytes(),
            )
        }
    };
    response.status(code).body(body.into()).unwrap()
}

pub struct ToCloud(pub Shared);

#[async_trait]
impl Link for ToCloud {
    async fn send(&self, request: Request) -> Result<Option<Object>, Error> {
        let (fate, ticket) = {
            let world = &mut *self.0.lock();
            let ticket = world.check_request(&request);
            let faults: &[_] = match request {
                Request::Read { .. } | Request::Find { .. } => {
                    &[("read is lost", 2, Fate::Lost), ("read is slow", 10, Fate::Slow(3000))]
                }
                _ => &[
                    ("change is lost", 4, Fate::Lost),
                    ("change is refused", 4, Fate::Refused),
                    ("change's answer is lost", 6, Fate::AnswerLost),
                    ("change's answer is late", 2, Fate::AnswerLate),
                    ("change lands late", 3, Fate::Slow(25_000)),
                    ("change is slow", 40, Fate::Slow(2500)),
                ],
            };
            let halfway = [("update fails halfway", 10, Fate::FailsHalfway)];
            let is_update = matches!(request, Request::Update { .. });
            (fate(world, &[if is_update { &halfway[..] } else { &[] }, faults].concat()), ticket)
        };
        let world = self.0.clone();
        let journey = async move {
            travel(&world, 150).await;
            match fate {
                Fate::Lost => return Err(Error::transient("no connection")),
                // Services like to quote what they were sent.
                Fate::Refused => {
                    return Err(Error::Permanent(format!("refused: {}", request.settings().reveal_json())));
                }
                Fate::Slow(milliseconds) => sleep(Duration::from_millis(milliseconds)).await,
                _ => {}
            }
            let answer = world.lock().land(request, ticket);
            travel(&world, 150).await;
            match fate {
                Fate::AnswerLost => return Err(Error::transient("the connection broke")),
                Fate::FailsHalfway => return Err(Error::Permanent("the rest was refused".to_owned())),
                Fate::AnswerLate => sleep(Duration::from_secs(20)).await,
                _ => {}
            }
            Ok(answer)
        };
        tokio::spawn(journey).await.unwrap()
    }
}

pub struct ToGit(pub Shared);

#[async_trait]
impl Fetcher for ToGit {
    async fn fetch(
        &self,
        origin: &Origin,
        _: &Trust,
        known: &str,
        _: &Room,
    ) -> Result<Option<Content>, source::Error> {
        let Origin::Remote(Location::Git { reference: Some(tag), .. }, _) = origin else { unreachable!() };
        travel(&self.0, 20).await;
        let world = &mut *self.0.lock();
        if world.is_git_away {
            world.count("fetch fails");
            return Err("no connection".into());
        }
        let package = Arc::new(Package::new(Folder::from_iter([("main.tf", world.modules[tag].as_str())])));
        let content =
            Content { package, directory: ".".to_owned(), revision: tag.clone(), marker: tag.clone() };
        Ok(Some(content).filter(|_| known != tag))
    }
}
