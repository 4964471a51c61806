//! Arguments that several commands take.

use std::time::Duration;

use jiff::{Span, SpanRelativeTo};

use crate::client::Selection;

/// As Go spells it, and with days and weeks.
pub fn duration(text: &str) -> Result<Duration, String> {
    let duration =
        text.parse::<Span>().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    let duration = duration.ok().filter(jiff::SignedDuration::is_positive);
    Ok(duration.ok_or("write a duration such as 90m, 4h or 30d")?.unsigned_abs())
}

#[derive(clap::Args)]
pub struct SelectArgs {
    /// The Environments with these labels, such as stage=production
    #[arg(short = 'l', long)]
    selector: Option<String>,
    /// In all namespaces
    #[arg(short = 'A', long)]
    all_namespaces: bool,
}

impl SelectArgs {
    pub fn is_given(&self) -> bool {
        self.selector.is_some() || self.all_namespaces
    }

    pub fn selection(&self) -> Selection {
        Selection { all_namespaces: self.all_namespaces, labels: self.selector.clone().unwrap_or_default() }
    }
}
