//! Writing real values into a file on a person's disk, keeping its comments and layout.
//!
//! YAML has more layouts than any editor knows. So each edited text is read again, and is kept
//! only if it means the old one with just the new values.

mod spell;
mod splice;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

pub use self::spell::escaped;
use self::splice::{Document, Splice};
use super::diagnostic::Position;
use super::parse::plain_value;
use super::{Source, settings_path, yaml};
use crate::expr::{Expr, Reference};
use crate::model::{EnvironmentId, ResourceId};
use crate::value::{Path, PathStep, Shape, Value, differences};

/// A setting with its real value, which is null if it has none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Correction {
    pub id: ResourceId,
    pub path: Path,
    /// The real value, or the reason why no file can take it.
    pub real: Result<Json, String>,
    /// For each item of a list on the path: its features as applied and as it really is. The local
    /// file may have another item in its place.
    pub items: Vec<BTreeSet<(String, String)>>,
    /// A list on the path whose items have moved. Its corrections make sense only all together.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shifted: Option<Path>,
}

impl Correction {
    /// Each plain value directly in an item, with its key.
    pub fn features(item: &Value) -> Vec<(String, String)> {
        if item.is_sensitive() {
            return Vec::new();
        }
        let fields = item.entries().iter().map(|(key, it)| (key.as_str(), it)).chain([("", item)]);
        let plain = fields.filter(|(_, it)| matches!(it, Value::Bool(_) | Value::Number(_) | Value::Text(_)));
        plain.map(|(key, it)| (key.to_owned(), it.reveal_as_text())).collect()
    }

    fn is_item(&self, number: usize, written: &Expr) -> bool {
        let Some(features) = self.items.get(number) else { return true };
        let has = |key: &str, text: String| features.contains(&(key.to_owned(), text));
        let fits = |key: &str, expr: &Expr| match expr {
            Expr::Spelled { value, text } => has(key, text.clone()) || has(key, value.reveal_as_text()),
            Expr::Literal(Value::Text(text)) => has(key, text.clone()),
            _ => true,
        };
        match written {
            Expr::Map(map) => map.iter().all(|(key, it)| fits(key, it)),
            other => fits("", other),
        }
    }
}

/// One value to write, within the joomiz.yaml or else in the manifest around it.
struct Write {
    /// Its correction's place in the list.
    number: usize,
    is_var: bool,
    path: Path,
    value: Value,
}

impl Write {
    fn removes_an_item(&self) -> bool {
        self.value.is_null() && matches!(self.path.last(), Some(PathStep::Index(_)))
    }
}

/// The new text, and for each correction whether it is in there now.
pub fn absorb(
    text: &str,
    environment: &EnvironmentId,
    corrections: &[Correction],
) -> (String, Vec<Result<(), String>>) {
    let body = text.trim_start_matches('\u{feff}');
    let source = Source::pick(body, environment);
    let mut users = BTreeMap::<_, usize>::new();
    for path in source.blueprint.used_vars() {
        *users.entry(path).or_default() += 1;
    }
    let mut writes = Vec::new();
    let mut results = Vec::new();
    for (number, correction) in corrections.iter().enumerate() {
        match locate(&source, &users, number, correction) {
            Ok(write) => {
                writes.push(write);
                results.push(Ok(()));
            }
            Err(why) => results.push(Err(why)),
        }
    }
    // Taking an item out moves those after it, so that comes last and from the end.
    let (mut removals, others): (Vec<_>, Vec<_>) = writes.into_iter().partition(Write::removes_an_item);
    removals.sort_by(|a, b| b.path.cmp(&a.path));
    let mut writes: Vec<_> = others.into_iter().chain(removals).collect();
    // Lines are added and removed with their line breaks, so the last line gets one during the edit.
    let lent = if body.ends_with('\n') { "" } else { splice::newline(body) };
    let edited = loop {
        let mut edited = format!("{body}{lent}");
        write_all(&mut edited, environment, &writes, &mut results);
        if !refuse_parts_of_lists(corrections, &mut results) {
            break edited;
        }
        writes.retain(|it| results[it.number].is_ok());
    };
    let edited = edited.strip_suffix(lent).unwrap_or(&edited);
    (format!("{}{edited}", &text[..text.len() - body.len()]), results)
}

/// Refuses the rest of each shifted list that has a refusal. Returns whether there was any rest.
fn refuse_parts_of_lists(corrections: &[Correction], results: &mut [Result<(), String>]) -> bool {
    let list = |number: usize| Some((&corrections[number].id, corrections[number].shifted.as_ref()?));
    let refused: BTreeSet<_> =
        (0..results.len()).filter(|it| results[*it].is_err()).filter_map(list).collect();
    let mut has_refused = false;
    for (number, result) in results.iter_mut().enumerate().filter(|(_, it)| it.is_ok()) {
        if let Some((_, path)) = list(number).filter(|it| refused.contains(it)) {
            *result = Err(format!("the items of {path} have moved, and not all of them can be absorbed"));
            has_refused = true;
        }
    }
    has_refused
}

fn locate(
    source: &Source,
    users: &BTreeMap<Path, usize>,
    number: usize,
    correction: &Correction,
) -> Result<Write, String> {
    let value = Value::from(correction.real.clone()?);
    if correction.id.is_in_a_module() {
        return Err("it is written in a module; edit that, or its inputs".to_owned());
    }
    if source.blueprint.is_repeated(&correction.id) {
        return Err(
            "all instances of its for-each share their settings; edit what tells them apart".to_owned()
        );
    }
    let resource = source.blueprint.written().resources.get(&correction.id);
    let resource = resource.ok_or("the resource is not in this file")?;
    let mut expr = Some(&resource.settings);
    let mut path = settings_path(&correction.id);
    for (depth, step) in correction.path.iter().enumerate() {
        expr = match (expr, step) {
            // A single block may be written without its list.
            (Some(Expr::Map(_)), PathStep::Index(0)) => continue,
            (Some(Expr::Map(map)), PathStep::Key(key)) => map.get(&**key),
            (Some(Expr::List(items)), PathStep::Index(index)) => {
                let number =
                    correction.path[..depth].iter().filter(|step| matches!(step, PathStep::Index(_))).count();
                match items.get(*index) {
                    Some(item) if !correction.is_item(number, item) => {
                        return Err(
                            "this file has another item in that place than the Environment".to_owned()
                        );
                    }
                    item => item,
                }
            }
            (Some(Expr::Reference(Reference::Var(var))), _) => {
                return in_var(source, users, var, &correction.path[depth..], number, value);
            }
            (Some(other), _) if other.is_computed() => break,
            _ => None,
        };
        path = path.child(step.clone());
    }
    match expr {
        Some(Expr::Reference(Reference::Var(var))) => in_var(source, users, var, &[], number, value),
        Some(expr) if expr.is_computed() && !matches!((expr, &value), (Expr::Map(_), Value::Null)) => {
            Err("the file makes this value from a reference".to_owned())
        }
        _ => Ok(Write { number, is_var: false, path, value: spell::escaped(value) }),
    }
}

fn in_var(
    source: &Source,
    users: &BTreeMap<Path, usize>,
    var: &Path,
    rest: &[PathStep],
    number: usize,
    value: Value,
) -> Result<Write, String> {
    let uses: usize =
        users.iter().filter(|(other, _)| other.overlaps(&var.join(rest))).map(|(_, count)| count).sum();
    match &source.vars {
        Some(vars) if vars.get(var).is_none_or(|it| it.is_null()) => {
            Err(format!("it comes from the default of vars.{var}; set that var in the Environment"))
        }
        None => Err(format!(
            "it comes from vars.{var}, which is set in the Environment; absorb into that manifest"
        )),
        Some(_) if uses > 1 => Err(format!("it comes from vars.{var}, which the file uses elsewhere too")),
        Some(_) if value.is_null() && rest.is_empty() => {
            Err(format!("it is unset, but the file needs vars.{var}"))
        }
        Some(_) => {
            Ok(Write { number, is_var: true, path: Path::of(["spec", "vars"]).join(var).join(rest), value })
        }
    }
}

/// Tries all writes at once, since each attempt reads the whole file. If that fails, it tries each half.
fn write_all(
    text: &mut String,
    environment: &EnvironmentId,
    writes: &[Write],
    results: &mut [Result<(), String>],
) {
    match (writes, attempt(text, environment, writes)) {
        (_, Some(edited)) => *text = edited,
        ([write], None) => {
            let why = "the file shares this value through an anchor, or writes it in a way that can't be edited safely";
            results[write.number] = Err(why.to_owned());
        }
        ([], None) => {}
        (_, None) => {
            let (first, second) = writes.split_at(writes.len() / 2);
            write_all(text, environment, first, results);
            write_all(text, environment, second, results);
        }
    }
}

fn attempt(text: &str, environment: &EnvironmentId, writes: &[Write]) -> Option<String> {
    let source = Source::pick(text, environment);
    let inner = yaml::read(source.blueprint.text()).ok()?.0;
    let outer = source.environment.as_ref().unwrap_or(&inner);
    let mut splices = Vec::<Splice>::new();
    let mut vars = plain_value(outer);
    let mut file = plain_value(&inner);
    let manifest = Document::new(text, Position::START);
    let within = source.start().map(|start| Document::new(text, start));
    for write in writes {
        let (document, root, expected) = match write.is_var {
            true => (&manifest, outer, &mut vars),
            false => (within.as_ref()?, &inner, &mut file),
        };
        splices.extend(document.put(root, &write.path, &write.value)?);
        expected.set(&write.path, write.value.clone());
    }
    let edited = splice::apply(text, splices)?;
    let read = Source::pick(&edited, environment);
    let means = |now: &Value, expected: &Value| {
        differences(now, &expected.without_gaps(), &Shape::Any)
            .iter()
            .all(|it| spell::is_same(&it.before, &it.after))
    };
    let is_right = read.place(read.blueprint.errors()).is_empty()
        && means(&plain_value(&yaml::read(read.blueprint.text()).ok()?.0), &file)
        && read.vars.is_none_or(|now| means(&now, vars.field("spec").field("vars")));
    if is_right { Some(edited) } else { None }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const HEAD: &str = "x-size: &size 1\nx-base: &base {size: 1}\nresources:\n  it:\n    type: a/b\n";

    fn absorbed(text: &str, values: &Json) -> Result<String, String> {
        let correction = |(path, value): (&String, &Json)| Correction {
            id: "it".parse().unwrap(),
            path: path.parse().unwrap(),
            real: Ok(value.clone()),
            items: Vec::new(),
            shifted: None,
        };
        let corrections: Vec<_> = values.as_object().unwrap().iter().map(correction).collect();
        let (edited, results) =
            absorb(text, &EnvironmentId { namespace: "shop".into(), name: "test".into() }, &corrections);
        results
            .into_iter()
            .collect::<Result<(), _>>()
            .inspect_err(|_| assert_eq!(edited, text))
            .map(|()| edited)
    }

    fn indented(text: &str) -> String {
        text.lines().map(|line| format!("    {line}\n")).collect()
    }

    #[test]
    fn only_the_value_changes_however_the_file_is_saved() {
        let cases = [
            ("settings:\n  size: 1  # why", json!({"size": 20}), "settings:\n  size: 20  # why"),
            (
                "settings: {é: 'ü', b: \"x\", c: x}",
                json!({"b": "y", "c": "no", "[\"é\"]": "it's"}),
                "settings: {é: 'it''s', b: \"y\", c: \"no\"}",
            ),
            (
                "settings: {a: 1, b: 2, c: 3}",
                json!({"a": null, "c": null, "d": "0123"}),
                "settings: {b: 2, d: \"0123\"}",
            ),
            (
                "settings:\n  a: 1\n  # of b\n  b:\n    c: 1\n  d: 1",
                json!({"a": null, "b.e": "${{ x }}"}),
                "settings:\n  # of b\n  b:\n    c: 1\n    e: \"${{ '${{' }} x }}\"\n  d: 1",
            ),
            ("", json!({"tags.a": "b", "tags.c": "a\nb"}), "settings:\n  tags:\n    a: b\n    c: \"a\\nb\""),
            ("settings:  # none", json!({"size": 2}), "settings: {size: 2}  # none"),
            (
                "settings:\n  set:\n  - a  # stays\n  - b",
                json!({"set": ["a", "c"]}),
                "settings:\n  set:\n  - a  # stays\n  - c",
            ),
            ("settings:\n  set: [a]  # why", json!({"set": ["a", "c"]}), "settings:\n  set: [a, c]  # why"),
            (
                "settings: {verbs: [get, list, delete, watch]}",
                json!({"verbs[1]": null, "verbs[2]": null, "verbs[3]": null}),
                "settings: {verbs: [get]}",
            ),
            (
                "settings:\n  env:\n  - {name: A}  # goes\n  - {name: B}",
                json!({"env[0]": null, "env[2]": {"name": "C"}}),
                "settings:\n  env:\n  - {name: B}\n  - {name: C}",
            ),
            ("settings:\n  rule: {port: 1}", json!({"rule[0].port": 2}), "settings:\n  rule: {port: 2}"),
            (
                "settings:\n  list:\n    - a: 1\n      b: 2",
                json!({"list[0].b": 3, "list[1]": {"a": 4}}),
                "settings:\n  list:\n    - a: 1\n      b: 3\n    - {a: 4}",
            ),
            (
                "settings:\n  note: |\n    old\n    text\n  size: 1",
                json!({"note": "new"}),
                "settings:\n  note: new\n  size: 1",
            ),
            (
                "settings:\n  <<: *base\n  a: 1",
                json!({"size": 2}),
                "settings:\n  <<: *base\n  a: 1\n  size: 2",
            ),
        ];
        let forms: [fn(String) -> String; 4] = [
            |text| text,
            |text| format!("\u{feff}---\r\n{}", text.replace('\n', "\r\n")),
            |text| text.trim_end().to_owned(),
            |text| {
                format!("kind: Environment\nspec:\n  joomizYaml: |\n{}  suspend: false\n", indented(&text))
            },
        ];
        for ((before, values, after), form) in cases.iter().flat_map(|case| forms.map(|form| (case, form))) {
            let [before, after] =
                [before, after].map(|settings| form(format!("{HEAD}{}", indented(settings))));
            assert_eq!(absorbed(&before, values).as_ref(), Ok(&after), "{before}");
        }
    }

    #[test]
    fn a_list_whose_items_have_moved_is_absorbed_whole_or_not_at_all() {
        let text = format!("{HEAD}    settings: {{list: [a, '${{{{ secrets.app.key }}}}'], size: 1}}\n");
        let correction = |path: &str, shifted: Option<&str>| Correction {
            id: "it".parse().unwrap(),
            path: path.parse().unwrap(),
            real: Ok(json!("b")),
            items: Vec::new(),
            shifted: shifted.map(|list| list.parse().unwrap()),
        };
        let all = [
            correction("list[0]", Some("list")),
            correction("list[1]", Some("list")),
            correction("size", None),
        ];
        let (edited, results) = absorb(&text, &EnvironmentId::new("shop", "test"), &all);
        assert_eq!(edited, text.replace("], size: 1}", "], size: b}"));
        assert!(results[0].as_ref().unwrap_err().contains("the items of list have moved"));
    }

    #[test]
    fn what_would_change_other_places_too_is_refused() {
        let cases = [
            ("settings: {size: *size}", "anchor"),
            ("settings: *base", "anchor"),
            ("settings: {size: '${{ vars.size }}'}", "it comes from vars.size"),
            ("settings: {size: '${{ vars.size }}0'}", "from a reference"),
        ];
        for (settings, cause) in cases {
            let refusal =
                absorbed(&format!("{HEAD}{}", indented(settings)), &json!({"size": 2})).unwrap_err();
            assert!(refusal.contains(cause), "{settings}: {refusal}");
        }
    }
}
