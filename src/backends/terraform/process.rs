//! One running provider, and calls to it.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Stdio;
use std::sync::{Arc, Weak};
use std::time::Duration;

use http::uri::PathAndQuery;
use hyper_util::rt::TokioIo;
use prost::Message;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio::net::UnixStream;
use tokio::process::{Child, Command};
use tokio::time::timeout;
use tokio_util::sync::{CancellationToken, DropGuard};
use tonic::client::Grpc;
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Request, Status};
use tonic_prost::ProstCodec;

use super::activity::Activity;
use super::pool::Place;
use super::proto::{Empty, Method, Protocol};
use super::sandbox::{self, Paths};
use super::wear::Footprint;
use crate::provisioner::{Error, Site};
use crate::value::text::with_causes;

const COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";
/// The schema of a large provider is past gRPC's usual limit.
const LARGEST_MESSAGE: usize = 256 << 20;
const LONGEST_LINE: u64 = 4096;
const SMALL_PROGRAM: u64 = 64 << 20;
/// With a small heap and short calls, Go spends a fifth of its time on collections and on threads that look for work.
const FOR_A_SMALL_PROGRAM: [(&str, &str); 2] = [("GOGC", "200"), ("GOMAXPROCS", "1")];
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Launch<'a> {
    pub program: &'a Path,
    /// The last part of the provider's source.
    pub name: &'a str,
    pub env: BTreeMap<String, String>,
    pub paths: Paths,
    pub site: Option<Arc<Site>>,
    /// Held until the process has ended.
    pub place: Arc<Place>,
}

/// The provider is killed when this is dropped or, once it is retired, when its last call ends.
pub struct Process {
    pub protocol: Protocol,
    pub activity: Arc<Activity>,
    /// Weak, since a retired process ends and frees its place while this may still be held.
    place: Weak<Place>,
    channel: Channel,
    /// It has ended or hangs, and should get no more calls.
    is_lost: CancellationToken,
    _life: DropGuard,
}

/// Kills the provider's process group when dropped, so that its own children end too.
struct Group {
    leader: Child,
    id: Option<Pid>,
}

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(id) = self.id {
            _ = kill_process_group(id, Signal::KILL);
        }
    }
}

impl Process {
    pub async fn start(launch: Launch<'_>) -> Result<Self, String> {
        let scratch =
            tempfile::Builder::new().prefix("joomiz-").tempdir().map_err(|error| error.to_string())?;
        let mut child = command(&launch, scratch.path())?.spawn().map_err(|error| error.to_string())?;
        let (Some(stdout), Some(stderr)) = (child.stdout.take(), child.stderr.take()) else {
            return Err("its output can't be read".to_owned());
        };
        let child_id = child.id();
        let pid = child_id.and_then(|id| Pid::from_raw(id.try_into().ok()?));
        let life = CancellationToken::new();
        let is_lost = CancellationToken::new();
        let mut group = Group { leader: child, id: pid };
        let ended = life.clone();
        let lost = is_lost.clone();
        let Launch { place: held, site, .. } = launch;
        held.fill(child_id.unwrap_or_default());
        let place = Arc::downgrade(&held);
        tokio::spawn(async move {
            ended.run_until_cancelled(group.leader.wait()).await;
            lost.cancel();
            _ = group.leader.kill().await;
            drop((group, scratch, site, held));
        });
        let activity = Activity::new(life.clone());
        let life = life.drop_guard();

        let complaint = tokio::spawn(first_line(stderr));
        let mut stdout = BufReader::new(stdout);
        let greeting = line(&mut stdout).await;
        tokio::spawn(async move { tokio::io::copy(&mut stdout, &mut tokio::io::sink()).await });
        let (protocol, socket) = match greeting.split('|').collect::<Vec<_>>()[..] {
            ["1", "5", "unix", socket, "grpc", ..] => (Protocol::V5, socket.to_owned()),
            ["1", "6", "unix", socket, "grpc", ..] => (Protocol::V6, socket.to_owned()),
            [""] => return Err(format!("it ended at once: {}", complaint.await.unwrap_or_default())),
            _ => return Err(format!("it doesn't speak plugin protocol 5 or 6: it printed {greeting:?}")),
        };
        let connect = tower::service_fn(move |_| {
            let socket = socket.clone();
            async move { UnixStream::connect(socket).await.map(TokioIo::new) }
        });
        let channel = Endpoint::from_static("http://provider").connect_with_connector(connect).await;
        let channel = channel.map_err(|error| with_causes(&error))?;
        tokio::spawn(drain_prints(channel.clone()));
        Ok(Self { protocol, activity, place, channel, is_lost, _life: life })
    }

    pub fn footprint(&self) -> Footprint {
        self.place.upgrade().map(|place| place.footprint()).unwrap_or_default()
    }

    pub fn is_lost(&self) -> bool {
        self.is_lost.is_cancelled()
    }

    /// Asks the provider to end all its calls. What counts is their answers, not the answer to this.
    pub fn send_stop(&self) {
        tokio::spawn(unary::<_, Empty>(self.channel.clone(), Method::STOP.path(self.protocol), Empty {}));
    }

    /// Returns once the provider has answered a health check. Any answer will do, also an error.
    pub async fn ping(&self) {
        let mut doubt = Doubt(Some((self.channel.clone(), self.is_lost.clone())));
        probe(self.channel.clone()).await;
        doubt.0 = None;
    }

    pub async fn call<Q: Message + 'static, A: Message + Default + 'static>(
        &self,
        method: Method,
        request: Q,
    ) -> Result<A, Error> {
        self.try_call(method, request)
            .await?
            .ok_or_else(|| Error::Permanent("the provider lacks a method that Joomiz needs".to_owned()))
    }

    /// None if the provider is too old to have the method.
    pub async fn try_call<Q: Message + 'static, A: Message + Default + 'static>(
        &self,
        method: Method,
        request: Q,
    ) -> Result<Option<A>, Error> {
        // The protocol allows no call after Stop, and an overdue delete may be between its two.
        if self.activity.is_stopped() {
            return Err(Error::transient("the provider has been stopped"));
        }
        let mut doubt = Doubt(Some((self.channel.clone(), self.is_lost.clone())));
        let status = match unary(self.channel.clone(), method.path(self.protocol), request).await {
            Ok(answer) => Ok(Some(answer)),
            Err(status) if status.code() == Code::Unimplemented => Ok(None),
            // Only a failure of the connection has a source; the provider's own errors are just text.
            Err(status) if std::error::Error::source(&status).is_some() => {
                self.is_lost.cancel();
                Err(Error::transient("the provider crashed or broke off; it is started again"))
            }
            Err(status) => Err(Error::Permanent(format!("the provider failed: {}", status.message()))),
        };
        doubt.0 = None;
        status
    }
}

/// Dropped with its content, it means that a call was given up. The cause may be a slow cloud or a
/// provider that hangs, so the provider is probed, and counts as lost if it stays silent.
struct Doubt(Option<(Channel, CancellationToken)>);

impl Drop for Doubt {
    fn drop(&mut self) {
        if let (Some((channel, is_lost)), Ok(runtime)) =
            (self.0.take(), tokio::runtime::Handle::try_current())
        {
            runtime.spawn(async move {
                if timeout(PROBE_TIMEOUT, probe(channel)).await.is_err() {
                    is_lost.cancel();
                }
            });
        }
    }
}

async fn probe(channel: Channel) {
    _ = unary::<_, Empty>(channel, "/grpc.health.v1.Health/Check".to_owned(), Empty {}).await;
}

fn command(launch: &Launch<'_>, scratch: &Path) -> Result<Command, String> {
    // Unless told otherwise, providers write a trace of every call.
    let own_log = format!("TF_LOG_PROVIDER_{}", launch.name.to_uppercase().replace('-', "_"));
    let logs = ["", "_PROTO", "_FRAMEWORK", "_HELPER_SCHEMA", "_MUX"].map(|part| format!("TF_LOG_SDK{part}"));
    let mut command = Command::new(launch.program);
    command.env_clear().envs(logs.into_iter().chain([own_log]).map(|name| (name, "off")));
    if launch.program.metadata().is_ok_and(|file| file.len() < SMALL_PROGRAM) {
        command.envs(FOR_A_SMALL_PROGRAM);
    }
    command.env("PATH", "/usr/bin:/bin").env("HOME", scratch).envs(&launch.env).env("TMPDIR", scratch);
    command.env("TF_PLUGIN_MAGIC_COOKIE", COOKIE).env("PLUGIN_PROTOCOL_VERSIONS", "5,6");
    command.current_dir(scratch).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    // A group of its own also keeps a terminal's Ctrl-C from cutting its calls short.
    command.process_group(0).kill_on_drop(true);
    let mut paths = launch.paths.clone();
    paths.read.extend(launch.program.parent().into_iter().chain([launch.program]).map(Path::to_owned));
    paths.write.push(scratch.to_owned());
    if let Some(site) = &launch.site {
        command.current_dir(site.working_directory());
        paths.write.push(site.root().to_owned());
    }
    sandbox::confine(&mut command, &paths)
        .map_err(|error| format!("its sandbox can't be set up: {error}"))?;
    Ok(command)
}

async fn line(reader: &mut BufReader<impl AsyncRead + Unpin>) -> String {
    let mut line = Vec::new();
    _ = reader.take(LONGEST_LINE).read_until(b'\n', &mut line).await;
    String::from_utf8_lossy(&line).trim().to_owned()
}

/// Reads to the end so that the provider never blocks, but keeps only the first line: later ones
/// could be about any Environment.
async fn first_line(output: impl AsyncRead + Unpin) -> String {
    let mut output = BufReader::new(output);
    let first = line(&mut output).await;
    _ = tokio::io::copy(&mut output, &mut tokio::io::sink()).await;
    first
}

/// After its greeting, what a provider prints goes to this stream, and it blocks if nobody reads.
async fn drain_prints(channel: Channel) -> Result<(), Status> {
    let mut grpc = ready(channel).await?;
    let path = PathAndQuery::from_static("/plugin.GRPCStdio/StreamStdio");
    let mut prints = grpc
        .server_streaming(Request::new(Empty {}), path, ProstCodec::<Empty, Empty>::default())
        .await?
        .into_inner();
    while prints.message().await?.is_some() {}
    Ok(())
}

async fn ready(channel: Channel) -> Result<Grpc<Channel>, Status> {
    let mut grpc = Grpc::new(channel).max_decoding_message_size(LARGEST_MESSAGE);
    grpc.ready().await.map_err(|error| {
        let mut status = Status::unavailable("");
        status.set_source(Arc::new(error));
        status
    })?;
    Ok(grpc)
}

async fn unary<Q: Message + 'static, A: Message + Default + 'static>(
    channel: Channel,
    path: String,
    request: Q,
) -> Result<A, Status> {
    let path = PathAndQuery::try_from(path).map_err(|error| Status::internal(error.to_string()))?;
    Ok(ready(channel).await?.unary(Request::new(request), path, ProstCodec::default()).await?.into_inner())
}
