//! A plan's short form, taken apart for the page.
//!
//! Of all that a status has, this form holds the most of a large plan, and a reviewer may have no right to more. A line
//! that isn't understood stays as it is, so the page shows all that the command line does.

#[derive(Debug, Default, PartialEq)]
pub struct Outline<'a> {
    /// Errors, warnings, policies' results, notes and omissions.
    pub notices: Vec<Item<'a>>,
    pub drift: Vec<Item<'a>>,
    pub changes: Vec<Item<'a>>,
}

/// A line, and those that are indented below it.
#[derive(Debug, PartialEq)]
pub struct Item<'a> {
    pub head: &'a str,
    below: &'a str,
}

#[derive(Debug, PartialEq)]
pub struct Headline<'a> {
    pub sign: &'a str,
    pub id: &'a str,
    pub type_name: &'a str,
}

#[derive(Debug, PartialEq)]
pub enum Line<'a> {
    Setting(Setting<'a>),
    Other(&'a str),
}

/// With neither side, the parts that follow say what differs within its text.
#[derive(Debug, Default, PartialEq)]
pub struct Setting<'a> {
    pub path: &'a str,
    pub before: Option<&'a str>,
    pub after: Option<&'a str>,
    pub remark: Option<&'a str>,
    pub is_a_part: bool,
}

impl<'a> Outline<'a> {
    /// None if it is the long form. The settings are read only for the changes that are shown.
    pub fn of(diff: &'a str) -> Option<Self> {
        let (first, mut rest) = diff.split_once('\n').unwrap_or((diff, ""));
        if !first.starts_with("Plan ") {
            return None;
        }
        let mut outline = Self::default();
        let mut section = &mut outline.notices;
        while !rest.is_empty() {
            let mut lines = rest.split_inclusive('\n');
            let head = lines.next().unwrap_or_default();
            let indented: usize = lines.take_while(|line| line.starts_with("   ")).map(str::len).sum();
            let (below, after) = rest[head.len()..].split_at(indented);
            rest = after;
            match head.trim_end() {
                "" => {}
                "Drift:" => section = &mut outline.drift,
                "Changes:" => section = &mut outline.changes,
                head => section.push(Item { head: head.trim_start(), below }),
            }
        }
        Some(outline)
    }

    /// Whether the status had no room for some of the changes.
    pub fn lacks_changes(&self) -> bool {
        self.notices.iter().chain(&self.drift).chain(&self.changes).any(|it| it.head.starts_with('…'))
    }
}

impl<'a> Item<'a> {
    pub fn below(&self) -> impl Iterator<Item = &'a str> + Clone + use<'a> {
        self.below.lines().map(str::trim_start)
    }

    /// Of a change. None for the line on outputs.
    pub fn headline(&self) -> Option<Headline<'a>> {
        let (sign, rest) = self.head.split_once(' ').filter(|(sign, _)| !sign.ends_with(':'))?;
        let (id, type_name) = rest.trim_end_matches(" …").strip_suffix(')')?.rsplit_once(" (")?;
        Some(Headline { sign, id, type_name })
    }

    /// Whether the status had no room for its lines.
    pub fn is_cut(&self) -> bool {
        self.head.ends_with(" …")
    }

    pub fn lines(&self) -> impl Iterator<Item = Line<'a>> + use<'a> {
        self.below.lines().map(|line| match setting(line.trim_start()) {
            Some(setting) => Line::Setting(Setting { is_a_part: line.starts_with("        "), ..setting }),
            None => Line::Other(line.trim_start()),
        })
    }
}

fn setting(line: &str) -> Option<Setting<'_>> {
    // An old value that is cut has lost its closing quote, so nothing after it can be told apart.
    if line.contains("… -> ") || line.contains("has all of it) -> ") {
        return None;
    }
    let (sign, rest) = line.split_once(' ')?;
    let (rest, remark) = split(rest, " # ").map_or((rest, None), |(rest, remark)| (rest, Some(remark)));
    let (path, values) = split(rest, ": ").or(rest.strip_suffix(':').map(|path| (path, "")))?;
    let (before, after) = match (sign, values) {
        ("~", "") => (None, None),
        ("~", _) => split(values, " -> ").map(|(before, after)| (Some(before), Some(after)))?,
        ("+", _) => (None, Some(values)),
        ("-", _) => (Some(values), None),
        _ => return None,
    };
    Some(Setting { path, before, after, remark, is_a_part: false })
}

/// At the first `separator` outside quotes.
fn split<'a>(text: &'a str, separator: &str) -> Option<(&'a str, &'a str)> {
    let mut is_quoted = false;
    let mut letters = text.char_indices();
    while let Some((at, letter)) = letters.next() {
        match letter {
            '\\' if is_quoted => _ = letters.next(),
            '"' => is_quoted = !is_quoted,
            _ if !is_quoted && let Some(rest) = text[at..].strip_prefix(separator) => {
                return Some((&text[..at], rest));
            }
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::Detail;
    use crate::testing::rig::Rig;

    #[tokio::test(start_paused = true)]
    async fn it_reads_back_what_the_document_has() {
        let file = |note: &str, json: &str| {
            let settings = serde_json::json!({"note": note, "name": json});
            format!("resources:\n  a: {{type: keyed/thing, for-each: ['x (y', z], settings: {settings}}}\n")
        };
        let long = |number: u32| format!(r#"{{"a: b": {number}, "rest": "{}"}}"#, "x".repeat(100));
        let mut rig = Rig::after(&file(r#"a" -> "b # c: \"#, &long(1))).await;
        let planned = rig.plan(&file("Changes:\n  - d (e/f)", &long(2))).await;
        let document = rig.document(&planned, Detail::Public);
        let diff = document.diff(usize::MAX);
        let outline = Outline::of(&diff).unwrap();
        assert_eq!(outline.changes.len(), 2, "{diff}");
        for (item, change) in outline.changes.iter().zip(&document.changes) {
            assert_eq!(
                item.headline(),
                Some(Headline { sign: "~", id: &change.id, type_name: "keyed/thing" })
            );
            let mut expected = Vec::new();
            for it in &change.settings {
                let sides = if it.parts.is_empty() {
                    (it.before.as_deref(), it.after.as_deref())
                } else {
                    (None, None)
                };
                expected.push(Line::Setting(Setting {
                    path: &it.path,
                    before: sides.0,
                    after: sides.1,
                    ..Setting::default()
                }));
                expected.extend(it.parts.iter().map(|part| {
                    let (before, after) = (part.before.as_deref(), part.after.as_deref());
                    Line::Setting(Setting { path: &part.place, before, after, remark: None, is_a_part: true })
                }));
            }
            assert_eq!(item.lines().collect::<Vec<_>>(), expected, "{diff}");
        }
        assert_eq!(Outline::of(&document.text()), None);
    }

    #[test]
    fn a_line_that_is_no_setting_stays_whole() {
        let diff = "Plan for a/b: x\n  Warning: a\n    b\n\nChanges:\n  -/+ a (b/c)\n      - prevent-destroy\n      ~ a: \"cut… -> \"b -> c\"\n      ~ a: \"b\" -> \"c # d\" # forces replacement\n  Outputs: +A (1)\n";
        let outline = Outline::of(diff).unwrap();
        assert_eq!(outline.notices[0].below().collect::<Vec<_>>(), ["b"]);
        assert_eq!(outline.changes[1].headline(), None);
        let forcing = Setting {
            path: "a",
            before: Some("\"b\""),
            after: Some("\"c # d\""),
            remark: Some("forces replacement"),
            is_a_part: false,
        };
        let expected = [
            Line::Other("- prevent-destroy"),
            Line::Other("~ a: \"cut… -> \"b -> c\""),
            Line::Setting(forcing),
        ];
        assert_eq!(outline.changes[0].lines().collect::<Vec<_>>(), expected);
    }
}
