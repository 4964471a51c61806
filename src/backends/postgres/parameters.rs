//! How PostgreSQL spells the values of its parameters.

/// The server quotes each element of these on its own, so they can't be sent as one text.
const LISTS: [&str; 4] =
    ["search_path", "temp_tablespaces", "local_preload_libraries", "session_preload_libraries"];

/// Each unit in bytes or in microseconds.
const UNITS: [(&str, char, f64); 11] = [
    ("B", 'b', 1.0),
    ("kB", 'b', 1024.0),
    ("MB", 'b', 1_048_576.0),
    ("GB", 'b', 1_073_741_824.0),
    ("TB", 'b', 1_099_511_627_776.0),
    ("us", 't', 1.0),
    ("ms", 't', 1e3),
    ("s", 't', 1e6),
    ("min", 't', 60e6),
    ("h", 't', 3600e6),
    ("d", 't', 86400e6),
];

pub fn is_name(name: &str) -> bool {
    let is_part = |part: &str| {
        (1..=63).contains(&part.len()) && part.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    name.split('.').all(is_part)
}

/// The texts that make up the value in a `SET`.
pub fn elements(name: &str, value: &str) -> Vec<String> {
    if !LISTS.contains(&name.to_lowercase().as_str()) {
        return vec![value.to_owned()];
    }
    let mut quoted = false;
    let parts = value.split(|c| {
        quoted ^= c == '"';
        c == ',' && !quoted
    });
    let unquote = |part: &str| match part.strip_prefix('"').and_then(|it| it.strip_suffix('"')) {
        Some(inside) => inside.replace("\"\"", "\""),
        None if name.ends_with("libraries") => part.to_owned(),
        None => part.to_ascii_lowercase(),
    };
    parts.map(str::trim).map(unquote).collect()
}

pub fn means_the_same(name: &str, a: &str, b: &str) -> bool {
    // The server doesn't interpret the value of a custom parameter.
    let is_typed = !name.contains('.');
    elements(name, a) == elements(name, b)
        || is_typed && boolean(a).is_some_and(|a| Some(a) == boolean(b))
        || is_typed && quantity(a).is_some_and(|a| Some(a) == quantity(b))
}

fn boolean(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "on" | "true" | "yes" | "1" => Some(true),
        "off" | "false" | "no" | "0" => Some(false),
        _ => None,
    }
}

fn quantity(text: &str) -> Option<(Option<char>, f64)> {
    let number = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let amount: f64 = number.trim().parse().ok()?;
    match &text[number.len()..] {
        "" => Some((None, amount)),
        unit => UNITS.iter().find(|it| it.0 == unit).map(|&(_, kind, size)| (Some(kind), amount * size)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_value() {
        let cases = [
            ("work_mem", "64MB", "65536 kB", true),
            ("work_mem", "64MB", "64kB", false),
            ("statement_timeout", "1.5min", "90s", true),
            ("jit", "true", "ON", true),
            ("random_page_cost", "1.10", "1.1", true),
            ("search_path", "$user,App", r#""$user", app"#, true),
            ("search_path", r#""a,b""#, "a,b", false),
            ("app.flag", "true", "on", false),
        ];
        for (name, a, b, expected) in cases {
            assert_eq!(means_the_same(name, a, b), expected, "{name}: {a} and {b}");
        }
    }
}
