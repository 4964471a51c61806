//! The annotations that put resources on hold.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{EnvironmentObject, HOLD, HOLD_NOTES};
use crate::model::{EVERYTHING, ResourceId};
use crate::value::text::{printable, shortened};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HoldNote {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
}

/// Each id in the hold annotation, with its note.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Holds(pub BTreeMap<String, HoldNote>);

impl Holds {
    /// Notes that can't be read are left out, so their holds never run out.
    pub fn of(object: &EnvironmentObject) -> Self {
        let notes = object.annotation(HOLD_NOTES).and_then(|text| serde_json::from_str(text).ok());
        let mut notes: BTreeMap<String, HoldNote> = notes.unwrap_or_default();
        let with_note = |id: String| {
            let note = notes.remove(&id).unwrap_or_default();
            (id, note)
        };
        Self(held_ids(object.annotation(HOLD)).into_iter().map(with_note).collect())
    }

    /// Those that are in force, and those that have run out.
    pub fn at(&self, now: Timestamp) -> (BTreeSet<String>, BTreeSet<String>) {
        self.0.keys().cloned().partition(|id| self.0[id].until.is_none_or(|until| now < until))
    }

    pub fn next_end(&self, now: Timestamp) -> Option<Timestamp> {
        self.0.values().filter_map(|note| note.until).filter(|until| now < *until).min()
    }

    /// A line for each hold that has a note.
    pub fn lines(&self, now: Timestamp) -> impl Iterator<Item = String> {
        self.0.iter().filter(|(_, note)| **note != HoldNote::default()).map(move |(id, note)| {
            let id = if id == EVERYTHING { "everything".to_owned() } else { printable(&shortened(id, 200)) };
            let state = match note.until {
                Some(until) if until <= now => format!("the hold on {id} ran out at {until}"),
                Some(until) => format!("{id} is on hold until {until}"),
                None => format!("{id} is on hold"),
            };
            let reason = note.reason.as_ref().map(|it| format!(": {}", printable(&shortened(it, 300))));
            state + &reason.unwrap_or_default()
        })
    }

    /// The annotations that say this. None removes one.
    pub fn annotations(&self) -> [(&'static str, Option<String>); 2] {
        let ids = Vec::from_iter(self.0.keys().map(String::as_str)).join(",");
        let notes: BTreeMap<_, _> = self.0.iter().filter(|(_, note)| **note != HoldNote::default()).collect();
        [
            (HOLD, Some(ids).filter(|it| !it.is_empty())),
            (HOLD_NOTES, serde_json::to_string(&notes).ok().filter(|_| !notes.is_empty())),
        ]
    }
}

/// The ids in a hold annotation.
pub fn held_ids(annotation: Option<&str>) -> BTreeSet<String> {
    // The key of an instance may have commas and spaces.
    let mut is_quoted = false;
    let mut before = ' ';
    let separates = |c: char| {
        is_quoted = if is_quoted { c != '"' || before == '\\' } else { c == '"' && before == '[' };
        before = if before == '\\' { ' ' } else { c };
        !is_quoted && (c == ',' || c.is_whitespace())
    };
    let ids = annotation.unwrap_or_default().split(separates).filter(|id| !id.is_empty());
    ids.map(|id| id.parse::<ResourceId>().map_or_else(|_| id.to_owned(), |id| id.to_string())).collect()
}
