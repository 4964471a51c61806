//! The meaning of one scalar: its type, and the `${{ }}` expressions in it.

use serde_json::Value as Json;

use crate::expr::{Expr, Formula, Provided, Reference, infer_number};
use crate::lang;
use crate::model::ResourceId;
use crate::value::text::{hint, mention};
use crate::value::{Path, Value};

pub const OPEN: &str = "${{";
const CLOSE: &str = "}}";
const ONE_PATH: &str = "a reference is one path between ${{ and }}; for a literal ${{ write ${{ '${{' }}";
const SINGLE_QUOTES: &str =
    "texts in an expression stand in double quotes; for a literal ${{ write ${{ '${{' }}";

/// An error has its offset in the text.
pub fn scalar(text: &str, bare: bool) -> Result<Expr, lang::Error> {
    match spelled(text).filter(|_| bare) {
        Some(value) => Ok(Expr::Spelled { value, text: text.to_owned() }),
        None => template(text, &|at| match path_at(text, at).map(|(path, end)| (reference(&path), end)) {
            // A reference on its own is no formula, so its file has the revision that it always had.
            Some((Ok(reference), end)) => Ok((Expr::Reference(reference), end)),
            _ => lang::parse_prefix(text, at, CLOSE)
                .map(|(node, end)| (Expr::Formula(Box::new(Formula::written(node))), end)),
        }),
    }
}

/// The number or the boolean that a bare scalar is.
pub fn spelled(text: &str) -> Option<Value> {
    match text {
        "true" | "True" | "TRUE" => Some(Value::Bool(true)),
        "false" | "False" | "FALSE" => Some(Value::Bool(false)),
        _ => infer_number(text),
    }
}

/// A value in a Provisioner's spec, whose texts may refer to what it `provides`.
pub fn embedded(json: &Json, provides: &[Provided]) -> Result<Expr, String> {
    let entry = |(key, value): (&String, &Json)| Ok((key.clone(), embedded(value, provides)?));
    match json {
        Json::String(text) => {
            let only_reference = |at| {
                let (path, end) = path_at(text, at).ok_or_else(|| lang::Error::new(at, ONE_PATH))?;
                let provided =
                    provides.iter().find(|it| it.path() == path).map(|it| Ok(Reference::Provided(*it)));
                let reference =
                    provided.unwrap_or_else(|| reference(&path)).map_err(|why| lang::Error::new(at, why));
                Ok((Expr::Reference(reference?), end))
            };
            template(text, &only_reference).map_err(|error| error.message)
        }
        Json::Array(items) => {
            items.iter().map(|item| embedded(item, provides)).collect::<Result<_, _>>().map(Expr::List)
        }
        Json::Object(map) => map.iter().map(entry).collect::<Result<_, _>>().map(Expr::Map),
        scalar => Ok(Expr::Literal(scalar.clone().into())),
    }
}

/// The offset after the `}}` that `rest` of `text` starts with.
fn closed(text: &str, rest: &str) -> Option<usize> {
    Some(text.len() - rest.trim_start().strip_prefix(CLOSE)?.len())
}

fn path_at(text: &str, at: usize) -> Option<(Path, usize)> {
    let (path, rest) = Path::parse_prefix(&text[at..]).ok()?;
    Some((path, closed(text, rest)?))
}

/// `read` gets the offset of what stands within `${{ }}`, and gives the offset after that.
fn template(
    text: &str,
    read: &dyn Fn(usize) -> Result<(Expr, usize), lang::Error>,
) -> Result<Expr, lang::Error> {
    let mut parts = Vec::new();
    let mut literal = String::new();
    let mut done = 0;
    while let Some((before, inside)) = text[done..].split_once(OPEN) {
        literal.push_str(before);
        let inside = inside.trim_start();
        let at = text.len() - inside.len();
        done = match inside.strip_prefix('\'').and_then(|quoted| quoted.split_once('\'')) {
            Some((quoted, rest)) => {
                literal.push_str(quoted);
                closed(text, rest).ok_or_else(|| lang::Error::new(at, SINGLE_QUOTES))?
            }
            None => {
                let (part, end) = read(at)?;
                parts.extend([Expr::Literal(Value::Text(std::mem::take(&mut literal))), part]);
                end
            }
        };
    }
    parts.push(Expr::Literal(Value::Text(literal + &text[done..])));
    if parts.len() > 1 {
        parts.retain(|part| *part != Expr::Literal("".into()));
    }
    Ok(match <[Expr; 1]>::try_from(parts) {
        Ok([lone]) => lone,
        Err(parts) => Expr::Template(parts),
    })
}

pub fn reference(path: &Path) -> Result<Reference, String> {
    let from = |n: usize| path.iter().skip(n).cloned().collect::<Path>();
    let refuse = |advice: &str| Err(format!("invalid reference {}{advice}", mention(&path.to_string())));
    match (path.key(0), path.key(1), path.key(2)) {
        (Some("resources"), Some(id), Some(part)) => {
            let resource = ResourceId::named(id).map_err(|error| format!("{error}"))?;
            match part {
                "outputs" => Ok(Reference::Output { resource, path: from(3) }),
                "settings" => Ok(Reference::Setting { resource, path: from(3) }),
                _ => refuse(&hint(part, ["outputs", "settings"])),
            }
        }
        (Some("resources"), ..) => {
            refuse("; write resources.<id>.outputs.<path> or resources.<id>.settings.<path>")
        }
        (Some("data"), Some(name), Some("outputs")) => Ok(Reference::Output {
            resource: ResourceId::of_data(name).map_err(|error| format!("{error}"))?,
            path: from(3),
        }),
        (Some("data"), ..) => refuse("; write data.<id>.outputs.<path>"),
        (Some("environments"), Some(name), Some("outputs")) => Ok(Reference::Output {
            resource: ResourceId::of_environment(name).map_err(|error| format!("{error}"))?,
            path: from(3),
        }),
        (Some("environments"), ..) => refuse("; write environments.<name>.outputs.<key>"),
        (Some("vars"), Some(_), _) => Ok(Reference::Var(from(1))),
        (Some("vars"), ..) => refuse("; write vars.<name>"),
        (Some("secrets"), Some(name), Some(key)) if path.len() == 3 => match is_object_name(name) {
            true => Ok(Reference::Secret { name: name.into(), key: key.into() }),
            false => refuse("; it must name a Secret in the Environment's own namespace"),
        },
        (Some("secrets"), ..) => {
            refuse(r#"; write secrets.<name>.<key>, and a key with dots as ["tls.crt"]"#)
        }
        (Some("environment"), Some("name"), _) if path.len() == 2 => Ok(Reference::EnvironmentName),
        (Some("environment"), Some("namespace"), _) if path.len() == 2 => Ok(Reference::EnvironmentNamespace),
        (Some("environment"), field, _) => refuse(&hint(field.unwrap_or(""), ["name", "namespace"])),
        (root, ..) => {
            refuse(&hint(root.unwrap_or(""), ["resources", "data", "vars", "secrets", "environment"]))
        }
    }
}

/// The name becomes part of a URL, so it must be one that Kubernetes allows.
pub fn is_object_name(name: &str) -> bool {
    let is_label = |label: &str| {
        !label.is_empty() && label.bytes().all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9' | b'-'))
    };
    name.len() <= 253 && name.split('.').all(is_label)
}
