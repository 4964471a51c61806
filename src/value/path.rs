//! Paths into values, written as `a.b[0]["c.d"]`.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::text::{is_name, is_name_char, quoted};
use crate::allowance::checkpoint;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(untagged)]
pub enum PathStep {
    Index(usize),
    /// Shared, since the path of each leaf repeats all keys above it.
    Key(Arc<str>),
}

impl From<&str> for PathStep {
    fn from(key: &str) -> Self {
        Self::Key(key.into())
    }
}

impl From<usize> for PathStep {
    fn from(index: usize) -> Self {
        Self::Index(index)
    }
}

/// Its keys can be marked as real text, which makes no difference to comparisons or the stored form.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Path {
    steps: Box<[PathStep]>,
    /// A bit for each step whose key is real text. The last bit stands for all steps from there on.
    #[serde(skip)]
    real_keys: u64,
}

fn bit_of(step_index: usize) -> u64 {
    1 << step_index.min(63)
}

impl Path {
    pub fn of<const N: usize>(keys: [&str; N]) -> Self {
        keys.into_iter().map(PathStep::from).collect()
    }

    pub fn child(&self, step: impl Into<PathStep>) -> Self {
        self.join(&[step.into()])
    }

    pub fn join(&self, rest: &[PathStep]) -> Self {
        Self { steps: [self, rest].concat().into(), real_keys: self.real_keys }
    }

    /// Marks each key for which `is_real` holds as real text.
    pub(super) fn with_real_keys(mut self, is_real: impl Fn(&str) -> bool) -> Self {
        for (index, step) in self.steps.iter().enumerate() {
            if matches!(step, PathStep::Key(key) if is_real(key)) {
                self.real_keys |= bit_of(index);
            }
        }
        self
    }

    /// The step at this place, if it is a key.
    pub fn key(&self, place: usize) -> Option<&str> {
        if let PathStep::Key(key) = self.get(place)? { Some(key) } else { None }
    }

    pub fn is_real_key(&self, step_index: usize) -> bool {
        self.real_keys & bit_of(step_index) != 0
    }

    pub fn is_within_any(&self, others: &[Self]) -> bool {
        others.iter().any(|other| self.starts_with(other))
    }

    /// Whether one of the two paths leads into the other.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.starts_with(other) || other.starts_with(self)
    }
}

impl Deref for Path {
    type Target = [PathStep];

    fn deref(&self) -> &[PathStep] {
        &self.steps
    }
}

impl FromIterator<PathStep> for Path {
    fn from_iter<I: IntoIterator<Item = PathStep>>(steps: I) -> Self {
        Self { steps: steps.into_iter().collect(), real_keys: 0 }
    }
}

impl PartialEq for Path {
    fn eq(&self, other: &Self) -> bool {
        self.steps == other.steps
    }
}

impl Eq for Path {}

impl PartialOrd for Path {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Path {
    fn cmp(&self, other: &Self) -> Ordering {
        self.steps.cmp(&other.steps)
    }
}

impl Hash for Path {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.steps.hash(state);
    }
}

impl fmt::Debug for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Path").field(&self.steps).finish()
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        checkpoint();
        self.iter().enumerate().try_for_each(|(n, step)| match step {
            PathStep::Index(index) => write!(f, "[{index}]"),
            PathStep::Key(key) if !is_name(key) => write!(f, "[{}]", quoted(key)),
            PathStep::Key(key) if n == 0 => f.write_str(key),
            PathStep::Key(key) => write!(f, ".{key}"),
        })
    }
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error(r#"a path is names joined by dots, with [0] for an item and ["a.b"] for any other key"#)]
pub struct InvalidPath;

impl Path {
    /// Reads a path from the start of `text`, and returns what follows it.
    pub fn parse_prefix(text: &str) -> Result<(Self, &str), InvalidPath> {
        let (first, mut rest) = bracketed(text).unwrap_or_else(|| name(text))?;
        let mut steps = vec![first];
        while let Some(next) = rest.strip_prefix('.').map(name).or_else(|| bracketed(rest)) {
            let (step, after) = next?;
            steps.push(step);
            rest = after;
        }
        Ok((Self::from_iter(steps), rest))
    }
}

type Parsed<'a> = Result<(PathStep, &'a str), InvalidPath>;

fn name(text: &str) -> Parsed<'_> {
    match text.find(|c| !is_name_char(c)).unwrap_or(text.len()) {
        0 => Err(InvalidPath),
        end => Ok((text[..end].into(), &text[end..])),
    }
}

fn bracketed(text: &str) -> Option<Parsed<'_>> {
    let inside = text.strip_prefix('[')?;
    let mut json = serde_json::Deserializer::from_str(inside).into_iter::<PathStep>();
    let step = json.next().and_then(Result::ok);
    let rest = step.zip(inside.get(json.byte_offset()..).and_then(|r| r.strip_prefix(']')));
    Some(rest.ok_or(InvalidPath))
}

impl FromStr for Path {
    type Err = InvalidPath;

    fn from_str(text: &str) -> Result<Self, InvalidPath> {
        match Self::parse_prefix(text)? {
            (path, "") => Ok(path),
            _ => Err(InvalidPath),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_read_back_as_written() {
        for text in ["a", "a-b.c_d[10].e", r#"tags["a.b"]"#, r#"["x]\"y"][0]"#] {
            assert_eq!(text.parse::<Path>().unwrap().to_string(), text);
        }
    }

    #[test]
    fn malformed_paths_are_refused() {
        for text in ["", "a.", "a..b", "a[", "a[-1]", "a[b]", "a b", r#"a["b"#] {
            assert_eq!(text.parse::<Path>(), Err(InvalidPath), "{text}");
        }
    }
}
