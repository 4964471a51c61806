//! The language beside OpenTofu, and its own promises.

mod limits;
mod peer;
mod properties;
mod random;

use super::{Error, Evaluator, Folder, Given, Name, Names, Node, Value, parse, simplify};

/// What the tests' expressions have as `local.<name>`: how OpenTofu gets it, and what it turns out to be.
const UNKNOWNS: [(&str, &str, &str); 7] = [
    ("any", "jsondecode(timestamp())", r#""a""#),
    ("text", "tostring(jsondecode(timestamp()))", r#""b-1""#),
    ("id", r#""id-${timestamp()}""#, r#""id-7""#),
    ("number", "tonumber(jsondecode(timestamp()))", "2"),
    ("bool", "tobool(jsondecode(timestamp()))", "true"),
    ("texts", r#"split(",", timestamp())"#, r#"tolist(["b", "c"])"#),
    ("map", r#"zipmap(split(",", timestamp()), split(",", timestamp()))"#, r#"tomap({a = "x", c = "y"})"#),
];

const FILES: [(&str, &[u8]); 7] = [
    ("hello.txt", b"Hello,\nworld\n"),
    ("bytes.bin", b"\xff\x00\x01"),
    (
        "list.tftpl",
        b"%{ for n, it in items ~}\n  ${n}: ${upper(it)}\n%{ endfor ~}\n%{~ if items == [] }none%{ endif }\n",
    ),
    ("outer.tftpl", b"<${templatefile(\"list.tftpl\", {items = items})}>"),
    ("lone.tftpl", b"${it}"),
    ("broken.tftpl", b"a\n${1 +}"),
    ("conf/app.yaml", b"a: 1\n"),
];

/// One name, and what it stands for.
struct Only(&'static str, Node);

impl Names for Only {
    fn meaning(&self, name: &str, _: Option<&Name>) -> Option<(Node, bool)> {
        (name == self.0).then(|| (self.1.clone(), false))
    }
}

fn evaluate(source: &str) -> Result<Value, Vec<Error>> {
    let folder = Folder::from_iter(FILES);
    let node = parse(source).map_err(|error| vec![error])?;
    Evaluator::default().evaluate(&node, Given { inputs: &[], folder: Some(&folder) })
}

/// `source` with `local` as an object of these expressions. Nothing of it is simplified.
fn with_locals(source: &str, locals: impl Fn(&(&str, &'static str, &'static str)) -> &'static str) -> String {
    let fields: Vec<_> = UNKNOWNS.iter().map(|it| format!("{} = {}", it.0, locals(it))).collect();
    format!("[for local in [{{{}}}] : (\n{source}\n)][0]", fields.join(", "))
}

fn simplified(source: &str, names: &Only) -> Node {
    simplify(&parse(source).unwrap(), names, &mut Evaluator::default(), None).unwrap()
}
