//! What stands around every view: who is looking at what, and any trouble with the cluster.

use maud::{Markup, html};

use super::parts::{Tone, notice};
use crate::value::text::printable;
use crate::web::live::{Link, State};

pub fn around(state: &State, body: Markup) -> Markup {
    html! {
        header.top {
            a.brand href="/" { img src="/assets/icon.svg" alt="" width="22" height="22"; "Joomiz" }
            @if !state.user.is_empty() {
                span.who {
                    (printable(&state.user)) " · "
                    @match &state.namespace { Some(name) => { "namespace " (name) }, None => "all namespaces" }
                }
            }
        }
        div #trouble role="alert" { (trouble(state)) }
        main #main tabindex="-1" { (body) }
    }
}

fn trouble(state: &State) -> Markup {
    let words = match &state.link {
        Link::Loading => return html! {},
        Link::Live if !state.lacks_an_operator => return html! {},
        Link::Live => html! {
            strong { "No operator is running" } " for some or all of these Environments, so they may be out of date, and an approval would wait. "
            "Look at its Pods: " code { "kubectl get pods -A -l app.kubernetes.io/name=joomiz" }
        },
        Link::LoginExpired => html! {
            strong { "Your login has expired." } " Log in again as you do for kubectl. This page reads your kubeconfig anew, and then goes on."
        },
        Link::Forbidden(why) => html! {
            strong { "You may not see Environments here." } " Ask for the role joomiz-view, or name your namespace: "
            code { "joomiz ui -n NAMESPACE" } p.detail { (printable(why)) }
        },
        Link::NotInstalled => html! {
            strong { "This cluster has no Joomiz." } " Install its Helm chart, or pick another cluster: " code { "joomiz ui --context NAME" }
        },
        Link::Lost(why) => html! {
            strong { "The connection to the cluster is lost." } " What you see may be out of date. Check your network or VPN; this page keeps trying."
            p.detail { (printable(why)) }
        },
    };
    notice(if state.link == Link::Live { Tone::Warning } else { Tone::Bad }, words)
}
