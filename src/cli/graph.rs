use std::collections::BTreeMap;

use super::output::print;
use super::{Error, local};
use crate::client::Remote;
use crate::config::File;

#[derive(clap::Args)]
pub struct Args {
    /// The Environment's name
    environment: String,
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Mermaid,
    Dot,
}

pub async fn run(remote: &Remote, args: &Args) -> Result<(), Error> {
    let file = remote.file_of(&remote.environment(&args.environment).await?).await?;
    local::check("joomiz.yaml".as_ref(), &file.diagnose(Vec::new()))?;
    print(&render(&file, args.output))
}

/// An arrow leads from an entry to what it depends on. An id could be a keyword, so nodes are numbered.
fn render(file: &File, format: Format) -> String {
    let producers = file.environments.keys().map(|id| (id, "Environment"));
    let unfetched = file.unfetched.iter().map(|id| (id, "a module that the operator fetches"));
    let all: Vec<_> =
        file.entries().map(|(id, it)| (id, &*it.type_name)).chain(producers).chain(unfetched).collect();
    let numbers: BTreeMap<_, _> = all.iter().map(|(id, _)| *id).zip(1..).collect();
    let nodes = all.iter().map(|(id, type_name)| match (format, numbers[id], id.is_data()) {
        (Format::Mermaid, n, false) => format!("  n{n}[\"{}<br>{}\"]\n", in_mermaid(id), type_name),
        (Format::Mermaid, n, true) => format!("  n{n}([\"{}<br>{}\"])\n", in_mermaid(id), type_name),
        (Format::Dot, n, is_data) => format!(
            "  n{n} [label=\"{}\\n{}\", shape={}]\n",
            id.replace('\\', r"\\").replace('"', "\\\"").replace('&', "&amp;"),
            type_name,
            if is_data { "ellipse" } else { "box" }
        ),
    });
    let (start, arrow, end) = match format {
        Format::Mermaid => ("flowchart LR\n", "-->", ""),
        Format::Dot => ("digraph {\n  rankdir=LR\n", "->", "}\n"),
    };
    let edges = file.entries().flat_map(|(id, it)| it.depends_on.iter().map(move |other| (id, other)));
    let edges = edges.map(|(id, other)| format!("  n{} {arrow} n{}\n", numbers[id], numbers[other]));
    format!("{start}{}{end}", nodes.chain(edges).collect::<String>())
}

/// The key of an instance may have any character.
fn in_mermaid(id: &str) -> String {
    let escaped = |c: char| {
        if c.is_alphanumeric() || "-_./ ".contains(c) { c.into() } else { format!("#{};", u32::from(c)) }
    };
    id.chars().map(escaped).collect()
}
