//! The engine over a cloud in memory, with a record that is stored nowhere.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::cloud::{Cloud, Link, SECRET, provisioners};
use crate::config::{Blueprint, Diagnostic, Given, Inputs};
use crate::engine::{
    self, Clearance, Context, Freshness, Gate, Held, NoStore, OwnershipIndex, PlanRequest, RecordWriter,
    Sought,
};
use crate::lang::Folder;
use crate::model::{EnvironmentId, Key, PlanId};
use crate::plan::{Detail, Document, Drift, Plan};
use crate::provisioner::{Caller, Directory, Error, Offer};
use crate::record::{Authority, Owner, Record};
use crate::value::{Value, value};

struct Nowhere;

#[async_trait]
impl OwnershipIndex for Nowhere {
    async fn catch_up(&self, _: &EnvironmentId, _: Freshness) -> Result<(), Error> {
        Ok(())
    }

    fn is_held_by_another(&self, _: &EnvironmentId, _: &Sought<'_>) -> bool {
        false
    }
}

pub struct Rig {
    pub cloud: Arc<Mutex<Cloud>>,
    pub record: Record,
    pub held: BTreeSet<String>,
    pub folder: Folder,
    context: Context,
    inputs: Inputs,
}

/// One refresh, and the plan of a file.
pub struct Planned {
    pub drift: Drift,
    pub plan: Result<Plan, Vec<Diagnostic>>,
}

impl Rig {
    /// After `file` was applied. Each key is `k-` and its resource's id, so that digests are always the same.
    pub async fn after(file: &str) -> Self {
        let cloud = Arc::new(Mutex::new(Cloud::default()));
        let environment = EnvironmentId::new("shop", "test");
        let offer = |provisioner| Offer { provisioner, admits: true, preferred: false, grants: Vec::new() };
        let secrets = BTreeMap::from([("app".to_owned(), value!({"key": SECRET}))]);
        let context = Context {
            caller: Caller::background(environment.clone(), CancellationToken::new()),
            directory: Directory(provisioners(&(cloud.clone() as Arc<dyn Link>)).map(offer).into()),
            compare_references: None,
            ownership: Arc::new(Nowhere),
        };
        let inputs = Inputs {
            environment,
            vars: value!({"size": 20}),
            secrets,
            links: Default::default(),
            states: Default::default(),
        };
        let mut rig = Self {
            cloud,
            record: Record::default(),
            held: BTreeSet::new(),
            folder: Folder::default(),
            context,
            inputs,
        };
        rig.apply(file).await;
        for (id, entry) in &mut rig.record.resources {
            Arc::make_mut(entry).key =
                Key::in_mark(&format!("k-{}", id.in_a_secret().replace('.', "-"))).unwrap();
        }
        rig
    }

    pub fn change_by_hand(&self, id: &str, setting: &str, new: Value) {
        let external_id = &self.record.resources[id].object.external_id;
        let mut cloud = self.cloud.lock();
        cloud.things.get_mut(external_id).unwrap().settings.set(&[setting.into()], new);
    }

    pub fn delete_by_hand(&self, id: &str) {
        self.cloud.lock().things.remove(&self.record.resources[id].object.external_id);
    }

    pub async fn plan(&mut self, file: &str) -> Planned {
        let Inputs { environment, vars, .. } = self.inputs.clone();
        let file = Blueprint::parse(file).expand(Given {
            environment: Some(environment),
            vars: Some(vars),
            folder: Some(self.folder.clone()),
            recorded: self.record.resources.keys().cloned().collect(),
            ..Given::default()
        });
        let mut reality = engine::refresh(&self.context, &self.record, &file.handovers.forgotten).await;
        for edit in std::mem::take(&mut reality.discoveries) {
            self.record.edit(edit);
        }
        let request = PlanRequest {
            file: &file,
            inputs: &self.inputs,
            held: &self.held,
            only_observes: false,
            is_destroy: false,
            reviewed: None,
        };
        let plan = engine::plan(&self.context, request, &self.record, &reality).await.map(|(plan, edits)| {
            edits.into_iter().for_each(|edit| self.record.edit(edit));
            plan
        });
        Planned { drift: reality.drift(&self.context, &self.record), plan }
    }

    pub async fn apply(&mut self, file: &str) {
        let Planned { plan, .. } = self.plan(file).await;
        let mut writer = RecordWriter::new(self.record.clone(), NoStore);
        let owner = Owner { uid: String::new(), is_destroy: false, authority: Authority::Annotation };
        let id = PlanId::random();
        let approval =
            engine::Approval { id: id.clone(), consent: Default::default(), unlogged: Default::default() };
        engine::approve(&writer, &plan.unwrap(), approval, owner, Vec::new(), &id).await.unwrap();
        let (gate, mut rechecks) = Gate::new(CancellationToken::new());
        let gate = Arc::new(gate);
        gate.set(Clearance::Go(Held::new()));
        tokio::spawn(async move {
            while let Some(recheck) = rechecks.recv().await {
                _ = recheck.send(());
            }
        });
        let provisioners = || self.context.directory.clone();
        engine::apply(&self.context, &writer, &gate, &provisioners).await.unwrap();
        self.record = writer.record().clone();
    }

    /// Takes all drift into the record, as an approved refresh-only plan does.
    pub async fn accept(&mut self) {
        let reality = engine::refresh(&self.context, &self.record, &BTreeSet::new()).await;
        let drift = reality.drift(&self.context, &self.record);
        let mut writer = RecordWriter::new(self.record.clone(), NoStore);
        let id = PlanId::random_refresh_only();
        let approval = engine::Approval { id, consent: Default::default(), unlogged: Default::default() };
        engine::accept(&self.context, &mut writer, &drift, &reality, approval, "").await.unwrap();
        self.record = writer.record().clone();
    }

    pub fn document(&self, planned: &Planned, detail: Detail) -> Document {
        let plan = planned.plan.as_ref().map_err(Vec::as_slice);
        Document::new(&self.inputs.environment, &planned.drift, plan, None, detail)
    }

    pub fn text(&self, planned: &Planned, detail: Detail) -> String {
        self.document(planned, detail).text()
    }
}
