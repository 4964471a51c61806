//! The real binary against a real API server and a real PostgreSQL. `make tools` installs them.

mod approval;
mod cli;
mod http;
mod input;
mod postgres;
mod protocol;
mod provisioners;
mod record;
mod support;
