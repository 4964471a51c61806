//! Plans that make the same change, to be approved together.

use maud::html;

use super::parts::{self, Tone, button, notice};
use super::place::{Place, Tab};
use super::{Pin, View, changes};
use crate::model::digest;
use crate::value::text::{count, printable};
use crate::web::site::Site;

/// Each that is approved is listed with its id.
const AT_ONCE: usize = 200;

pub async fn view(site: &Site, place: &Place, key: &str, shown: Option<&str>) -> View {
    let terms = place.terms("among");
    let all: Vec<_> = {
        let state = site.live.read();
        state
            .environments
            .values()
            .filter(|it| {
                it.row.group.as_deref() == Some(key) && it.row.is_found(place.get("namespace"), &terms)
            })
            .map(|it| it.row.clone())
            .collect()
    };
    let mut members = Vec::new();
    for row in all.iter().take(AT_ONCE) {
        let permission = site.may_approve(row).await;
        members.extend(row.waiting().map(|(plan, id)| (row, plan, id, permission)));
    }
    let pin = digest(&Vec::from_iter(members.iter().map(|(row, _, id, _)| (&row.id, id))));
    let has_changed = shown.is_some_and(|it| it != pin);
    let approvable = members.iter().filter(|(.., permission)| permission.is_ok());
    let approvable: Vec<_> = approvable.map(|(row, _, id, _)| format!("{}/{id}", row.id)).collect();
    let permission = match members.first() {
        _ if has_changed => Err("The plans have changed.".to_owned()),
        None => Err("No such plan waits.".to_owned()),
        Some((_, plan, ..)) if plan.destructive => {
            Err("These plans destroy resources, so each is approved on its own page.".to_owned())
        }
        Some((.., permission)) if approvable.is_empty() => permission.clone(),
        Some(_) => Ok(()),
    };
    let words = if permission.is_ok() {
        format!("Approve {}", count(approvable.len(), "plan"))
    } else {
        "Approve".to_owned()
    };
    let title = format!("The same plan in {}", count(all.len(), "Environment"));
    let body = html! {
        a.back href="/" { "← Fleet" }
        h1 #title data-pinned { (title) }
        div #news aria-live="polite" {
            @if has_changed {
                (notice(Tone::Warning, html! {
                    p { strong { "These plans have changed since you opened them," } " or some have been applied." }
                    a.button href=(place.with("page", None)) data-fresh { "Show those that wait now" }
                }))
            }
        }
        form #decision.card.decision data-next="/" {
            div.facts {
                p { "Each makes the change below. Sensitive values, real text and the Provisioner may differ among them." }
                @if all.len() > AT_ONCE { p.detail { "These are the first " (AT_ONCE) ". The rest follow once they are applied." } }
            }
            input type="hidden" name="action" value="approve-all";
            @if permission.is_ok() { input type="hidden" name="plans" value=(approvable.join(" ")); }
            div { (button("primary", &words, &permission)) }
        }
        div #plan data-pinned {
            @if let Some((_, plan, ..)) = members.first() { (changes::plan(plan, place, html! {})) }
            h2 { "The Environments" }
            ul.rows {
                @for (row, _, id, permission) in &members {
                    li {
                        div.main { a.name href=(Tab::Plan.of(&row.id)) { (parts::name(&row.id)) } }
                        div.middle.detail { (printable(permission.as_ref().err().or(row.object.status.waiting_for.as_ref()).map_or("", String::as_str))) }
                        div.badges { code { (id) } }
                    }
                }
            }
        }
    };
    View { title, body, pin: Pin::To(Some(pin)) }
}
