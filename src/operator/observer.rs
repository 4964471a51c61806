//! Following the states that an Environment observes.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tokio::time::Instant;

use super::inputs::Error;
use super::sources::Labels;
use super::states::StateCache;
use crate::api::status::Baseline;
use crate::config::{File, Inputs};
use crate::engine::{Context, ObservedEstate};
use crate::model::ResourceId;
use crate::plan::Observation;
use crate::record::Record;

/// Terraform writes its state just after its last change.
const TIME_TO_WRITE: Duration = Duration::from_secs(2);
/// Terraform may be in a long apply, and keep writing.
const MOST_READS: usize = 3;

pub struct Observer {
    pub states: StateCache,
    /// Each with the findings that were last reported.
    estates: BTreeMap<ResourceId, (ObservedEstate, BTreeSet<u64>)>,
}

impl Observer {
    pub fn new(states: StateCache) -> Self {
        Self { states, estates: BTreeMap::new() }
    }

    /// `shown` is the baseline in the status, which may be an earlier operator's.
    pub fn follow(&mut self, file: &File, inputs: &Inputs, record: &Record, shown: &[Baseline]) {
        // A file with errors may just have lost an entry.
        self.estates.retain(|id, _| file.estates.contains_key(id) || !file.errors.is_empty());
        for (id, written) in &file.estates {
            let (estate, _) = self.estates.entry(id.clone()).or_insert_with(|| {
                let filled = shown
                    .iter()
                    .map(|it| (ResourceId::verbatim(&it.id), it.settings.iter().cloned().collect()));
                (ObservedEstate::new(id.clone(), written.clone(), filled.collect()), BTreeSet::new())
            });
            estate.follow(file, inputs, record);
        }
    }

    pub fn is_idle(&self) -> bool {
        self.estates.is_empty()
    }

    pub async fn observe(&mut self, context: &Context, labels: &Labels) -> Result<Observation, Error> {
        let Self { states, estates } = self;
        states.keep_only(|location| estates.values().any(|(it, _)| it.location() == location));
        let mut all = Observation::default();
        for (estate, reported) in estates.values_mut() {
            let location = &estate.location().clone();
            let mut state = states.get(location, labels, Some(Instant::now())).await?;
            let mut observation = estate.observe(context, &state).await?;
            // What is new may be Terraform's own work, so the state gets another look before that is reported.
            for _ in 1..MOST_READS {
                if observation.findings().is_subset(reported)
                    || context.caller.pause(TIME_TO_WRITE).await.is_err()
                {
                    break;
                }
                states.invalidate();
                state = states.get(location, labels, Some(Instant::now())).await?;
                if estate.has_seen(&state) {
                    break;
                }
                observation = estate.observe(context, &state).await?;
            }
            *reported = observation.findings();
            all.extend(observation);
        }
        Ok(all)
    }
}
