//! A namespace with Provisioners of its own.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::{Environment, Mock, Output, Postgres, SECRET, World, assert_lacks, eventually, example, run};

pub const PROVISIONERS: &str = "/apis/joomiz.io/v1alpha1/provisioners";

/// A Provisioner's `terraform` for one of the installed providers.
pub fn provider(name: &str, config: Value) -> Value {
    let versions = json!({
        "aws": "6.46.0", "local": "2.9.0", "postgresql": "1.26.0", "random": "3.9.0",
        "restapi": "3.0.0", "time": "0.14.0", "tls": "4.3.0", "vault": "5.9.0",
        "archive": "2.8.0", "cloudinit": "2.4.0", "helm": "3.1.2", "kubectl": "2.1.3", "kubernetes": "3.1.0", "null": "3.3.0",
    });
    json!({"source": format!("hashicorp/{name}"), "version": versions[name], "config": config})
}

#[derive(Clone)]
pub struct Team {
    pub world: Arc<World>,
    pub namespace: String,
}

impl Team {
    pub fn new(namespace: &str) -> Self {
        Self::within(World::shared(), namespace)
    }

    pub fn within(world: Arc<World>, namespace: &str) -> Self {
        world.create("/api/v1/namespaces", &json!({"metadata": {"name": namespace}}));
        Self { world, namespace: namespace.to_owned() }
    }

    /// Offers `managed-resource/postgres`, through an administrator who is no superuser.
    pub fn with_postgres(self, server: &Postgres) -> Self {
        self.world.put_secret("joomiz-system", &self.namespace, json!({"url": server.admin_url}));
        let postgres = json!({"urlSecretRef": {"name": self.namespace, "key": "url"}});
        self.provisioner("postgres", json!({"category": "managed-resource", "postgres": postgres}));
        self
    }

    /// Offers the mock's types under `mock/`.
    pub fn with_mock(self, mock: &Mock) -> Self {
        self.provisioner(
            "mock",
            json!({"category": "mock", "http": {"url": mock.url}, "limits": {"requestsPerSecond": 5000}}),
        );
        self
    }

    /// Offers the provider's types under `terraform/`, through a Provisioner of its name.
    #[track_caller]
    pub fn with_provider(self, terraform: Value) -> Self {
        let name = terraform["source"].as_str().unwrap().rsplit('/').next().unwrap();
        let spec = json!({"category": "terraform", "types": [format!("{name}_*")], "terraform": terraform, "limits": {"readTimeout": "80s"}});
        assert_eq!(self.provisioner(name, spec), "The backend answers.");
        self
    }

    /// Offers `kubernetes/object`, and lets the namespace's default account do anything in it.
    pub fn with_kubernetes(self) -> Self {
        self.provisioner("kubernetes", json!({"category": "kubernetes", "kubernetes": {}}));
        let account = format!("--serviceaccount={}:default", self.namespace);
        self.kubectl(&["create", "rolebinding", "all", "--clusterrole=cluster-admin", &account], "");
        self.kubectl(
            &[
                "create",
                "rolebinding",
                "joomiz",
                "--clusterrole=joomiz-impersonator",
                "--serviceaccount=joomiz-system:joomiz",
            ],
            "",
        );
        self
    }

    /// Lets the namespace's default account do anything in the cluster.
    pub fn with_cluster_admin(self) -> Self {
        let account = format!("--serviceaccount={}:default", self.namespace);
        self.kubectl(
            &["create", "clusterrolebinding", &self.namespace, "--clusterrole=cluster-admin", &account],
            "",
        );
        self
    }

    /// Runs the `joomiz` command that a piece of advice ends with.
    #[track_caller]
    pub fn follow(&self, advice: &str) {
        let (_, command) =
            advice.rsplit_once("run: joomiz ").unwrap_or_else(|| panic!("no command in: {advice}"));
        self.world.joomiz(&command.lines().next().unwrap().split(' ').collect::<Vec<_>>()).ok();
    }

    /// Returns once the operator has seen it, with the message of its Ready condition.
    pub fn provisioner(&self, name: &str, mut spec: Value) -> String {
        if spec["namespaceSelector"].is_null() {
            spec["namespaceSelector"] =
                json!({"matchLabels": {"kubernetes.io/metadata.name": self.namespace}});
        }
        let metadata = json!({"name": format!("{}-{name}", self.namespace)});
        let object = json!({"apiVersion": "joomiz.io/v1alpha1", "kind": "Provisioner", "metadata": metadata, "spec": spec});
        self.world.create(PROVISIONERS, &object);
        self.provisioner_says(name, "")
    }

    /// Makes an AllowedSource for the namespace, and returns the message of its Ready condition.
    pub fn allow(&self, name: &str, mut spec: Value) -> String {
        const ALLOWED_SOURCES: &str = "/apis/joomiz.io/v1alpha1/allowedsources";
        let name = format!("{}-{name}", self.namespace);
        spec["namespaceSelector"] = json!({"matchLabels": {"kubernetes.io/metadata.name": self.namespace}});
        let object = json!({"apiVersion": "joomiz.io/v1alpha1", "kind": "AllowedSource", "metadata": {"name": name}, "spec": spec});
        self.world.create(ALLOWED_SOURCES, &object);
        self.world.ready_message(&format!("allowedsources/{name}"), "")
    }

    /// Makes or replaces the namespace's ApplyPolicy, and returns the message of its Ready condition.
    pub fn policy(&self, mut spec: Value) -> String {
        spec["namespaceSelector"] = json!({"matchLabels": {"kubernetes.io/metadata.name": self.namespace}});
        let object = json!({"apiVersion": "joomiz.io/v1alpha1", "kind": "ApplyPolicy", "metadata": {"name": self.namespace}, "spec": spec});
        self.kubectl(&["apply", "-f", "-"], &object.to_string());
        self.world.ready_message(&format!("applypolicies/{}", self.namespace), "")
    }

    /// The URL and the signing key are under the keys `url` and `key` of a Secret of its name.
    pub fn notifier(&self, name: &str, url: &str, mut spec: Value) {
        self.put_secret(name, json!({"url": url, "key": SECRET}));
        spec["urlSecretRef"] = json!({"name": name, "key": "url"});
        if spec["type"] == "Webhook" {
            spec["signingSecretRef"] = json!({"name": name, "key": "key"});
        }
        let object = json!({"apiVersion": "joomiz.io/v1alpha1", "kind": "Notifier", "metadata": {"name": name}, "spec": spec});
        self.world
            .create(&format!("/apis/joomiz.io/v1alpha1/namespaces/{}/notifiers", self.namespace), &object);
        self.notifier_says(name, "");
    }

    #[track_caller]
    pub fn notifier_says(&self, name: &str, part: &str) -> String {
        self.world.ready_message(&format!("namespaces/{}/notifiers/{name}", self.namespace), part)
    }

    pub fn edit_provisioner(&self, name: &str, spec: Value) {
        self.world.patch(&format!("{PROVISIONERS}/{}-{name}", self.namespace), &json!({"spec": spec}));
        self.provisioner_says(name, "");
    }

    #[track_caller]
    pub fn provisioner_says(&self, name: &str, part: &str) -> String {
        self.world.ready_message(&format!("provisioners/{}-{name}", self.namespace), part)
    }

    /// Refreshes by itself only every hour, so a test decides when reality is read.
    pub fn environment(&self, name: &str, file: &str) -> Environment {
        self.environment_with(name, json!({"joomizYaml": file, "interval": "1h"}))
    }

    pub fn environment_with(&self, name: &str, spec: Value) -> Environment {
        let object = json!({"apiVersion": "joomiz.io/v1alpha1", "kind": "Environment", "metadata": {"name": name}, "spec": spec});
        self.world
            .create(&format!("/apis/joomiz.io/v1alpha1/namespaces/{}/environments", self.namespace), &object);
        self.existing(name)
    }

    pub fn existing(&self, name: &str) -> Environment {
        Environment { team: self.clone(), name: name.to_owned() }
    }

    #[track_caller]
    pub fn kubectl(&self, args: &[&str], input: &str) -> String {
        self.world.kubectl(&[&["-n", &self.namespace], args].concat(), input).ok()
    }

    pub fn joomiz(&self, args: &[&str], input: &str) -> Output {
        let output = run(self.world.joomiz_command(args).args(["-n", &self.namespace]), input);
        assert_lacks(format!("{}{}", output.stdout, output.stderr), SECRET);
        output
    }

    /// Applies an Environment among the examples.
    pub fn example(&self, path: &str) -> Environment {
        self.kubectl(&["apply", "-f", "-"], &example(path));
        let manifest: Value = serde_yaml::from_str(&example(path)).unwrap();
        self.existing(manifest["metadata"]["name"].as_str().unwrap())
    }

    pub fn allowing_imports(self, provisioner: &str) -> Self {
        self.edit_provisioner(provisioner, json!({"allowImport": true}));
        self
    }

    pub fn path(&self, rest: &str) -> String {
        format!("/api/v1/namespaces/{}/{rest}", self.namespace)
    }

    pub fn put_secret(&self, name: &str, data: Value) {
        self.world.put_secret(&self.namespace, name, data);
    }

    /// Empty if there is no such Secret.
    pub fn secret(&self, name: &str) -> BTreeMap<String, String> {
        let secret = self.world.get(&self.path(&format!("secrets/{name}"))).unwrap_or_default();
        let decode =
            |value: &Value| String::from_utf8(STANDARD.decode(value.as_str().unwrap()).unwrap()).unwrap();
        secret["data"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(key, value)| (key.clone(), decode(value)))
            .collect()
    }

    /// Each as `Reason: note`.
    pub fn events(&self) -> Vec<String> {
        let events = self.world.get(&self.path("events")).unwrap();
        let line = |event: &Value| {
            format!("{}: {}", event["reason"].as_str().unwrap(), event["message"].as_str().unwrap())
        };
        events["items"].as_array().unwrap().iter().map(line).collect()
    }

    #[track_caller]
    pub fn event(&self, reason: &str) -> String {
        eventually(|| {
            let events = self.events();
            events.iter().find(|event| event.starts_with(reason)).cloned().ok_or_else(|| events.join("\n"))
        })
    }
}
