//! OpenTofu's side.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use super::{LONGEST_COMMAND, State};
use crate::support::*;

pub struct Root {
    home: tempfile::TempDir,
    pub folder: PathBuf,
    env: Vec<(String, String)>,
}

impl Root {
    pub fn new(git: &Git, root: &Path, directory: &Path, providers: &[Value]) -> Self {
        let home = tempfile::tempdir().unwrap();
        copy_folder(root, &home.path().join("source"));
        let mut overrides = String::new();
        let mut env = Vec::new();
        for provider in providers {
            let [source, version] = ["source", "version"].map(|key| provider[key].as_str().unwrap());
            let hosts = provider_folders().into_iter().flat_map(|it| it.read_dir().unwrap());
            let mut platforms =
                hosts.flat_map(|host| host.unwrap().path().join(source).join(version).read_dir());
            let folder = platforms.next().unwrap().next().unwrap().unwrap().path();
            writeln!(overrides, "{source:?} = {folder:?}").unwrap();
            for (name, value) in provider["env"].as_object().into_iter().flatten() {
                env.push((name.clone(), value.as_str().unwrap().to_owned()));
            }
        }
        // With overrides it neither installs a provider nor hashes it for each command.
        let settings = format!(
            "provider_installation {{\n dev_overrides {{\n{overrides}}}\n}}\n\
             host \"registry.opentofu.org\" {{\n services = {{ \"modules.v1\" = \"{}/v1/modules/\" }}\n}}\n",
            git.url
        );
        std::fs::write(home.path().join(".tofurc"), settings).unwrap();
        let folder = home.path().join("source").join(directory);
        // Both sides get only the inputs.
        for path in folder.read_dir().unwrap().map(|it| it.unwrap().path()) {
            if path.to_string_lossy().contains(".tfvars") {
                std::fs::remove_file(path).unwrap();
            }
        }
        Self { home, folder, env }
    }

    fn run(&self, args: &[&str]) -> Result<String, String> {
        let mut command = Command::new("timeout");
        command.args(["--verbose", "--kill-after=5", LONGEST_COMMAND]).arg(tool("tofu"));
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", self.home.path());
        // Anything but loopback ends at a port where nothing listens.
        command.envs(["HTTP_PROXY", "HTTPS_PROXY"].map(|name| (name, "http://127.0.0.1:1")));
        command.env("NO_PROXY", "127.0.0.1").env("TF_CLI_ARGS", "-no-color").envs(self.env.clone());
        let output = run(command.current_dir(&self.folder).args(args), "");
        if output.code == Some(0) { Ok(output.stdout) } else { Err(output.stderr) }
    }

    fn beside(&self, name: &str) -> String {
        self.home.path().join(name).display().to_string()
    }

    /// As `tofu show -json` has it. None for `inputs` destroys.
    pub fn plan(&self, inputs: Option<&Value>) -> Result<Value, String> {
        let [vars, plan] = ["inputs.tfvars.json", "plan"].map(|name| self.beside(name));
        if let Some(inputs) = inputs {
            std::fs::write(&vars, inputs.to_string()).unwrap();
        }
        self.run(&["get"])?;
        let destroy = format!("-destroy={}", inputs.is_none());
        self.run(&["plan", "-input=false", &destroy, "-var-file", &vars, "-out", &plan])?;
        Ok(serde_json::from_str(&self.run(&["show", "-json", &plan])?).unwrap())
    }

    pub fn apply(&self, plan: &Value) -> Result<(), String> {
        let changes = plan["resource_changes"].as_array().into_iter().flatten();
        let outputs = plan["output_changes"].as_object().into_iter().flat_map(|it| it.values());
        let has_drifted = plan["resource_drift"].is_array();
        let mut all = changes.clone().map(|it| &it["change"]).chain(outputs);
        let has_moves = changes.clone().any(|it| it["previous_address"].is_string());
        if !has_drifted
            && !has_moves
            && all.all(|it| it["actions"] == json!(["no-op"]) && it["importing"].is_null())
        {
            return Ok(());
        }
        // An ephemeral variable is in no plan.
        self.run(&["apply", "-var-file", &self.beside("inputs.tfvars.json"), &self.beside("plan")]).map(drop)
    }

    /// With the outputs.
    pub fn state(&self) -> (State, Value) {
        let text = std::fs::read_to_string(self.folder.join("terraform.tfstate")).unwrap_or("{}".to_owned());
        let state: Value = serde_json::from_str(&text).unwrap();
        let mut resources = State::new();
        for resource in
            state["resources"].as_array().into_iter().flatten().filter(|it| it["mode"] == "managed")
        {
            let [module, kind, name] = ["module", "type", "name"].map(|key| resource[key].as_str());
            let block = [module, kind, name].into_iter().flatten().collect::<Vec<_>>().join(".");
            for instance in resource["instances"].as_array().unwrap() {
                let key = instance.get("index_key").map(|key| format!("[{key}]")).unwrap_or_default();
                resources.insert(format!("{block}{key}"), without_types(&instance["attributes"]));
            }
        }
        let outputs = state["outputs"].as_object().into_iter().flatten();
        (resources, outputs.map(|(name, it)| (name, it["value"].clone())).collect())
    }
}

/// A state has an attribute of any type as its value with its type.
fn without_types(attributes: &Value) -> Value {
    let plain = |(name, it): (&String, &Value)| {
        let keys: Vec<_> = it.as_object().into_iter().flat_map(|it| it.keys()).collect();
        let is_typed = keys.len() == 2 && keys.iter().all(|key| ["type", "value"].contains(&key.as_str()));
        (name.clone(), if is_typed { it["value"].clone() } else { it.clone() })
    };
    attributes.as_object().unwrap().iter().map(plain).collect()
}
