use std::collections::HashSet;

use indicatif::{ProgressBar, ProgressStyle};

use crate::api::status::LastApply;
use crate::plan::StepResult;
use crate::value::text::printable;

/// On standard error: a line for each step that ends, and on a terminal a bar below them.
pub struct Progress {
    bar: ProgressBar,
    /// The ids of the steps that have had their line.
    shown: HashSet<String>,
}

impl Progress {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{spinner} applying [{bar:30}] {pos}/{len} {elapsed}")
            .expect("a valid template");
        Self { bar: ProgressBar::no_length().with_style(style.progress_chars("=> ")), shown: HashSet::new() }
    }

    pub fn show(&mut self, environment: &str, apply: &LastApply) {
        self.bar.set_length(apply.steps.unsigned_abs());
        self.bar.set_position(apply.ended.unsigned_abs());
        self.bar.tick();
        for step in apply.progress.iter().filter(|step| step.result != StepResult::Pending) {
            if self.shown.insert(step.id.clone()) {
                let line = printable(&step.line(environment));
                self.bar.suspend(|| eprintln!("[{}/{}] {line}", apply.ended, apply.steps));
            }
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
