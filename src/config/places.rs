//! From a problem's offset or path to a file, a line and a column.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::rc::Rc;
use std::sync::Arc;

use super::diagnostic::{Diagnostic, Position};
use super::yaml;
use crate::lang;
use crate::model::Problem;
use crate::value::text::printable;
use crate::value::{Path, PathStep};

/// The low bits of an offset count bytes, and those above name a module's file.
const BITS_OF_A_FILE: u32 = 32;

#[derive(Debug)]
pub struct Text {
    /// Within its source. It is empty for the Environment's own file.
    pub path: String,
    pub content: Arc<str>,
    /// The offset of its first byte.
    pub base: usize,
    line_ends: Vec<usize>,
}

/// The files of one module.
#[derive(Debug, Default)]
pub struct Layout {
    pub texts: Vec<Text>,
    /// Where each part of a Terraform module is written. A joomiz.yaml is read again instead.
    pub offsets: Option<BTreeMap<Path, usize>>,
}

/// The modules of a file by their paths in it, each with the name of its source.
#[derive(Clone, Debug, Default)]
pub struct Places(pub Vec<(Path, Arc<str>, Arc<Layout>)>);

impl Text {
    /// `package` is the digest of its source.
    pub fn new(package: &str, path: &str, content: &str) -> Self {
        let number = BuildHasherDefault::<DefaultHasher>::default().hash_one((package, path)) as usize;
        Self { path: path.to_owned(), base: (number | 1) << BITS_OF_A_FILE, ..Self::own(content.into()) }
    }

    pub fn own(content: Arc<str>) -> Self {
        let line_ends = content.match_indices('\n').map(|(end, _)| end).collect();
        Self { path: String::new(), content, base: 0, line_ends }
    }

    fn has(&self, offset: usize) -> bool {
        offset >> BITS_OF_A_FILE == self.base >> BITS_OF_A_FILE
    }

    fn line(&self, offset: usize) -> usize {
        self.line_ends.partition_point(|end| *end < offset - self.base) + 1
    }

    fn position(&self, offset: usize) -> Option<Position> {
        let line = self.line(offset);
        let start = line.checked_sub(2).map_or(0, |before| self.line_ends[before] + 1);
        Some(Position { line, column: 1 }.after(self.content.get(start..offset - self.base)?))
    }

    fn diagnostic(&self, position: Option<Position>, message: String) -> Diagnostic {
        Diagnostic { file: Some(printable(&self.path)).filter(|path| !path.is_empty()), position, message }
    }
}

impl Layout {
    pub fn diagnostic(&self, lang::Error { at, message }: lang::Error) -> Diagnostic {
        match self.texts.iter().find(|text| text.has(at)) {
            Some(text) => text.diagnostic(text.position(at), message),
            None => Diagnostic::new(message),
        }
    }

    /// `main.tf:12`, for messages.
    pub fn line(&self, offset: usize) -> String {
        let text = self.texts.iter().find(|text| text.has(offset));
        text.map(|text| format!("{}:{}", printable(&text.path), text.line(offset))).unwrap_or_default()
    }
}

/// `source` is empty for the Environment's own folder.
pub fn in_source(source: &str, diagnostic: Diagnostic) -> Diagnostic {
    let file = diagnostic.file.map(|path| if source.is_empty() { path } else { format!("{source}//{path}") });
    Diagnostic { file, ..diagnostic }
}

impl Places {
    pub fn of_one(text: &Arc<str>) -> Self {
        let layout = Layout { texts: vec![Text::own(text.clone())], offsets: None };
        Self(vec![(Path::default(), Arc::default(), Arc::new(layout))])
    }

    pub fn locate(&self, problems: &[Problem]) -> Vec<Diagnostic> {
        let mut read = BTreeMap::new();
        let locate = |problem: &Problem| {
            let found = self.by_offset(problem).or_else(|| self.by_path(problem, &mut read));
            found.unwrap_or_else(|| Diagnostic::new(&problem.message))
        };
        problems.iter().map(locate).collect()
    }

    fn by_offset(&self, problem: &Problem) -> Option<Diagnostic> {
        let at = problem.offset?;
        let (_, source, layout) =
            self.0.iter().find(|(.., layout)| layout.texts.iter().any(|it| it.has(at)))?;
        let diagnostic = layout.diagnostic(lang::Error::new(at, &problem.message));
        Some(in_source(source, diagnostic)).filter(|it| it.position.is_some())
    }

    /// `read` keeps each joomiz.yaml that has been read again.
    fn by_path(
        &self,
        problem: &Problem,
        read: &mut BTreeMap<Path, Option<Rc<yaml::Node>>>,
    ) -> Option<Diagnostic> {
        let around = self.0.iter().filter(|(place, ..)| problem.path.starts_with(place));
        let (place, source, layout) = around.max_by_key(|(place, ..)| place.len())?;
        let path = &problem.path[place.len()..];
        let diagnostic = match &layout.offsets {
            Some(offsets) => {
                let keys: Vec<_> =
                    path.iter().filter(|step| matches!(step, PathStep::Key(_))).cloned().collect();
                let nearest = |path: &[PathStep]| {
                    (1..=path.len()).rev().find_map(|end| {
                        Some((end, *offsets.get(&path[..end].iter().cloned().collect::<Path>())?))
                    })
                };
                let (_, at) = nearest(path).max(nearest(&keys))?;
                layout.diagnostic(lang::Error::new(at, &problem.message))
            }
            None => {
                let text = layout.texts.first()?;
                let root =
                    read.entry(place.clone()).or_insert_with(|| Some(yaml::read(&text.content).ok()?.0));
                text.diagnostic(Some(root.as_ref()?.locate(path, problem.in_key)), problem.message.clone())
            }
        };
        Some(in_source(source, diagnostic))
    }
}
