//! Functions of RFC 3339 timestamps.

use std::sync::LazyLock;

use jiff::SignedDuration;
use jiff::civil::DateTime;
use regex_automata::meta::Regex;

use super::signature::{Function, GIVES_NUMBER, GIVES_TEXT, Host, Needs, TEXT};
use super::texts::of_texts;
use crate::lang::failure::{Failure, Outcome, fail};
use crate::lang::value::{Number, Value};

pub const FUNCTIONS: &[Function] = &[
    Function::new("timestamp", &[], GIVES_TEXT, now).needing(Needs::TheMoment),
    // A plan is made anew at every refresh, and would never be the one that was approved.
    Function::new("plantimestamp", &[], GIVES_TEXT, now).needing(Needs::TheMoment),
    of_texts!("timeadd", GIVES_TEXT, |time, more| {
        let time = Time::parse(time)?;
        let local = time
            .local
            .checked_add(duration(more)?)
            .map_err(|_| Failure::new("this leads past the year 9999"))?;
        Time { local, ..time }.text()
    })
    .nullable(),
    of_texts!("timecmp", GIVES_NUMBER, |a, b| {
        Number::from(Time::parse(a)?.instant().cmp(&Time::parse(b)?.instant()) as i64)
    }),
    of_texts!("formatdate", GIVES_TEXT, |layout, time| Time::parse(time)?.formatted(layout)?),
];

fn now(_: &[Value], host: &mut dyn Host) -> Outcome<Value> {
    Ok(host.now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string().into())
}

/// It keeps its offset from UTC, as OpenTofu's results do.
pub struct Time {
    local: DateTime,
    offset_minutes: i64,
}

const DATE: &str = "([0-9]{4})-([0-9]{1,2})-([0-9]{1,2})";
const CLOCK: &str = r"([0-9]{1,2}):([0-9]{1,2}):([0-9]{1,2})(?:\.([0-9]+))?";
const ZONE: &str = "Z|([-+])([01][0-9]|2[0-3]):([0-5][0-9])";

impl Time {
    fn parse(text: &str) -> Outcome<Self> {
        let is_laid_out =
            text.len() > 19 && text.as_bytes()[10] == b'T' && text.as_bytes()[18].is_ascii_digit();
        let time = Self::parse_yaml(text).filter(|_| is_laid_out && text.as_bytes()[16] == b':');
        time.ok_or_else(|| Failure::new("this is no time like 2030-01-31T12:00:00Z").quoting(text))
    }

    /// YAML also has a date alone, short fields, and a space with no zone.
    pub fn parse_yaml(text: &str) -> Option<Self> {
        static FORM: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(&format!("^{DATE}(?:([Tt ]){CLOCK}({ZONE})?)?$")).expect("the pattern is valid")
        });
        let groups = FORM.captures_iter(text).next()?;
        let part = |group| groups.get_group(group).map_or("", |span| &text[span]);
        let small = |group| part(group).parse::<i8>().unwrap_or(0);
        if matches!(part(4), "T" | "t") == part(9).is_empty() {
            return None;
        }
        let nanoseconds = format!("{:0<9.9}", part(8)).parse().ok()?;
        let local = DateTime::new(
            part(1).parse().ok()?,
            small(2),
            small(3),
            small(5),
            small(6),
            small(7),
            nanoseconds,
        );
        let minutes = i64::from(small(11)) * 60 + i64::from(small(12));
        Some(Self { local: local.ok()?, offset_minutes: if part(10) == "-" { -minutes } else { minutes } })
    }

    fn instant(&self) -> SignedDuration {
        self.local.duration_since(DateTime::ZERO) - SignedDuration::from_mins(self.offset_minutes)
    }

    pub fn text(&self) -> String {
        format!("{}{}", self.local.strftime("%Y-%m-%dT%H:%M:%S"), self.zone(Some("Z"), ":"))
    }

    fn zone(&self, utc: Option<&str>, separator: &str) -> String {
        let sign = if self.offset_minutes < 0 { '-' } else { '+' };
        match (utc, self.offset_minutes.abs()) {
            (Some(utc), 0) => utc.to_owned(),
            (_, minutes) => format!("{sign}{:02}{separator}{:02}", minutes / 60, minutes % 60),
        }
    }

    fn field(&self, verb: &str) -> Outcome<String> {
        let directive = match verb {
            "YYYY" => "%Y",
            "YY" => return Ok(format!("{:02}", self.local.year() % 100)),
            "MMMM" => "%B",
            "MMM" => "%b",
            "MM" => "%m",
            "M" => "%-m",
            "DD" => "%d",
            "D" => "%-d",
            "EEEE" => "%A",
            "EEE" => "%a",
            "hh" => "%H",
            "h" => "%-H",
            "HH" => "%I",
            "H" => "%-I",
            "AA" => "%p",
            "aa" => "%P",
            "mm" => "%M",
            "m" => "%-M",
            "ss" => "%S",
            "s" => "%-S",
            "ZZZZZ" => return Ok(self.zone(None, ":")),
            "ZZZZ" => return Ok(self.zone(None, "")),
            "ZZZ" => return Ok(self.zone(Some("UTC"), "")),
            "Z" => return Ok(self.zone(Some("Z"), ":")),
            _ => {
                return Err(
                    Failure::new("these letters are no field; put words in single quotes").quoting(verb)
                );
            }
        };
        Ok(self.local.strftime(directive).to_string())
    }

    fn formatted(&self, layout: &str) -> Outcome<String> {
        let mut out = String::new();
        let mut is_quoted = false;
        let mut rest = layout;
        while let Some(next) = rest.chars().next() {
            let mut length = next.len_utf8();
            if rest.starts_with("''") {
                out.push('\'');
                length = 2;
            } else if next == '\'' {
                is_quoted = !is_quoted;
            } else if next.is_ascii_alphabetic() && !is_quoted {
                length = rest.len() - rest.trim_start_matches(next).len();
                out.push_str(&self.field(&rest[..length])?);
            } else {
                out.push(next);
            }
            rest = &rest[length..];
        }
        if is_quoted { fail("a quote is not closed") } else { Ok(out) }
    }
}

/// As Go reads one: `1h30m`, `-1.5s`.
fn duration(text: &str) -> Outcome<SignedDuration> {
    let invalid = || Failure::new("this is no duration like 1h30m").quoting(text);
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut rest = text.strip_prefix(['-', '+']).unwrap_or(text);
    let mut nanoseconds = 0i64;
    if rest == "0" {
        return Ok(SignedDuration::ZERO);
    }
    loop {
        let (amount, after) = rest.split_at(rest.find(|c| !is_numeric(c)).ok_or_else(invalid)?);
        let (unit, after) = after.split_at(after.find(is_numeric).unwrap_or(after.len()));
        let unit: i64 = match unit {
            "ns" => 1,
            "us" | "µs" | "μs" => 1_000,
            "ms" => 1_000_000,
            "s" => 1_000_000_000,
            "m" => 60_000_000_000,
            "h" => 3_600_000_000_000,
            _ => return Err(invalid()),
        };
        let exact = Number::parse(amount).map_err(|_| invalid())?.multiply(&unit.into())?;
        let whole = exact.add(&Number::parse("0.5")?)?.whole(std::cmp::Ordering::Less)?.to_i64()?;
        nanoseconds = nanoseconds.checked_add(whole).ok_or_else(invalid)?;
        rest = after;
        if rest.is_empty() {
            return Ok(SignedDuration::from_nanos(if text.starts_with('-') {
                -nanoseconds
            } else {
                nanoseconds
            }));
        }
    }
}
