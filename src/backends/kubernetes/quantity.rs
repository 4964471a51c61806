//! Quantities such as `500m` and `1Gi`, compared by value.

use crate::value::Value;

/// How the values at a place in a manifest are read.
#[derive(Clone, Copy, PartialEq)]
pub enum Reading {
    Plain,
    Quantities,
    /// Under keys that users choose, `1.0` and `1` are different texts whatever the key is.
    FreeText,
}

impl Reading {
    pub fn under(self, key: &str) -> Self {
        match (self, key) {
            (
                Self::Plain,
                "data" | "stringData" | "binaryData" | "labels" | "annotations" | "matchLabels"
                | "parameters",
            ) => Self::FreeText,
            (
                Self::Plain,
                "resources" | "limits" | "requests" | "hard" | "capacity" | "overhead" | "sizeLimit"
                | "storage" | "averageValue",
            ) => Self::Quantities,
            _ => self,
        }
    }
}

pub fn are_equal(a: &Value, b: &Value) -> bool {
    nanos(a).is_some_and(|a| Some(a) == nanos(b))
}

/// `wanted`, with each quantity spelled as in `known` where it is the same.
pub fn spelled_like(wanted: &Value, known: &Value, reading: Reading) -> Value {
    match wanted {
        Value::Map(map) => Value::map(
            map.iter().map(|(key, it)| (key, spelled_like(it, known.field(key), reading.under(key)))),
        ),
        Value::List(items) => Value::List(
            (items.iter().enumerate())
                .map(|(n, it)| spelled_like(it, known.items().get(n).unwrap_or(&Value::Null), reading))
                .collect(),
        ),
        _ if reading == Reading::Quantities && are_equal(wanted, known) => known.clone(),
        _ => wanted.clone(),
    }
}

/// In billionths, which is the finest that Kubernetes keeps.
fn nanos(value: &Value) -> Option<i128> {
    if !matches!(value, Value::Text(_) | Value::Number(_)) {
        return None;
    }
    let text = value.reveal_as_text();
    let (number, suffix) = text.split_at(text.find(|c: char| c.is_ascii_alphabetic()).unwrap_or(text.len()));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let decimal = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]
        .iter()
        .zip((-9..).step_by(3))
        .find(|(it, _)| **it == suffix);
    let binary = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].iter().zip(1..).find(|(it, _)| **it == suffix);
    let (factor, exponent) = match (decimal, binary) {
        (Some((_, exponent)), _) => (1, exponent),
        (_, Some((_, power))) => (1024_i128.pow(power), 0),
        _ => (1, suffix.strip_prefix(['e', 'E'])?.parse::<i16>().ok()?.into()),
    };
    let shift: i32 = exponent + 9 - i32::try_from(fraction.len()).ok()?;
    let digits = format!("{whole}{fraction}").parse::<i128>().ok()?;
    digits.checked_mul(factor)?.checked_mul(10_i128.checked_pow(shift.try_into().ok()?)?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::value;

    #[test]
    fn quantities_are_equal_by_value() {
        let equal =
            [(value!(0.5), "500m"), (value!("1.5Gi"), "1536Mi"), (value!("1e3"), "1k"), (value!(2), "2")];
        assert!(equal.iter().all(|(a, b)| are_equal(a, &(*b).into())));
        let different = [("1G", "1Gi"), ("1m", "1M"), ("fast", "fast"), ("", "")];
        assert!(!different.iter().any(|(a, b)| are_equal(&(*a).into(), &(*b).into())));
    }
}
