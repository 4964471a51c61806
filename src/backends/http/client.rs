//! Requests, and what each kind of answer means.

use std::time::Duration;

use jiff::Timestamp;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue, RETRY_AFTER};
use reqwest::{RequestBuilder, Response, StatusCode, Url, redirect};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::time::Instant;

use super::protocol::ErrorReply;
use crate::provisioner::{Call, Error};
use crate::tls::{self, Verify};
use crate::value::text::with_causes;

const LARGEST_REPLY_MIB: usize = 32;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const USUAL_PAUSE: Duration = Duration::from_secs(1);
const SHORTEST_PAUSE: Duration = Duration::from_millis(50);

pub struct Client {
    http: reqwest::Client,
    /// Without a slash at the end.
    pub base: String,
}

pub struct Body(Vec<u8>);

impl Body {
    /// The parser's own message would quote the reply, which may hold secrets and real text.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, Error> {
        serde_json::from_slice(&self.0).map_err(|error| {
            let message = error.to_string();
            let fault = match message.split_once(" at line") {
                Some((missing, _)) if missing.starts_with("missing field") => missing,
                _ if error.is_data() => "a value is not as the protocol has it",
                _ => "it is not JSON",
            };
            Error::Permanent(format!("the provisioner's reply is malformed: {fault}"))
        })
    }
}

enum Answer {
    Done(Body),
    Working { ask_again_in: Duration },
}

impl Client {
    pub fn new(url: &str, token: Option<&str>, ca: Option<&str>) -> Result<Self, String> {
        let url = Url::parse(url).map_err(|error| format!("its url is invalid: {error}"))?;
        if !url.username().is_empty() || url.password().is_some() || url.query().or(url.fragment()).is_some()
        {
            return Err("its url may hold no credentials, query or fragment; use tokenSecretRef".to_owned());
        }
        let mut headers = HeaderMap::new();
        if let Some(token) = token {
            let value = HeaderValue::try_from(format!("Bearer {token}"));
            let mut value = value.map_err(|_| "its token has a character that a header can't carry")?;
            value.set_sensitive(true);
            headers.insert(AUTHORIZATION, value);
        }
        let http = reqwest::Client::builder()
            .tls_backend_preconfigured(tls::client(Verify::IssuerAndName, ca)?.with_no_client_auth())
            .user_agent(concat!("joomiz/", env!("CARGO_PKG_VERSION")))
            .default_headers(headers)
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .build()
            .map_err(|error| with_causes(&error))?;
        Ok(Self { http, base: url.as_str().trim_end_matches('/').to_owned() })
    }

    pub async fn types(&self, call: Call<'_>) -> Result<Body, Error> {
        read(call, || self.http.get(format!("{}/v1/types", self.base))).await
    }

    pub async fn read(&self, call: Call<'_>, request: &(impl Serialize + Sync)) -> Result<Body, Error> {
        read(call, || self.http.post(format!("{}/v1/read", self.base)).json(request)).await
    }

    /// Holds no place in the budget while the provisioner works.
    pub async fn apply(&self, call: Call<'_>, request: &(impl Serialize + Sync)) -> Result<Body, Error> {
        let mut deadline = None;
        loop {
            let request = self.http.post(format!("{}/v1/apply", self.base)).json(request);
            let pause = match call.change(send(request)).await? {
                Answer::Done(body) => return Ok(body),
                Answer::Working { ask_again_in } => ask_again_in,
            };
            let deadline = deadline.get_or_insert_with(|| Instant::now() + call.budget.limits.apply_timeout);
            match deadline.saturating_duration_since(Instant::now()) {
                Duration::ZERO => return Err(call.overdue()),
                left => call.caller.pause(pause.min(left)).await?,
            }
        }
    }
}

async fn read(call: Call<'_>, request: impl Fn() -> RequestBuilder + Sync) -> Result<Body, Error> {
    call.read(async {
        loop {
            match send(request()).await? {
                Answer::Done(body) => return Ok(body),
                Answer::Working { ask_again_in } => call.caller.pause(ask_again_in).await?,
            }
        }
    })
    .await
    .map_err(|error| call.abridged(error))
}

async fn send(request: RequestBuilder) -> Result<Answer, Error> {
    let response = request.send().await.map_err(unreachable)?;
    let status = response.status();
    let retry_after = retry_after(&response);
    let body = body(response).await?;
    if status == StatusCode::ACCEPTED {
        return Ok(Answer::Working { ask_again_in: retry_after.unwrap_or(USUAL_PAUSE).max(SHORTEST_PAUSE) });
    }
    if status.is_success() {
        return Ok(Answer::Done(body));
    }
    let detail = match body.parse::<ErrorReply>() {
        _ if status.is_redirection() => ": redirects are not followed".to_owned(),
        Ok(reply) => format!(": {}", reply.message),
        Err(_) => String::new(),
    };
    let message = format!("the provisioner answered {status}{detail}");
    let is_transient = status == StatusCode::TOO_MANY_REQUESTS || status.is_server_error();
    Err(if is_transient { Error::Transient { message, retry_after } } else { Error::Permanent(message) })
}

async fn body(mut response: Response) -> Result<Body, Error> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
        if body.len() + chunk.len() > LARGEST_REPLY_MIB << 20 {
            return Err(Error::Permanent(format!(
                "the provisioner's reply is larger than {LARGEST_REPLY_MIB} MiB"
            )));
        }
        body.extend(chunk);
    }
    Ok(Body(body))
}

fn unreachable(error: reqwest::Error) -> Error {
    let causes = with_causes(&error.without_url());
    // The client has no error kind for a reply that its parser refuses.
    if causes.contains("invalid HTTP") {
        return Error::Permanent(format!("the provisioner's reply is malformed: {causes}"));
    }
    Error::transient(format!("the provisioner can't be reached: {causes}"))
}

/// The header holds seconds or a date.
fn retry_after(response: &Response) -> Option<Duration> {
    let text = response.headers().get(RETRY_AFTER)?.to_str().ok()?;
    let until =
        || jiff::fmt::rfc2822::parse(text).ok()?.timestamp().duration_since(Timestamp::now()).try_into().ok();
    text.parse::<u32>().ok().map(|seconds| Duration::from_secs(seconds.into())).or_else(until)
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpListener;

    use super::*;

    #[tokio::test]
    async fn a_reply_that_is_not_http_is_permanent_and_one_that_breaks_off_is_not() {
        let cases = [
            ("SSH-2.0-OpenSSH\r\n", true),
            ("HTTP/1.1 200 OK\r\nno colon\r\n\r\n", true),
            ("HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\n{", false),
            ("", false),
        ];
        for (reply, is_permanent) in cases {
            let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
            let url = format!("http://{}", listener.local_addr().unwrap());
            let serve = async {
                let (mut stream, _) = listener.accept().await.unwrap();
                let mut request = Vec::new();
                while !request.ends_with(b"\r\n\r\n") {
                    request.push(stream.read_u8().await.unwrap());
                }
                stream.write_all(reply.as_bytes()).await.unwrap();
            };
            let client = Client::new(&url, None, None).unwrap();
            let (answer, ()) = tokio::join!(send(client.http.get(&url)), serve);
            assert_eq!(matches!(answer.err().unwrap(), Error::Permanent(_)), is_permanent, "{reply}");
        }
    }
}
