use std::io::Read;
use std::path::{Path, PathBuf};

use super::{Error, print};
use crate::file::{Diagnostic, MAX_BYTES, Source, part_of};
use crate::model::{Problem, Reference};
use crate::value::text::{count, printable};

#[derive(clap::Args)]
pub struct Args {
    /// The file, or - for standard input. Types and their settings are checked by the operator
    file: PathBuf,
}

pub fn run(args: &Args) -> Result<(), Error> {
    let name = printable(&args.file.to_string_lossy());
    let source = Source::read(&read(&args.file).map_err(|error| format!("{name}: {error}"))?);
    let file = &source.file;
    let missing_vars = file.references().filter_map(|(path, reference)| match (reference, &source.vars) {
        (Reference::Var(var), Some(vars)) => Some(Problem::new(path, part_of(vars, var, reference).err()?)),
        _ => None,
    });
    let errors = source.place(file.diagnose(missing_vars.take(200).collect()));
    for Diagnostic { position, message } in &errors {
        let place = position.map(|at| format!(":{}:{}", at.line, at.column)).unwrap_or_default();
        eprintln!("{name}{place}: {message}");
    }
    if !errors.is_empty() {
        return Err(format!("{name} has {}", count(errors.len(), "error")).into());
    }
    let revision = file.revision(&source.vars.clone().unwrap_or_default());
    print(&format!(
        "valid: {}, {} (revision {revision})\n",
        count(file.resources.len(), "resource"),
        count(file.outputs.len(), "output")
    ))
}

fn read(path: &Path) -> Result<String, Error> {
    let input: Box<dyn Read> =
        if path == "-" { Box::new(std::io::stdin()) } else { Box::new(std::fs::File::open(path)?) };
    let mut bytes = Vec::new();
    if input.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)? > MAX_BYTES {
        return Err("the file is larger than the limit of 1 MiB".into());
    }
    Ok(String::from_utf8(bytes).map_err(|error| format!("the file must be saved as UTF-8: {error}"))?)
}
