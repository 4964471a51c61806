//! What a file calls a resource: `db`, `subnet["a"]` for one instance of a loop, or `data.zone`. Within a module it is
//! Terraform's address: `module.network.aws_subnet.private[0]`.

use std::borrow::Borrow;
use std::collections::BTreeSet;
use std::fmt;
use std::ops::Deref;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::address::{InvalidName, Key, LONGEST_NAME, is_short_name, name};
use super::digest;
use crate::value::Path;
use crate::value::text::{is_name, is_name_char, quoted};

/// In a list of ids, it stands for all resources.
pub const EVERYTHING: &str = "*";
pub const LONGEST_KEY: usize = 512;
/// In a path of a file, what follows lies in the called module's own files.
pub const WITHIN: &str = "within";
const DATA: &str = "data.";
const EPHEMERAL: &str = "ephemeral.";
const FUNCTION: &str = "data.provider::";
const LOCALS: &str = "locals.";
const ENVIRONMENTS: &str = "environments.";
const MODULE: &str = "module.";
const OBSERVE: &str = "observe.";

name!(
    /// An instance's key is spelled as printable JSON, so an id is always one line, and has one spelling.
    ResourceId
);

/// The bytes of the `[key]` that `text` starts with.
fn key_length(text: &str) -> usize {
    if !text.starts_with('[') {
        return 0;
    }
    let mut is_quoted = false;
    let mut is_escaped = false;
    let end = text.bytes().position(|byte| {
        is_quoted ^= byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        byte == b']' && !is_quoted
    });
    end.map_or(text.len(), |end| end + 1)
}

/// Splits off the `module.name[key]` that more follows.
fn first_module(text: &str) -> Option<(&str, &str)> {
    let name_end = MODULE.len() + text.strip_prefix(MODULE)?.find(['.', '['])?;
    let (step, rest) = text.split_at(name_end + key_length(&text[name_end..]));
    Some((step, rest.strip_prefix('.')?))
}

fn without_key(step: &str) -> &str {
    step.split_once('[').map_or(step, |(name, _)| name)
}

/// One step of an id in its one spelling. Only those of modules have dots and numbered instances.
fn respelled(step: &str, is_of_a_module: bool) -> Result<String, InvalidName> {
    let (name, key) = step.split_at(without_key(step).len());
    let is_word = |word: &str| {
        (1..=LONGEST_NAME).contains(&word.len())
            && word.chars().all(|c| c.is_alphanumeric() || is_name_char(c))
    };
    let is_valid = match is_of_a_module {
        true => name.split('.').count() <= 3 && name.split('.').all(is_word),
        false => is_short_name(name),
    };
    if !is_valid {
        return Err(InvalidName::Resource(name.into()));
    }
    if key.is_empty() {
        return Ok(name.to_owned());
    }
    let invalid = || InvalidName::Instance(step.into());
    let key = key[1..].strip_suffix(']').ok_or_else(invalid)?;
    let key = match key.parse::<usize>() {
        Ok(index) if is_of_a_module => return Ok(format!("{name}[{index}]")),
        // A shell takes the quotes away.
        _ if is_name(key) && key.parse::<f64>().is_err() => Some(key.to_owned()),
        _ => serde_json::from_str(key).ok(),
    };
    let key = key.filter(|key| key.len() <= LONGEST_KEY).ok_or_else(invalid)?;
    Ok(format!("{name}[{}]", quoted(&key)))
}

impl FromStr for ResourceId {
    type Err = InvalidName;

    fn from_str(text: &str) -> Result<Self, InvalidName> {
        let steps = Self::verbatim(text);
        let steps = steps.steps().map(|step| respelled(step, text.starts_with(MODULE)));
        Ok(Self(steps.collect::<Result<Vec<_>, _>>()?.join(".").into()))
    }
}

impl ResourceId {
    /// An id without a key, as a file declares it.
    pub fn named(name: &str) -> Result<Self, InvalidName> {
        if is_short_name(name) { Ok(Self(name.into())) } else { Err(InvalidName::Resource(name.into())) }
    }

    /// A data entry stands among the resources as `data.<name>`, which no resource can be called.
    pub fn of_data(name: &str) -> Result<Self, InvalidName> {
        Self::named(name).map(|name| Self(format!("{DATA}{name}").into()))
    }

    /// A local stands among them too, until a file is expanded.
    pub fn of_local(name: &str) -> Self {
        Self(format!("{LOCALS}{name}").into())
    }

    /// Another Environment is like a data entry whose outputs are at hand before anything is read.
    pub fn of_environment(name: &str) -> Result<Self, InvalidName> {
        Self::named(name).map(|name| Self(format!("{ENVIRONMENTS}{name}").into()))
    }

    /// The call of a module, which stands for all within.
    pub fn of_module(name: &str) -> Self {
        Self(format!("{MODULE}{name}").into())
    }

    /// An address within a Terraform root module.
    pub fn in_terraform(address: &str) -> Result<Self, InvalidName> {
        let steps = Self::verbatim(address);
        let steps = steps.steps().map(|step| respelled(step, true));
        Ok(Self(steps.collect::<Result<Vec<_>, _>>()?.join(".").into()))
    }

    /// An entry of `observe`, which stands for all objects in its state.
    pub fn of_estate(name: &str) -> Result<Self, InvalidName> {
        Self::named(name).map(|name| Self(format!("{OBSERVE}{name}").into()))
    }

    /// An id again, from the text of one.
    pub fn verbatim(id: &str) -> Self {
        Self(id.into())
    }

    /// `modules` is what [`Self::modules`] gives.
    pub fn within(&self, modules: &str) -> Self {
        if modules.is_empty() { self.clone() } else { Self(format!("{modules}{self}").into()) }
    }

    pub fn instance(&self, key: &str) -> Self {
        Self(format!("{}[{}]", self.name(), quoted(key)).into())
    }

    pub fn numbered(&self, index: usize) -> Self {
        Self(format!("{}[{index}]", self.name()).into())
    }

    /// Each module that it lies in, and then itself.
    pub fn steps(&self) -> impl Iterator<Item = &str> {
        let mut rest = Some(&**self);
        std::iter::from_fn(move || {
            let text = rest.take()?;
            let Some((step, more)) = first_module(text) else { return Some(text) };
            rest = Some(more);
            Some(step)
        })
    }

    /// What its own module calls it.
    pub fn local(&self) -> &str {
        self.steps().last().unwrap_or_default()
    }

    /// The modules that it lies in, with the dot after them. It is empty in the Environment's own file.
    pub fn modules(&self) -> &str {
        &self[..self.len() - self.local().len()]
    }

    pub fn is_in_a_module(&self) -> bool {
        first_module(self).is_some()
    }

    /// The id without its own key.
    pub fn name(&self) -> &str {
        let local = self.local();
        &self[..self.len() - local.len() + without_key(local).len()]
    }

    /// The id that the file declares it under.
    pub fn declared(&self) -> Self {
        if self.is_instance() { Self(self.name().into()) } else { self.clone() }
    }

    /// The id without any key, which names the place where it is written.
    pub fn block(&self) -> Self {
        Self(self.steps().map(without_key).collect::<Vec<_>>().join(".").into())
    }

    /// The id without each `[0]`. Adding a `count` or taking one away leaves this the same.
    pub fn without_zeros(&self) -> String {
        self.steps().map(|step| step.strip_suffix("[0]").unwrap_or(step)).collect::<Vec<_>>().join(".")
    }

    pub fn is_instance(&self) -> bool {
        self.ends_with(']')
    }

    /// Whether its place in the text is that of others too.
    pub fn is_repeated(&self) -> bool {
        self.contains('[')
    }

    /// None for a numbered instance too.
    pub fn key(&self) -> Option<String> {
        serde_json::from_str(self[self.name().len()..].strip_prefix('[')?.strip_suffix(']')?).ok()
    }

    /// The same instance of another resource.
    pub fn under(&self, other: &Self) -> Self {
        Self(format!("{}{}", other.name(), &self[self.name().len()..]).into())
    }

    /// All that stands for it, from the outermost module to itself. Each is a start of the id.
    pub fn enclosing(&self) -> impl Iterator<Item = &str> {
        let mut start = 0;
        self.steps().flat_map(move |step| {
            let all = &self[..start + without_key(step).len()];
            let one = &self[..start + step.len()];
            start += step.len() + 1;
            [all].into_iter().chain(Some(one).filter(|one| *one != all))
        })
    }

    /// Whether `ids` name it, all instances of its resource, a module that it lies in, or everything.
    pub fn is_among(&self, ids: &BTreeSet<String>) -> bool {
        ids.contains(EVERYTHING) || self.enclosing().any(|id| ids.contains(id))
    }

    /// Whether it is only ever read.
    pub fn is_data(&self) -> bool {
        self.local().starts_with(DATA) || self.is_ephemeral() || self.is_environment()
    }

    /// Whether it is opened for one call, so that its values are stored nowhere.
    pub fn is_ephemeral(&self) -> bool {
        self.local().starts_with(EPHEMERAL)
    }

    /// The calls of a provider's function are a data entry.
    pub fn is_function(&self) -> bool {
        self.local().starts_with(FUNCTION)
    }

    pub fn is_environment(&self) -> bool {
        self.starts_with(ENVIRONMENTS)
    }

    /// Whether Terraform is in charge of it, so that no record has it.
    pub fn is_observed(&self) -> bool {
        self.starts_with(OBSERVE)
    }

    /// Whether it is `outer`, an instance of that, or a part of that module.
    pub fn is_within(&self, outer: &str) -> bool {
        self.enclosing().any(|it| it == outer)
    }

    pub fn is_module(&self) -> bool {
        self.local().starts_with(MODULE)
    }

    /// Where it is written in a file.
    pub fn path(&self) -> Path {
        const SECTIONS: [&str; 7] =
            ["data", "ephemeral", "locals", "environments", "vars", "outputs", "checks"];
        let places = self.steps().map(without_key).map(|step| match step.split_once('.') {
            Some(("module", name)) => ["modules", name],
            Some((section, name)) if SECTIONS.contains(&section) => [section, name],
            _ => ["resources", step],
        });
        places.flat_map(|[section, name]| [WITHIN, section, name]).skip(1).map(Into::into).collect()
    }

    /// How an expression refers to it.
    pub fn reference(&self) -> String {
        if self.is_data() || self.starts_with(MODULE) {
            self.to_string()
        } else {
            format!("resources.{self}")
        }
    }

    /// The id under which a replaced object waits for its delete.
    pub fn of_deposed(&self, key: &Key) -> Self {
        let suffix = format!("-old-{}", &digest(key)[..6]);
        let name = self.name();
        let last_word = name.rfind('.').map_or(0, |dot| dot + 1);
        let end = name.floor_char_boundary(last_word + LONGEST_NAME - suffix.len());
        self.under(&Self(format!("{}{suffix}", &name[..end]).into()))
    }

    /// What the keys of its outputs start with in a Secret, which allows neither brackets nor much length.
    pub fn in_a_secret(&self) -> String {
        const LONGEST: usize = 150;
        if self.is_in_a_module() {
            let plain = self.replace("[\"", ".").replace("\"]", "");
            let is_plain = |step: &str| {
                step.split_once('[').is_none_or(|(_, key)| is_name(&key.replace(['"', ']'], "")))
            };
            if self.len() <= LONGEST && self.steps().all(is_plain) && plain.split('.').all(is_name) {
                return plain;
            }
            return format!("{MODULE}{}", &digest(self)[..16]);
        }
        match self.key() {
            None => self.to_string(),
            Some(key) if is_name(&key) && self.len() <= LONGEST => format!("{}.{key}", self.name()),
            Some(key) => {
                let start: String = key.chars().filter(|c| is_name_char(*c)).take(7).collect();
                format!("{}.{start}-{}", self.name(), &digest(&key)[..12])
            }
        }
    }

    /// As one word of a shell's command.
    pub fn in_a_shell(&self) -> String {
        if self.is_repeated() { format!("'{}'", self.replace('\'', r"'\''")) } else { self.to_string() }
    }

    /// As one value within `{ }` or `[ ]`.
    pub fn in_yaml(&self) -> String {
        if self.is_repeated() { format!("'{}'", self.replace('\'', "''")) } else { self.to_string() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_instance_has_one_spelling_and_keeps_any_key() {
        let id = |text: &str| text.parse::<ResourceId>().ok();
        assert_eq!(id("net[a]"), id(r#"net["\u0061"]"#));
        assert_eq!([id("net[0]"), id("net[]"), id(r#"net["a"]x"#), id(r#"["a"]"#)], [None, None, None, None]);
        for key in ["", "a, b", "it's [\"x\"]\n\u{202e}", "日本.語"] {
            let instance = ResourceId::named("net").unwrap().instance(key);
            assert_eq!((instance.name(), instance.key().as_deref()), ("net", Some(key)));
            assert_eq!(id(&instance).as_ref(), Some(&instance));
            assert_eq!(
                serde_yaml::from_str::<[String; 1]>(&format!("[{}]", instance.in_yaml())).unwrap()[0],
                *instance
            );
            assert!(instance.in_a_secret().chars().all(|c| is_name_char(c) || c == '.'));
            assert_eq!(instance.of_deposed(&Key::random()).key().as_deref(), Some(key));
        }
    }

    #[test]
    fn an_address_knows_its_modules_whatever_their_keys_are() {
        let id: ResourceId =
            r#"module.a["x.module.y[\"z\"]."].module.b[00].data.aws_zone.main[k]"#.parse().unwrap();
        assert_eq!(id.modules(), r#"module.a["x.module.y[\"z\"]."].module.b[0]."#);
        assert_eq!(id.local(), r#"data.aws_zone.main["k"]"#);
        assert_eq!(&*id.block(), "module.a.module.b.data.aws_zone.main");
        assert_eq!(id.path().to_string(), r#"modules.a.within.modules.b.within.data["aws_zone.main"]"#);
        assert!(id.is_data() && !id.is_module());
        assert_eq!(id.enclosing().count(), 6);
        assert!(id.is_among(&["module.a".to_owned()].into()));
        assert!(!id.is_among(&["module.a.module.b".to_owned(), "module".to_owned()].into()));
        assert!(id.in_a_secret().chars().all(|c| is_name_char(c) || c == '.'));
        for wrong in ["module.", "module.a.", "module.a[0", "module.a..b", "a.b", "module.a.b.c.d.e"] {
            assert!(wrong.parse::<ResourceId>().is_err(), "{wrong}");
        }
    }
}
