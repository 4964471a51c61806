use std::collections::HashSet;

use indicatif::{ProgressBar, ProgressStyle};

use crate::api::status::LastApply;
use crate::plan::StepResult;
use crate::value::text::printable;

/// On standard error: a line for each step that ends, and on a terminal a bar below them.
pub struct Progress {
    bar: ProgressBar,
    /// The steps that have had their line, each by the id of its apply and its own.
    shown: HashSet<(String, String)>,
}

impl Progress {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{spinner} applying [{bar:30}] {pos}/{len} {elapsed}")
            .expect("a valid template");
        Self { bar: ProgressBar::no_length().with_style(style.progress_chars("=> ")), shown: HashSet::new() }
    }

    /// Prints a line above the bar.
    pub fn say(&self, line: &str) {
        self.bar.suspend(|| eprintln!("{}", printable(line)));
    }

    pub fn show(&mut self, environment: &str, apply: &LastApply) {
        self.bar.set_length(apply.steps.unsigned_abs());
        self.bar.set_position(apply.ended.unsigned_abs());
        self.bar.tick();
        for step in apply.progress.iter().filter(|step| step.result != StepResult::Pending) {
            if self.shown.insert((apply.id.clone(), step.id.clone())) {
                self.say(&format!("[{}/{}] {}", apply.ended, apply.steps, step.line(environment)));
            }
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
