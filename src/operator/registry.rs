//! The Provisioners, AllowedSources and ApplyPolicies that are in force.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use globset::{Glob, GlobSet};
use kube::core::{Selector, SelectorExt};

use crate::approval::Policies;
use crate::backends::BuiltIn;
use crate::model::{BUILT_IN, SourceGlobs, TypeName};
use crate::provisioner::{Budget, Directory, Limits, Offer, ProviderVersion, Provisioner};
use crate::source::Trust;

#[derive(Clone)]
pub struct Registry {
    /// Each with the namespaces that it admits. One with a faulty selector admits none.
    pub provisioners: Vec<(Arc<Provisioner>, Option<Selector>)>,
    /// In the order of their names. It is another `Arc` after any change.
    pub sources: Arc<Vec<AllowedSource>>,
    /// It is another `Arc` after any change, and after the watch has listed them anew.
    pub policies: Arc<Policies>,
    built_in: Arc<Provisioner>,
}

pub struct AllowedSource {
    pub selector: Selector,
    pub urls: Arc<SourceGlobs>,
    pub trust: Trust,
    pub interval: Duration,
    pub provisioners: Vec<String>,
}

/// The login and the interval for a source, if one of the `rules` lets a namespace with these labels use it.
pub fn access(
    rules: &[AllowedSource],
    labels: &BTreeMap<String, String>,
    source: &str,
) -> Option<(Trust, Duration)> {
    let allowing = || rules.iter().filter(|it| it.selector.matches(labels) && it.urls.allow(source));
    let trust = allowing().map(|it| &it.trust).find(|it| **it != Trust::default());
    Some((trust.cloned().unwrap_or_default(), allowing().map(|it| it.interval).min()?))
}

impl Registry {
    pub fn new(provisioners: Vec<(Arc<Provisioner>, Option<Selector>)>) -> Self {
        Self {
            provisioners,
            sources: Arc::default(),
            policies: Arc::default(),
            built_in: Arc::new(built_in()),
        }
    }

    pub fn directory(&self, labels: &BTreeMap<String, String>, preferred: &[String]) -> Directory {
        let granting: Vec<_> = self
            .sources
            .iter()
            .filter(|it| !it.provisioners.is_empty() && it.selector.matches(labels))
            .collect();
        let offer = |(provisioner, selector): &(Arc<Provisioner>, Option<Selector>)| Offer {
            admits: selector.as_ref().is_some_and(|selector| selector.matches(labels)),
            preferred: preferred.contains(&provisioner.name),
            grants: granting
                .iter()
                .filter(|it| it.provisioners.contains(&provisioner.name))
                .map(|it| it.urls.clone())
                .collect(),
            provisioner: provisioner.clone(),
        };
        let everywhere = (self.built_in.clone(), Some(Selector::default()));
        Directory(self.provisioners.iter().chain([&everywhere]).map(offer).collect())
    }
}

/// No Provisioner object can have its name.
fn built_in() -> Provisioner {
    let minute = Duration::from_secs(60);
    let limits = Limits {
        concurrency: 64,
        requests_per_second: 1_000_000,
        read_timeout: minute,
        apply_timeout: minute,
    };
    Provisioner {
        name: "(built in)".to_owned(),
        category: TypeName::OF_MODULES.to_owned(),
        provider: Some(ProviderVersion { source: BUILT_IN.to_owned(), version: None }),
        types: GlobSet::new(Glob::new("terraform_data")).unwrap_or_default(),
        data_types: GlobSet::empty(),
        stateless_types: GlobSet::empty(),
        allows_import: true,
        budget: Budget::new(limits, Box::new(|_, _, _| {})),
        credentials: Vec::new(),
        backend: Ok(Arc::new(BuiltIn)),
    }
}
