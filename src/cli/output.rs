//! Standard output.

use std::io::{IsTerminal, Write};

use anstyle::{AnsiColor, Style};
use serde::Serialize;

use super::Error;
use crate::value::text::printable;

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

/// People at a terminal get a plan's short form, and programs the text that they know.
pub fn is_for_a_person() -> bool {
    std::io::stdout().is_terminal()
}

/// Strips colour unless the output is a terminal and NO_COLOR is unset. A closed pipe, as after
/// `| head`, is no error.
pub fn print(text: &str) -> Result<(), Error> {
    match anstream::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

pub fn print_json(value: &impl Serialize) -> Result<(), Error> {
    print(&(serde_json::to_string_pretty(value)? + "\n"))
}

/// Prints a plan, a report or a list of drift, with control characters escaped and each line coloured.
pub fn print_lines(text: &str) -> Result<(), Error> {
    let lines = text.lines().map(|line| {
        let style = style(line.trim_start());
        format!("{style}{}{style:#}\n", printable(line))
    });
    print(&lines.collect::<String>())
}

fn style(line: &str) -> Style {
    let result = line.split_once("): ").map_or("", |(_, result)| result);
    match line.split(' ').next().unwrap_or_default() {
        "+" => AnsiColor::Green.on_default(),
        "~" => AnsiColor::Yellow.on_default(),
        "-" | "-/+" | "+/-" => AnsiColor::Red.on_default(),
        "<=" | "import" | "move" | "forget" | "forget:" => AnsiColor::Cyan.on_default(),
        "Drift" | "Drift:" | "Unchecked:" | "Held" | "On" | "Deferred:" | "incomplete" => {
            AnsiColor::Yellow.on_default().bold()
        }
        "Warning:" => AnsiColor::Red.on_default().bold(),
        "plan" | "apply" if line.split(' ').nth(1) == Some("failed") => AnsiColor::Red.on_default().bold(),
        "Plan" | "Plan:" | "Changes:" | "plan" | "apply" => Style::new().bold(),
        _ if result.starts_with("failed") => AnsiColor::Red.on_default(),
        _ => Style::new(),
    }
}

/// Columns as kubectl prints them. The first row is the header.
pub fn table(rows: impl IntoIterator<Item = impl IntoIterator<Item = String>>) -> String {
    let rows: Vec<Vec<_>> =
        rows.into_iter().map(|row| row.into_iter().map(|cell| printable(&cell)).collect()).collect();
    let width =
        |column: usize| rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max();
    let widths: Vec<_> = (0..).map_while(width).collect();
    let line = |row: &Vec<String>| {
        let cells: String =
            row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}   ")).collect();
        format!("{}\n", cells.trim_end())
    };
    rows.iter().map(line).collect()
}
