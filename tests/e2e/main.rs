//! The real binary against a real API server and a real PostgreSQL. `make test-tools` installs them.

mod approval;
#[cfg(feature = "aws-tests")]
mod aws;
mod catalog;
mod cli;
mod differential;
mod http;
mod input;
mod kubernetes;
mod postgres;
mod protocol;
mod provisioners;
mod record;
mod supervision;
mod support;
mod terraform;
