//! The part of a refresh that reads the observed states' objects.

use super::load::{Declared, Pass};
use super::{Error, Reconciler};
use crate::allowance;
use crate::engine::{Context, Interrupted};
use crate::operator::observer::Observer;
use crate::operator::states::StateCache;
use crate::plan::Observation;
use crate::record::Record;

impl Reconciler {
    pub(super) fn follow_estates(
        &mut self,
        Declared { file, inputs, controls, .. }: &Declared<'_>,
        record: &Record,
    ) {
        if file.estates.is_empty() && self.observer.is_none() {
            return;
        }
        let new = || Box::new(Observer::new(StateCache::new(&self.operator, &self.id.namespace, &self.wake)));
        let shown = self.reporter.status().drift.as_ref().map_or(&[][..], |it| &it.baseline);
        self.observer.get_or_insert_with(new).follow(file, inputs, record, shown);
        // A destroy must not wait for what it leaves alone.
        self.observer.take_if(|it| it.is_idle() || controls.deletion.destroys());
    }

    pub(super) async fn observe(&mut self, pass: &Pass<'_>, context: &Context) -> Result<Observation, Error> {
        let Some(observer) = &mut self.observer else { return Ok(Observation::default()) };
        let labels = self.inputs.labels().await?;
        let observation =
            self.reporter.while_reading(pass.deadline, observer.observe(context, &labels)).await?;
        // Reads that a stop has cut short would show as unchecked.
        if context.caller.stop.is_cancelled() {
            return Err(Interrupted::Stopped.into());
        }
        allowance::extend(observation.drift.len());
        Ok(observation)
    }
}
