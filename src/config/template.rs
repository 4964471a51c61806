//! The meaning of one scalar: its type, and the `${{ }}` references in it.

use serde_json::Value as Json;

use crate::expr::{Expr, Provided, Reference, infer_number};
use crate::model::ResourceId;
use crate::value::text::{hint, mention};
use crate::value::{Path, PathStep, Value};

pub const OPEN: &str = "${{";
const CLOSE: &str = "}}";

pub fn scalar(text: &str, bare: bool) -> Result<Expr, String> {
    let typed = match text {
        _ if !bare => None,
        "true" | "True" | "TRUE" => Some(Value::Bool(true)),
        "false" | "False" | "FALSE" => Some(Value::Bool(false)),
        _ => infer_number(text),
    };
    match typed {
        Some(value) => Ok(Expr::Spelled { value, text: text.to_owned() }),
        None => template(text, &[]),
    }
}

/// A value in a Provisioner's spec, whose texts may refer to what it `provides`.
pub fn embedded(json: &Json, provides: &[Provided]) -> Result<Expr, String> {
    let entry = |(key, value): (&String, &Json)| Ok((key.clone(), embedded(value, provides)?));
    match json {
        Json::String(text) => template(text, provides),
        Json::Array(items) => {
            items.iter().map(|item| embedded(item, provides)).collect::<Result<_, _>>().map(Expr::List)
        }
        Json::Object(map) => map.iter().map(entry).collect::<Result<_, _>>().map(Expr::Map),
        scalar => Ok(Expr::Literal(scalar.clone().into())),
    }
}

fn template(mut text: &str, provides: &[Provided]) -> Result<Expr, String> {
    let mut parts = Vec::new();
    let mut literal = String::new();
    while let Some((before, inside)) = text.split_once(OPEN) {
        literal.push_str(before);
        let inside = inside.trim_start();
        let rest = match inside.strip_prefix('\'').and_then(|quoted| quoted.split_once('\'')) {
            Some((quoted, rest)) => {
                literal.push_str(quoted);
                rest
            }
            None => {
                let (path, rest) =
                    Path::parse_prefix(inside).map_err(|e| format!("invalid reference: {e}"))?;
                parts.push(Expr::Literal(Value::Text(std::mem::take(&mut literal))));
                let provided =
                    provides.iter().find(|it| it.path() == path).map(|it| Ok(Reference::Provided(*it)));
                parts.push(Expr::Reference(provided.unwrap_or_else(|| reference(&path))?));
                rest
            }
        };
        text = rest
            .trim_start()
            .strip_prefix(CLOSE)
            .ok_or("a reference is one path between ${{ and }}; for a literal ${{ write ${{ '${{' }}")?;
    }
    parts.push(Expr::Literal(Value::Text(literal + text)));
    if parts.len() > 1 {
        parts.retain(|part| *part != Expr::Literal("".into()));
    }
    Ok(match <[Expr; 1]>::try_from(parts) {
        Ok([lone]) => lone,
        Err(parts) => Expr::Template(parts),
    })
}

pub fn reference(path: &Path) -> Result<Reference, String> {
    let key = |n: usize| match path.get(n) {
        Some(PathStep::Key(key)) => Some(&**key),
        _ => None,
    };
    let from = |n: usize| path.iter().skip(n).cloned().collect::<Path>();
    let refuse = |advice: &str| Err(format!("invalid reference {}{advice}", mention(&path.to_string())));
    match (key(0), key(1), key(2)) {
        (Some("resources"), Some(id), Some(part)) => {
            let resource = id.parse().map_err(|error| format!("{error}"))?;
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
        (Some("vars"), Some(_), _) => Ok(Reference::Var(from(1))),
        (Some("vars"), ..) => refuse("; write vars.<name>"),
        (Some("secrets"), Some(name), Some(key)) if path.len() == 3 => match is_secret_name(name) {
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
fn is_secret_name(name: &str) -> bool {
    let is_label = |label: &str| {
        !label.is_empty() && label.bytes().all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9' | b'-'))
    };
    name.len() <= 253 && name.split('.').all(is_label)
}
