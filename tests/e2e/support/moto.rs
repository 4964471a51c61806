//! A stand-in for AWS on loopback.

use std::process::Command;

use serde_json::{Value, json};

use super::{Daemon, http, provider, tool};

pub struct Moto {
    url: String,
    _server: Daemon,
    _log: tempfile::NamedTempFile,
}

impl Moto {
    pub fn start() -> Self {
        let (mut command, log) = (Command::new(tool("moto_server")), tempfile::NamedTempFile::new().unwrap());
        command
            .env_clear()
            .env("AWS_EC2_METADATA_DISABLED", "true")
            .env("MOTO_IAM_LOAD_MANAGED_POLICIES", "true")
            .args(["-H", "127.0.0.1", "-p", "0"]);
        let server = Daemon::start(&mut command, log.path());
        Self { url: server.announced("Running on "), _server: server, _log: log }
    }

    /// Its default network in eu-west-1 has the same ids in every run.
    pub fn seeded() -> Self {
        let moto = Self::start();
        let seed = |seed: u32| moto.call("ec2", "POST", &format!("/moto-api/seed?a={seed}"), &[], "");
        seed(1);
        let form = [("Content-Type", "application/x-www-form-urlencoded")];
        moto.call("ec2", "POST", "/", &form, "Action=DescribeVpcs&Version=2016-11-15");
        seed(rand::random());
        moto
    }

    pub fn provider(&self) -> Value {
        let services = ["autoscaling", "ec2", "iam", "rds", "s3", "s3control", "ssm", "sts"];
        let endpoints: Value = services.into_iter().map(|service| (service, self.url.as_str())).collect();
        let config = json!({
            "region": "eu-west-1", "access_key": "testing", "secret_key": "testing-secret", "endpoints": [endpoints], "s3_use_path_style": true,
            "skip_credentials_validation": true, "skip_requesting_account_id": true, "skip_metadata_api_check": "true",
        });
        let mut aws = provider("aws", config);
        aws["env"] = json!({"AWS_EC2_METADATA_DISABLED": "true"});
        aws
    }

    /// Reaches moto through `AWS_ENDPOINT_URL`. The block `endpoints`, which nobody needs for AWS
    /// itself, doubles the CPU of `tofu plan`. A call to any host but loopback goes to `proxy` instead.
    #[allow(dead_code, reason = "only the benchmark uses it")]
    pub fn provider_without_endpoints(&self, proxy: &str) -> Value {
        let mut aws = self.provider();
        aws["config"].as_object_mut().unwrap().remove("endpoints");
        aws["env"]["AWS_ENDPOINT_URL"] = json!(self.url);
        aws["env"]["HTTP_PROXY"] = json!(proxy);
        aws["env"]["HTTPS_PROXY"] = json!(proxy);
        aws
    }

    /// With all in `env`, so that a module's own `provider` block may say anything. moto is the proxy too, so no call
    /// leaves loopback.
    pub fn provider_by_env(&self) -> Value {
        let mut aws = provider("aws", json!({}));
        aws["env"] = json!({
            "AWS_EC2_METADATA_DISABLED": "true", "AWS_REGION": "eu-west-1", "AWS_MAX_ATTEMPTS": "1",
            "AWS_ACCESS_KEY_ID": "testing", "AWS_SECRET_ACCESS_KEY": "testing-secret",
            "AWS_ENDPOINT_URL": self.url, "HTTP_PROXY": self.url, "HTTPS_PROXY": self.url,
        });
        aws
    }

    /// moto takes the service and region from the signature, unchecked. `service` may be `region/service`.
    pub fn call(
        &self,
        service: &str,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &str,
    ) -> String {
        let region = if service.contains('/') { "" } else { "eu-west-1/" };
        let signature = format!(
            "AWS4-HMAC-SHA256 Credential=testing/20260101/{region}{service}/aws4_request, SignedHeaders=host, Signature=0"
        );
        let (code, answer) = http(
            method,
            &format!("{}{path}", self.url),
            &[headers, &[("Authorization", &signature)]].concat(),
            body,
        );
        assert!(code < 300, "{answer}");
        answer
    }
}
