//! What holds for every address that the operator fetches from.

use std::net::IpAddr;

use url::Url;

pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    host == "localhost" || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
}

pub fn check_url(url: &Url) -> Result<(), &'static str> {
    if !url.username().is_empty() || url.password().is_some() {
        return Err(
            "a source shows everywhere, so it can't hold a login; give the AllowedSource a secretRef",
        );
    }
    // A server may read these as a way out of the path that a glob allows.
    if ["%2f", "%5c", "%2e", "%25", ".;"].iter().any(|it| url.path().to_lowercase().contains(it)) {
        return Err("the path of a source can't have an escaped slash or dot");
    }
    if url.scheme() == "http" && !is_loopback(url) {
        return Err("only loopback is spoken to without TLS; write https://");
    }
    Ok(())
}
