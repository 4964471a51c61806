//! Whether a change to a setting that the file leaves unset is an apply's work, or a person's.

use std::collections::BTreeSet;

use crate::value::{Shape, Value};

/// One such setting at the end of an apply.
pub struct Filling<'a> {
    pub recorded: &'a Value,
    /// Its real value before the apply.
    pub earlier: &'a Value,
    pub now: &'a Value,
    /// The apply has made the object, whose defaults may come late.
    pub is_new: bool,
    /// The texts, in lower case, of the changed resources that use the object.
    pub mentions: Option<&'a BTreeSet<String>>,
}

impl Filling<'_> {
    /// What to record, or None if the change is drift.
    pub fn settled(&self, shape: &Shape) -> Option<Value> {
        let Self { recorded, earlier, now, .. } = *self;
        let is_late_default = self.is_new && (recorded.is_empty() || recorded.reveal_text() == Some(""));
        let is_open = ![recorded, earlier, now].iter().any(|it| it.is_sensitive());
        match (recorded.reveal(), shape) {
            // Resources fill in texts, blocks and items. They don't flip a switch or change a number.
            (Value::Bool(_) | Value::Number(_), _) => None,
            _ if is_late_default => Some(now.clone()),
            (_, Shape::Set(_)) if is_open && recorded != now => Some(self.settled_set()),
            _ if earlier == recorded && self.has_only_known_news() => Some(now.clone()),
            _ => None,
        }
    }

    /// A block has no name to go by, so it counts if it has come or gone during the apply.
    fn settled_set(&self) -> Value {
        let [recorded, earlier, now] = [self.recorded, self.earlier, self.now].map(Value::items);
        let is_ours = |item: &Value| match item.reveal_text() {
            Some(text) => self.is_mentioned(text),
            None => earlier.contains(item) != now.contains(item),
        };
        let kept = recorded.iter().filter(|item| now.contains(item) || !is_ours(item));
        let new = now.iter().filter(|item| !recorded.contains(item) && is_ours(item));
        Value::List(kept.chain(new).cloned().collect())
    }

    /// Backends respell documents and blocks, so only plain texts tell where a value comes from.
    fn has_only_known_news(&self) -> bool {
        let old = self.recorded.texts();
        let parts = [self.now].into_iter().chain(self.now.items()).chain(self.now.entries().values());
        let mut plain =
            parts.filter_map(Value::reveal_text).filter(|it| !it.is_empty() && !it.starts_with(['{', '[']));
        plain.all(|text| old.contains(text) || self.is_mentioned(text))
    }

    fn is_mentioned(&self, text: &str) -> bool {
        self.mentions.is_some_and(|texts| texts.contains(&text.to_lowercase()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::value;

    #[test]
    fn only_what_a_resource_can_have_filled_in_is_recorded() {
        let set = Shape::Set(Box::new(Shape::Any));
        let mentions = BTreeSet::from(["ours".to_owned()]);
        // Each case has the recorded, the earlier and the present value.
        let cases = [
            (value!([null, null, "{}"]), &Shape::Text, Some(value!("{}"))),
            (value!(["a", "a", "Ours"]), &Shape::Text, Some(value!("Ours"))),
            (value!(["a", "a", "by hand"]), &Shape::Text, None),
            (value!([[], [], ["by hand"]]), &Shape::Any, None),
            (value!(["{}", "[]", "[]"]), &Shape::Text, None),
            (value!([false, false, true]), &Shape::Bool, None),
            (value!([[80], [80, 22], [22, 81]]), &set, Some(value!([81]))),
            (value!([[], ["ours"], ["ours", "by hand"]]), &set, Some(value!(["ours"]))),
            (value!([["ours", "a"], [], []]), &set, Some(value!(["a"]))),
        ];
        for (sides, shape, expected) in cases {
            let [recorded, earlier, now] = sides.items() else { unreachable!() };
            let filling = Filling { recorded, earlier, now, is_new: false, mentions: Some(&mentions) };
            assert_eq!(filling.settled(shape), expected, "{sides:?}");
        }
    }
}
