use std::path::{Path, PathBuf};

use super::output::print_lines;
use super::{Error, local};
use crate::config::{Diagnostic, Position, Source};
use crate::lang::{self, Data, Needs, Value};

#[derive(clap::Args)]
pub struct Args {
    /// What would stand within ${{ }}
    #[arg(allow_hyphen_values = true)]
    expression: String,
    /// A joomiz.yaml or an Environment manifest, whose vars, locals and files the expression can use
    #[arg(short, long, value_parser = local::file_or_folder)]
    file: Option<PathBuf>,
    /// Set a var, to a text, or to a number, a boolean, a [list] or a {map} as in YAML
    #[arg(long = "var", value_name = "NAME=VALUE", value_parser = local::var)]
    vars: Vec<local::Var>,
}

pub fn run(args: &Args) -> Result<(), Error> {
    let text = args.expression.trim();
    let text = text.strip_prefix("${{").and_then(|it| it.strip_suffix("}}")).unwrap_or(text);
    let refuse = |errors: Vec<lang::Error>| {
        let position = |at| Position::START.after(text.get(..at).unwrap_or_default());
        let errors: Vec<_> =
            errors.into_iter().map(|it| Diagnostic::at(position(it.at), it.message)).collect();
        local::check("the expression".as_ref(), &errors)
    };
    let node = match lang::parse(text) {
        Ok(node) => node,
        Err(error) => return refuse(vec![error]),
    };
    let path = args.file.as_deref().unwrap_or(Path::new("joomiz.yaml"));
    let mut all =
        if args.file.is_some() { Source::all(&local::read(path)?) } else { vec![Source::default()] };
    let (Some(source), None) = (all.pop(), all.pop()) else {
        return Err(format!("{} has several Environments; name a file with one", path.display()).into());
    };
    let mut given = local::given(path, &source, &args.vars, node.call_needing(Needs::TheFolder).is_some())?;
    given.vars.get_or_insert_default();
    local::check(path, &source.place(source.blueprint.expand(given.clone()).diagnose(Vec::new())))?;
    match source.blueprint.evaluate(&node, &given) {
        Ok(value) => print_lines(&lang::json::plain(&shown(&value)).map_err(|failure| failure.words(false))?),
        Err(errors) => refuse(errors),
    }
}

fn shown(value: &Value) -> Value {
    match &value.data {
        _ if value.marks.is_sensitive => "(sensitive)".into(),
        Data::Unknown(_) => "(unknown)".into(),
        Data::Items(_) => Value::tuple(value.items().iter().map(shown).collect()),
        Data::Entries(_) => {
            Value::object(value.entries().iter().map(|(key, it)| (key.clone(), shown(it))).collect())
        }
        _ => value.clone(),
    }
}
