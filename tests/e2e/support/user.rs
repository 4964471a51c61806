//! Somebody with a token and roles of their own.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use super::{JOOMIZ, Output, SECRET, Team, assert_lacks, run, tool, until};

pub struct User {
    /// As the API server knows it.
    pub name: String,
    kubeconfig: PathBuf,
}

impl Team {
    /// A service account that has these ClusterRoles within the namespace.
    pub fn user(&self, name: &str, roles: &[&str]) -> User {
        self.kubectl(&["create", "serviceaccount", name], "");
        let account = format!("--serviceaccount={}:{name}", self.namespace);
        for role in roles {
            self.kubectl(
                &[
                    "create",
                    "rolebinding",
                    &format!("{name}-{role}"),
                    &format!("--clusterrole={role}"),
                    &account,
                ],
                "",
            );
        }
        let token = self.kubectl(&["create", "token", name], "");
        let user = self.with_token(
            name,
            format!("system:serviceaccount:{}:{name}", self.namespace),
            Some(token.trim()),
        );
        until("the roles are in force", || {
            roles.is_empty() || user.kubectl(&["get", "environments"], "").code == Some(0)
        });
        user
    }

    pub fn as_admin(&self) -> User {
        self.with_token("admin", "admin".to_owned(), None)
    }

    fn with_token(&self, file: &str, name: String, token: Option<&str>) -> User {
        let kubeconfig = self.world.write_kubeconfig(&format!("{}-{file}", self.namespace), |config| {
            config["contexts"][0]["context"]["namespace"] = self.namespace.clone().into();
            if let Some(token) = token {
                config["users"][0]["user"]["token"] = token.into();
            }
        });
        User { name, kubeconfig }
    }
}

impl User {
    /// The command finds joomiz, kubectl and psql, and talks to the team's namespace as this user.
    pub fn set_up<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        let [joomiz, kubectl] =
            [Path::new(JOOMIZ), &tool("kubectl")].map(|it| it.parent().unwrap().display().to_string());
        command.env_clear().env("PATH", format!("{joomiz}:{kubectl}:/usr/bin:/bin"));
        command.env("KUBECONFIG", &self.kubeconfig).env("HOME", self.kubeconfig.parent().unwrap())
    }

    pub fn shell(&self, line: &str) -> Output {
        run(self.set_up(&mut Command::new("/bin/sh")).args(["-c", line]), "")
    }

    pub fn kubectl(&self, args: &[&str], input: &str) -> Output {
        run(self.set_up(&mut Command::new(tool("kubectl"))).args(args), input)
    }

    pub fn joomiz(&self, args: &[&str], input: &str) -> Output {
        let output = run(self.set_up(&mut Command::new(JOOMIZ)).args(args), input);
        assert_lacks(format!("{}{}", output.stdout, output.stderr), SECRET);
        output
    }

    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.joomiz(&[args, &["-o", "json"]].concat(), "").ok()).unwrap()
    }

    /// On the Environment `test`. Each is written without `joomiz.io/`, as `key=value` or `key-`.
    pub fn annotate(&self, annotations: &[&str]) -> Output {
        let annotations: Vec<_> = annotations.iter().map(|it| format!("joomiz.io/{it}")).collect();
        run(
            self.set_up(&mut Command::new(tool("kubectl")))
                .args(["annotate", "--overwrite", "environment/test"])
                .args(annotations),
            "",
        )
    }
}
