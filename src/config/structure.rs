//! JSON or YAML within a text.

use std::rc::Rc;

use super::parse::plain_value;
use super::yaml::{self, Content, Node};
use crate::value::Value;

pub struct Structure {
    /// A list or a map.
    pub value: Value,
    /// What the value doesn't tell: each null, and each bare scalar that another program may read otherwise, such as
    /// `0644`, `1.10` or `no`. Each comes with the keys and indexes that lead to it.
    pub spellings: Vec<(Vec<Rc<str>>, String)>,
}

impl Structure {
    /// None if the text has faults.
    pub fn of(text: &str) -> Option<Self> {
        let (root, errors) = yaml::read(text).ok()?;
        let mut structure = Self { value: plain_value(&root), spellings: Vec::new() };
        structure.add_spellings(&root, &mut Vec::new());
        Some(structure).filter(|it| errors.is_empty() && matches!(it.value, Value::List(_) | Value::Map(_)))
    }

    fn add_spellings(&mut self, node: &Node, place: &mut Vec<Rc<str>>) {
        let children: Vec<_> = match &node.content {
            Content::Scalar { text, bare } => {
                if *bare && is_lost(text, &plain_value(node)) {
                    self.spellings.push((place.clone(), text.clone()));
                }
                return;
            }
            Content::List(items) => {
                items.iter().enumerate().map(|(index, it)| (index.to_string(), it)).collect()
            }
            Content::Map(map) => map.iter().map(|(key, entry)| (key.clone(), &entry.value)).collect(),
        };
        for (step, child) in children {
            place.push(step.into());
            self.add_spellings(child, place);
            place.pop();
        }
    }
}

fn is_lost(bare: &str, value: &Value) -> bool {
    const SWITCHES: [&str; 8] = ["y", "n", "yes", "no", "on", "off", "true", "false"];
    let word = bare.to_lowercase();
    // YAML 1.1 also has dates, and numbers such as 0x1f, 1_000 and 22:22.
    let is_numeric = word.starts_with(|c: char| c.is_ascii_digit())
        && word.chars().all(|c| c.is_ascii_hexdigit() || "xo_:.+- tz".contains(c));
    match value {
        Value::Null => true,
        Value::Text(_) => is_numeric || word.parse::<f64>().is_ok() || SWITCHES.contains(&&*word),
        other => other.reveal_as_text() != bare,
    }
}
