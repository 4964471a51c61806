//! All that outlasts a crash of the operator.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use rand::SeedableRng;
use rand::rngs::SmallRng;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::api_server::{ApiServer, Etcd};
use super::estate::Estate;
use super::file::{Model, Peer};
use super::promises::Promises;
use super::team::PullRequest;
use super::{Tally, people};
use crate::allowance::{Limits, Permit, Workload};
use crate::testing::cloud::Cloud;

pub type Shared = Arc<Mutex<World>>;

pub struct World {
    pub rng: SmallRng,
    pub api: ApiServer,
    pub cloud: Cloud,
    /// The file as people have it in Git.
    pub file: Model,
    /// The text of each tag of its module.
    pub modules: BTreeMap<String, String>,
    pub is_git_away: bool,
    pub peer: Peer,
    pub estate: Estate,
    pub pull_request: PullRequest,
    pub backup: Option<Etcd>,
    pub promises: Promises,
    pub has_faults: bool,
    /// Notified at each request of the operator.
    pub activity: Arc<Notify>,
    /// Counts the operator's processes.
    pub process: u64,
    /// The present process has saved the record, and so has it in memory.
    pub has_loaded_the_record: bool,
    /// Until when another tenant's files hold all the memory that the operator has for files.
    pub crowded_until: Option<Instant>,
    /// That tenant's part of the present process's memory.
    pub neighbour: Option<Permit>,
    pub tally: Tally,
    pub trace: Vec<String>,
    started: Instant,
}

impl World {
    pub fn new(seed: u64) -> Shared {
        let mut world = Self {
            rng: SmallRng::seed_from_u64(seed),
            api: ApiServer::new(),
            cloud: Cloud::default(),
            file: Model::default(),
            modules: BTreeMap::new(),
            is_git_away: false,
            peer: Peer::default(),
            estate: Estate::default(),
            pull_request: PullRequest::default(),
            backup: None,
            promises: Promises::default(),
            has_faults: true,
            activity: Arc::default(),
            process: 0,
            has_loaded_the_record: false,
            crowded_until: None,
            neighbour: None,
            tally: Tally::new(),
            trace: Vec::new(),
            started: Instant::now(),
        };
        people::begin(&mut world);
        Arc::new(Mutex::new(world))
    }

    pub fn share_memory_with(&mut self, workload: &Workload) {
        self.neighbour = Some(workload.memory.empty_permit("neighbour".into()));
        self.follow_neighbour();
    }

    pub fn follow_neighbour(&mut self) {
        self.crowded_until.take_if(|until| *until <= Instant::now());
        let held = if self.crowded_until.is_some() { Limits::default().memory_of_all } else { 0 };
        if let Some(neighbour) = &mut self.neighbour {
            neighbour.set(held);
        }
    }

    pub fn count(&mut self, name: &'static str) {
        *self.tally.entry(name).or_default() += 1;
    }

    pub fn log(&mut self, line: impl AsRef<str>) {
        self.trace.push(format!("{:9.3} {}", self.started.elapsed().as_secs_f64(), line.as_ref()));
    }

    pub fn happen(&mut self, name: &'static str) {
        self.count(name);
        self.log(name);
    }
}
