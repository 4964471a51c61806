//! Patterns over an object's address and the path of a setting, such as `aws_autoscaling_group.*.desired_capacity`.

use globset::{Glob, GlobMatcher};

use crate::model::ResourceId;
use crate::value::text::is_name_char;
use crate::value::{Path, PathStep};

const RULE: &str = "write a type, a name and a setting, such as aws_autoscaling_group.*.desired_capacity; * stands for any part of one of them";

/// It covers all that starts with it. Unless it starts with `module`, it holds in every module.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Pattern {
    pub text: String,
    #[serde(skip)]
    steps: Vec<Step>,
}

#[derive(Clone, Debug)]
enum Step {
    Name(GlobMatcher),
    /// `[0]` or `["a"]`. None for `[*]`.
    Key(Option<PathStep>),
}

/// A step of what is matched.
enum Part<'a> {
    Name(&'a str),
    /// Of an instance or of an item in a list. A pattern that leaves it out means all.
    Key(PathStep),
}

impl std::str::FromStr for Pattern {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, &'static str> {
        let mut steps = Vec::new();
        let dotted = format!(".{text}");
        let mut rest = dotted.as_str();
        while !rest.is_empty() {
            let step;
            (step, rest) = first_step(rest).filter(|_| text.len() <= 500).ok_or(RULE)?;
            steps.push(step);
        }
        if steps.len() < 2 { Err(RULE) } else { Ok(Self { text: text.to_owned(), steps }) }
    }
}

fn first_step(text: &str) -> Option<(Step, &str)> {
    if let Some(rest) = text.strip_prefix("[*]") {
        return Some((Step::Key(None), rest));
    }
    if let Some(inside) = text.strip_prefix('[') {
        let mut json = serde_json::Deserializer::from_str(inside).into_iter();
        let key = json.next()?.ok()?;
        return Some((Step::Key(Some(key)), inside[json.byte_offset()..].strip_prefix(']')?));
    }
    let text = text.strip_prefix('.')?;
    let is_part = |c: char| is_name_char(c) || c.is_alphanumeric() || c == '*';
    let (name, rest) = text.split_at(text.find(|c| !is_part(c)).unwrap_or(text.len()));
    Some((Step::Name(Glob::new(name).ok().filter(|_| !name.is_empty())?.compile_matcher()), rest))
}

impl Step {
    fn matches(&self, part: &Part<'_>) -> bool {
        match (self, part) {
            (Self::Name(glob), Part::Name(name)) => glob.is_match(name),
            (Self::Key(key), Part::Key(other)) => key.as_ref().is_none_or(|key| key == other),
            (Self::Key(Some(PathStep::Key(key))), Part::Name(name)) => **key == **name,
            _ => false,
        }
    }
}

impl Pattern {
    /// With the empty path: whether it covers the object as a whole.
    pub fn covers(&self, address: &ResourceId, path: &Path) -> bool {
        self.left_after(address, path) == Some(0)
    }

    /// Whether it covers the object, or could cover a setting of it.
    pub fn is_about(&self, address: &ResourceId) -> bool {
        self.left_after(address, &Path::default()).is_some()
    }

    /// How many of its steps are left when the path has ended. None if one doesn't match.
    fn left_after(&self, address: &ResourceId, path: &Path) -> Option<usize> {
        let skipped = if self.text.starts_with("module.") { 0 } else { address.steps().count() - 1 };
        let of_address = address.steps().skip(skipped).flat_map(|step| {
            let (names, key) = step.split_once('[').unwrap_or((step, ""));
            let key = key.strip_suffix(']').and_then(|key| serde_json::from_str(key).ok());
            names.split('.').map(Part::Name).chain(key.map(Part::Key))
        });
        let of_path = path.iter().map(|step| match step {
            PathStep::Key(key) => Part::Name(key),
            index => Part::Key(index.clone()),
        });
        let mut steps = &self.steps[..];
        for part in of_address.chain(of_path) {
            match (steps.split_first(), &part) {
                (Some((step, rest)), _) if step.matches(&part) => steps = rest,
                (None, _) | (Some((Step::Name(_), _)), Part::Key(_)) => {}
                _ => return None,
            }
        }
        Some(steps.len())
    }
}
