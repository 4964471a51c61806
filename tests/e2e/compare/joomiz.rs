//! Joomiz's side.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use super::{LONGEST_COMMAND, State};
use crate::support::*;

const PREFIX: &str = "module.main.";

pub struct Joomiz {
    pub environment: Environment,
    repository: Repository,
    directory: PathBuf,
    pub folder: PathBuf,
}

impl Joomiz {
    pub fn new(team: Team, git: &Git, root: &Path, directory: &Path, providers: &[Value]) -> Self {
        for provider in providers {
            let mut terraform = provider.clone();
            terraform["configurable"] = json!(["*"]);
            let limits = json!({"readTimeout": "120s", "requestsPerSecond": 1000});
            let spec = json!({"category": "terraform", "dataTypes": ["*"], "allowImport": true, "limits": limits, "terraform": terraform});
            team.provisioner(provider["source"].as_str().unwrap().trim_start_matches("hashicorp/"), spec);
        }
        team.allow("git", json!({"urls": [format!("git::{}/*", git.url), format!("{}/**", git.host())]}));
        let repository = git.repository(&team.namespace);
        copy_folder(root, &repository.folder);
        let spec =
            json!({"joomizYaml": "resources: {}", "interval": "1h", "deletionPolicy": "DestroyOnApproval"});
        Self {
            environment: team.environment_with("test", spec),
            folder: repository.folder.join(directory),
            directory: directory.to_owned(),
            repository,
        }
    }

    fn command(&self, args: &[&str]) -> Output {
        let Team { world, namespace } = &self.environment.team;
        let joomiz = world.joomiz_command(args);
        let mut command = Command::new("timeout");
        command.args(["--verbose", LONGEST_COMMAND]).arg(joomiz.get_program()).args(joomiz.get_args());
        run(command.args(["-n", namespace]), "")
    }

    /// Its changes, with the addresses that OpenTofu has. None for `inputs` destroys.
    pub fn plan(&self, inputs: Option<&Value>) -> Result<Vec<Value>, String> {
        if let Some(inputs) = inputs {
            let commit = self.repository.commit(&[]);
            let source = format!("{}//{}?ref={commit}", self.repository.source, self.directory.display());
            let file = json!({
                "resources": {},
                "modules": {"main": {"source": source, "inputs": inputs}},
                "outputs": {"all": "${{ modules.main.outputs }}"},
            });
            self.environment.edit_file(&file.to_string());
        } else {
            self.environment.delete();
            let is_empty = self.environment.team.world.get(&self.environment.path()).is_err();
            if is_empty || self.state().0.is_empty() {
                return Ok(Vec::new());
            }
        }
        let output = self.command(&["plan", "test", "--show-real", "-o", "json", "--timeout", "10m"]);
        let answer: Value = serde_json::from_str(&output.stdout).map_err(|_| output.stderr)?;
        let plan = &answer["plan"];
        if plan["errors"].is_array() || plan["incomplete"] == true {
            return Err(plan["diff"].as_str().or(plan["text"].as_str()).unwrap().to_owned());
        }
        let mut changes = plan["changes"].as_array().cloned().unwrap_or_default();
        // A function of a provider is read like a data source.
        changes.retain(|it| !it["id"].as_str().unwrap().contains("data.provider::"));
        for change in &mut changes {
            for key in ["id", "movedFrom"] {
                change[key] = json!(change[key].as_str().map(|id| id.trim_start_matches(PREFIX)));
            }
        }
        Ok(changes)
    }

    pub fn apply(&self, is_destroy: bool) -> Result<(), String> {
        let Ok(object) = self.environment.team.world.get(&self.environment.path()) else { return Ok(()) };
        if let Some(plan) = object["status"]["plan"]["id"].as_str() {
            let output = self.command(&["apply", "test", "--plan", plan, "--timeout", "30m"]);
            if output.code != Some(0) {
                return Err(output.stdout + &output.stderr);
            }
        }
        if is_destroy {
            self.environment.vanishes();
        }
        Ok(())
    }

    /// With the outputs.
    pub fn state(&self) -> (State, Value) {
        let record = self.command(&["record", "export", "test"]).stdout;
        let edits = record.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let resources = edits.filter_map(|edit| {
            let id = edit["put"][0].as_str()?.trim_start_matches(PREFIX);
            Some((id.to_owned(), edit["put"][1]["object"]["outputs"]["json"].clone()))
        });
        (resources.collect(), serde_json::from_str(&self.environment.output("all")).unwrap_or_default())
    }
}
