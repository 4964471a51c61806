//! The views. Each is a function from the cluster as last seen to HTML.
//!
//! A view with something to approve has a `pin` that stands for it. The script sends that back with each request. Once
//! it no longer fits, the view says so and has no id in its form, and the script leaves what is `data-pinned` as it is.

mod changes;
mod drift;
mod environment;
mod fleet;
mod frame;
mod graph;
mod group;
mod history;
mod parts;
mod place;
mod plan;
mod subject;

use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use self::place::{Place, Route, Tab};
use self::subject::Subject;
use super::live::Link;
use super::site::Site;
use crate::model::digest;

/// Times, rights and the history change with no event, so a view is made anew after this many seconds.
const LIFE_OF_A_VIEW: i64 = 10;

#[derive(Deserialize)]
pub struct Asked {
    /// The path and the query.
    url: String,
    pin: Option<String>,
    /// Of the page that the browser has.
    tag: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Page {
    title: String,
    html: String,
    pin: Option<String>,
    keeps_pinned: bool,
    tag: String,
}

struct View {
    title: String,
    body: Markup,
    pin: Pin,
}

enum Pin {
    /// What stands for what can be approved now, if anything can.
    To(Option<String>),
    /// The view has nothing that a reader could take for something else later.
    Loose,
}

/// None if the browser has it already.
pub async fn render(site: &Site, asked: &Asked) -> Option<Page> {
    let place = Place::parse(&asked.url);
    let (tag, subject, is_loading) = {
        let state = site.live.read();
        let seen =
            if let Route::Environment(id, _) = &place.route { state.environments.get(id) } else { None };
        let version = match (&place.route, seen) {
            (Route::Environment(_, Tab::Plan | Tab::Drift | Tab::History), Some(seen)) => {
                format!(
                    "{:?}",
                    (
                        &seen.row.object.metadata.resource_version,
                        &seen.stale,
                        &state.link,
                        state.lacks_an_operator
                    )
                )
            }
            _ => state.version.to_string(),
        };
        let tag = digest(&(&asked.url, version, jiff::Timestamp::now().as_second() / LIFE_OF_A_VIEW));
        (tag, seen.map(|it| (it.row.clone(), it.stale.clone())), state.link == Link::Loading)
    };
    if asked.tag.as_ref() == Some(&tag) {
        return None;
    }
    let shown = asked.pin.as_deref();
    let view = match (&place.route, subject) {
        _ if is_loading => message("Loading", "The Environments are being fetched."),
        (Route::Fleet, _) => fleet::view(&site.live.read(), &place),
        (Route::Group(key), _) => group::view(site, &place, key, shown).await,
        (Route::Environment(_, tab), Some((row, stale))) => {
            environment::view(&Subject { site, row: &row, stale, place: &place, shown }, *tab).await
        }
        (Route::Environment(id, _), None) => message(
            "No such Environment",
            &format!("There is no Environment {id} that this page can see. It may have been deleted."),
        ),
        (Route::Unknown, _) => message("No such page", "This address names no view."),
    };
    let (keeps_pinned, pin) = match view.pin {
        Pin::To(present) => (shown.is_some() && shown != present.as_deref(), asked.pin.clone().or(present)),
        Pin::Loose => (false, None),
    };
    Some(Page {
        html: frame::around(&site.live.read(), view.body).into_string(),
        title: format!("{} · Joomiz", view.title),
        pin,
        keeps_pinned,
        tag,
    })
}

fn message(title: &str, text: &str) -> View {
    let body = html! { section.empty { h1 { (title) } p { (text) } p { a href="/" { "Go to the fleet" } } } };
    View { title: title.to_owned(), body, pin: Pin::Loose }
}
