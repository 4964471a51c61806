//! Keeping secrets out of the manifests. No provider is at hand to say what is one, so names and forms have to tell.

use std::collections::{BTreeMap, BTreeSet};

use crate::config::{Module, escaped};
use crate::value::Value;
use crate::value::text::{is_name_char, listed};

const WORDS: [&str; 16] = [
    "password",
    "passwd",
    "passphrase",
    "pwd",
    "secret",
    "token",
    "credential",
    "privatekey",
    "accesskey",
    "apikey",
    "authkey",
    "clientkey",
    "licensekey",
    "connectionstring",
    "kubeconfig",
    "authorization",
];
/// A provider's settings have nothing else that is named so.
const WORDS_OF_PROVIDERS: [&str; 4] = ["key", "auth", "header", "jwt"];
/// `secret_name` only says something about one.
const ENDINGS: [&str; 12] =
    ["name", "names", "id", "ids", "arn", "arns", "path", "file", "ttl", "prefix", "type", "url"];

/// The content of one Secret, which the file refers to.
pub struct Secrets {
    pub name: String,
    pub values: BTreeMap<String, String>,
    /// What the state has as sensitive.
    known: BTreeSet<String>,
}

fn sounds_secret(name: &str, words: &[&str]) -> bool {
    let name = name.to_lowercase();
    let is_about_one = name.rsplit_once(['_', '-']).is_some_and(|(_, ending)| ENDINGS.contains(&ending));
    let name = name.replace(['_', '-'], "");
    !is_about_one && words.iter().any(|word| name.contains(word))
}

impl Secrets {
    pub fn new(name: String, known: BTreeSet<String>) -> Self {
        Self { name, values: BTreeMap::new(), known }
    }

    fn looks_secret(&self, text: &str) -> bool {
        let has_a_login = url::Url::parse(text).is_ok_and(|url| url.password().is_some());
        has_a_login || text.contains("PRIVATE KEY") || self.known.contains(text)
    }

    /// Marks each text that may be a secret. `is_named_so` says that a key above it sounds like one.
    fn marked(&self, value: Value, is_named_so: bool, words: &[&str]) -> Value {
        match value {
            Value::Text(ref text) if !text.is_empty() && (is_named_so || self.looks_secret(text)) => {
                value.sensitive()
            }
            Value::List(items) => {
                Value::List(items.into_iter().map(|it| self.marked(it, is_named_so, words)).collect())
            }
            Value::Map(map) => {
                // Environment variables are often pairs of a name and a value.
                let is_a_secret_pair =
                    map.get("name").and_then(Value::reveal_text).is_some_and(|it| sounds_secret(it, words));
                Value::map(map.into_iter().map(|(key, it)| {
                    let is_named_so =
                        is_named_so || sounds_secret(&key, words) || is_a_secret_pair && key == "value";
                    (key, self.marked(it, is_named_so, words))
                }))
            }
            other => other,
        }
    }

    pub fn marked_settings(&self, settings: Value) -> Value {
        self.marked(settings, false, &[&WORDS[..], &WORDS_OF_PROVIDERS].concat())
    }

    /// The inputs as a file writes them.
    pub fn take_from_inputs(&mut self, values: &BTreeMap<String, Value>, module: &Module) -> Value {
        let inputs = values.iter().map(|(name, value)| {
            let is_declared = module
                .declarations
                .vars
                .as_ref()
                .and_then(|it| it.get(name))
                .is_some_and(|it| it.rules.is_sensitive);
            let value =
                self.marked(value.clone().sensitive_if(is_declared), sounds_secret(name, &WORDS), &WORDS);
            (name, self.take(value, name))
        });
        Value::map(inputs.collect::<Vec<_>>())
    }

    /// The value as a file writes it, with a reference for each sensitive part. Their keys start with `name`.
    pub fn take(&mut self, value: Value, name: &str) -> Value {
        match value {
            Value::Sensitive(_) => {
                let name: String =
                    name.chars().map(|c| if is_name_char(c) { c } else { '-' }).take(200).collect();
                let keys =
                    (1..).map(|number| if number == 1 { name.clone() } else { format!("{name}-{number}") });
                let key = keys.into_iter().find(|it| !self.values.contains_key(it)).unwrap_or_default();
                self.values.insert(key.clone(), value.reveal_as_text());
                Value::Text(match value.reveal_text() {
                    Some(_) => format!("${{{{ secrets.{}.{key} }}}}", self.name),
                    None => format!(r#"${{{{ jsondecode(secrets["{}"]["{key}"]) }}}}"#, self.name),
                })
            }
            Value::List(items) => Value::List(
                items
                    .into_iter()
                    .enumerate()
                    .map(|(index, it)| self.take(it, &format!("{name}-{index}")))
                    .collect(),
            ),
            Value::Map(map) => {
                let entries =
                    map.into_iter().map(|(key, it)| (key.clone(), self.take(it, &format!("{name}-{key}"))));
                Value::map(entries.collect::<Vec<_>>())
            }
            other => escaped(other),
        }
    }

    pub fn clear(&mut self) {
        self.values.clear();
    }

    /// As a file's expressions see it.
    pub fn as_value(&self) -> Value {
        Value::map(self.values.iter().map(|(key, it)| (key, it.as_str().into())))
    }

    pub fn note(&self) -> Option<String> {
        let keys: Vec<_> = self.values.keys().collect();
        (!keys.is_empty()).then(|| {
            format!("these count as secrets, and come from the Secret {}: {}", self.name, listed(&keys, 50))
        })
    }
}
