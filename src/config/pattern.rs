//! The regular expression of a check.
//!
//! A Unicode class such as `\w` compiles to some 50 kB, and `\w{3,32}` has 32 copies of it. So each class is first
//! narrowed to ASCII and the characters that the text has, which changes no result.

use regex_automata::meta::Regex;
use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, Hir, HirKind, Repetition};

const LARGEST_AUTOMATON: usize = 1 << 20;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum PatternError {
    #[error("a regular expression, without look-around or back-references")]
    Syntax,
    #[error("a smaller regular expression: this one repeats too much")]
    TooLarge,
}

/// Whether `pattern` matches anywhere in `text`.
pub fn matches(pattern: &str, text: &str) -> Result<bool, PatternError> {
    let parsed = regex_syntax::parse(pattern).map_err(|_| PatternError::Syntax)?;
    let others = text.chars().filter(|c| !c.is_ascii()).map(|c| ClassUnicodeRange::new(c, c));
    let alphabet = ClassUnicode::new(others.chain([ClassUnicodeRange::new('\0', '\x7f')]));
    let regex = Regex::builder()
        .configure(Regex::config().nfa_size_limit(Some(LARGEST_AUTOMATON)))
        .build_from_hir(&narrowed(parsed, &alphabet))
        .map_err(|_| PatternError::TooLarge)?;
    Ok(regex.is_match(text))
}

fn narrowed(pattern: Hir, alphabet: &ClassUnicode) -> Hir {
    let each = |parts: Vec<Hir>| parts.into_iter().map(|part| narrowed(part, alphabet)).collect();
    match pattern.into_kind() {
        HirKind::Class(Class::Unicode(mut class)) => {
            class.intersect(alphabet);
            Hir::class(Class::Unicode(class))
        }
        HirKind::Repetition(repetition) => {
            Hir::repetition(Repetition { sub: Box::new(narrowed(*repetition.sub, alphabet)), ..repetition })
        }
        HirKind::Capture(capture) => narrowed(*capture.sub, alphabet),
        HirKind::Concat(parts) => Hir::concat(each(parts)),
        HirKind::Alternation(parts) => Hir::alternation(each(parts)),
        HirKind::Class(bytes) => Hir::class(bytes),
        HirKind::Literal(literal) => Hir::literal(literal.0),
        HirKind::Look(look) => Hir::look(look),
        HirKind::Empty => Hir::empty(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn narrowing_changes_no_result() {
        let patterns = [
            r"^\w{3,32}$",
            r"^.{1,1024}$",
            r"^\p{Greek}+$",
            r"(?i)^ÄB|\d\d",
            r"\b語\b",
            "^[^a]*$",
            "",
            r"^\p{Han}*$",
        ];
        for pattern in patterns {
            let whole = regex::Regex::new(pattern).unwrap();
            for text in ["", "ab", "shop_1", "äb", "αβγ", "日本 語", "٤٢", "a\nb"] {
                assert_eq!(matches(pattern, text), Ok(whole.is_match(text)), "{pattern} on {text}");
            }
        }
    }

    #[test]
    fn a_refusal_has_its_own_reason() {
        assert_eq!(matches(r"^[\w.-]{1,253}$", "a.b"), Ok(true));
        assert_eq!(matches("(?=a)", ""), Err(PatternError::Syntax));
        assert_eq!(matches("((a{100}){100}){100}", ""), Err(PatternError::TooLarge));
    }
}
