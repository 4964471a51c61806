//! A file on a person's disk: a joomiz.yaml, or an Environment manifest with one inside.

use super::diagnostic::{Diagnostic, Position};
use super::{File, parse, yaml};
use crate::value::Value;

pub struct Source {
    pub file: File,
    /// None for a bare joomiz.yaml, whose vars are elsewhere.
    pub vars: Option<Value>,
    /// None for a bare joomiz.yaml.
    pub provisioners: Option<Vec<String>>,
    pub name: Option<String>,
    pub namespace: Option<String>,
    /// Where the file starts within a manifest.
    origin: Option<Origin>,
    manifest_errors: Vec<Diagnostic>,
}

enum Origin {
    /// A `|` block, whose lines are the manifest's own.
    Block(Position),
    Folded(Position),
}

impl Source {
    pub fn read(text: &str) -> Self {
        let bare = |file| Self {
            file,
            vars: None,
            provisioners: None,
            name: None,
            namespace: None,
            origin: None,
            manifest_errors: Vec::new(),
        };
        let (root, manifest_errors) = match yaml::read(text) {
            Ok((root, errors)) if root.get("kind").is_some() => (root, errors),
            _ => return bare(File::parse(text)),
        };
        let spec = |key| root.get("spec").and_then(|spec| spec.get(key));
        let metadata = |key| Some(root.get("metadata")?.get(key)?.text()?.to_owned());
        let is_environment = root.get("kind").and_then(yaml::Node::text) == Some("Environment");
        let (true, Some(node)) = (is_environment, spec("joomizYaml")) else {
            let message =
                "this manifest is not an Environment with a spec.joomizYaml; name the joomiz.yaml itself";
            return bare(File::refused(Diagnostic::at(root.position, message)));
        };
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
            file: File::parse(inner),
            vars: Some(spec("vars").map(parse::plain_value).unwrap_or_default()),
            provisioners: Some(
                spec("provisioners")
                    .map(parse::plain_value)
                    .unwrap_or_default()
                    .items()
                    .iter()
                    .map(Value::reveal_as_text)
                    .collect(),
            ),
            name: metadata("name"),
            namespace: metadata("namespace"),
            origin: Some(origin),
            manifest_errors,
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
