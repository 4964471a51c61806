//! Joomiz: a Kubernetes operator that finds drift in infrastructure and applies exactly the plan
//! that was approved. This crate is the `joomiz` program, and offers no library interface.
//!
//! Each module imports only from the rows below it:
//!
//! | Module | Job |
//! |---|---|
//! | `cli` | commands and terminal output |
//! | `operator` | watches, scheduling, approval, status, Secrets as the record's store |
//! | `backends` | `postgres`, `http`, `terraform`, `kubernetes` and `catalog` |
//! | `api` | the custom resources |
//! | `engine` | walks the graph to refresh, plan and apply |
//! | `plan` | classifies, digests and renders drift and changes |
//! | `file`, `record`, `provisioner` | joomiz.yaml; the applied state; the backend interface |
//! | `model` | the shared words |
//! | `value` | known, unknown and sensitive values |

mod api;
mod approval;
mod backends;
mod cli;
mod config;
mod engine;
mod expr;
mod k8s;
mod model;
mod operator;
mod plan;
mod provisioner;
mod record;
mod status;
mod store;
#[cfg(test)]
mod testing;
mod value;

fn main() -> std::process::ExitCode {
    cli::main()
}
