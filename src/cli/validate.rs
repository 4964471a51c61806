use std::path::PathBuf;

use super::output::print;
use super::{Error, local};
use crate::config::{Source, part_of};
use crate::expr::Reference;
use crate::model::Problem;
use crate::value::text::{count, printable};

#[derive(clap::Args)]
pub struct Args {
    /// The file, or - for standard input. Types and their settings are checked by the operator
    file: PathBuf,
}

pub fn run(args: &Args) -> Result<(), Error> {
    let all = Source::all(&local::read(&args.file)?);
    let title = |source: &Source| match &source.name {
        Some(name) if all.len() > 1 => format!("{}: ", printable(name)),
        _ => String::new(),
    };
    let results: Vec<_> = all.iter().map(|source| validate(args, source, &title(source))).collect();
    results.into_iter().collect()
}

fn validate(args: &Args, source: &Source, title: &str) -> Result<(), Error> {
    let file = &source.file;
    let missing_vars = file.references().filter_map(|(path, reference)| match (reference, &source.vars) {
        (Reference::Var(var), Some(vars)) => Some(Problem::new(path, part_of(vars, var, reference).err()?)),
        _ => None,
    });
    local::check(&args.file, &source.place(file.diagnose(missing_vars.take(200).collect())))?;
    let revision = file.revision(&source.vars.clone().unwrap_or_default());
    print(&format!(
        "{title}valid: {}, {} (revision {revision})\n",
        count(file.resources.len(), "resource"),
        count(file.outputs.len(), "output")
    ))
}
