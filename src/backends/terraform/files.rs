//! Whether settings name a file of their module. No schema says so, and a process for each module would cost too much.

use crate::provisioner::Workspace;
use crate::value::Value;

/// All that these read is files, so another directory would make every object absent.
const OF_FILES: [&str; 2] = ["local", "archive"];
/// A setting whose name ends so is a path, also if nothing is there yet.
const OF_ANY_PATH: [&str; 4] = ["filename", "output_path", "_file", "_dir"];
/// These often hold something else, so they count only if something is there.
const OF_SOME_PATHS: [&str; 7] = ["source", "chart", "path", "context", "file", "directory", "dockerfile"];
const LONGEST_PATH: usize = 4096;

pub fn reads_only_files(provider: &str) -> bool {
    OF_FILES.contains(&provider)
}

/// Whether these are the settings of an archive in its module's directory.
pub fn lies_within(settings: &Value) -> bool {
    settings.field("output_path").reveal_text().is_some_and(|path| !path.starts_with('/'))
}

pub fn has_a_relative_path(settings: &Value) -> bool {
    let paths = settings.entries().iter().filter(|(name, _)| OF_ANY_PATH.iter().any(|it| name.ends_with(it)));
    paths.filter_map(|(_, it)| it.reveal_text()).any(|path| !path.starts_with('/'))
}

pub fn names_a_file(settings: &Value, workspace: &Workspace) -> bool {
    has_a_path("", settings, workspace)
}

fn has_a_path(name: &str, value: &Value, workspace: &Workspace) -> bool {
    match value.reveal() {
        Value::Map(map) => map.iter().any(|(name, it)| has_a_path(name, it, workspace)),
        Value::List(items) => items.iter().any(|it| has_a_path(name, it, workspace)),
        Value::Text(text) if text.starts_with("/proc/self/cwd") => true,
        Value::Text(text)
            if !text.is_empty()
                && text.len() <= LONGEST_PATH
                && !text.starts_with('/')
                && !text.contains('\n') =>
        {
            let is_named_so = OF_SOME_PATHS.iter().any(|it| name.ends_with(it));
            let is_there = match workspace.is_lost() {
                // The shared process may have another tenant's file of that name.
                true => {
                    text.starts_with("./") || text.starts_with("../") || is_named_so && !text.contains(':')
                }
                false => (is_named_so || text.contains('/')) && workspace.has(text),
            };
            is_there || OF_ANY_PATH.iter().any(|it| name.ends_with(it))
        }
        _ => false,
    }
}
