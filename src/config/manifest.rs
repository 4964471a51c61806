//! A file on a person's disk: a joomiz.yaml, or manifests with an Environment among them.

use std::collections::BTreeMap;
use std::rc::Rc;

use base64::prelude::*;

use super::diagnostic::{Diagnostic, Position};
use super::yaml::{Content, Node};
use super::{Blueprint, Given, parse, yaml};
use crate::lang::Folder;
use crate::model::EnvironmentId;
use crate::value::Value;
use crate::value::text::{hint, mention};

const NO_ENVIRONMENT: &str = "this manifest is not an Environment with a spec.joomizYaml or a spec.joomizYamlFrom; name the joomiz.yaml itself";

/// All but `blueprint` is None for a bare joomiz.yaml.
#[derive(Default)]
pub struct Source {
    pub blueprint: Blueprint,
    /// The other keys of the file's ConfigMap. It is empty for a file within its Environment.
    pub folder: Option<Folder>,
    pub vars: Option<Value>,
    pub provisioners: Option<Vec<String>>,
    pub service_account: Option<String>,
    pub labels: BTreeMap<String, String>,
    pub name: Option<String>,
    pub namespace: Option<String>,
    /// The name and key of a ConfigMap that holds the file, and is not among the manifests.
    pub missing_config_map: Option<(String, String)>,
    pub(super) environment: Option<Rc<Node>>,
    /// Where the file starts within the manifests.
    origin: Option<Origin>,
    manifest_errors: Vec<Diagnostic>,
}

enum Origin {
    /// A `|` block, whose lines are the manifest's own.
    Block(Position),
    Folded(Position),
}

fn text_at<'a>(node: &'a Node, keys: &[&str]) -> Option<&'a str> {
    keys.iter().try_fold(node, |node, key| node.get(key))?.text()
}

/// The documents, with the items of a `List` in its place.
fn objects(documents: Vec<Rc<Node>>) -> Vec<Rc<Node>> {
    let unpacked = |document: Rc<Node>| match (
        text_at(&document, &["kind"]),
        document.get("items").map(|it| &it.content),
    ) {
        (Some("List"), Some(Content::List(items))) => items.clone(),
        _ => vec![document],
    };
    documents.into_iter().flat_map(unpacked).collect()
}

fn files_beside(key: &str, config_map: &Node) -> Folder {
    let entries = |section| match config_map.get(section).map(|it| &it.content) {
        Some(Content::Map(entries)) => {
            entries.iter().map(|(name, it)| (name, it.value.text().unwrap_or_default())).collect()
        }
        _ => Vec::new(),
    };
    let texts = entries("data").into_iter().map(|(name, text)| (name, text.as_bytes().to_vec()));
    let decoded =
        |text: &str| BASE64_STANDARD.decode(text.replace(char::is_whitespace, "")).unwrap_or_default();
    let others = entries("binaryData").into_iter().map(|(name, text)| (name, decoded(text)));
    texts.chain(others).filter(|(name, _)| *name != key).collect()
}

fn is_environment(object: &Node) -> bool {
    let is_ours = text_at(object, &["apiVersion"]).is_none_or(|version| version.starts_with("joomiz.io/"));
    is_ours && text_at(object, &["kind"]) == Some("Environment")
}

impl Source {
    /// One for each Environment in the text, and never none.
    pub fn all(text: &str) -> Vec<Self> {
        let (objects, errors) = match yaml::read_all(text) {
            Ok((documents, errors)) if documents.iter().any(|it| it.get("kind").is_some()) => {
                (objects(documents), errors)
            }
            _ => return vec![Self { blueprint: Blueprint::parse(text), ..Self::default() }],
        };
        let ends = objects.iter().skip(1).map(|next| next.position.line).chain([usize::MAX]);
        let environments = objects.iter().zip(ends).filter(|(object, _)| is_environment(object));
        let all: Vec<_> = environments
            .map(|(environment, end)| {
                let is_within = |it: &&Diagnostic| {
                    it.position.is_some_and(|at| (environment.position.line..end).contains(&at.line))
                };
                Self {
                    manifest_errors: errors.iter().filter(is_within).cloned().collect(),
                    ..Self::of(text, environment, &objects)
                }
            })
            .collect();
        if all.is_empty() { vec![Self::refused(Position::START, NO_ENVIRONMENT)] } else { all }
    }

    /// The only Environment in the text, or else the one of this name.
    pub fn pick(text: &str, wanted: &EnvironmentId) -> Self {
        let mut all = Self::all(text);
        if all.len() == 1 {
            return all.remove(0);
        }
        let advice = hint(
            &wanted.name,
            all.iter().filter_map(|it| it.name.as_deref()).filter(|name| **name != *wanted.name),
        );
        all.retain(|it| {
            it.name.as_deref() == Some(&wanted.name)
                && it.namespace.as_deref().is_none_or(|it| *it == *wanted.namespace)
        });
        match all.len() {
            0 => Self::refused(
                Position::START,
                format!("these manifests have no Environment {wanted}{advice}"),
            ),
            1 => all.remove(0),
            _ => Self::refused(
                Position::START,
                format!("these manifests have the Environment {wanted} more than once"),
            ),
        }
    }

    /// What the manifests tell of the Environment.
    pub fn given(&self) -> Given {
        let environment = self.namespace.as_ref().zip(self.name.as_ref());
        Given {
            environment: environment.map(|(namespace, name)| EnvironmentId::new(namespace, name)),
            vars: self.vars.clone(),
            folder: self.folder.clone(),
            ..Given::default()
        }
    }

    fn refused(position: Position, message: impl Into<String>) -> Self {
        Self { blueprint: Blueprint::refused(Diagnostic::at(position, message)), ..Self::default() }
    }

    fn of(text: &str, environment: &Rc<Node>, objects: &[Rc<Node>]) -> Self {
        let spec = |key| environment.get("spec").and_then(|spec| spec.get(key));
        let metadata = |key| text_at(environment, &["metadata", key]);
        let provisioners = spec("provisioners").map(parse::plain_value).unwrap_or_default();
        let labels = environment
            .get("metadata")
            .and_then(|it| it.get("labels"))
            .map(parse::plain_value)
            .unwrap_or_default();
        let declared = |source| Self {
            labels: labels.entries().iter().map(|(key, it)| (key.clone(), it.reveal_as_text())).collect(),
            vars: Some(spec("vars").map(parse::plain_value).unwrap_or_default()),
            provisioners: Some(provisioners.items().iter().map(Value::reveal_as_text).collect()),
            service_account: spec("serviceAccountName").and_then(Node::text).map(str::to_owned),
            name: metadata("name").map(str::to_owned),
            namespace: metadata("namespace").map(str::to_owned),
            environment: Some(environment.clone()),
            ..source
        };
        if let Some(node) = spec("joomizYaml") {
            return declared(Self::within(text, node, Folder::default()));
        }
        let reference = |key| text_at(environment, &["spec", "joomizYamlFrom", "configMapKeyRef", key]);
        let Some((name, key)) = reference("name").zip(reference("key")) else {
            return declared(Self::refused(environment.position, NO_ENVIRONMENT));
        };
        let is_the_config_map = |it: &&Rc<Node>| {
            let namespaces = text_at(it, &["metadata", "namespace"]).zip(metadata("namespace"));
            text_at(it, &["kind"]) == Some("ConfigMap")
                && text_at(it, &["metadata", "name"]) == Some(name)
                && namespaces.is_none_or(|(its, ours)| its == ours)
        };
        declared(match objects.iter().find(is_the_config_map) {
            Some(config_map) => match config_map.get("data").and_then(|data| data.get(key)) {
                Some(node) => Self::within(text, node, files_beside(key, config_map)),
                None => {
                    Self::refused(config_map.position, format!("this ConfigMap has no key {}", mention(key)))
                }
            },
            None => {
                let message = format!(
                    "its file is in the ConfigMap {}, which is not among these manifests; name the joomiz.yaml itself",
                    mention(name)
                );
                let missing_config_map = Some((name.to_owned(), key.to_owned()));
                Self { missing_config_map, ..Self::refused(environment.position, message) }
            }
        })
    }

    /// The file that `node` holds.
    fn within(text: &str, node: &Node, folder: Folder) -> Self {
        let inner = node.text().unwrap_or_default();
        let first = (1..).zip(inner.lines()).find(|(_, line)| !line.trim().is_empty());
        let written = text.lines().nth(node.position.line.saturating_sub(1));
        let origin = match (first, written) {
            (Some((number, first)), Some(written)) if written.trim() == first.trim() => {
                Origin::Block(Position {
                    line: node.position.line.saturating_sub(number - 1),
                    column: written.len().saturating_sub(first.len()) + 1,
                })
            }
            _ => Origin::Folded(node.position),
        };
        Self {
            blueprint: Blueprint::parse(inner),
            folder: Some(folder),
            origin: Some(origin),
            ..Self::default()
        }
    }

    /// Where the inner file's first column and line lie in the text that was read. None if its lines
    /// are not that text's own.
    pub(super) fn start(&self) -> Option<Position> {
        match self.origin {
            None => Some(Position::START),
            Some(Origin::Block(start)) => Some(start),
            Some(Origin::Folded(_)) => None,
        }
    }

    /// Moves diagnostics of the inner file to their places in the text that was read.
    pub fn place(&self, diagnostics: Vec<Diagnostic>) -> Vec<Diagnostic> {
        let place = |diagnostic: Diagnostic| match (&self.origin, diagnostic.position) {
            _ if diagnostic.file.is_some() => diagnostic,
            (Some(Origin::Block(start)), Some(Position { line, column })) => {
                let line = start.line + line - 1;
                let column = start.column + column - 1;
                Diagnostic::at(Position { line, column }, diagnostic.message)
            }
            (Some(Origin::Folded(start)), _) => {
                Diagnostic::at(*start, format!("in joomizYaml, {diagnostic}"))
            }
            _ => diagnostic,
        };
        (self.manifest_errors.iter().cloned().chain(diagnostics.into_iter().map(place))).collect()
    }
}
