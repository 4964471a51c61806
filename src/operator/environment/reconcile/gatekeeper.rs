//! Keeps the gate of a running apply in step with what people say.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use kube::api::GetParams;
use kube::{Api, Resource};
use tokio::sync::{Notify, mpsc, watch};

use super::load::Declared;
use crate::allowance;
use crate::api::EnvironmentObject;
use crate::approval::{Decision, Policies, decide, lasting_edits};
use crate::engine::{Clearance, Gate, Recheck};
use crate::k8s::describe;
use crate::model::{EnvironmentId, ambient};
use crate::operator::environment::Latest;
use crate::operator::environment::reporter::Reporter;
use crate::operator::inputs::{self, InputCache};
use crate::operator::registry::Registry;
use crate::record::{Edit, Progress, Record};
use crate::store::LoadedRecord;

const BETWEEN_ATTEMPTS: Duration = Duration::from_millis(500);

pub struct Gatekeeper {
    gate: Arc<Gate>,
    id: EnvironmentId,
    api: Api<EnvironmentObject>,
    /// The record as the run found it. The writer's own is out of reach while a save hangs.
    record: Record,
    /// Edits that are in `record`, and not yet in the stored one.
    unsaved: Vec<Edit>,
    /// The version of the Environment that the gate was last set by.
    pub known: Arc<EnvironmentObject>,
    /// The policies that it was set by.
    pub policies: Policies,
}

impl Gatekeeper {
    pub fn new(gate: &Arc<Gate>, id: &EnvironmentId, reporter: &Reporter, record: &Record) -> Self {
        Self {
            gate: gate.clone(),
            id: id.clone(),
            api: reporter.api.clone(),
            record: record.clone(),
            unsaved: Vec::new(),
            known: reporter.object.clone(),
            policies: Policies::default(),
        }
    }

    /// Decides again whenever the Environment or an input changes, and before each change of the apply.
    pub async fn keep(
        &mut self,
        inputs: &mut InputCache,
        writer: &LoadedRecord,
        mut rechecks: mpsc::UnboundedReceiver<Recheck>,
        mut latest: Latest,
        wake: &Notify,
        mut registry: watch::Receiver<Registry>,
    ) -> Infallible {
        self.presume_replacements_begun();
        loop {
            let mut waiting = Vec::new();
            tokio::select! {
                biased;
                Ok(()) = latest.changed() => {
                    if latest.borrow().as_ref().is_some_and(|seen| seen.asks_the_same_as(&self.known)) {
                        continue;
                    }
                }
                _ = rechecks.recv_many(&mut waiting, usize::MAX) => {}
                () = async { tokio::select! { biased; () = wake.notified() => {}, Ok(()) = registry.changed() => {} } } => {
                    if !inputs.has_changed() {
                        continue;
                    }
                }
            }
            // No change passes the gate meanwhile.
            let mut result = self.recheck(inputs).await;
            while let Err(error) = result {
                tracing::warn!("the apply waits until the Environment can be read: {}", describe(&error));
                tokio::time::sleep(BETWEEN_ATTEMPTS).await;
                result = self.decide(inputs).await;
            }
            for recheck in waiting {
                _ = recheck.send(());
            }
            self.save_stops(writer).await;
        }
    }

    /// Our copy of the record doesn't follow the steps, so from now on any replacement may be halfway.
    fn presume_replacements_begun(&mut self) {
        let Some(approved) = self.record.approved.clone() else { return };
        for (id, step) in &approved.steps {
            if step.deletes_first() && !self.record.report.has_ended(id) {
                self.record.edit(Edit::Progress(id.clone(), Progress::Removing));
            }
        }
    }

    /// Most rechecks find nothing new, which the metadata alone can tell.
    async fn recheck(&mut self, inputs: &mut InputCache) -> Result<(), kube::Error> {
        let (is_unchanged, ()) = tokio::try_join!(self.is_unchanged(), inputs.reload_policies())?;
        if is_unchanged && !inputs.has_changed() && inputs.has_the_same_file().await? {
            return Ok(());
        }
        self.decide(inputs).await
    }

    async fn is_unchanged(&self) -> Result<bool, kube::Error> {
        let request = kube::core::Request::new(EnvironmentObject::url_path(&(), Some(&self.id.namespace)));
        let request =
            request.get_metadata(&self.id.name, &GetParams::default()).map_err(kube::Error::BuildRequest)?;
        match self.api.clone().into_client().request::<EnvironmentObject>(request).await {
            Ok(metadata) => Ok(metadata.asks_the_same_as(&self.known)),
            Err(kube::Error::Api(status)) if status.code == 404 => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// Reads the Environment from the API server, and sets the gate by the decision.
    pub async fn decide(&mut self, inputs: &mut InputCache) -> Result<(), kube::Error> {
        inputs.invalidate_file();
        let (found, ()) = tokio::try_join!(self.api.get_opt(&self.id.name), inputs.reload_policies())?;
        let found = found.map(Arc::new).filter(|it| it.metadata.uid == self.known.metadata.uid);
        let controls = match found.as_deref() {
            None => None,
            Some(object) => match &object.spec {
                Ok(spec) if object.shard() == self.known.shard() => {
                    allowance::renew();
                    match Declared::load(inputs, object, spec, &self.record).await {
                        Ok(declared) => Some(declared.controls),
                        Err(inputs::Error::Api(error)) => return Err(error),
                        // The next reconcile waits for the memory to read the new file with.
                        Err(inputs::Error::Crowded(_)) => {
                            self.gate.set(Clearance::Pause(None));
                            return Ok(());
                        }
                    }
                }
                // It is another shard's to go on with, or nobody can tell what it asks for.
                _ => {
                    self.gate.set(Clearance::Pause(None));
                    return Ok(());
                }
            },
        };
        let Decision::Running(clearance) = decide(controls.as_ref(), &self.record, None, ambient::now())
        else {
            return Ok(());
        };
        self.known = found.unwrap_or_else(|| self.known.clone());
        self.gate.set(clearance);
        let Some(controls) = controls else { return Ok(()) };
        let edits = lasting_edits(&controls, &self.record);
        self.policies = controls.policies;
        for edit in edits {
            self.record.edit(edit.clone());
            self.unsaved.push(edit);
        }
        Ok(())
    }

    /// Stops and the like are saved at once: taking them back, or a crash, doesn't let the apply go on.
    pub async fn save_stops(&mut self, writer: &LoadedRecord) {
        let mut edits = std::mem::take(&mut self.unsaved);
        if let (Some(reason), Some((apply, _))) = (self.gate.stop_reason(), self.record.running())
            && apply.stopped != Some(reason)
        {
            let edit = Edit::StopApply(apply.id.clone(), reason);
            self.record.edit(edit.clone());
            edits.push(edit);
        }
        if !edits.is_empty() {
            // If this fails, so does the apply's next save, which ends the run.
            _ = writer.save(edits).await;
        }
    }
}
