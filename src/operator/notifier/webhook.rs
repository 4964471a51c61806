//! A message as a CloudEvent 1.0 in structured mode, signed as Standard Webhooks 1.0 has it.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use serde_json::json;
use sha2::Sha256;

use super::message::Message;

pub const CONTENT_TYPE: &str = "application/cloudevents+json; charset=utf-8";

pub fn cloud_event(message: &Message) -> String {
    let Message { id, time, reason, namespace, environment, .. } = message;
    let event = json!({
        "specversion": "1.0",
        "id": id,
        "type": format!("io.joomiz.{reason:?}"),
        "source": format!("/apis/joomiz.io/namespaces/{namespace}/environments/{environment}"),
        "time": time,
        "datacontenttype": "application/json",
        "data": message,
    });
    event.to_string()
}

pub struct Signer(Hmac<Sha256>);

impl Signer {
    /// After `whsec_` the key is base64. Any other text is the key itself.
    pub fn new(secret: &str) -> Result<Self, String> {
        let secret = secret.trim();
        let key = secret.strip_prefix("whsec_").map_or(Ok(secret.into()), |rest| STANDARD.decode(rest));
        let key = key
            .ok()
            .filter(|key| !key.is_empty())
            .ok_or("its signing key is empty, or is no base64 after whsec_")?;
        Ok(Self(Hmac::new_from_slice(&key).expect("HMAC takes a key of any length")))
    }

    pub fn headers(&self, id: &str, now: Timestamp, body: &str) -> [(&'static str, String); 3] {
        let seconds = now.as_second().to_string();
        let mac = self.0.clone().chain_update(format!("{id}.{seconds}.{body}"));
        let signature = format!("v1,{}", STANDARD.encode(mac.finalize().into_bytes()));
        [("webhook-id", id.to_owned()), ("webhook-timestamp", seconds), ("webhook-signature", signature)]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The example in Svix's documentation.
    #[test]
    fn the_signature_is_the_one_that_receivers_check() {
        let signer = Signer::new("whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw\n").unwrap();
        let time = Timestamp::from_second(1_614_265_330).unwrap();
        let [.., (_, signature)] =
            signer.headers("msg_p5jXN8AQM9LWM0D4loKWxJek", time, r#"{"test": 2432232314}"#);
        assert_eq!(signature, "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=");
    }
}
