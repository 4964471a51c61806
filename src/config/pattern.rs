//! The regular expression of a check.
//!
//! A Unicode class such as `\w` compiles to some 50 kB, and `\w{3,32}` has 32 copies of it. So each class is first
//! narrowed to ASCII and the characters that the text has, which changes no result.

use std::collections::{BTreeSet, HashMap};

use regex_automata::nfa::thompson::pikevm::PikeVM;
use regex_automata::nfa::thompson::{Compiler, Config};
use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, Hir, HirKind, Repetition};

use crate::allowance::checkpoint;

const LARGEST_AUTOMATON: usize = 1 << 20;
/// At worst a search visits each state at each byte, and no checkpoint can interrupt it.
const MOST_STEPS: usize = 1 << 28;
const MOST_ESCAPES: usize = 10_000;
const MOST_KEPT: usize = 16;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum PatternError {
    #[error("a regular expression, without look-around or back-references")]
    Syntax,
    #[error("a smaller regular expression: this one repeats too much")]
    TooLarge,
    #[error("a smaller regular expression for a text of this length")]
    TooSlow,
}

/// Keeps the last automata, since the checks of a file often share their pattern.
#[derive(Default)]
pub struct Patterns(HashMap<(String, BTreeSet<char>), Result<Automaton, PatternError>>);

struct Automaton {
    matcher: PikeVM,
    /// How many bytes a search can read, if the pattern limits that.
    reach: Option<usize>,
}

impl Patterns {
    /// Whether `pattern` matches anywhere in `text`.
    pub fn matches(&mut self, pattern: &str, text: &str) -> Result<bool, PatternError> {
        checkpoint();
        if self.0.len() > MOST_KEPT {
            self.0.clear();
        }
        let key = (pattern.to_owned(), text.chars().filter(|c| !c.is_ascii()).collect());
        let compiled = self.0.entry(key).or_insert_with_key(|(pattern, others)| compile(pattern, others));
        let Automaton { matcher, reach } = compiled.as_ref().map_err(Clone::clone)?;
        let bytes = text.len().min(reach.unwrap_or(usize::MAX));
        if matcher.get_nfa().states().len().saturating_mul(bytes) > MOST_STEPS {
            return Err(PatternError::TooSlow);
        }
        Ok(matcher.is_match(&mut matcher.create_cache(), text))
    }
}

/// For a text that has no other characters than ASCII and `others`.
fn compile(pattern: &str, others: &BTreeSet<char>) -> Result<Automaton, PatternError> {
    // Each `\w` takes some 6 kB when it is parsed, before it can be narrowed.
    if pattern.matches('\\').count() > MOST_ESCAPES {
        return Err(PatternError::TooLarge);
    }
    let parsed = regex_syntax::parse(pattern).map_err(|_| PatternError::Syntax)?;
    let others = others.iter().map(|c| ClassUnicodeRange::new(*c, *c));
    let parsed = narrowed(parsed, &ClassUnicode::new(others.chain([ClassUnicodeRange::new('\0', '\x7f')])));
    let nfa = Compiler::new()
        .configure(Config::new().nfa_size_limit(Some(LARGEST_AUTOMATON)))
        .build_from_hir(&parsed)
        .map_err(|_| PatternError::TooLarge)?;
    let reach = parsed.properties().maximum_len().filter(|_| nfa.is_always_start_anchored());
    Ok(Automaton { matcher: PikeVM::new_from_nfa(nfa).map_err(|_| PatternError::TooLarge)?, reach })
}

fn narrowed(pattern: Hir, alphabet: &ClassUnicode) -> Hir {
    checkpoint();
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

    fn matches(pattern: &str, text: &str) -> Result<bool, PatternError> {
        Patterns::default().matches(pattern, text)
    }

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
        let mut kept = Patterns::default();
        for pattern in patterns {
            let whole = regex::Regex::new(pattern).unwrap();
            for text in ["", "ab", "shop_1", "äb", "αβγ", "日本 語", "٤٢", "a\nb"] {
                assert_eq!(kept.matches(pattern, text), Ok(whole.is_match(text)), "{pattern} on {text}");
            }
        }
    }

    #[test]
    fn a_refusal_has_its_own_reason() {
        assert_eq!(matches(r"^[\w.-]{1,253}$", "a.b"), Ok(true));
        assert_eq!(matches("(?=a)", ""), Err(PatternError::Syntax));
        assert_eq!(matches("((a{100}){100}){100}", ""), Err(PatternError::TooLarge));
        assert_eq!(matches("(a?){5000}b", &"a".repeat(100_000)), Err(PatternError::TooSlow));
        assert_eq!(matches("^.{1,1024}$", &"a".repeat(1_000_000)), Ok(false));
    }
}
