//! An entry of `status.uses`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::EnvironmentId;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Link {
    /// The other Environment's namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// Reading; Waiting, if nothing has been read yet; NotShared; or Leaving, until a file that no longer names it is applied.
    pub state: LinkState,
    /// The outputs that are used. Left out if that is all of them, or too many to list.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub outputs: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum LinkState {
    Reading,
    Waiting,
    NotShared,
    Leaving,
}

impl Link {
    pub fn id(&self) -> EnvironmentId {
        EnvironmentId::new(&self.namespace, &self.name)
    }
}
