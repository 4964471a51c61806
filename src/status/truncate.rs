//! Cutting the parts of a status to size.

use serde::Serialize;

use crate::plan::Detail;

/// Bytes as the API server writes them, which escapes more than JSON has to.
fn cost(item: &(impl Serialize + ?Sized)) -> usize {
    let json = serde_json::to_string(item).unwrap_or_default();
    json.len() + 5 * json.matches(['<', '>', '&']).count()
}

/// Remembers whether anything had to be cut.
#[derive(Default)]
pub struct Truncator {
    pub has_cut: bool,
    takes_all: bool,
}

impl Truncator {
    pub fn for_detail(detail: Detail) -> Self {
        Self { has_cut: false, takes_all: detail != Detail::Public }
    }

    /// The first items, as many as fit.
    pub fn list<T: Serialize>(&mut self, items: impl IntoIterator<Item = T>, mut bytes: usize) -> Vec<T> {
        if self.takes_all {
            return items.into_iter().collect();
        }
        let fits = |item: &T| {
            let left = bytes.checked_sub(cost(item) + 1);
            (bytes, self.has_cut) = (left.unwrap_or(0), self.has_cut || left.is_none());
            left.is_some()
        };
        items.into_iter().take_while(fits).collect()
    }

    /// Leaves out lines in the middle: warnings come first, and totals last.
    pub fn text(&mut self, text: &str, bytes: usize) -> String {
        const LAST_LINES: usize = 4;
        if self.takes_all || text.len() <= bytes && cost(text) <= bytes {
            return text.to_owned();
        }
        let lines: Vec<_> = text.split_inclusive('\n').collect();
        let mut end = self.list(lines.iter().rev().take(LAST_LINES).copied(), bytes / 4);
        end.reverse();
        let start = self.list(lines[..lines.len() - end.len()].iter().copied(), bytes - cost(&end) - 40);
        self.has_cut = true;
        format!(
            "{}  … {} more lines\n{}",
            start.concat(),
            lines.len() - start.len() - end.len(),
            end.concat()
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_text_keeps_its_start_and_its_end() {
        let text: String = (0..1000).map(|n| format!("line {n} -> x\n")).collect();
        let mut truncator = Truncator::default();
        let cut = truncator.text(&text, 500);
        assert!(truncator.has_cut && cost(&cut) <= 500);
        assert!(cut.starts_with("line 0 ") && cut.ends_with("line 999 -> x\n") && cut.contains("more lines"));
    }
}
