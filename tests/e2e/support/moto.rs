//! A stand-in for AWS on loopback.

use std::process::Command;

use base64::prelude::*;
use serde_json::{Value, json};

use super::{Daemon, http, provider, tool};

pub struct Moto {
    pub url: String,
    _server: Daemon,
    _folder: tempfile::TempDir,
}

impl Moto {
    pub fn start() -> Self {
        let (mut command, folder) = (Command::new(tool("moto_server")), tempfile::tempdir().unwrap());
        command
            .env_clear()
            .current_dir(&folder)
            .env("AWS_EC2_METADATA_DISABLED", "true")
            .env("MOTO_IAM_LOAD_MANAGED_POLICIES", "true")
            .args(["-H", "127.0.0.1", "-p", "0"]);
        let server = Daemon::start(&mut command, &folder.path().join("log"));
        Self { url: server.announced("Running on "), _server: server, _folder: folder }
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

    /// The actions of all requests but those that only read.
    pub fn writes_during(&self, work: impl FnOnce()) -> Vec<String> {
        let recorder = |method, order| {
            self.call("ec2", method, &format!("/moto-api/recorder/{order}-recording"), &[], "")
        };
        recorder("POST", "reset");
        recorder("POST", "start");
        work();
        recorder("POST", "stop");
        let action = |line: &str| {
            let request: Value = serde_json::from_str(line).unwrap();
            let body = request["body"].as_str().unwrap_or_default();
            let body = if request["body_encoded"] == true {
                BASE64_STANDARD.decode(body).unwrap()
            } else {
                body.into()
            };
            let action = url::form_urlencoded::parse(&body).find(|(name, _)| name == "Action");
            action.map_or(request["method"].as_str().unwrap().to_owned(), |(_, it)| it.into_owned())
        };
        let only_reads = |it: &String| {
            ["GET", "HEAD", "Describe", "Get", "List"].iter().any(|start| it.starts_with(start))
        };
        recorder("GET", "download").lines().map(action).filter(|it| !only_reads(it)).collect()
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
