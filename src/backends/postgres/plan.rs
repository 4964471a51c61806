//! What a file's settings come to, and whether the server would take them.
//!
//! A replacement drops the old database first, so whatever can be refused is refused here or in `preflight`.

use deadpool_postgres::Client;

use super::database::{Database, Overrides, Role, external_id};
use super::{catalog, parameters, password};
use crate::model::Problem;
use crate::provisioner::{Error, Own, Taken};
use crate::value::text::{hint, mention};
use crate::value::{Path, Value};

const LONGEST_NAME: usize = 63;

const RENAMED: &str = "the role of this name owns another database, perhaps this one renamed; rename that back or give it another owner";

const IMPORT: &str = "an entry under `imports` takes over a database that no Environment holds";

pub fn refuse<T>(setting: &str, message: impl Into<String>) -> Result<T, Error> {
    Err(Error::Rejected(vec![Problem::new(Path::of([setting]), message)]))
}

pub fn verdict(problems: Vec<Problem>) -> Result<(), Error> {
    if problems.is_empty() { Ok(()) } else { Err(Error::Rejected(problems)) }
}

/// The checks that need no server.
pub fn validate(config: &Value) -> Result<(), Error> {
    let mut problems = Vec::new();
    let mut check = |is_valid: bool, path: Path, rule: &str| {
        if !is_valid {
            problems.push(Problem::new(path, rule));
        }
    };
    if let Some(name) = config.field("name").reveal_text() {
        check((1..=LONGEST_NAME).contains(&name.len()), Path::of(["name"]), "a name has 1 to 63 bytes");
        let is_reserved = name.starts_with("pg_") || ["public", "none"].contains(&name);
        check(!is_reserved, Path::of(["name"]), "PostgreSQL reserves this name for roles of its own");
    }
    if let Value::Number(limit) = config.field("connection-limit").reveal() {
        let is_valid = limit.as_i64().is_some_and(|limit| (-1..=i32::MAX.into()).contains(&limit));
        check(
            is_valid,
            Path::of(["connection-limit"]),
            "the limit is a whole number from 0 up, or -1 for none",
        );
    }
    check(
        password::has_valid_version(config),
        Path::of([password::VERSION]),
        "the version is a whole number from 0 up",
    );
    let mut seen = std::collections::BTreeSet::new();
    for name in config.field("parameters").entries().keys() {
        let path = Path::of(["parameters", name]);
        check(
            parameters::is_name(name),
            path.clone(),
            "a parameter's name has only letters, digits, _ and dots",
        );
        check(seen.insert(name.to_lowercase()), path, "this parameter is set twice: PostgreSQL ignores case");
    }
    let is_faulty =
        |name: &Value| name.is_null() || name.reveal_text().is_some_and(|it| it.len() > LONGEST_NAME);
    let has_no_gaps = !config.field("extensions").items().iter().any(is_faulty);
    check(has_no_gaps, Path::of(["extensions"]), "each item must be the name of an extension");
    for (setting, value) in config.entries() {
        let has_no_nul = value.texts().iter().all(|text| !text.contains('\0'));
        check(has_no_nul, Path::of([setting]), "PostgreSQL can't store the character U+0000");
    }
    verdict(problems)
}

/// The settings that `config` asks for. Where it is silent about one that has no default, or
/// spells it another way, they are as in `base`.
pub fn settings(config: &Value, base: &Value) -> Value {
    let given = |key: &str| Some(config.field(key)).filter(|value| !value.is_null());
    let or = |key: &'static str, default: &Value| (key, given(key).unwrap_or(default).clone());
    let spelled =
        |key: &'static str| match (given(key).and_then(Value::reveal_text), base.field(key).reveal_text()) {
            (Some(new), Some(old)) if plain(new) == plain(old) => (key, base.field(key).clone()),
            _ => or(key, base.field(key)),
        };
    let parameter = |(name, value): (&String, &Value)| {
        let old = base.field("parameters").field(name);
        let texts = value.reveal_text().zip(old.reveal_text());
        let is_same = texts.is_some_and(|(new, old)| parameters::means_the_same(name, new, old));
        let value = if is_same { old } else { value };
        (name.clone(), value.clone())
    };
    let parameters = match config.field("parameters") {
        open if *open.reveal() == Value::Unknown => open.clone(),
        given => Value::map(given.entries().iter().filter(|(_, value)| !value.is_null()).map(parameter)),
    };
    let name = or("name", base.field("name"));
    let overrides = Overrides::SETTINGS.map(|key| (key, base.field(key).clone()));
    let overrides = overrides.into_iter().filter(|(_, other)| match (given("locale"), other.reveal_text()) {
        (Some(locale), Some(other)) => {
            locale.reveal_text().is_some_and(|locale| is_same_language(locale, other))
        }
        _ => !other.is_null(),
    });
    Value::map(overrides.chain(password::version_in(config)).chain([
        ("owner", name.1.clone()),
        name,
        spelled("encoding"),
        spelled("locale"),
        or("connection-limit", &Value::from(-1)),
        or("allow-connections", &Value::Bool(true)),
        ("parameters", parameters),
        or("extensions", &Value::List(base.field("extensions").items().to_vec())),
        ("public-connect", Value::Bool(false)),
        ("role", serde_json::json!(Role::default()).into()),
    ]))
}

/// Whether `other` sorts as one expects of `locale`. ICU names no encoding, so `en-US` is `en_US.UTF-8`.
fn is_same_language(locale: &str, other: &str) -> bool {
    let language = locale.split('.').next().unwrap_or(locale);
    plain(other) == plain(locale) || !other.contains('.') && plain(other) == plain(language)
}

/// An imported database keeps the owner and the access that are `recorded`.
pub fn as_imported(settings: Value, config: &Value, recorded: &Value) -> Result<Value, Error> {
    if config.has(&Path::of(["extensions"])) {
        return refuse(
            "extensions",
            "these are managed as the owner, and Joomiz has no password for an imported database",
        );
    }
    if password::version_in(config).is_some() {
        return refuse(
            password::VERSION,
            "Joomiz doesn't manage the password of an imported database's owner",
        );
    }
    Ok(settings.keeping(&["owner", "public-connect", "role"].map(|key| Path::of([key])), recorded))
}

/// An encoding or a locale in a form to compare, in which `en_US.UTF-8` equals `en_US.utf8`.
pub fn plain(name: &str) -> String {
    let plain = name.to_ascii_lowercase().replace(['-', '_'], "");
    if plain == "posix" { "c".to_owned() } else { plain }
}

pub async fn check_name_is_free(admin: &Client, name: &str, own: Own<'_>) -> Result<(), Error> {
    let named = catalog::one(admin, name).await?;
    let thing = if named.database.is_some() { "database" } else { "role" };
    let taken = |why: String| {
        Err(Error::Taken(Box::new(Taken {
            problem: Problem::new(Path::of(["name"]), format!("{why}; {IMPORT}")),
            mark: named.key().map(str::to_owned),
            external_id: external_id(named.oid, name),
        })))
    };
    match named.key() {
        Some(key) if own.has_key(key) => match &named.database {
            Some(database) if database.owner != name => {
                refuse("name", "a database of this name exists, and its owner is not this resource's role")
            }
            _ if catalog::owns_another_database(admin, name).await? => refuse("name", RENAMED),
            _ => Ok(()),
        },
        Some(_) => taken(format!(
            "a {thing} of this name belongs to another Joomiz resource, or to one that was released"
        )),
        None if named.database.is_none() && named.role.is_none() => Ok(()),
        None if named.role.is_none() && own.external_id == Some(&external_id(named.oid, name)) => Ok(()),
        None => {
            taken(format!("a {thing} of this name exists, and Joomiz didn't make it, so it won't touch it"))
        }
    }
}

/// The encoding and the locale of a new database, as settings. A locale that the file names is the operating
/// system's, also on a server with another locale provider.
pub async fn language(admin: &Client, config: &Value) -> Result<Value, Error> {
    let encoding = config.field("encoding");
    let locale = config.field("locale");
    if !encoding.is_known() || !locale.is_known() {
        return Ok(Value::map([("encoding", Value::Unknown), ("locale", Value::Unknown)]));
    }
    let Database { encoding: usual_encoding, locale: usual_locale, overrides, .. } =
        catalog::template(admin).await?;
    let encoding = match encoding.reveal_text() {
        None => usual_encoding.clone(),
        Some(name) => match catalog::encoding(admin, name).await? {
            Some(known) if plain(&known) == plain(name) => known,
            Some(known) => {
                return refuse("encoding", format!("write this encoding as {known}, as PostgreSQL does"));
            }
            None => {
                return refuse(
                    "encoding",
                    "a database can't have this encoding; UTF8 and LATIN1 are examples",
                );
            }
        },
    };
    let inherited =
        if locale.is_null() && encoding == usual_encoding { overrides } else { Overrides::default() };
    let locale = match locale.reveal_text() {
        None if encoding == usual_encoding => usual_locale,
        // The only locale that goes with every encoding.
        None => "C".to_owned(),
        Some("POSIX") => "POSIX".to_owned(),
        // The server takes no other spelling.
        Some(name) if plain(name) == "c" => "C".to_owned(),
        Some(name) => {
            let mut locales = catalog::locales(admin).await?;
            locales.insert(usual_locale, usual_encoding);
            match locales
                .iter()
                .find(|(known, _)| *known == name)
                .or_else(|| locales.iter().find(|(known, _)| plain(known) == plain(name)))
            {
                Some((known, needed)) if *needed == encoding => known.clone(),
                Some((_, needed)) => {
                    return refuse(
                        "locale",
                        format!("this locale needs the encoding {needed}, not {encoding}"),
                    );
                }
                None => {
                    let hint = hint(name, locales.keys().map(String::as_str));
                    return refuse("locale", format!("pg_collation doesn't list this locale{hint}"));
                }
            }
        }
    };
    let mut language = serde_json::json!(inherited);
    language["encoding"] = encoding.into();
    language["locale"] = locale.into();
    Ok(language.into())
}

/// The extensions and built-in parameters that are wanted and not there yet.
pub struct Additions<'a> {
    extensions: Vec<&'a str>,
    parameters: Vec<(&'a str, &'a Value)>,
}

impl<'a> Additions<'a> {
    pub fn between(real: &Value, wanted: &'a Value) -> Self {
        let installed = real.field("extensions").texts();
        let set = real.field("parameters").entries();
        let extensions =
            wanted.field("extensions").texts().into_iter().filter(|name| !installed.contains(name));
        let parameters = wanted
            .field("parameters")
            .entries()
            .iter()
            .filter(|(name, value)| !name.contains('.') && set.get(*name) != Some(value));
        Self {
            extensions: extensions.collect(),
            parameters: parameters.map(|(name, value)| (name.as_str(), value)).collect(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.extensions.is_empty() && self.parameters.is_empty()
    }

    pub async fn check(&self, admin: &Client) -> Result<(), Error> {
        let mut problems = Vec::new();
        if !self.extensions.is_empty() {
            let known = catalog::available_extensions(admin).await?;
            for name in self.extensions.iter().filter(|name| !known.iter().any(|it| it == *name)).take(100) {
                let message = format!(
                    "the server has no extension {}{}",
                    mention(name),
                    hint(name, known.iter().map(String::as_str))
                );
                problems.push(Problem::new(Path::of(["extensions"]), message));
            }
        }
        if !self.parameters.is_empty() {
            let known = catalog::parameters(admin).await?;
            for &(name, value) in self.parameters.iter().take(known.len()) {
                let path = Path::of(["parameters", name]);
                if !known.contains(&name.to_lowercase()) {
                    let message = format!(
                        "a database can't set {}{}",
                        mention(name),
                        hint(name, known.iter().map(String::as_str))
                    );
                    problems.push(Problem { in_key: true, ..Problem::new(path, message) });
                } else if let Some(value) = value.reveal_text()
                    && !catalog::takes_value(admin, name, value).await?
                {
                    problems.push(Problem::new(path, "PostgreSQL doesn't take this value for the parameter"));
                }
            }
        }
        verdict(problems)
    }
}
