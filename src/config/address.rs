//! Where a module comes from, as Terraform writes it, and its one spelling for an AllowedSource to match.

use url::Url;

use crate::lang::clean;
use crate::model::{check_url, is_loopback};
use crate::value::text::{is_name, mention, printable};

const FORMS: &str = "a source is ./folder, namespace/name/system of a registry, git::https://..., oci://..., or the https:// address of an archive";
const NO_SSH: &str = "Joomiz doesn't speak SSH; write git::https://..., and give the AllowedSource a token";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address {
    pub location: Location,
    /// What follows `//`. It is clean, and stays within the package.
    pub directory: String,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Location {
    /// `module` is `namespace/name/system`. Without a host it is the operator's default.
    Registry {
        host: Option<String>,
        module: String,
    },
    /// Without a reference it is the default branch.
    Git {
        url: Url,
        reference: Option<String>,
    },
    /// `reference` is a tag or a digest.
    Oci {
        host: String,
        repository: String,
        reference: String,
    },
    Archive {
        url: Url,
        format: Format,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Format {
    Zip,
    Tar,
    TarGz,
}

const FORMATS: [(&str, Format); 4] =
    [("zip", Format::Zip), ("tar", Format::Tar), ("tar.gz", Format::TarGz), ("tgz", Format::TarGz)];

pub fn is_local(source: &str) -> bool {
    matches!(source.split('/').next(), Some("." | ".."))
}

/// The root of a registry's host. Only loopback is spoken to without TLS.
pub fn root_of(host: &str) -> Result<Url, String> {
    let mut url = Url::parse(&format!("https://{host}/")).ok().filter(|url| {
        url.path() == "/" && url.query().is_none() && url.fragment().is_none() && !host.contains('@')
    });
    if let Some(url) = url.as_mut().filter(|url| is_loopback(url)) {
        _ = url.set_scheme("http");
    }
    url.ok_or_else(|| format!("{} is no host", mention(host)))
}

fn web_url(text: &str) -> Result<Url, String> {
    let url = Url::parse(text).map_err(|_| FORMS)?;
    match url.scheme() {
        "ssh" => Err(NO_SSH.into()),
        "https" | "http" => Ok(check_url(&url).map(|()| url)?),
        _ => Err(FORMS.into()),
    }
}

/// Takes the parameters of these names out of the URL.
fn take<const N: usize>(url: &mut Url, names: [&str; N]) -> [Option<String>; N] {
    let taken =
        names.map(|name| url.query_pairs().find(|(key, _)| key == name).map(|(_, it)| it.into_owned()));
    let query = url.query().unwrap_or_default().split('&');
    let kept: Vec<_> = query
        .filter(|pair| !pair.is_empty() && !names.contains(&pair.split('=').next().unwrap_or(pair)))
        .collect();
    let kept = kept.join("&");
    url.set_query(Some(kept.as_str()).filter(|it| !it.is_empty()));
    url.set_fragment(None);
    taken
}

fn no_others(url: &Url, valid: &str) -> Result<(), String> {
    match url.query_pairs().next() {
        Some((key, _)) => Err(format!("this source takes {valid}, and no {}", mention(&key))),
        None => Ok(()),
    }
}

impl Location {
    fn git(text: &str) -> Result<Self, String> {
        if text.starts_with("git@") {
            return Err(NO_SSH.into());
        }
        let mut url = web_url(text)?;
        // Only one commit is ever fetched, whatever `depth` says.
        let [reference, _] = take(&mut url, ["ref", "depth"]);
        no_others(&url, "ref")?;
        Ok(Self::Git { url, reference: reference.filter(|it| !it.is_empty()) })
    }

    fn oci(rest: &str) -> Result<Self, String> {
        let (host, rest) = rest.split_once('/').ok_or(FORMS)?;
        let mut url = root_of(host)?.join(rest).map_err(|_| FORMS)?;
        let reference = match take(&mut url, ["tag", "digest"]) {
            [Some(_), Some(_)] => return Err("give this source a tag or a digest, and not both".into()),
            [tag, digest] => tag.or(digest).unwrap_or_else(|| "latest".to_owned()),
        };
        no_others(&url, "tag or digest")?;
        let repository = rest.split('?').next().unwrap_or(rest).to_owned();
        let is_word = |word: &str| {
            word.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_') && word.split('.').all(is_name)
        };
        if !repository.split('/').chain(reference.split(':')).all(is_word) {
            return Err("write oci://host/repository, with ?tag= or ?digest= after it".into());
        }
        Ok(Self::Oci { host: host.to_lowercase(), repository, reference })
    }

    fn archive(text: &str) -> Result<Self, String> {
        let mut url = web_url(text)?;
        let [named, checksum] = take(&mut url, ["archive", "checksum"]);
        if checksum.is_some() {
            return Err(
                "Joomiz takes no checksum here: other content is a new plan, which shows what it changes"
                    .into(),
            );
        }
        let ending = named.map_or_else(|| url.path().to_owned(), |name| format!(".{name}"));
        let format = FORMATS.iter().find(|(name, _)| ending.ends_with(&format!(".{name}")));
        let advice = "this is no .zip, .tar.gz or .tar archive; say which with ?archive=zip, or put git:: before a repository";
        Ok(Self::Archive { url, format: format.ok_or(advice)?.1 })
    }

    fn registry(text: &str) -> Result<Self, String> {
        let text = text.to_lowercase();
        let (host, module) = match text.split_once('/') {
            Some((host, module)) if module.matches('/').count() == 2 => {
                (Some(root_of(host).map(|_| host)?), module)
            }
            _ => (None, &*text),
        };
        if module.matches('/').count() != 2 || !module.split('/').all(is_name) {
            return Err(FORMS.into());
        }
        Ok(Self::Registry { host: host.map(str::to_owned), module: module.to_owned() })
    }

    /// What names the package, and what picks a version of it.
    fn parts(&self) -> (String, String) {
        let query = |key: &str, value: &str| {
            format!(
                "?{}",
                url::form_urlencoded::Serializer::new(String::new()).append_pair(key, value).finish()
            )
        };
        match self {
            Self::Registry { host: Some(host), module } => (format!("{host}/{module}"), String::new()),
            Self::Registry { module, .. } => (module.clone(), String::new()),
            Self::Git { url, reference } => {
                (format!("git::{url}"), reference.as_ref().map(|it| query("ref", it)).unwrap_or_default())
            }
            Self::Oci { host, repository, reference } => {
                let key = if reference.contains(':') { "digest" } else { "tag" };
                (format!("oci://{host}/{repository}"), format!("?{key}={reference}"))
            }
            // The query of an archive may be a signature that grants access.
            Self::Archive { url, .. } => (url[..url::Position::AfterPath].to_owned(), String::new()),
        }
    }

    /// Without a version or a directory.
    pub fn name(&self) -> String {
        self.parts().0
    }
}

impl std::str::FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const LONGEST: usize = 2048;
        if text.len() > LONGEST || text.contains(|c: char| c.is_control() || c == '\\') {
            return Err(FORMS.into());
        }
        let (path, query) = text.split_at(text.find('?').unwrap_or(text.len()));
        let after_scheme = path.find("://").map_or(0, |start| start + 3);
        let (package, mut directory) = match path[after_scheme..].find("//") {
            Some(start) => (&path[..after_scheme + start], format!("./{}", &path[after_scheme + start..])),
            None => (path, String::new()),
        };
        let whole = format!("{package}{query}");
        let location = match (
            whole.split_once("::").filter(|(kind, _)| is_name(kind)),
            &package.split('/').collect::<Vec<_>>()[..],
        ) {
            (Some(("git", url)), _) => Location::git(url)?,
            (Some(("http" | "https", url)), _) => Location::archive(url)?,
            (Some((kind, _)), _) => return Err(format!("Joomiz fetches nothing by {kind}::; {FORMS}")),
            (None, [host @ ("github.com" | "bitbucket.org"), owner, name, rest @ ..]) => {
                directory = format!("./{}/{directory}", rest.join("/"));
                Location::git(&format!(
                    "https://{host}/{owner}/{}.git{query}",
                    name.trim_end_matches(".git")
                ))?
            }
            _ if whole.starts_with("git@") => return Err(NO_SSH.into()),
            _ if let Some(rest) = whole.strip_prefix("oci://") => Location::oci(rest)?,
            _ if after_scheme > 0 => Location::archive(&whole)?,
            _ => Location::registry(&whole)?,
        };
        let directory = clean(&directory);
        if directory.split('/').next() == Some("..") {
            return Err("the directory after // leads out of the source".into());
        }
        Ok(Self { location, directory })
    }
}

impl std::fmt::Display for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (package, version) = self.location.parts();
        let directory = if self.directory == "." { String::new() } else { format!("//{}", self.directory) };
        f.write_str(&printable(&format!("{package}{directory}{version}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_source_has_one_spelling() {
        let cases = [
            ("Acme/VPC/aws//modules/./x/", "acme/vpc/aws//modules/x"),
            ("127.0.0.1:8080/acme/vpc/aws", "127.0.0.1:8080/acme/vpc/aws"),
            (
                "github.com/acme/infra/net?ref=team/v1",
                "git::https://github.com/acme/infra.git//net?ref=team%2Fv1",
            ),
            (
                "git::https://GIT.example.com:443/a/../b.git//c?depth=1",
                "git::https://git.example.com/b.git//c",
            ),
            ("oci://example.com/a/b//c", "oci://example.com/a/b//c?tag=latest"),
            ("https://example.com/get//a?archive=zip&signature=secret", "https://example.com/get//a"),
            ("http://[::1]:1/a.tgz", "http://[::1]:1/a.tgz"),
        ];
        for (written, spelled) in cases {
            assert_eq!(written.parse::<Address>().unwrap().to_string(), spelled);
        }
    }

    #[test]
    fn what_is_unsafe_or_unsupported_is_refused_with_its_cause() {
        let cases = [
            ("git@github.com:acme/infra.git", "SSH"),
            ("git::ssh://git@example.com/infra", "SSH"),
            ("git::http://example.com/infra", "TLS"),
            ("git::https://me:token@example.com/infra", "login"),
            ("git::https://example.com/a/..%2Fb", "escaped"),
            ("git::https://example.com/a?sshkey=x", "takes ref"),
            ("git::file:///etc", "a source is"),
            ("/etc", "a source is"),
            ("s3::https://example.com/a.zip", "s3::"),
            ("acme/vpc/aws//../x", "leads out"),
            ("oci://example.com/a/../b", "write oci://"),
            ("https://example.com/infra", "archive"),
        ];
        for (written, cause) in cases {
            let error = written.parse::<Address>().unwrap_err();
            assert!(error.contains(cause), "{written}: {error}");
        }
    }
}
