//! Limits on work and size that need no clock, so they hold in an apply and on the command line too.

use super::failure::{Failure, Outcome};
use crate::allowance::checkpoint;

const MILLION_STEPS: usize = 20;
/// Handling this many bytes takes about as long as one operator does.
const BYTES_OF_A_STEP: usize = 64;
const STEPS_BETWEEN_CHECKPOINTS: usize = 256;
pub const MAX_WEIGHT_MIB: usize = 64;
pub const MAX_DEPTH: usize = 64;

/// The work that all expressions of one file have done.
#[derive(Default)]
pub struct Budget {
    spent: usize,
    next_checkpoint: usize,
}

impl Budget {
    pub fn with_steps(steps: usize) -> Self {
        Self { spent: (MILLION_STEPS * 1_000_000).saturating_sub(steps), next_checkpoint: 0 }
    }

    pub fn spend(&mut self, steps: usize) -> Outcome<()> {
        self.spent = self.spent.saturating_add(steps);
        if self.spent >= self.next_checkpoint {
            self.next_checkpoint = self.spent.saturating_add(STEPS_BETWEEN_CHECKPOINTS);
            checkpoint();
        }
        if self.is_spent() {
            return Err(Failure::fatal(format!(
                "the file's expressions take more than the limit of {MILLION_STEPS} million steps"
            )));
        }
        Ok(())
    }

    pub fn spend_bytes(&mut self, bytes: usize) -> Outcome<()> {
        self.spend(bytes / BYTES_OF_A_STEP)
    }

    pub fn is_spent(&self) -> bool {
        self.spent > MILLION_STEPS * 1_000_000
    }
}

/// Call it before making a value that can be far larger than what it is made from.
pub fn check_weight(bytes: usize) -> Outcome<()> {
    if bytes > MAX_WEIGHT_MIB << 20 {
        return Err(Failure::fatal(format!("this value is larger than the limit of {MAX_WEIGHT_MIB} MiB")));
    }
    Ok(())
}

pub fn check_depth(depth: usize) -> Outcome<()> {
    if depth > MAX_DEPTH {
        return Err(Failure::fatal(format!("this value nests deeper than the limit of {MAX_DEPTH} levels")));
    }
    Ok(())
}
