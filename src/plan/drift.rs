//! Drift: how reality differs from the record, and what an entry becomes when it takes reality over.

use std::collections::BTreeMap;

use super::Uncompared;
use crate::model::{Authors, Object, ResourceId, TypeName, TypeSchema, digest};
use crate::record::{Entry, Intent, Record, Soundness};
use crate::value::{Difference, Line, Marks, Path, PathStep, Revealed, Shape, Value, differences, lines};

/// What a refresh learned about one recorded resource.
#[derive(Clone, Debug)]
pub enum Reading {
    Present { object: Object, authors: Authors },
    Absent,
    Unchecked(String),
}

impl Reading {
    pub fn object(&self) -> Option<&Object> {
        match self {
            Self::Present { object, .. } => Some(object),
            _ => None,
        }
    }
}

/// The recorded and the observed resources that are changed, absent or unchecked.
#[derive(Debug, Default)]
pub struct Drift(pub BTreeMap<ResourceId, Drifted>);

#[derive(Debug)]
pub struct Drifted {
    pub type_name: TypeName,
    pub state: DriftState,
}

#[derive(Debug)]
pub enum DriftState {
    /// `lines` are the same `settings` as people are shown them. Real text is marked in both.
    Changed {
        settings: Vec<Difference>,
        lines: Vec<Line>,
        authors: Authors,
    },
    Absent,
    Unchecked(String),
}

impl Drift {
    /// The recorded resources that are changed or absent.
    pub fn differing(&self) -> impl Iterator<Item = (&ResourceId, &Drifted)> {
        self.0.iter().filter(|(id, it)| !matches!(it.state, DriftState::Unchecked(_)) && !id.is_observed())
    }

    pub fn unchecked(&self) -> impl Iterator<Item = (&ResourceId, &TypeName, &str)> {
        self.0.iter().filter_map(|(id, it)| match &it.state {
            DriftState::Unchecked(reason) => Some((id, &it.type_name, reason.as_str())),
            _ => None,
        })
    }

    /// What a refresh-only approval stands for, or None if nothing differs. It covers sensitive values
    /// without a key, so it must be sealed before anyone sees it.
    pub fn digest(&self, record: &Record) -> Option<String> {
        let content = self.differing().map(|(id, drifted)| {
            let settings =
                if let DriftState::Changed { settings, .. } = &drifted.state { &settings[..] } else { &[] };
            let settings: Vec<_> =
                settings.iter().map(|it| (&it.path, Revealed(&it.before), Revealed(&it.after))).collect();
            (id, record.resources.get(id).map(|entry| &entry.key), settings)
        });
        let content: Vec<_> = content.collect();
        if content.is_empty() { None } else { Some(digest(&content)) }
    }

    pub fn absent(&self) -> impl Iterator<Item = &ResourceId> {
        self.differing().filter(|(_, it)| matches!(it.state, DriftState::Absent)).map(|(id, _)| id)
    }
}

impl DriftState {
    /// None if the resource is as recorded.
    pub fn of(entry: &Entry, reading: &Reading, schema: &TypeSchema, uncompared: &[Path]) -> Option<Self> {
        let (real, authors) = match reading {
            Reading::Present { .. } | Reading::Absent if entry.replaced_by.is_some() => return None,
            Reading::Absent if entry.soundness == Soundness::Gone => return None,
            Reading::Present { object, authors } => (&object.settings, authors),
            Reading::Absent => return Some(Self::Absent),
            Reading::Unchecked(reason) => return Some(Self::Unchecked(reason.clone())),
        };
        let mut settings = differences(&entry.object.settings, real, &schema.settings);
        if let Some(watched) = &schema.drifts_in {
            settings.retain(|it| watched.iter().any(|path| path.overlaps(&it.path)));
        }
        settings.retain(|it| !it.path.is_within_any(entry.intended.ignored()));
        let shape = &schema.settings;
        let settings =
            Uncompared { paths: uncompared, config: &entry.intended.config, shape }.filter(settings);
        if settings.is_empty() {
            return None;
        }
        let real_texts = entry.real_texts(real, &Value::Null);
        let lines = lines(&settings, &entry.object.settings, real, shape);
        Some(Self::Changed {
            lines: lines.into_iter().map(|it| real_texts.mark_line(it)).collect(),
            settings: settings.into_iter().map(|it| real_texts.mark_difference(it)).collect(),
            authors: authors.clone(),
        })
    }
}

/// The new entry for a resource whose file and reality agree, or None if the record has it already.
///
/// A real setting is taken over only if the file has changed it, or sets it with nothing `uncompared`.
/// Drift in any other setting is still reported.
pub fn synced(entry: &Entry, intended: Intent, real: &Object, uncompared: &[Path]) -> Option<Entry> {
    let intended = Intent { config: entry.effective(&intended.config, intended.ignored()), ..intended };
    let recorded = &entry.object.settings;
    let is_as_applied = intended == entry.intended && entry.soundness == Soundness::Whole;
    if is_as_applied && *recorded == real.settings {
        return None;
    }
    let is_taken_over = |key: &str| {
        let written = intended.config.field(key);
        let file_has_changed = written != entry.intended.config.field(key);
        let is_under_key = |path: &Path| path.first() == Some(&PathStep::from(key));
        file_has_changed || !written.is_null() && !uncompared.iter().any(is_under_key)
    };
    let keys = recorded.entries().keys().chain(real.settings.entries().keys());
    let settings = Value::map(keys.filter_map(|key| {
        let source = if is_taken_over(key) { &real.settings } else { recorded };
        source.entries().get(key).map(|value| (key, value.clone()))
    }));
    // An ignored value may change all the time, and would turn each refresh into a write.
    let settings = settings.keeping(intended.ignored(), recorded);
    let settings = Marks::of([&intended.config]).put_on(settings.sensitive_if(recorded.is_sensitive()));
    if is_as_applied && settings == *recorded {
        return None;
    }
    Some(entry.followed_by(intended, Object { settings, ..real.clone() }, &real.settings).applied())
}

/// The entry with this `drift` taken into it. `real` is None if the object is absent.
pub fn accepted(
    entry: &Entry,
    real: Option<&Object>,
    drift: &[Difference],
    uncompared: &[Path],
    shape: &Shape,
) -> Entry {
    let Some(real) = real else { return Entry { soundness: Soundness::Gone, ..entry.clone() } };
    // Drift that was never reported is not accepted.
    let unreported =
        Uncompared { paths: uncompared, config: &entry.intended.config, shape }.unreported(drift);
    let settings = real.settings.clone().keeping(&unreported, &entry.object.settings);
    let mut accepted =
        entry.followed_by(entry.intended.clone(), Object { settings, ..real.clone() }, &real.settings);
    accepted.adopted.extend(drift.iter().map(|it| it.path.clone()));
    accepted
}
