//! Opening the ephemeral resources that a step needs. Each is opened once, so all steps of a run get the same value.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::StepRun;
use super::intend::{Finished, evaluate, judge};
use crate::engine::Store;
use crate::expr::Resolver;
use crate::lang::Purity;
use crate::model::ResourceId;
use crate::provisioner::{Desired, Error, Opened, Purpose};
use crate::record::{Ephemeral, Goal};
use crate::value::Path;

/// They are closed when the run ends.
pub type Open = BTreeMap<ResourceId, Arc<Opened>>;

impl<S: Store> StepRun<'_, S> {
    pub(super) async fn open_ephemerals(&self, to: &Goal) -> Result<Open, Error> {
        let mut open = Open::new();
        for ephemeral in &to.ephemerals {
            let mut all = self.run.ephemerals.lock().await;
            if let Some(opened) = all.get(&ephemeral.id) {
                open.insert(ephemeral.id.clone(), opened.clone());
                continue;
            }
            let opened = self.open_one(ephemeral, &open).await.map_err(|error| match error {
                Error::Stopped => error,
                _ => Error::Permanent(format!("{} can't be opened: {}", ephemeral.id, error.message(&[]))),
            })?;
            let opened = Arc::new(Opened { outputs: opened.outputs.sensitive(), ..opened });
            // An error of the step may quote it.
            self.run.credentials.lock().push(opened.outputs.clone());
            open.insert(ephemeral.id.clone(), opened.clone());
            judge(&ephemeral.conditions.after, &Finished(&*self.run.writer.read().await, &open)).await?;
            all.insert(ephemeral.id.clone(), opened);
        }
        Ok(open)
    }

    async fn open_one(
        &self,
        Ephemeral { id, binding, config, conditions }: &Ephemeral,
        open: &Open,
    ) -> Result<Opened, Error> {
        let caller = &self.run.context.caller;
        let directory = self.run.provisioners();
        let served = directory
            .served_by(
                caller,
                &binding.provisioner,
                &binding.configuration,
                &binding.type_name,
                Purpose::Ephemeral,
            )
            .await?;
        let resolved = {
            let record = self.run.writer.read().await;
            let scope = Finished(&record, open);
            judge(&conditions.before, &scope).await?;
            let resolve = |resolver: &mut Resolver| {
                resolver.evaluator.purity = Purity::Impure;
                let resolved = resolver.resolve(config, &served.schema.settings, &Path::default(), &scope);
                if resolver.problems.is_empty() {
                    Ok(resolved)
                } else {
                    Err(Error::Rejected(resolver.problems.clone()))
                }
            };
            evaluate(&[config], |trial| _ = resolve(trial), || resolve(&mut Resolver::default())).await??
        };
        self.run.credentials.lock().extend(resolved.secrets);
        let desired = Desired {
            id,
            type_name: binding.type_name.name(),
            config: &resolved.value,
            ignored: &[],
            upcoming: &[],
        };
        self.unless_refused(served.backend.open(served.call(caller), desired)).await
    }
}
