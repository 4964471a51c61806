//! The `urls` of an AllowedSource.
//!
//! A source's package, its directory and its version are matched one by one. Otherwise a tenant could name a directory or
//! a branch of its own so that it reads like the rest of another's address.

use globset::{Error, GlobBuilder, GlobMatcher};

pub struct SourceGlobs(Vec<[Option<GlobMatcher>; 3]>);

fn parts(source: &str) -> [Option<&str>; 3] {
    let (path, query) = source.split_once('?').map_or((source, None), |(path, query)| (path, Some(query)));
    let start = path.find("://").map_or(0, |scheme| scheme + 3);
    match path[start..].find("//") {
        Some(end) => [Some(&path[..start + end]), Some(&path[start + end + 2..]), query],
        None => [Some(path), None, query],
    }
}

impl SourceGlobs {
    pub fn new(globs: &[impl AsRef<str>]) -> Result<Self, Error> {
        // Brackets hold an IPv6 address.
        let matcher = |part: &str| {
            let escaped = part.replace('[', r"\[").replace(']', r"\]");
            let glob = GlobBuilder::new(&escaped).literal_separator(true).backslash_escape(true).build();
            glob.map(|it| it.compile_matcher())
        };
        let all = globs.iter().map(|glob| {
            let [package, directory, query] = parts(glob.as_ref()).map(|part| part.map(matcher).transpose());
            Ok([package?, directory?, query?])
        });
        all.collect::<Result<_, _>>().map(Self)
    }

    /// A glob that names no directory or no version allows all.
    pub fn allow(&self, source: &str) -> bool {
        let fits = |(glob, part): (&Option<GlobMatcher>, Option<&str>)| {
            glob.as_ref().is_none_or(|glob| part.is_some_and(|it| glob.is_match(it)))
        };
        self.0.iter().any(|globs| globs.iter().zip(parts(source)).all(fits))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_part_of_a_source_is_matched_by_itself() {
        let cases = [
            ("git::https://h/acme/*", "git::https://h/acme/a//b/c?ref=v1", true),
            ("git::https://h/acme/*", "git::https://h/acme/a/b", false),
            ("git::https://h/a?ref=v*", "git::https://h/a//b?ref=v1", true),
            ("git::https://h/a?ref=v*", "git::https://h/a", false),
            ("git::https://h/a//modules/*", "git::https://h/a//modules/x?ref=v1", true),
            ("git::https://h/a//modules/*", "git::https://h/a", false),
            ("git::https://h/*/*/vetted", "git::https://h/mine//vetted", false),
            ("git::https://h/**/vetted", "git::https://h/mine//vetted", false),
            ("git::https://h/*-vetted", "git::https://h/mine?ref=a-vetted", false),
            ("http://[::1]:1/*", "http://[::1]:1/a.zip", true),
            ("**", "registry.example.com/a/b/c//d", true),
        ];
        for (glob, source, is_allowed) in cases {
            assert_eq!(SourceGlobs::new(&[glob]).unwrap().allow(source), is_allowed, "{glob} {source}");
        }
    }
}
