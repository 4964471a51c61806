//! Many messages as one, for Slack or Teams.
//!
//! Users' text goes only into the elements that neither service reads markup in: Slack's rich text, and the text runs
//! of an Adaptive Card. A mention or a link is an element of its own there, and none is ever made.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value as Json, json};

use super::message::Message;
use crate::api::Reason;
use crate::value::text::{count, listed, printable, shortened};

const MOST_GROUPS: usize = 4;
const MOST_NOTES: usize = 4;
/// Teams takes 28 kB.
const MOST_BYTES: usize = 24 << 10;

/// What has happened to one Environment.
#[derive(Default)]
struct Story {
    reasons: BTreeSet<Reason>,
    notes: Vec<String>,
    plan: String,
    command: Option<String>,
    /// It has a failed apply, an override or a plan that destroys.
    is_pressing: bool,
}

/// By namespace and name.
#[derive(Default)]
pub struct Digest(BTreeMap<String, Story>);

enum Line {
    Heading(String),
    Words(String),
    Code(Vec<String>),
}

impl Digest {
    pub fn add(&mut self, message: Message) {
        let story = self.0.entry(format!("{}/{}", message.namespace, message.environment)).or_default();
        story.reasons.insert(message.reason);
        story.is_pressing |= message.reason == Reason::ApplyFailed
            || message.apply.as_ref().is_some_and(|it| it.consent.overridden.is_some())
            || message.plan.as_ref().is_some_and(|it| it.destructive);
        if !story.notes.contains(&message.message) {
            story.notes.push(message.message);
        }
        if story.notes.len() > MOST_NOTES {
            story.notes.remove(0);
        }
        match (message.apply, message.plan) {
            (Some(apply), _) => (story.plan, story.command) = (apply.plan_text, None),
            (None, Some(plan)) => (story.plan, story.command) = (plan.text, plan.command),
            (None, None) => {}
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// It has none of the users' text.
    fn title(&self) -> String {
        let reasons = self.0.values().flat_map(|story| &story.reasons).copied().collect();
        format!("Joomiz: {} in {}", in_words(&reasons), count(self.0.len(), "Environment"))
    }

    fn lines(&self, most_of_a_plan: usize) -> Vec<Line> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (name, story) in &self.0 {
            // A plan's first line has its id and its Environment.
            let changes = story.plan.split_once('\n').map_or("", |(_, rest)| rest);
            groups.entry((&story.reasons, changes, story.is_pressing)).or_default().push((name, story));
        }
        let mut groups: Vec<_> = groups.into_values().collect();
        groups.sort_by_key(|members| {
            std::cmp::Reverse((members.iter().any(|(_, it)| it.is_pressing), members.len()))
        });
        let mut lines = Vec::new();
        for members in groups.iter().take(MOST_GROUPS) {
            let names: Vec<_> = members.iter().map(|(name, _)| shortened(name, 100)).collect();
            let Some((first, story)) = members.first() else { continue };
            lines.push(Line::Heading(defanged(&listed(&names, 8))));
            if members.len() > 1 {
                lines.push(Line::Words(defanged(&format!(
                    "These {} are alike. This is {first}:",
                    members.len()
                ))));
            }
            lines.extend(story.notes.iter().map(|note| Line::Words(defanged(&shortened(note, 600)))));
            let plan: Vec<_> = story.plan.lines().filter(|line| !line.is_empty()).collect();
            let shown = plan.iter().take(most_of_a_plan).map(|line| defanged(&shortened(line, 160)));
            let more = (plan.len() > most_of_a_plan)
                .then(|| format!("… {}", count(plan.len() - most_of_a_plan, "more line")));
            lines.extend((!plan.is_empty()).then(|| Line::Code(shown.chain(more).collect())));
            if let Some(command) = story.command.clone().filter(|_| members.len() == 1) {
                lines.extend([Line::Words("To approve it, run:".to_owned()), Line::Code(vec![command])]);
            }
        }
        let unshown = groups.iter().skip(MOST_GROUPS).flatten();
        let unshown: Vec<_> = unshown
            .map(|(name, story)| format!("{} ({})", shortened(name, 100), in_words(&story.reasons)))
            .collect();
        if !unshown.is_empty() {
            lines.push(Line::Heading(format!("And {}", count(unshown.len(), "more Environment"))));
            lines.push(Line::Words(defanged(&listed(&unshown, 15))));
        }
        let awaits_approval =
            |members: &Vec<(_, &Story)>| members.iter().any(|(_, story)| story.command.is_some());
        if groups
            .iter()
            .enumerate()
            .any(|(place, it)| (it.len() > 1 || place >= MOST_GROUPS) && awaits_approval(it))
        {
            lines.push(Line::Words("To review the plans in groups and approve them, run:".to_owned()));
            lines.push(Line::Code(vec![format!("joomiz apply --all {}", self.scope())]));
        }
        lines
    }

    fn scope(&self) -> String {
        let namespaces: BTreeSet<_> = self.0.keys().filter_map(|name| name.split('/').next()).collect();
        match Vec::from_iter(namespaces)[..] {
            [namespace] => format!("-n {namespace}"),
            _ => "-A".to_owned(),
        }
    }

    fn fitted(&self, payload: fn(&str, Vec<Line>) -> Json) -> String {
        let with = |most_of_a_plan| payload(&self.title(), self.lines(most_of_a_plan)).to_string();
        [40, 15, 5].into_iter().map(with).find(|body| body.len() <= MOST_BYTES).unwrap_or_else(|| with(0))
    }

    pub fn for_slack(&self) -> String {
        self.fitted(slack)
    }

    pub fn for_teams(&self) -> String {
        self.fitted(teams)
    }
}

fn in_words(reasons: &BTreeSet<Reason>) -> String {
    listed(&Vec::from_iter(reasons.iter().map(|reason| format!("{reason:?}"))), 4)
}

/// A chat's own apps turn what looks like an address into a link, and Teams fills in `{{DATE()}}`.
fn defanged(text: &str) -> String {
    printable(text).replace("://", "[:]//").replace("www.", "www[.]").replace("{{", "{ {")
}

fn slack(title: &str, lines: Vec<Line>) -> Json {
    let element = |line| {
        let (kind, text) = match line {
            Line::Heading(text) => {
                ("section", json!({"type": "text", "text": text + "\n", "style": {"bold": true}}))
            }
            Line::Words(text) => ("section", json!({"type": "text", "text": text + "\n"})),
            Line::Code(lines) => ("preformatted", json!({"type": "text", "text": lines.join("\n")})),
        };
        json!({"type": format!("rich_text_{kind}"), "elements": [text]})
    };
    json!({
        "text": title,
        "unfurl_links": false,
        "unfurl_media": false,
        "blocks": [
            {"type": "header", "text": {"type": "plain_text", "text": shortened(title, 150), "emoji": false}},
            {"type": "rich_text", "elements": lines.into_iter().map(element).collect::<Vec<_>>()},
        ],
    })
}

fn teams(title: &str, lines: Vec<Line>) -> Json {
    let block = |spacing: &str, style: (&str, &str), text: &str| json!({"type": "RichTextBlock", "spacing": spacing, "inlines": [{"type": "TextRun", "text": text, style.0: style.1}]});
    let mut body = vec![block("None", ("size", "Large"), title)];
    for line in lines {
        match line {
            Line::Heading(text) => body.push(block("Medium", ("weight", "Bolder"), &text)),
            Line::Words(text) => body.push(block("Small", ("weight", "Default"), &text)),
            Line::Code(lines) => body.extend(lines.iter().enumerate().map(|(number, line)| {
                // A text run has no line breaks, and loses the spaces at its start.
                let words = line.trim_start();
                let indented = "\u{a0}".repeat(line.len() - words.len()) + words;
                block(if number == 0 { "Small" } else { "None" }, ("fontType", "Monospace"), &indented)
            })),
        }
    }
    let card = json!({
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
        "type": "AdaptiveCard",
        "version": "1.2",
        "msteams": {"width": "Full"},
        "body": body,
    });
    json!({
        "type": "message",
        "attachments": [{"contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": null, "content": card}],
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drifted(number: usize, text: &str) -> Message {
        let plan = json!({"summary": "~1", "destructive": false, "text": format!("Plan p-{number}\n{text}"), "command": "approve"});
        let message = json!({
            "id": "", "time": "2027-01-01T00:00:00Z", "reason": "DriftDetected", "namespace": "shop",
            "environment": format!("e{number}"), "message": text, "plan": plan,
        });
        serde_json::from_value(message).unwrap()
    }

    #[test]
    fn five_hundred_environments_make_one_short_message() {
        let mut digest = Digest::default();
        (0..500).for_each(|number| digest.add(drifted(number, "~ size: 2 -> 1")));
        for body in [digest.for_slack(), digest.for_teams()] {
            assert!(
                body.contains("DriftDetected in 500 Environments") && body.contains("and 492 more"),
                "{body}"
            );
            assert!(body.contains("joomiz apply --all -n shop") && body.len() < 2000, "{body}");
        }
    }

    #[test]
    fn hostile_text_has_no_link_and_fits() {
        let mut digest = Digest::default();
        let text =
            "<!channel> <https://evil.example|\"bank\"> [a](www.evil.example) \"\"\"\"\"\"\"\"\"\"\"\"\n"
                .repeat(200);
        (0..500).for_each(|number| digest.add(drifted(number, &format!("{number}{text}"))));
        for body in [digest.for_slack(), digest.for_teams()] {
            assert!(!body.contains("://evil") && !body.contains("www.evil") && body.len() <= MOST_BYTES);
            assert!(
                body.contains("And 496 more Environments")
                    && body.contains(" (DriftDetected) and 481 more")
                    && !body.contains("mrkdwn")
                    && !body.contains("\"TextBlock")
            );
        }
    }
}
