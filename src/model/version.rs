//! Versions of providers and modules, and Terraform's way to ask for one: `~> 6.0, != 6.2.1`.

use std::fmt;
use std::str::FromStr;

pub use semver::Version;

use crate::value::text::mention;

/// Each has to hold. None at all takes any release.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Versions(Vec<Bound>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Bound {
    operator: Operator,
    version: Version,
    /// How many of the three numbers were written.
    numbers: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Operator {
    Exactly,
    Not,
    AtLeast,
    AtMost,
    Above,
    Below,
    /// Only the last number that is written may grow.
    Compatible,
}

/// One that starts with another comes before it.
const OPERATORS: [(&str, Operator); 7] = [
    ("~>", Operator::Compatible),
    ("!=", Operator::Not),
    (">=", Operator::AtLeast),
    ("<=", Operator::AtMost),
    (">", Operator::Above),
    ("<", Operator::Below),
    ("=", Operator::Exactly),
];

/// It takes `v1.2` too. Returns how many numbers are written.
pub fn lenient_version(text: &str) -> Option<(Version, usize)> {
    let text = text.trim().trim_start_matches('v');
    let (numbers, rest) = text.split_at(text.find(['-', '+']).unwrap_or(text.len()));
    let count = numbers.split('.').count();
    let version = format!("{numbers}{}{rest}", ".0".repeat(3_usize.checked_sub(count)?)).parse().ok()?;
    Some((version, count))
}

impl FromStr for Versions {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let bound = |written: &str| {
            let known =
                OPERATORS.iter().find_map(|(sign, operator)| Some((*operator, written.strip_prefix(sign)?)));
            let (operator, version) = known.unwrap_or((Operator::Exactly, written));
            lenient_version(version).map(|(version, numbers)| Bound { operator, version, numbers })
        };
        let bounds = text.split(',').map(str::trim).filter(|it| !it.is_empty()).map(bound);
        let refusal = || format!("{} is no version constraint, such as ~> 6.0 or >= 1.2, < 2", mention(text));
        bounds.collect::<Option<_>>().map(Self).ok_or_else(refusal)
    }
}

impl Versions {
    /// A pre-release has to be asked for by its name.
    pub fn allow(&self, version: &Version) -> bool {
        let is_named = self.0.iter().any(|it| it.operator == Operator::Exactly);
        (version.pre.is_empty() || is_named) && self.0.iter().all(|bound| bound.allows(version))
    }

    pub fn is_any(&self) -> bool {
        self.0.is_empty()
    }

    /// Those that both allow.
    pub fn and(&self, other: &Self) -> Self {
        let mut bounds = [&self.0[..], &other.0].concat();
        bounds.sort();
        bounds.dedup();
        Self(bounds)
    }
}

impl Bound {
    fn allows(&self, version: &Version) -> bool {
        let order = version.cmp_precedence(&self.version);
        match self.operator {
            Operator::Exactly => order.is_eq(),
            Operator::Not => order.is_ne(),
            Operator::AtLeast => order.is_ge(),
            Operator::AtMost => order.is_le(),
            Operator::Above => order.is_gt(),
            Operator::Below => order.is_lt(),
            Operator::Compatible => {
                let has_the_minor = self.numbers < 3 || version.minor == self.version.minor;
                order.is_ge() && version.major == self.version.major && has_the_minor
            }
        }
    }
}

impl fmt::Display for Versions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let written = self.0.iter().map(|Bound { operator, version, numbers }| {
            let sign = OPERATORS.iter().find(|(_, it)| it == operator).map_or("", |(sign, _)| sign);
            let text = version.to_string();
            let kept = if version.pre.is_empty() { *numbers } else { usize::MAX };
            format!("{sign} {}", text.split('.').take(kept).collect::<Vec<_>>().join("."))
        });
        f.write_str(&written.collect::<Vec<_>>().join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn constraints_mean_what_they_do_in_terraform() {
        let all = ["5.9.0", "6.0.0", "6.1.0-rc.1", "6.1.3", "6.2.0", "7.0.0"];
        let cases = [
            ("", "5.9.0 6.0.0 6.1.3 6.2.0 7.0.0"),
            ("~> 6.0", "6.0.0 6.1.3 6.2.0"),
            ("~>6.1.0", "6.1.3"),
            ("~> 6", "6.0.0 6.1.3 6.2.0"),
            (">= 6, != 6.1.3, < v7", "6.0.0 6.2.0"),
            ("6", "6.0.0"),
            ("= 6.1.0-rc.1", "6.1.0-rc.1"),
        ];
        for (written, expected) in cases {
            let versions: Versions = written.parse().unwrap();
            let allowed: Vec<_> = all.into_iter().filter(|it| versions.allow(&it.parse().unwrap())).collect();
            assert_eq!(allowed.join(" "), expected, "{written}");
            assert_eq!(versions.to_string().parse(), Ok(versions));
        }
        assert!(["latest", "^1.2", "1.2.3.4", ">="].iter().all(|it| it.parse::<Versions>().is_err()));
    }
}
