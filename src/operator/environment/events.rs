//! Sending events.

use k8s_openapi::api::events::v1::Event;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::api::{ObjectMeta, PostParams};
use kube::{Api, Client, Resource, ResourceExt};

use crate::api::EnvironmentObject;
use crate::k8s::describe;
use crate::model::ambient;
use crate::status::events::Notice;
use crate::value::text::shortened;

const LONGEST_NOTE: usize = 1024;

/// An event that can't be sent is only logged: the status has the same news.
pub async fn send(client: &Client, object: &EnvironmentObject, Notice { reason, action, note }: Notice) {
    let note = shortened(&note, LONGEST_NOTE).into_owned();
    let is_warning = reason.is_a_warning();
    let reason = format!("{reason:?}");
    tracing::info!(reason, "{note}");
    let event = Event {
        metadata: ObjectMeta {
            name: Some(format!("{}.{:012x}", object.name_any(), rand::random::<u64>() >> 16)),
            ..ObjectMeta::default()
        },
        type_: Some(if is_warning { "Warning" } else { "Normal" }.to_owned()),
        reason: Some(reason),
        action: Some(action.to_owned()),
        note: Some(note),
        regarding: Some(object.object_ref(&())),
        event_time: Some(MicroTime(ambient::now())),
        reporting_controller: Some("joomiz.io/operator".to_owned()),
        reporting_instance: Some("joomiz".to_owned()),
        ..Event::default()
    };
    let api = Api::<Event>::namespaced(client.clone(), &object.namespace().unwrap_or_default());
    if let Err(error) = api.create(&PostParams::default(), &event).await {
        tracing::warn!("an event could not be sent: {}", describe(&error));
    }
}
