//! The commands that carry a migration out, as they can be pasted into a shell.

use super::Migration;
use super::backend::{StatePlace, from_the_shell, quoted};
use super::code::Code;
use crate::api::OPERATOR_NAMESPACE;
use crate::value::text::printable;

const SERVER_SIDE: &str = "kubectl apply --server-side -f -";

/// The ConfigMap gets its joomiz.yaml from the manifests. With one manager, each would remove the other's keys.
const BESIDE_THE_MANIFESTS: &str = "kubectl apply --server-side --field-manager=joomiz-migrate -f -";

impl Migration<'_> {
    pub(super) fn steps(&self) -> String {
        let (namespace, name) = (&self.id.namespace, &self.id.name);
        let this = self.command();
        let mut steps = Vec::new();
        if !self.secrets.values.is_empty() || matches!(self.state, StatePlace::Copy(..)) {
            steps.push(format!("{this} --secrets | {SERVER_SIDE}"));
        }
        let logins =
            self.providers.iter().map(|it| (it.name(), it.env.iter().copied().map(from_the_shell).collect()));
        let of_the_state =
            if let StatePlace::Url(_, login) = &self.state { login.clone() } else { Vec::new() };
        for (part, keys) in logins.chain([("state", of_the_state)]).filter(|(_, keys)| !Vec::is_empty(keys)) {
            let keys: String =
                keys.iter().map(|(key, value)| format!(" --from-literal={key}={value}")).collect();
            let secret = format!(
                "secret generic {} -n {}{keys}",
                self.name_for(part),
                quoted(&self.args.operator_namespace)
            );
            steps.push(put(&secret));
        }
        if let Some(Code::Files(paths)) = &self.code {
            let files: String =
                paths.iter().map(|it| format!(" --from-file={}", quoted(&it.to_string_lossy()))).collect();
            steps.push(put(&format!("configmap {} -n {namespace}{files}", self.config_map())));
        }
        steps.push(format!("{this} | {SERVER_SIDE}"));
        steps.push(format!("joomiz plan {name} -n {namespace}"));
        if self.code.is_some() {
            steps.push("# Stop all that runs Terraform on this state. Then:".to_owned());
            steps.push(format!("joomiz apply {name} -n {namespace}"));
        }
        steps.iter().map(|step| format!("  {}", printable(step))).collect::<Vec<_>>().join("\n")
    }

    /// This very command, with all that it has assumed written out.
    fn command(&self) -> String {
        let args = self.args;
        let path = |path: &std::path::Path| quoted(&path.to_string_lossy());
        let mut words = vec![format!(
            "joomiz migrate {} --name {} -n {}",
            path(&args.dir),
            self.id.name,
            self.id.namespace
        )];
        words.extend(args.state.iter().map(|it| format!("--state {}", path(it))));
        words.extend(args.var_files.iter().map(|it| format!("--var-file {}", path(it))));
        words.extend(args.source.iter().map(|it| format!("--source {}", quoted(it))));
        if args.operator_namespace != OPERATOR_NAMESPACE {
            words.push(format!("--operator-namespace {}", quoted(&args.operator_namespace)));
        }
        words.extend(args.observe.then(|| "--observe".to_owned()));
        words.join(" ")
    }
}

/// Unlike a bare `kubectl create`, this can be run again.
fn put(object: &str) -> String {
    format!("kubectl create {object} --dry-run=client -o yaml | {BESIDE_THE_MANIFESTS}")
}
