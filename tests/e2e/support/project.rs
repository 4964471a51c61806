//! A root module on the disk, which a team runs with OpenTofu: with a backend, a lock file and a shell.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use super::{JOOMIZ, Output, Team, copy_folder, provider_folders, run, tool};

pub struct Project {
    team: Team,
    home: tempfile::TempDir,
    pub folder: PathBuf,
}

impl Project {
    /// Its folder has the namespace's name, and so has the Environment that `joomiz migrate` writes.
    pub fn new(team: &Team, files: &[(&str, &str)]) -> Self {
        let home = tempfile::tempdir().unwrap();
        let project = Self { team: team.clone(), folder: home.path().join(&team.namespace), home };
        std::fs::create_dir(&project.folder).unwrap();
        files.iter().for_each(|(path, content)| project.write(path, content));
        project
    }

    pub fn copy_of(team: &Team, folder: &Path) -> Self {
        let project = Self::new(team, &[]);
        copy_folder(folder, &project.folder);
        project
    }

    pub fn write(&self, path: &str, content: &str) {
        std::fs::write(self.folder.join(path), content).unwrap();
    }

    #[track_caller]
    pub fn init(&self, args: &str) {
        let folders = provider_folders().into_iter().map(|it| format!(" -plugin-dir={}", it.display()));
        self.shell(&format!("tofu init {args}{}", folders.collect::<String>())).ok();
    }

    /// Returns the new state.
    #[track_caller]
    pub fn apply(&self, args: &str) -> String {
        self.shell(&format!("tofu apply -auto-approve {args}")).ok();
        self.shell("tofu state pull").ok()
    }

    pub fn shell(&self, script: &str) -> Output {
        let programs = [PathBuf::from(JOOMIZ), tool("tofu"), tool("kubectl")];
        let folders =
            programs.iter().map(|it| it.parent().unwrap()).chain(["/usr/bin", "/bin"].map(Path::new));
        let mut command = Command::new("bash");
        command.env_clear().env("PATH", std::env::join_paths(folders).unwrap()).env("HOME", self.home.path());
        command.envs(
            ["KUBECONFIG", "KUBE_CONFIG_PATH"].map(|it| (it, self.team.world.file("admin.kubeconfig"))),
        );
        command.envs([
            ("TF_CLI_ARGS", "-no-color"),
            ("TF_INPUT", "0"),
            ("AWS_EC2_METADATA_DISABLED", "true"),
            ("AWS_ACCESS_KEY_ID", "testing"),
            ("AWS_SECRET_ACCESS_KEY", "testing-secret"),
        ]);
        run(command.current_dir(&self.folder).args(["-eo", "pipefail", "-c", script]), "")
    }

    /// Runs `joomiz migrate`, and then the commands that it prints, up to the plan. Returns the manifests.
    #[track_caller]
    pub fn migrate(&self, args: &str) -> String {
        let output = self.shell(&format!("joomiz migrate . -n {} {args}", self.team.namespace));
        let steps =
            output.stderr.split_once("Next:\n").and_then(|(_, steps)| steps.split_once("joomiz plan"));
        self.shell(steps.unwrap_or_else(|| panic!("no steps in: {}", output.stderr)).0).ok();
        output.ok()
    }

    /// Puts an export in the place of the backend's state. OpenTofu must then have nothing to do.
    #[track_caller]
    pub fn take_back(&self, environment: &str, args: &str) -> Value {
        let namespace = &self.team.namespace;
        let export = format!("joomiz record export {environment} -n {namespace} -o tfstate --module main");
        let state = self.shell(&export).ok();
        self.write("../back.tfstate", &state);
        self.shell(&format!("tofu state push ../back.tfstate; tofu plan -detailed-exitcode {args}")).ok();
        serde_json::from_str(&state).unwrap()
    }
}
