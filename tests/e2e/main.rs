//! The real binary against a real API server and a real PostgreSQL. `make test-tools` installs them.

mod absorb;
mod answers;
mod approval;
#[cfg(feature = "aws-tests")]
mod aws;
mod catalog;
mod chaos;
mod chart;
mod cli;
mod commands;
mod crashes;
mod data;
mod deletion;
mod differential;
mod failover;
mod fast_path;
mod gitops;
mod handover;
mod http;
mod input;
mod kubernetes;
mod kubernetes_edits;
mod kubernetes_plans;
mod lifecycle;
mod monitoring;
mod open_creates;
mod postgres;
mod postgres_servers;
mod preview;
mod property;
mod protocol;
mod provisioners;
mod record;
mod renewal;
mod restore;
mod sources;
mod stop;
mod supervision;
mod support;
mod tenants;
mod terraform;
mod terraform_drift;
mod truth;
mod unasked;
#[cfg(feature = "upgrade-tests")]
mod upgrade;
