//! Joomiz: a Kubernetes operator that finds drift in infrastructure and applies exactly the plan
//! that was approved. This crate is the `joomiz` program, and offers no library interface.
//!
//! docs/architecture.md says what each module is for, and in which order they may import each other.

mod allowance;
mod api;
mod approval;
mod backends;
mod cli;
mod client;
mod config;
mod engine;
mod expr;
mod k8s;
mod lang;
mod model;
mod operator;
mod plan;
mod provisioner;
mod record;
mod source;
mod status;
mod store;
#[cfg(test)]
mod testing;
mod tfstate;
mod tls;
mod value;
mod web;

fn main() -> std::process::ExitCode {
    cli::main()
}
