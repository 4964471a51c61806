//! The page of `joomiz ui`. It asks the API server through `client`, with the user's own rights.
//!
//! Every view is rendered here, by templates that escape all text, from what a status or the history shows. So no
//! sensitive value is ever at hand to send. The script in `assets` only fetches views, keeps them up to date and
//! submits their forms. A form that approves has the id that was rendered, and `actions` approves no other.

mod actions;
mod door;
mod layout;
mod live;
mod outline;
mod rights;
mod row;
mod server;
mod site;
mod views;

use std::sync::Arc;

use tokio::net::TcpListener;

pub use self::door::Door;
use self::site::Site;
use crate::client::{Error, Remote};

/// Shows all namespaces if the user may see them, unless it `keeps_to_the_namespace`. After a login has expired,
/// `reconnect` reads the kubeconfig anew.
pub async fn serve(
    listener: TcpListener,
    door: Door,
    remote: Remote,
    keeps_to_the_namespace: bool,
    reconnect: impl AsyncFn() -> Result<Remote, Error>,
) -> Result<(), Error> {
    let site = Arc::new(Site::new(remote));
    tokio::select! {
        result = axum::serve(listener, server::routes(site.clone(), door)).into_future() => Ok(result?),
        never = site.live.follow(keeps_to_the_namespace, reconnect) => match never {},
    }
}
