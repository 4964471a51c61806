//! Leaving the settings that hold a reference out of a comparison, and nothing else.

use crate::value::{Difference, Path, PathStep, Shape, Value, differences};

/// The settings of one resource that are not compared.
#[derive(Clone, Copy)]
pub struct Uncompared<'a> {
    /// Within a set, an index is the element's place in `config`.
    pub paths: &'a [Path],
    pub config: &'a Value,
    pub shape: &'a Shape,
}

impl Uncompared<'_> {
    /// Those of `all` that lie in other settings.
    pub fn filter(self, all: Vec<Difference>) -> Vec<Difference> {
        if self.paths.is_empty() {
            return all;
        }
        let groups = all.chunk_by(|a, b| a.in_set && b.in_set && a.path == b.path);
        let compared = groups.flat_map(|group| match group {
            [first, ..] if first.path.is_within_any(self.paths) => Vec::new(),
            [first, ..] if first.in_set => self.of_set(&first.path, group),
            [lone] if self.explains(&lone.path, &lone.before, &lone.after) => Vec::new(),
            _ => group.to_vec(),
        });
        compared.collect()
    }

    /// An element that has left and one that has joined are the same, if only its references tell them apart.
    fn of_set(self, set: &Path, group: &[Difference]) -> Vec<Difference> {
        let (mut left, mut joined): (Vec<_>, Vec<_>) =
            group.iter().cloned().partition(|it| it.after.is_null());
        for index in 0..self.config.get(set).unwrap_or_default().items().len() {
            let element = set.child(index);
            if !self.paths.iter().any(|path| path.starts_with(&element)) {
                continue;
            }
            let partner = |old: &Difference| {
                joined.iter().position(|new| self.explains(&element, &old.before, &new.after))
            };
            if let Some((old, new)) = left.iter().enumerate().find_map(|(at, old)| Some((at, partner(old)?)))
            {
                left.remove(old);
                joined.remove(new);
            } else if self.paths.contains(&element) {
                let written = self.config.get(&element).unwrap_or_default().reveal_json();
                left.retain(|it| it.before.reveal_json() != written);
                joined.retain(|it| it.after.reveal_json() != written);
            }
        }
        [left, joined].concat()
    }

    /// Whether two values at `place` differ only in references, and one of them has what those came to.
    fn explains(self, place: &Path, before: &Value, after: &Value) -> bool {
        let within = |path: &Path| Some(path.strip_prefix(&place[..])?.iter().cloned().collect());
        let paths: Vec<Path> = self.paths.iter().filter_map(within).collect();
        if paths.is_empty() {
            return false;
        }
        let config = self.config.get(place).unwrap_or_default();
        let shape = self.shape.at(place);
        let is_the_written_one = |side: &Value| {
            let others = differences(config.reveal(), side.reveal(), shape);
            !others.iter().any(|it| !it.before.is_null() && it.path.is_within_any(&paths))
        };
        let inner = Uncompared { paths: &paths, config: &config, shape };
        let is_whole = |it: &Difference| it.path.is_empty() && !it.in_set;
        let found = differences(before.reveal(), after.reveal(), shape);
        let is_only_in_references = match &found[..] {
            [lone] if is_whole(lone) => paths.iter().any(|path| path.is_empty()),
            _ => inner.filter(found).is_empty(),
        };
        is_only_in_references && (is_the_written_one(before) || is_the_written_one(after))
    }

    /// The paths at which a value stays as recorded when `drift` is accepted, since none was reported there.
    pub fn unreported(self, drift: &[Difference]) -> Vec<Path> {
        let outside_sets = |path: &Path| -> Path {
            let is_into_set = |at: &usize| {
                matches!(path[*at], PathStep::Index(_))
                    && matches!(self.shape.at(&path[..*at]), Shape::Set(_))
            };
            path[..(0..path.len()).find(is_into_set).unwrap_or(path.len())].iter().cloned().collect()
        };
        let all = self.paths.iter().map(outside_sets);
        all.filter(|path| !drift.iter().any(|it| it.path.overlaps(path))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::value;

    /// How many differences are left between a group's rules as written and `real`.
    fn compared(real: Value) -> usize {
        let set = |item| Shape::Set(Box::new(item));
        let shape = set(Shape::object([("groups", set(Shape::Text))]));
        let config = value!([{"port": 443, "groups": ["sg-1", "sg-fixed"]}, {"port": 80, "cidr": "a"}]);
        let paths = ["[0].groups[0]".parse().unwrap()];
        Uncompared { paths: &paths, config: &config, shape: &shape }
            .filter(differences(&config, &real, &shape))
            .len()
    }

    #[test]
    fn a_reference_in_a_set_hides_only_itself() {
        let web = serde_json::json!({"port": 80, "cidr": "a"});
        assert_eq!(compared(value!([web, {"port": 443, "groups": ["sg-fixed", "sg-2"]}])), 0);
        assert_eq!(compared(value!([web, {"port": 443, "groups": ["sg-fixed"]}])), 0);
        assert_eq!(compared(value!([web, {"port": 443, "groups": ["sg-1", "sg-fixed"]}, {"port": 22}])), 1);
        assert_eq!(compared(value!([web, {"port": 22, "groups": ["sg-1", "sg-fixed"]}])), 2);
        assert_eq!(compared(value!([web, {"port": 443, "groups": ["sg-1", "sg-other"]}])), 2);
        assert_eq!(compared(value!([web, {"port": 443, "groups": ["sg-1", "sg-fixed", "sg-3"]}])), 2);
        assert_eq!(compared(value!([web])), 1);
    }
}
