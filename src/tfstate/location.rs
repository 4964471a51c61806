//! Where a state lies.

use std::fmt;

use url::Url;

use crate::model::check_url;
use crate::value::text::printable;

const FORMS: &str = "a state's url is s3://bucket/key, gs://bucket/key, az://container/key or https://...";
const LONGEST: usize = 2048;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum StateLocation {
    Url(StateUrl),
    /// In the Environment's namespace.
    Secret {
        name: String,
        key: String,
    },
}

/// Its path means the same to an AllowedSource's globs as to a server.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StateUrl(Url);

impl std::ops::Deref for StateUrl {
    type Target = Url;

    fn deref(&self) -> &Url {
        &self.0
    }
}

impl std::str::FromStr for StateUrl {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_plain = text.len() <= LONGEST && !text.contains(|c: char| c.is_control() || c == '\\');
        let url = Url::parse(text).ok().filter(|url| is_plain && url.has_host()).ok_or(FORMS)?;
        match url.scheme() {
            "s3" | "gs" | "az" if url.query().is_none() && url.port().is_none() && url.path().len() > 1 => {}
            "http" | "https" => {}
            _ => return Err(FORMS.into()),
        }
        check_url(&url)?;
        // A glob would take what follows two slashes for a directory, and allow any.
        if url.path().contains("//") || url.fragment().is_some() {
            return Err("a state's url can't have an empty part or a #".into());
        }
        Ok(Self(url))
    }
}

impl fmt::Display for StateLocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            // A query may be a signature that grants access.
            Self::Url(url) => f.write_str(&printable(&url[..url::Position::AfterPath])),
            Self::Secret { name, key } => write!(f, "secret://{name}/{key}"),
        }
    }
}
