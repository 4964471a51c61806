//! A plan as a comment for a pull request. Free text stands only inside the one code block.

use crate::api::details::PlanStatus;
use crate::api::status::CheckResult;
use crate::value::text::{count, is_name_char, printable, shortened};

/// GitHub takes 65,536 characters in a comment.
const LONGEST_TEXT: usize = 45_000;
const MOST_ROWS: usize = 40;

fn code(name: &str) -> String {
    format!("`{}`", name.replace(|c| !is_name_char(c) && !"./:+~<= [],()\"".contains(c), "?"))
}

/// Each resource gets ever fewer and shorter lines, so that none is lost behind another.
fn fitted(whole: &str) -> String {
    let cut = |most_lines: usize| {
        let lines: Vec<_> = whole.lines().collect();
        let resources = lines.chunk_by(|_, next| next.starts_with("      "));
        let kept = resources.flat_map(|lines| {
            let more = (lines.len() > most_lines).then_some("      …");
            lines.iter().copied().take(most_lines).chain(more)
        });
        kept.map(|line| shortened(line, 300)).collect::<Vec<_>>().join("\n")
    };
    if whole.len() <= LONGEST_TEXT {
        return whole.to_owned();
    }
    let fitting = [100, 30, 10, 4].into_iter().map(cut).find(|text| text.len() <= LONGEST_TEXT);
    fitting.unwrap_or_else(|| shortened(&cut(1), LONGEST_TEXT).into_owned())
}

pub fn render(environment: &str, PlanStatus { drift, plan, checks }: &PlanStatus) -> String {
    let verdict = match (plan.errors.is_empty(), plan.summary.is_empty()) {
        (false, _) => "the file is invalid".to_owned(),
        (_, true) if !plan.outputs.is_empty() => "only outputs change".to_owned(),
        (_, true) => "no changes".to_owned(),
        (_, false) => code(&plan.summary),
    };
    let mut blocks = vec![format!("### Plan for {}: {verdict}", code(environment))];
    let failed: Vec<_> = checks
        .iter()
        .filter(|it| it.result == CheckResult::Failed)
        .take(10)
        .map(|it| code(&it.name))
        .collect();
    if plan.destructive {
        blocks.push("> **This plan destroys resources.**".to_owned());
    }
    if plan.incomplete {
        blocks.push("> **This plan is incomplete:** something could not be read or planned.".to_owned());
    }
    if !plan.omitted_summary.is_empty() {
        blocks.push(format!("> **Left out:** {}.", code(&plan.omitted_summary.replace(',', ""))));
    }
    if drift.count > 0 {
        blocks.push(format!("> **Drift** in {}.", count(drift.count.try_into().unwrap_or(0), "resource")));
    }
    if !failed.is_empty() {
        blocks.push(format!("> **Failed checks:** {}.", failed.join(", ")));
    }
    if !plan.changes.is_empty() {
        let rows = plan.changes.iter().take(MOST_ROWS).map(|it| {
            format!(
                "\n| {} | {} | {} |",
                format!("{:?}", it.action).to_lowercase(),
                code(&it.id),
                code(&it.type_name)
            )
        });
        let mut rows: String = rows.collect();
        if plan.changes.len() > MOST_ROWS {
            rows += &format!("\n| … | {} more | |", plan.changes.len() - MOST_ROWS);
        }
        blocks.push(format!("| Action | Resource | Type |\n|---|---|---|{rows}"));
    }
    let whole =
        plan.diff.as_ref().unwrap_or(&plan.text).lines().map(printable).collect::<Vec<_>>().join("\n");
    let text = fitted(&whole);
    // The fence is longer than any run of backticks at the start of a line, so no line can end the block.
    let longest_run = text
        .lines()
        .map(|line| line.trim_start().chars().take_while(|c| *c == '`').count())
        .max()
        .unwrap_or(0);
    let (fence, open) = ("`".repeat(longest_run.max(2) + 1), if whole.len() < 2000 { " open" } else { "" });
    let is_cut = whole.len() > LONGEST_TEXT || plan.truncated && plan.diff.is_none();
    let title = if is_cut { "The plan, shortened" } else { "The plan in full" };
    blocks.push(format!(
        "<details{open}><summary>{title}</summary>\n\n{fence}text\n{text}\n{fence}\n\n</details>"
    ));
    if is_cut {
        blocks
            .push("The text is cut to fit. `joomiz plan` without `-o markdown` shows all of it.".to_owned());
    }
    blocks.join("\n\n") + "\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_resource_hides_no_later_one() {
        let whole =
            format!("  + first (a/b)\n{}  + last (a/b)\n      + size: 1", "      + key: 1\n".repeat(5000));
        assert!(fitted(&whole).ends_with("      + key: 1\n      …\n  + last (a/b)\n      + size: 1"));
    }
}
