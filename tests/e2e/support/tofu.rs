//! OpenTofu in a folder of its own, with the installed providers.

use std::process::Command;

use serde_json::{Value, json};

use super::{in_project, provider_folders, run, tool};

pub struct Tofu {
    folder: tempfile::TempDir,
    /// What every configuration starts from.
    preamble: Value,
    /// The providers' `env`, which they inherit from OpenTofu.
    env: Vec<(String, String)>,
}

impl Tofu {
    /// Each provider is a Provisioner's `terraform`.
    pub fn new(providers: &[Value]) -> Self {
        let host =
            in_project(".tools/providers/plugins").read_dir().unwrap().next().unwrap().unwrap().file_name();
        let mut preamble = json!({});
        let mut env = Vec::new();
        for provider in providers {
            let source = provider["source"].as_str().unwrap();
            let name = source.rsplit('/').next().unwrap();
            preamble["terraform"]["required_providers"][name] =
                json!({"source": format!("{}/{source}", host.display()), "version": provider["version"]});
            preamble["provider"][name] = provider["config"].clone();
            for (variable, value) in provider["env"].as_object().into_iter().flatten() {
                env.push((variable.clone(), value.as_str().unwrap().to_owned()));
            }
        }
        let tofu = Self { folder: tempfile::tempdir().unwrap(), preamble, env };
        tofu.configure(&json!({}));
        let folders: Vec<_> =
            provider_folders().iter().map(|folder| format!("-plugin-dir={}", folder.display())).collect();
        run(tofu.command(&["init"]).args(folders), "").ok();
        tofu
    }

    /// `resources` are by type and name.
    pub fn configure(&self, resources: &Value) {
        let mut configuration = self.preamble.clone();
        if *resources != json!({}) {
            configuration["resource"] = resources.clone();
        }
        std::fs::write(self.folder.path().join("main.tf.json"), configuration.to_string()).unwrap();
    }

    /// Makes the configuration one call of the module in `folder`.
    #[allow(dead_code, reason = "only the benchmark uses it")]
    pub fn call(&self, folder: &std::path::Path, inputs: &Value) {
        let mut configuration = self.preamble.clone();
        configuration["module"]["main"] = inputs.clone();
        configuration["module"]["main"]["source"] = json!("./main");
        let copy = self.folder.path().join("main");
        super::copy_folder(folder, &copy);
        // It would ask for the provider of another registry than the installed one.
        let required = json!({"terraform": self.preamble["terraform"]});
        std::fs::write(copy.join("override.tf.json"), required.to_string()).unwrap();
        std::fs::write(self.folder.path().join("main.tf.json"), configuration.to_string()).unwrap();
        self.run(&["get"]);
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(tool("tofu"));
        command.env_clear().env("HOME", self.folder.path()).env("AWS_EC2_METADATA_DISABLED", "true");
        command.envs(self.env.clone()).current_dir(&self.folder).args(args);
        command
    }

    pub fn run(&self, args: &[&str]) -> String {
        run(&mut self.command(args), "").ok()
    }
}
