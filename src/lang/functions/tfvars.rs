//! The functions of the built-in provider, which write values as Terraform's language and read them back.

use super::signature::{ANY, Function, GIVES_ANY, GIVES_TEXT, Host, TEXT, expected, once_known};
use crate::lang::failure::{Failure, Outcome, fail};
use crate::lang::parse::{is_identifier, parse_body};
use crate::lang::value::{Data, Type, Value};

pub const FUNCTIONS: &[Function] = &[
    Function::new(
        "provider::terraform::encode_expr",
        &[ANY.or_null().or_untyped()],
        GIVES_TEXT,
        |args, _| once_known(args, Type::Text, || Ok(written(&args[0], 0).into())),
    ),
    Function::new("provider::terraform::encode_tfvars", &[ANY], GIVES_TEXT, |args, _| {
        if !matches!(args[0].ty(), Type::Object(_)) {
            return Err(expected("an object", &args[0]));
        }
        if let Some(name) = args[0].entries().keys().find(|name| !is_identifier(name)) {
            return Err(Failure::new("this is no name for a variable").quoting(name));
        }
        once_known(args, Type::Text, || Ok(attributes(&args[0], 0).into()))
    }),
    Function::new("provider::terraform::decode_tfvars", &[TEXT], GIVES_ANY, decode),
];

fn decode(args: &[Value], host: &mut dyn Host) -> Outcome<Value> {
    host.budget().spend(args[0].text().len())?;
    let body = parse_body(args[0].text(), 0)
        .map_err(|error| Failure::new("this is no tfvars file").detail(error.message))?;
    if !body.blocks.is_empty() {
        return fail("a tfvars file has no blocks");
    }
    let entries = body.attributes.iter().map(|it| {
        if !it.value.calls().is_empty() {
            return fail("a tfvars file calls no functions");
        }
        Ok((it.name.clone(), host.render(&it.value, Vec::new()).map_err(|(_, failure)| failure)?))
    });
    entries.collect::<Outcome<_>>().map(Value::object)
}

fn written(value: &Value, depth: usize) -> String {
    match &value.data {
        Data::Null(_) | Data::Unknown(_) => "null".to_owned(),
        Data::Bool(value) => value.to_string(),
        Data::Number(number) => number.to_string(),
        Data::Text(text) => in_quotes(text),
        Data::Items(_) => {
            format!("[{}]", value.items().iter().map(|it| written(it, depth)).collect::<Vec<_>>().join(", "))
        }
        Data::Entries(_) if value.entries().is_empty() => "{}".to_owned(),
        Data::Entries(_) => format!("{{\n{}{}}}", attributes(value, depth + 1), "  ".repeat(depth)),
    }
}

/// As `tofu fmt` has it, the signs of neighbouring lines stand below each other.
fn attributes(object: &Value, depth: usize) -> String {
    let key = |key: &str| if is_identifier(key) { key.to_owned() } else { in_quotes(key) };
    let all: Vec<_> = object.entries().iter().map(|(name, it)| (key(name), written(it, depth))).collect();
    let mut text = String::new();
    for group in all.chunk_by(|(_, a), (_, b)| !a.contains('\n') && !b.contains('\n')) {
        let width = group.iter().map(|(key, _)| key.chars().count()).max().unwrap_or(0);
        text.extend(
            group.iter().map(|(key, value)| format!("{}{key:width$} = {value}\n", "  ".repeat(depth))),
        );
    }
    text
}

fn in_quotes(text: &str) -> String {
    let escaped = text.chars().map(|character| match character {
        '\n' | '\r' | '\t' | '"' | '\\' => character.escape_default().to_string(),
        _ if character.is_control() => format!("\\u{:04x}", u32::from(character)),
        _ => character.to_string(),
    });
    format!("\"{}\"", escaped.collect::<String>().replace("${", "$${").replace("%{", "%%{"))
}
