use std::collections::BTreeMap;
use std::sync::Arc;

use kube::core::{Selector, SelectorExt};

use crate::provisioner::{Directory, Offer, Provisioner};

/// Every Provisioner, with the namespaces that it admits. One with a faulty selector admits none.
#[derive(Clone, Default)]
pub struct Registry(pub Vec<(Arc<Provisioner>, Option<Selector>)>);

impl Registry {
    pub fn directory(&self, labels: &BTreeMap<String, String>, preferred: &[String]) -> Directory {
        let offer = |(provisioner, selector): &(Arc<Provisioner>, Option<Selector>)| Offer {
            admits: selector.as_ref().is_some_and(|selector| selector.matches(labels)),
            preferred: preferred.contains(&provisioner.name),
            provisioner: provisioner.clone(),
        };
        Directory(self.0.iter().map(offer).collect())
    }
}
