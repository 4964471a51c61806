use std::io::Write;
use std::net::SocketAddr;
use std::process::Stdio;

use tempfile::NamedTempFile;
use tokio::net::TcpListener;

use super::Error;
use super::connect::Connection;
use super::output::print;
use crate::web::{self, Door};

#[derive(clap::Args)]
pub struct Args {
    /// An address of loopback. By default a free port
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:0", value_parser = loopback)]
    listen: SocketAddr,
    /// Only print the address, and open no browser
    #[arg(long)]
    no_open: bool,
}

fn loopback(text: &str) -> Result<SocketAddr, &'static str> {
    match text.replacen("localhost", "127.0.0.1", 1).parse::<SocketAddr>() {
        Ok(address) if address.ip().is_loopback() => Ok(address),
        Ok(_) => Err("the page acts with your rights, so it is served only on loopback"),
        Err(_) => Err("write an address and a port, such as 127.0.0.1:8400"),
    }
}

pub async fn run(connection: &Connection, args: &Args) -> Result<(), Error> {
    let remote = connection.open().await?;
    let listener = TcpListener::bind(args.listen)
        .await
        .map_err(|error| format!("can't listen on {}: {error}", args.listen))?;
    let door = Door::new(listener.local_addr()?);
    let mut addresses = door.addresses();
    let first = addresses.borrow_and_update().clone();
    eprintln!("This address opens the page once. Stop with Ctrl-C.");
    print(&format!("{first}\n"))?;
    let _launcher = if args.no_open {
        None
    } else {
        open(&first).inspect_err(|error| eprintln!("note: no browser could be opened: {error}")).ok()
    };
    let announce = async {
        while addresses.changed().await.is_ok() {
            eprintln!("A browser has opened it. For another one:");
            print(&format!("{}\n", *addresses.borrow_and_update()))?;
        }
        Ok::<_, Error>(())
    };
    let has_a_namespace = connection.namespace.is_some();
    tokio::select! {
        result = web::serve(listener, door, remote, has_a_namespace, async || connection.open().await) => result,
        result = announce => result,
        result = tokio::signal::ctrl_c() => Ok(result?),
    }
}

/// Other local users can read a program's arguments, so the browser gets the token in a file that they can't.
fn open(address: &str) -> std::io::Result<NamedTempFile> {
    let mut file = tempfile::Builder::new().prefix("joomiz-").suffix(".html").tempfile()?;
    write!(file, r#"<!doctype html><meta http-equiv="refresh" content="0; url={address}">"#)?;
    let opener = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
    tokio::process::Command::new(opener)
        .arg(file.path())
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .spawn()?;
    Ok(file)
}
