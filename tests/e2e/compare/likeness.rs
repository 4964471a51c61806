//! Whether the two sides say the same, apart from what each has generated, such as ids.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::State;

const UNKNOWN: &str = "(known after apply)";
const SENSITIVE: &str = "(sensitive)";
/// A shorter text could be in another by chance.
const SHORTEST_PART: usize = 6;

#[derive(Default)]
pub struct Likeness {
    /// For each text that Joomiz's side has generated, OpenTofu's.
    generated: BTreeMap<String, String>,
    /// The attributes in which the sides have generated different values, each with its address.
    loose: BTreeSet<(String, String)>,
    /// Joomiz reads an object after its apply, and OpenTofu only with its next plan. So that one has the last word.
    doubts: Vec<Doubt>,
}

struct Doubt {
    address: String,
    name: String,
    ours: Value,
    difference: String,
}

fn changes_in(plan: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let all =
        plan["resource_changes"].as_array().into_iter().flatten().filter(|it| it["mode"] != "ephemeral");
    all.map(|it| (it["address"].as_str().unwrap(), it))
}

fn names(value: &Value) -> impl Iterator<Item = &String> {
    value.as_object().into_iter().flat_map(|it| it.keys())
}

fn parts(value: &Value) -> Vec<&Value> {
    value
        .as_array()
        .into_iter()
        .flatten()
        .chain(value.as_object().into_iter().flat_map(|it| it.values()))
        .collect()
}

fn has_true(value: &Value) -> bool {
    *value == true || parts(value).into_iter().any(has_true)
}

fn summary(action: &str, moved_from: &Value, imports: &Value) -> String {
    let action = if ["no-op", "move", "import"].contains(&action) { "" } else { action };
    let moved = moved_from.as_str().map(|it| format!(" moved from {it}")).unwrap_or_default();
    format!("{action}{moved}{}", if imports.is_null() { "" } else { " imported" })
}

fn their_summary(resource: &Value) -> String {
    let actions: Vec<_> =
        parts(&resource["change"]["actions"]).into_iter().filter_map(Value::as_str).collect();
    summary(&actions.join(" and "), &resource["previous_address"], &resource["change"]["importing"])
}

fn our_summary(change: &Value) -> String {
    let action = match change["action"].as_str().unwrap() {
        "replace" if change["createsFirst"] == true => "create and delete",
        "replace" => "delete and create",
        other => other,
    };
    summary(action, &change["movedFrom"], &change["imports"])
}

/// `value` with the word in each place that `marks` has as true.
fn marked(value: &Value, marks: &Value, word: &str) -> Value {
    match marks {
        Value::Bool(true) if word == UNKNOWN || !value.is_null() => word.into(),
        Value::Array(all) if value.is_array() => {
            (0..parts(value).len().max(all.len())).map(|n| marked(&value[n], &marks[n], word)).collect()
        }
        Value::Object(_) if value.is_object() => names(value)
            .chain(names(marks))
            .map(|key| (key, marked(&value[key], &marks[key], word)))
            .collect(),
        _ => value.clone(),
    }
}

/// Joomiz takes an empty text or collection for none, and providers of the older SDK do so with `false` and 0.
fn without_blanks(value: &Value) -> Value {
    let value = match value {
        Value::Object(map) => {
            map.iter().map(|(key, it)| (key, without_blanks(it))).filter(|(_, it)| !it.is_null()).collect()
        }
        Value::Array(items) => items.iter().map(without_blanks).collect(),
        other => other.clone(),
    };
    if [json!(""), json!([]), json!({})].contains(&value) { Value::Null } else { value }
}

/// What a path may mean. An index stands for every item, since the sides order a set differently.
fn at<'a>(value: &'a Value, path: &str) -> Vec<&'a Value> {
    let path = path.trim_start_matches('.');
    if path.is_empty() || value.is_string() {
        return vec![value];
    }
    if let Some(quoted) = path.strip_prefix("[\"") {
        let (key, rest) = quoted.split_once("\"]").unwrap();
        return at(&value[key], rest);
    }
    if let Some((_, rest)) = path.split_once(']').filter(|_| path.starts_with('[')) {
        return parts(value).into_iter().flat_map(|item| at(item, rest)).collect();
    }
    let (key, rest) = path.split_at(path.find(['.', '[']).unwrap_or(path.len()));
    at(&value[key], rest)
}

impl Likeness {
    fn translated(&self, text: &str) -> String {
        let mut pairs: Vec<_> = self.generated.iter().filter(|(ours, _)| text.contains(*ours)).collect();
        pairs.retain(|(ours, _)| ours.len() >= SHORTEST_PART || *ours == text);
        pairs.sort_by_key(|(ours, _)| std::cmp::Reverse(ours.len()));
        pairs.into_iter().fold(text.to_owned(), |text, (ours, theirs)| text.replace(ours, theirs))
    }

    /// Items with a generated text, and those that are no plain values, may come in any order.
    fn is_alike(&self, theirs: &Value, ours: &Value) -> bool {
        match (theirs, ours) {
            // Joomiz may hide more, but never less.
            (_, ours) if ours == SENSITIVE || theirs == ours => true,
            (Value::String(theirs), Value::String(ours)) => {
                let ours = self.translated(ours);
                let [first, second] =
                    [theirs, &ours].map(|it| serde_json::from_str::<Value>(it).unwrap_or_default());
                *theirs == ours || first.is_object() && self.is_alike(&sorted(&first), &sorted(&second))
            }
            (Value::Array(theirs), Value::Array(ours)) if theirs.len() == ours.len() => {
                let is_plain = |it: &Value| {
                    parts(it).is_empty()
                        && it.as_str().is_none_or(|text| self.translated(text) == text && text != UNKNOWN)
                };
                let mut left: Vec<_> = ours.iter().collect();
                let mut take =
                    |item| left.iter().position(|it| self.is_alike(item, it)).map(|at| left.remove(at));
                !ours.iter().all(is_plain) && theirs.iter().all(|item| take(item).is_some())
            }
            (Value::Object(_), Value::Object(_)) => {
                // Joomiz's plan leaves out what only the provider can set.
                let is_computed = |key: &String| theirs[key] == UNKNOWN && ours[key].is_null();
                names(theirs)
                    .chain(names(ours))
                    .all(|key| is_computed(key) || self.is_alike(&theirs[key], &ours[key]))
            }
            (Value::Number(theirs), Value::Number(ours)) => theirs.as_f64() == ours.as_f64(),
            _ => false,
        }
    }

    pub fn of_plans(&mut self, theirs: &Value, ours: &[Value]) -> Vec<String> {
        let mut found = Vec::new();
        for Doubt { address, name, ours, difference } in std::mem::take(&mut self.doubts) {
            let read = parts(&theirs["resource_drift"]).into_iter().find(|it| it["address"] == address);
            let output = &theirs["prior_state"]["values"]["outputs"][&name]["value"];
            let read =
                read.map(|it| &it["change"]["after"][&name]).or((address == "output").then_some(output));
            if !read.is_some_and(|it| self.is_alike(&without_blanks(it), &ours)) {
                found.push(difference);
            }
        }
        let mut ours: BTreeMap<_, _> = ours.iter().map(|it| (it["id"].as_str().unwrap(), it)).collect();
        for (address, resource) in changes_in(theirs) {
            // A check's data source is read at every apply, and Joomiz reads it with every plan.
            if resource["action_reason"] == "read_because_check_nested" && !ours.contains_key(address) {
                continue;
            }
            let change = ours.remove(address);
            let [first, second] = [their_summary(resource), change.map(our_summary).unwrap_or_default()];
            match change {
                _ if first != second => {
                    let settings = change.map(|it| it["settings"].to_string()).unwrap_or_default();
                    found.push(format!("{address}: tofu plans {first:?}, and Joomiz {second:?} {settings}"));
                }
                Some(change) if resource["mode"] == "managed" && resource["change"]["after"].is_object() => {
                    let settings = self.of_settings(address, &resource["change"], change);
                    found.extend(settings.into_iter().map(|it| format!("{address}.{it}")));
                }
                _ => {}
            }
        }
        found.extend(
            ours.into_iter().map(|(id, it)| format!("{id}: only Joomiz plans {:?}", our_summary(it))),
        );
        found
    }

    fn of_settings(&self, address: &str, theirs: &Value, ours: &Value) -> Vec<String> {
        let after = marked(&theirs["after"], &theirs["after_unknown"], UNKNOWN);
        let shown = without_blanks(&marked(&after, &theirs["after_sensitive"], SENSITIVE));
        let mut found = Vec::new();
        let mut changed = BTreeSet::new();
        for setting in parts(&ours["settings"]) {
            let path = setting["path"].as_str().unwrap();
            let name = path.split(['.', '[']).next().unwrap();
            changed.insert(name);
            if name == "replace-triggered-by" {
                continue;
            }
            // A value in a plan reads as YAML.
            let value =
                without_blanks(&serde_yaml::from_str(setting["after"].as_str().unwrap_or("null")).unwrap());
            let mut candidates = at(&shown, path);
            // Each item that a set gains or loses has a line of its own.
            let is_of_a_set = candidates.iter().any(|it| it.is_array()) && !value.is_array();
            if is_of_a_set {
                candidates = candidates.into_iter().flat_map(parts).collect();
            }
            let is_alike = |it: &&Value| self.is_alike(it, &value) || *it == SENSITIVE && value == UNKNOWN;
            let is_gone = value.is_null()
                && (is_of_a_set || path.contains('[') || at(&after, path).contains(&&json!(UNKNOWN)));
            if !is_gone && !candidates.iter().any(is_alike) && !self.is_loose(address, name) {
                found.push(format!("{path}: tofu plans {}, and Joomiz {value}", json!(candidates)));
            }
        }
        // What only the provider sets is compared after the apply.
        for name in names(&after).filter(|name| !changed.contains(name.as_str())) {
            let [before, after] = [&theirs["before"][name], &after[name]].map(without_blanks);
            let is_update = theirs["actions"] == json!(["update"]);
            if is_update && before != after && !has_true(&theirs["after_unknown"][name]) && name != "tags_all"
            {
                found.push(format!("{name}: only tofu changes it, from {before} to {after}"));
            } else if theirs["actions"] == json!(["create"]) && after[0].is_object() {
                found.push(format!("{name}: only tofu has this block: {after}"));
            }
        }
        found
    }

    fn is_loose(&self, address: &str, name: &str) -> bool {
        self.loose.contains(&(address.to_owned(), name.to_owned()))
    }

    /// `plan` is OpenTofu's that has led there.
    pub fn of_states(&mut self, plan: &Value, theirs: &(State, Value), ours: &(State, Value)) -> Vec<String> {
        let configured = configured(&plan["configuration"]["root_module"], "");
        for (address, their_values) in &theirs.0 {
            let unknown = changes_in(plan)
                .find(|(other, _)| other == address)
                .map(|(_, it)| &it["change"]["after_unknown"]);
            let block: String = address.split(['[', ']']).step_by(2).collect();
            for name in names(their_values) {
                // A module writes both a name and its prefix, and one of them is null.
                let has_prefix = !without_blanks(&their_values[format!("{name}_prefix")]).is_null();
                let is_written = configured.contains(&format!("{block}.{name}")) && !has_prefix;
                let is_generated =
                    unknown.is_some_and(|it| has_true(&it[name])) || their_values[name].is_array();
                // Joomiz's record takes over what a provider computes anew only if something uses it.
                let read = parts(&plan["resource_drift"]).into_iter().find(|it| it["address"] == *address);
                let is_read_anew =
                    read.is_some_and(|it| it["change"]["before"][name] != it["change"]["after"][name]);
                if let Some(our_values) =
                    ours.0.get(address).filter(|_| (is_generated || is_read_anew) && !is_written)
                {
                    self.learn(address, name, &their_values[name], &our_values[name]);
                }
            }
        }
        let mut found = Vec::new();
        let pairs = theirs.0.keys().chain(ours.0.keys()).collect::<BTreeSet<_>>().into_iter();
        let pairs = pairs.map(|address| (address.as_str(), theirs.0.get(address), ours.0.get(address)));
        for (address, theirs, ours) in pairs.chain([("output", Some(&theirs.1), Some(&ours.1))]) {
            let (Some(theirs), Some(ours)) = (theirs, ours) else {
                found.push(format!("{address}: only one side has it"));
                continue;
            };
            for name in names(theirs).chain(names(ours)).collect::<BTreeSet<_>>() {
                let [theirs, ours] = [&theirs[name], &ours[name]].map(without_blanks);
                if !self.is_alike(&theirs, &ours) && !self.is_loose(address, name) {
                    let difference = format!("{address}.{name}: tofu had {theirs}, and Joomiz {ours}");
                    self.doubts.push(Doubt {
                        address: address.to_owned(),
                        name: name.clone(),
                        ours,
                        difference,
                    });
                }
            }
        }
        found
    }

    fn learn(&mut self, address: &str, name: &str, theirs: &Value, ours: &Value) {
        if theirs == ours {
            return;
        }
        self.loose.insert((address.to_owned(), name.to_owned()));
        if let (Some(theirs), Some(ours)) = (theirs.as_str().filter(|it| !it.is_empty()), ours.as_str()) {
            self.generated.entry(ours.to_owned()).or_insert_with(|| theirs.to_owned());
        }
        if let (Value::Array(theirs), Value::Array(ours)) = (theirs, ours) {
            let mut left: Vec<_> = theirs.iter().collect();
            for item in ours {
                // Its twin is the one that it has most in common with.
                let shared = |it: &Value| {
                    usize::from(self.is_alike(it, item))
                        + names(item).filter(|key| self.is_alike(&it[key], &item[key])).count()
                };
                let Some(best) = (0..left.len()).max_by_key(|at| shared(left[*at])) else { break };
                let twin = left.remove(best);
                if !self.is_alike(twin, item) {
                    self.learn(address, name, twin, item);
                }
            }
        }
        for key in names(theirs) {
            self.learn(address, name, &theirs[key], &ours[key]);
        }
    }
}

/// The lists in a policy are sets.
fn sorted(value: &Value) -> Value {
    match value {
        Value::Array(items) => {
            let mut items: Vec<_> = items.iter().map(sorted).collect();
            items.sort_by_key(Value::to_string);
            items.into()
        }
        Value::Object(map) => map.iter().map(|(key, it)| (key, sorted(it))).collect(),
        other => other.clone(),
    }
}

/// Each argument that a module writes, as `address.name` without keys.
fn configured(module: &Value, prefix: &str) -> BTreeSet<String> {
    let own = parts(&module["resources"]).into_iter().flat_map(|resource| {
        let address = resource["address"].as_str().unwrap();
        names(&resource["expressions"]).map(move |name| format!("{prefix}{address}.{name}"))
    });
    let calls = &module["module_calls"];
    let inner =
        names(calls).flat_map(|name| configured(&calls[name]["module"], &format!("{prefix}module.{name}.")));
    own.chain(inner).collect()
}
