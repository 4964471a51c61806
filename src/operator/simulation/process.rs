//! The operator's process, which is killed at any await and started again.

use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use futures::FutureExt;
use kube::core::{ObjectList, Selector};
use kube::{Api, ResourceExt};
use rand::RngExt;
use rand::seq::IndexedRandom;
use serde_json::json;
use tokio::sync::{mpsc, watch};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::api_server::{Event, NAME, NAMESPACE, OPERATOR_NAMESPACE, PEER};
use super::module::SOURCE;
use super::network::{self, ToCloud, ToGit};
use super::world::Shared;
use crate::allowance::{self, FairSemaphore, Lane, Limits, Workload};
use crate::api::EnvironmentObject;
use crate::approval::seal::Sealer;
use crate::backends::terraform::{Packages, Pool, PoolLimits};
use crate::k8s::Cluster;
use crate::k8s::cache::Cache;
use crate::k8s::election::Election;
use crate::model::{EnvironmentId, SourceGlobs};
use crate::operator::environment::worker;
use crate::operator::registry::{AllowedSource, Registry};
use crate::operator::{AT_THE_API_SERVER, Operator, policies, preview};
use crate::store::RecordIndex;
use crate::testing::cloud::{Link, provisioners};

pub const FAULTS: &[&str] = &["crash", "crash during an apply", "SIGTERM", "watch lags"];

type Inbox = watch::Sender<Option<Arc<EnvironmentObject>>>;

pub async fn run(world: Shared) {
    loop {
        live(&world).await;
        world.lock().has_loaded_the_record = false;
        world.lock().process += 1;
        // A successor waits for the Lease, which outlasts any request to the API server.
        let downtime = *[20, 20, 20, 300, 2000].choose(&mut world.lock().rng).unwrap();
        sleep(Duration::from_millis(downtime)).await;
        while world.lock().api.in_flight > 0 {
            sleep(Duration::from_millis(100)).await;
        }
    }
}

async fn live(world: &Shared) {
    let operator = operator(world);
    let ([inbox, peers_inbox], _watch) = watch(world, &operator);
    let (mut awaits, is_graceful) = {
        let world = &mut *world.lock();
        world.process += 1;
        let at_most = *[10, 20, 20, 30, 40, 40, 70, 250].choose(&mut world.rng).unwrap();
        (world.rng.random_range(1..at_most), world.rng.random_ratio(1, 10))
    };
    let worker = |name, inbox| {
        operator.workload.run(&NAMESPACE.into(), Lane::Environments, work(operator.clone(), name, inbox))
    };
    let previews = operator.workload.run(
        &NAMESPACE.into(),
        Lane::Previews,
        answer_previews(operator.clone(), world.clone()),
    );
    let mut work =
        pin!(futures::future::join3(worker(NAME, inbox), worker(PEER, peers_inbox), previews).map(drop));
    // Each poll runs the operator from one await to the next.
    let until_the_moment = std::future::poll_fn(|context| {
        if world.lock().has_faults {
            if awaits == 0 {
                return Poll::Ready(());
            }
            awaits -= 1;
        }
        work.as_mut().poll(context)
    });
    until_the_moment.await;
    if is_graceful {
        world.lock().happen("SIGTERM");
        operator.stop.cancel();
        work.await;
    } else {
        let world = &mut *world.lock();
        world.happen("crash");
        if world.promises.record.running().is_some() {
            world.count("crash during an apply");
        }
    }
}

async fn work(operator: Arc<Operator>, name: &'static str, inbox: Inbox) {
    let id = EnvironmentId::new(NAMESPACE, name);
    let mut latest = inbox.subscribe();
    while operator.stop.run_until_cancelled(latest.wait_for(Option::is_some)).await.is_some() {
        let object = latest.borrow_and_update().clone().unwrap();
        worker::live(&operator, &id, object, &mut latest, None).await;
    }
}

async fn answer_previews(operator: Arc<Operator>, world: Shared) {
    let asked = world.lock().pull_request.asked.clone();
    while operator.stop.run_until_cancelled(asked.notified()).await.is_some() {
        let spec = json!({"environment": NAME, "joomizYaml": world.lock().pull_request.file});
        let preview = serde_json::from_str(&json!({"metadata": {}, "spec": spec}).to_string()).unwrap();
        let answer = allowance::job(Box::pin(preview::answer::answer(&operator, NAMESPACE, &preview)));
        if let Some(Ok((status, _))) = operator.stop.run_until_cancelled(answer).await {
            world.lock().note_preview(json!(status));
        }
    }
}

fn operator(world: &Shared) -> Arc<Operator> {
    let client = network::client(world);
    // Only backends that aren't here would connect by it.
    let watch_config = kube::Config::new(http::Uri::from_static("http://127.0.0.1:1"));
    let cluster =
        Cluster { requests: client.clone(), for_backends: client.clone(), watches: client, watch_config };
    let link: Arc<dyn Link> = Arc::new(ToCloud(world.clone()));
    let mut registry = Registry::new(provisioners(&link).map(|it| (it, Some(Selector::default()))).into());
    registry.sources = Arc::new(vec![AllowedSource {
        selector: Selector::default(),
        urls: Arc::new(SourceGlobs::new(&[SOURCE]).unwrap()),
        trust: Default::default(),
        interval: Duration::from_secs(30),
        provisioners: Vec::new(),
    }]);
    let record_index = RecordIndex::new(Api::namespaced(cluster.requests.clone(), OPERATOR_NAMESPACE));
    let workload = Workload::new(limits());
    world.lock().share_memory_with(&workload);
    Arc::new(Operator {
        namespace: OPERATOR_NAMESPACE.to_owned(),
        sealer: Sealer::new(b"key"),
        providers: Pool::new(Packages::default(), PoolLimits { processes: 1, memory: u64::MAX }, |_| {}),
        secrets: Cache::new(&cluster, Some(record_index.clone())),
        config_maps: Cache::new(&cluster, None),
        namespaces: Cache::new(&cluster, None),
        peers: Arc::default(),
        notifiers: Default::default(),
        sources: crate::source::Cache::new(ToGit(world.clone()), 1 << 20),
        module_registry: None,
        disks: Default::default(),
        record_index,
        workload,
        registry: watch::Sender::new(registry),
        metrics: Arc::default(),
        ready_probe: Default::default(),
        shard: None,
        election: Election::new(&cluster, OPERATOR_NAMESPACE, None, None, Duration::from_secs(15)),
        leader_guard: Default::default(),
        api_places: FairSemaphore::new(AT_THE_API_SERVER, AT_THE_API_SERVER),
        startup_limiter: Default::default(),
        stop: CancellationToken::new(),
        cluster,
    })
}

/// CPU time would differ from run to run, so it has no limit. Every job needs memory, however small it is.
fn limits() -> Limits {
    Limits {
        time: Duration::MAX,
        shared_time: Duration::MAX,
        time_slice: Duration::MAX,
        memory_of_a_file: 1 << 20,
        memory_step: 1,
        ..Limits::default()
    }
}

/// Delivers the API server's events in order, and sometimes seconds late.
fn watch(world: &Shared, operator: &Operator) -> ([Inbox; 2], AbortOnDropHandle<()>) {
    let (sender, mut events) = mpsc::unbounded_channel();
    world.lock().api.watch = Some(sender);
    let inboxes = [(); 2].map(|()| Inbox::new(None));
    let peers = operator.peers.clone();
    let [own, other] = inboxes.clone();
    let show = move |name: &str, json: Option<Vec<u8>>| {
        let object: Option<Arc<_>> = json.map(|json| serde_json::from_slice(&json).unwrap());
        peers.put(&EnvironmentId::new(NAMESPACE, name), object.as_deref());
        if name == NAME { &own } else { &other }.send_replace(object);
    };
    let registry = operator.registry.clone();
    let show_policies = move |list: Vec<u8>| {
        let list: ObjectList<_> = serde_json::from_slice(&list).unwrap();
        registry.send_modify(|it| it.policies = Arc::new(policies::read(&list.items, &it.policies)));
    };
    show_policies(world.lock().api.policies());
    show(NAME, world.lock().api.environment());
    show(PEER, Some(world.lock().api.peer()));
    for (address, secret) in &world.lock().api.etcd.secrets {
        operator.secrets.tell(address, &secret.resource_version());
    }
    let world = world.clone();
    let secrets = operator.secrets.clone();
    let deliver = async move {
        while let Some(event) = events.recv().await {
            let lag = {
                let world = &mut *world.lock();
                if world.has_faults && world.rng.random_ratio(2, 100) {
                    world.happen("watch lags");
                    3000
                } else {
                    world.rng.random_range(1..8)
                }
            };
            sleep(Duration::from_millis(lag)).await;
            match event {
                Event::Environment(object) => show(NAME, object),
                Event::Peer(object) => show(PEER, Some(object)),
                Event::Policies(list) => show_policies(list),
                Event::Secret(address, version) => secrets.tell(&address, &version),
            }
        }
    };
    (inboxes, AbortOnDropHandle::new(tokio::spawn(deliver)))
}
