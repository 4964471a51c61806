//! Which Provisioner serves an entry of a file, or why none does.

use futures::future::join_all;

use super::directory::{Directory, Offer, Purpose, Served};
use super::{Caller, Error};
use crate::model::{RequiredProvider, Requirement, TypeName};
use crate::value::text::{hint, mention};

/// Whether an entry of a file has a Provisioner already, by its name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Choice<'a> {
    Written(&'a str),
    Recorded(&'a str),
    Open,
}

pub enum Unserved {
    /// Somebody has to change the file, the Environment or a Provisioner.
    Invalid(String),
    /// A Provisioner that may serve the type can't be asked right now.
    Unavailable(Error),
}

/// What an entry needs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Need<'a> {
    pub type_name: &'a TypeName,
    pub purpose: Purpose,
    pub requirement: &'a Requirement,
}

impl Need<'_> {
    fn may_be_met_by(self, offer: &Offer) -> bool {
        let provisioner = &offer.provisioner;
        offer.is_open_to(self.requirement)
            && provisioner.may_offer(self.type_name, self.purpose)
            && provisioner.meets(self.requirement)
    }

    async fn ask(self, caller: &Caller, offer: &Offer) -> Result<Option<Served>, Error> {
        offer.provisioner.serve(caller, self.type_name, self.purpose).await
    }
}

impl Directory {
    pub async fn chosen(
        &self,
        caller: &Caller,
        need: Need<'_>,
        choice: Choice<'_>,
    ) -> Result<Served, Unserved> {
        let (Choice::Written(name) | Choice::Recorded(name)) = choice else {
            return self.serving(caller, need).await;
        };
        let candidates = || self.0.iter().filter(|offer| need.may_be_met_by(offer));
        if let Some(offer) = candidates().find(|offer| offer.provisioner.name == name)
            && let Some(served) = need.ask(caller, offer).await.map_err(Unserved::Unavailable)?
        {
            return Ok(served);
        }
        if choice == Choice::Recorded(name) {
            return self.serving(caller, need).await;
        }
        let named = self.0.iter().filter(|offer| offer.provisioner.name == name);
        if let Some(why) = need.requirement.provider.as_ref().and_then(|it| why_not(named, need, it, caller))
        {
            return Err(Unserved::Invalid(why));
        }
        let mut others = Vec::new();
        for offer in candidates() {
            if matches!(need.ask(caller, offer).await, Ok(Some(_))) {
                others.push(offer.provisioner.name.as_str());
            }
        }
        let namespace = &caller.environment.namespace;
        Err(Unserved::Invalid(format!(
            "no Provisioner {} offers {} to namespace {namespace}{}",
            mention(name),
            need.type_name,
            hint(name, others)
        )))
    }

    /// The one Provisioner that serves a type in a file.
    pub async fn serving(&self, caller: &Caller, need: Need<'_>) -> Result<Served, Unserved> {
        let is_of_a_module = need.requirement.provider.is_some();
        let has_the_category =
            |offer: &&Offer| is_of_a_module || offer.provisioner.category == need.type_name.category();
        let candidates = self.0.iter().filter(|offer| need.may_be_met_by(offer)).filter(has_the_category);
        let (preferred, others): (Vec<_>, Vec<_>) = candidates.partition(|offer| offer.preferred);
        for offers in [preferred, others] {
            let answers = join_all(offers.iter().map(|offer| need.ask(caller, offer))).await;
            let mut served: Vec<_> = answers.iter().flatten().flatten().collect();
            // Any process of a provider gives a function the same result.
            if served.len() > 1 && need.purpose != Purpose::Function {
                let names: Vec<_> = served.iter().map(|it| it.binding.provisioner.as_str()).collect();
                let key = if is_of_a_module { "`provisioners`" } else { "`provisioner`" };
                return Err(Unserved::Invalid(format!(
                    "several Provisioners serve {}: {}; name exactly one under {key} or in spec.provisioners",
                    need.type_name,
                    names.join(", ")
                )));
            }
            // One that can't be asked stops no other. Had it the type too, the choice would be an error anyway.
            if let Some(served) = served.pop() {
                return Ok(served.clone());
            }
            if let Some(Err(error)) = answers.iter().find(|answer| answer.is_err()) {
                return Err(Unserved::Unavailable(error.clone()));
            }
        }
        Err(Unserved::Invalid(match &need.requirement.provider {
            Some(required) => why_not(self.0.iter(), need, required, caller)
                .unwrap_or_else(|| format!("no Provisioner has the provider {}", required.source)),
            None => self.why_unserved(caller, need).await,
        }))
    }

    async fn why_unserved(&self, caller: &Caller, Need { type_name, purpose, .. }: Need<'_>) -> String {
        let is_closed = |offer: &&Offer| {
            !offer.admits
                && offer.provisioner.category == type_name.category()
                && offer.provisioner.may_offer(type_name, purpose)
        };
        let closed: Vec<_> =
            self.0.iter().filter(is_closed).map(|offer| offer.provisioner.name.as_str()).take(5).collect();
        let mut names = Vec::new();
        for Offer { provisioner, .. } in self.admitted() {
            names.extend(provisioner.offered(caller, purpose).await.unwrap_or_default());
        }
        names.sort();
        names.dedup();
        let namespace = &caller.environment.namespace;
        let mut message = format!(
            "no Provisioner offers the {} {} to namespace {namespace}",
            purpose.noun(),
            mention(type_name)
        );
        if purpose == Purpose::Data && closed.is_empty() {
            message += " (a terraform or kubernetes Provisioner has to list it in dataTypes)";
        }
        if !closed.is_empty() {
            message += &format!(" (the namespaceSelector of {} leaves it out)", closed.join(", "));
        }
        message + &hint(type_name, names.iter().map(String::as_str))
    }
}

/// What keeps the nearest of these from serving a module. None if none of them has its provider.
fn why_not<'a>(
    offers: impl Iterator<Item = &'a Offer>,
    Need { type_name, purpose, requirement }: Need<'_>,
    RequiredProvider { source, versions }: &RequiredProvider,
    caller: &Caller,
) -> Option<String> {
    let reasons = offers.filter_map(|offer| {
        let provisioner = &offer.provisioner;
        let own = provisioner.provider.as_ref().filter(|it| it.source == *source)?;
        let (name, what) = (&provisioner.name, format!("the {} {}", purpose.noun(), mention(type_name.name())));
        Some(if !offer.is_open_to(requirement) {
            let namespace = &caller.environment.namespace;
            (0, format!("no Provisioner offers the provider {source} to namespace {namespace} (the namespaceSelector of {name} leaves it out)"))
        } else if !provisioner.meets(requirement) {
            let version = own.version.as_ref().map(ToString::to_string).unwrap_or_default();
            (1, format!("the module needs {source} {versions}, but Provisioner {name} has {version}"))
        } else if !provisioner.may_offer(type_name, purpose) {
            let list = if purpose == Purpose::Resource { "types" } else { "dataTypes" };
            (2, format!("Provisioner {name} doesn't list {what} in its {list}"))
        } else {
            (3, format!("the provider {source} of Provisioner {name} doesn't have {what}"))
        })
    });
    reasons.max().map(|(_, why)| why)
}
