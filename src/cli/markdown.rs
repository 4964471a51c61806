//! Plans as a comment for a pull request. Free text stands only inside code blocks.

use super::candidate::Shown;
use super::manifests::Failure;
use crate::api::APPROVE;
use crate::api::details::PlanStatus;
use crate::api::status::CheckResult;
use crate::client::groups::Group;
use crate::plan::rules::Effect;
use crate::value::text::{count, is_name_char, printable, shortened};

/// GitHub takes 65,536 characters in a comment.
const LONGEST_COMMENT: usize = 64_000;
const LONGEST_TEXT: usize = 45_000;
const MOST_ROWS: usize = 40;

fn code(name: &str) -> String {
    format!("`{}`", name.replace(|c| !is_name_char(c) && !"./:+~<= [],()\"".contains(c), "?"))
}

/// Each resource gets ever fewer and shorter lines, so that none is lost behind another.
fn fitted(whole: &str, room: usize) -> String {
    let cut = |most_lines: usize| {
        let lines: Vec<_> = whole.lines().collect();
        let resources = lines.chunk_by(|_, next| next.starts_with("      "));
        let kept = resources.flat_map(|lines| {
            let more = (lines.len() > most_lines).then_some("      …");
            lines.iter().copied().take(most_lines).chain(more)
        });
        kept.map(|line| shortened(line, 300)).collect::<Vec<_>>().join("\n")
    };
    if whole.len() <= room {
        return whole.to_owned();
    }
    let fitting = [100, 30, 10, 4].into_iter().map(cut).find(|text| text.len() <= room);
    fitting.unwrap_or_else(|| shortened(&cut(1), room).into_owned())
}

pub fn of_one(shown: &Shown) -> String {
    let plan = &shown.found.plan;
    let approval = shown.approval.as_ref().map(|it| {
        format!(
            "To approve this plan with the merge, set the annotation `{APPROVE}: {}`. That is good until {}.",
            it.id, it.expires.0
        )
    });
    let subject = code(&shown.environment.to_string());
    let whole = plan.short_form();
    section(&subject, &shown.found, whole, Room { text: LONGEST_TEXT, rows: MOST_ROWS }, approval)
}

pub fn of_many(groups: &[Group<Shown>], failures: &[Failure]) -> String {
    let planned: usize = groups.iter().map(|group| group.members.len()).sum();
    let mut comment = format!("## {} for {}\n\n", count(groups.len(), "plan"), count(planned, "Environment"));
    if !failures.is_empty() {
        let lines: Vec<_> = failures
            .iter()
            .take(20)
            .map(|(id, why)| printable(&shortened(&format!("{id}: {why}"), 300)))
            .collect();
        comment += &format!(
            "> **No plan could be made for {}.**\n\n{}\n\n",
            count(failures.len(), "Environment"),
            fenced(&lines.join("\n"))
        );
    }
    let shares = groups.len().max(1);
    let room = Room { text: (LONGEST_TEXT * 2 / 3 / shares).max(600), rows: MOST_ROWS / shares };
    // If not all fit, a plan that destroys must not be the one that is left out.
    let mut groups: Vec<_> =
        groups.iter().filter_map(|group| Some((group, group.members.first()?))).collect();
    groups.sort_by_key(|(_, first)| (first.found.plan.errors.is_empty(), !first.found.plan.destructive));
    let mut unshown = 0;
    for (group, first) in groups {
        let subject = match &group.members[..] {
            [_] => code(&first.environment.to_string()),
            all => count(all.len(), "Environment"),
        };
        let section = section(
            &subject,
            &first.found,
            group.diff.trim_start_matches('\n'),
            room,
            Some(members(&group.members)),
        );
        if comment.len() + section.len() > LONGEST_COMMENT {
            unshown += group.members.len();
        } else {
            comment += &format!("{section}\n");
        }
    }
    if unshown > 0 {
        comment += &format!(
            "> **There is no room for the plans of {}.** `-o diff` has them.\n",
            count(unshown, "more Environment")
        );
    }
    comment
}

/// Each with its id for the approval annotation.
fn members(all: &[Shown]) -> String {
    const MOST: usize = 250;
    let row = |it: &Shown| {
        let id = it.approval.as_ref().map(|it| code(&it.id)).unwrap_or_default();
        format!("\n| {} | {id} |", code(&it.environment.to_string()))
    };
    let mut rows: String = all.iter().take(MOST).map(row).collect();
    if all.len() > MOST {
        rows += &format!("\n| … | {} more, in `-o json` |", all.len() - MOST);
    }
    let table = format!("| Environment | `{APPROVE}` |\n|---|---|{rows}");
    if all.len() > 3 {
        format!("<details><summary>The Environments</summary>\n\n{table}\n\n</details>")
    } else {
        table
    }
}

#[derive(Clone, Copy)]
struct Room {
    text: usize,
    rows: usize,
}

/// The fence is longer than any run of backticks at the start of a line, so no line can end the block.
fn fenced(text: &str) -> String {
    let runs = text.lines().map(|line| line.trim_start().chars().take_while(|c| *c == '`').count());
    let fence = "`".repeat(runs.max().unwrap_or(0).max(2) + 1);
    format!("{fence}text\n{text}\n{fence}")
}

fn section(
    subject: &str,
    PlanStatus { drift, plan, checks }: &PlanStatus,
    whole: &str,
    room: Room,
    ending: Option<String>,
) -> String {
    let verdict = match (plan.errors.is_empty(), plan.summary.is_empty()) {
        (false, _) => "the file is invalid".to_owned(),
        (_, true) if !plan.outputs.is_empty() => "only outputs change".to_owned(),
        (_, true) => "no changes".to_owned(),
        (_, false) => code(&plan.summary),
    };
    let mut blocks = vec![format!("### Plan for {subject}: {verdict}")];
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
    for rule in plan.rules.iter().filter(|it| !it.undecided).take(10) {
        let demand = match rule.then {
            Effect::Deny => "Denied".to_owned(),
            Effect::RequireApprovers => {
                format!("Needs {}", count(rule.approvers.unwrap_or(1).into(), "approver"))
            }
            Effect::Warn => "Warning".to_owned(),
        };
        blocks.push(format!(
            "> **{demand}:** the rule {} of the policy {}.",
            code(&rule.rule),
            code(&rule.policy)
        ));
    }
    if !plan.changes.is_empty() && room.rows > 0 {
        let rows = plan.changes.iter().take(room.rows).map(|it| {
            format!(
                "\n| {} | {} | {} |",
                format!("{:?}", it.action).to_lowercase(),
                code(&it.id),
                code(&it.type_name)
            )
        });
        let mut rows: String = rows.collect();
        if plan.changes.len() > room.rows {
            rows += &format!("\n| … | {} more | |", plan.changes.len() - room.rows);
        }
        blocks.push(format!("| Action | Resource | Type |\n|---|---|---|{rows}"));
    }
    let whole = whole.lines().map(printable).collect::<Vec<_>>().join("\n");
    let open = if whole.len() < 2000 { " open" } else { "" };
    let is_cut = whole.len() > room.text || plan.truncated && plan.diff.is_none();
    let title = if is_cut { "The plan, shortened" } else { "The plan in full" };
    if !whole.is_empty() {
        blocks.push(format!(
            "<details{open}><summary>{title}</summary>\n\n{}\n\n</details>",
            fenced(&fitted(&whole, room.text))
        ));
    }
    if is_cut {
        blocks
            .push("The text is cut to fit. `joomiz plan` without `-o markdown` shows all of it.".to_owned());
    }
    blocks.extend(ending);
    blocks.join("\n\n") + "\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_resource_hides_no_later_one() {
        let whole =
            format!("  + first (a/b)\n{}  + last (a/b)\n      + size: 1", "      + key: 1\n".repeat(5000));
        assert!(
            fitted(&whole, LONGEST_TEXT)
                .ends_with("      + key: 1\n      …\n  + last (a/b)\n      + size: 1")
        );
    }
}
