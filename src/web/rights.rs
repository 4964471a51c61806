//! What the user may do, so that the page can say why a button is off. The API server decides all the same.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec,
};
use kube::Api;
use kube::api::PostParams;
use parking_lot::Mutex;

use crate::client::Remote;
use crate::k8s::describe;

const REMEMBERED: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Right {
    Edit,
    Approve,
    ReadSecrets,
    Preview,
}

/// The error says why not.
pub type Permission = Result<(), String>;

impl Right {
    /// The verb, the group and the resource.
    fn attributes(self) -> [&'static str; 3] {
        match self {
            Self::Edit => ["patch", "joomiz.io", "environments"],
            Self::Approve => ["approve", "joomiz.io", "environments"],
            Self::ReadSecrets => ["get", "", "secrets"],
            Self::Preview => ["create", "joomiz.io", "previews"],
        }
    }

    fn refusal(self) -> &'static str {
        match self {
            Self::Edit => "You may not edit this Environment. The role joomiz-edit has that right.",
            Self::Approve => "You may not approve here. The role joomiz-approver has that right.",
            Self::ReadSecrets => "You may not read this namespace's Secrets.",
            Self::Preview => "You may not make Previews here. The role joomiz-edit has that right.",
        }
    }
}

/// The right, the namespace, and the Environment or none for all of them.
type Question = (Right, String, Option<String>);

#[derive(Default)]
pub struct Rights(Mutex<HashMap<Question, (Instant, bool)>>);

impl Rights {
    pub async fn check(&self, remote: &Remote, environment: &str, right: Right) -> Permission {
        let may_be_named = matches!(right, Right::Edit | Right::Approve);
        let has_it = async {
            // Most roles are for a whole namespace, and then one answer does for all of it.
            Ok(self.ask(remote, right, None).await?
                || may_be_named && self.ask(remote, right, Some(environment)).await?)
        };
        match has_it.await {
            Ok(true) => Ok(()),
            Ok(false) => Err(right.refusal().to_owned()),
            Err(error) => Err(format!("The API server doesn't say whether you may: {}", describe(&error))),
        }
    }

    async fn ask(&self, remote: &Remote, right: Right, name: Option<&str>) -> Result<bool, kube::Error> {
        let question = (right, remote.namespace.clone(), name.map(str::to_owned));
        if let Some((_, answer)) = self.0.lock().get(&question).filter(|(at, _)| at.elapsed() < REMEMBERED) {
            return Ok(*answer);
        }
        let [verb, group, resource] = right.attributes().map(|it| Some(it.to_owned()));
        let attributes = ResourceAttributes {
            verb,
            group,
            resource,
            namespace: Some(remote.namespace.clone()),
            name: question.2.clone(),
            ..Default::default()
        };
        let spec =
            SelfSubjectAccessReviewSpec { resource_attributes: Some(attributes), ..Default::default() };
        let review = SelfSubjectAccessReview { spec, ..Default::default() };
        let answer = Api::all(remote.client())
            .create(&PostParams::default(), &review)
            .await?
            .status
            .is_some_and(|it| it.allowed);
        self.0.lock().insert(question, (Instant::now(), answer));
        Ok(answer)
    }
}
