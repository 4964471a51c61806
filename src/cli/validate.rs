use std::path::PathBuf;

use super::output::print;
use super::{Error, local};
use crate::config::{Source, part_of};
use crate::expr::Reference;
use crate::model::Problem;
use crate::value::text::{count, printable};

#[derive(clap::Args)]
pub struct Args {
    /// The file or its folder, or - for standard input. Types and their settings are checked by the operator
    #[arg(value_parser = local::file_or_folder)]
    file: PathBuf,
    /// Set a var, to a text, or to a number, a boolean, a [list] or a {map} as in YAML. With none, those of a bare joomiz.yaml count as unknown
    #[arg(long = "var", value_name = "NAME=VALUE", value_parser = local::var)]
    vars: Vec<local::Var>,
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
    let file = source.blueprint.expand(local::given(&args.file, source, &args.vars, false)?);
    let vars = &file.given().vars;
    let missing_vars = file.references().filter_map(|(path, reference)| match (reference, vars) {
        (Reference::Var(var), Some(vars)) => Some(Problem::new(path, part_of(vars, var, reference).err()?)),
        _ => None,
    });
    local::check(&args.file, &source.place(file.diagnose(missing_vars.take(200).collect())))?;
    for note in &file.notes {
        eprintln!("note: {note}");
    }
    for id in &file.unfetched {
        eprintln!("note: {id} is not checked, since only the operator has its source");
    }
    let revision = file.revision(&vars.clone().unwrap_or_default());
    print(&format!(
        "{title}valid: {}, {} (revision {revision})\n",
        count(file.resources.len(), "resource"),
        count(file.outputs.len(), "output")
    ))
}
