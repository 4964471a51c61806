//! One Environment as a request sees it.

use maud::{Markup, html};

use super::parts::{Tone, notice};
use super::place::Place;
use crate::value::text::printable;
use crate::web::rights::{Permission, Right};
use crate::web::row::Row;
use crate::web::site::{Found, Site};

pub struct Subject<'a> {
    pub site: &'a Site,
    pub row: &'a Row,
    pub stale: Option<String>,
    pub place: &'a Place,
    /// The pin of what the browser shows.
    pub shown: Option<&'a str>,
}

impl Subject<'_> {
    pub async fn may(&self, rights: &[Right]) -> Permission {
        self.site.may(&self.row.id, rights).await
    }

    fn wants_real_text(&self) -> bool {
        self.place.get("real") == "yes"
    }

    pub async fn found(&self) -> Option<Found> {
        self.site.found(self.row, self.wants_real_text()).await
    }

    /// The switch for real text, if the status hides anything.
    pub async fn real_text_switch(&self) -> Markup {
        let may_read = self.may(&[Right::ReadSecrets]).await;
        html! {
            @if self.row.object.status.plan.as_ref().is_some_and(|it| it.secret_name.is_some()) {
                span #real.switch {
                    @match may_read {
                        Err(why) => { button disabled { "Show real text" } span.why { (printable(&why)) } },
                        Ok(()) if self.wants_real_text() => a.button href=(self.place.with("real", None)) { "Hide real text" },
                        Ok(()) => a.button href=(self.place.with("real", ["yes"])) { "Show real text" },
                    }
                }
            }
        }
    }
}

/// Says so if a part is cut, and the rest can't be had.
pub fn lack(found: &Found, is_cut: bool) -> Markup {
    html! {
        @if is_cut {
            (notice(Tone::Warning, html! {
                strong { "This is cut, so it doesn't show everything. " }
                "The rest is in a Secret. " (printable(found.lack.as_deref().unwrap_or_default()))
            }))
        }
    }
}
