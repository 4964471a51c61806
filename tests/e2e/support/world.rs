//! A control plane with an operator.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, LazyLock, Mutex};

use ::http::{Method, Request, header};
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::{Value, json};

use super::process::Script;
use super::{Daemon, JOOMIZ, Output, RUNTIME, eventually, in_project, provider_folders, run, tool, until};

pub struct World {
    client: kube::Client,
    operator: Mutex<Option<Daemon>>,
    operator_args: Vec<String>,
    dir: PathBuf,
    control_plane: Mutex<Script>,
    build: Mutex<Build>,
}

/// A binary with the chart that belongs to it.
struct Build {
    joomiz: PathBuf,
    chart: PathBuf,
}

impl Build {
    fn of_working_tree() -> Self {
        Self { joomiz: JOOMIZ.into(), chart: in_project("charts/joomiz") }
    }
}

pub fn client(kubeconfig: &Path) -> kube::Client {
    RUNTIME.block_on(async {
        let config = kube::Config::from_custom_kubeconfig(
            Kubeconfig::read_from(kubeconfig).unwrap(),
            &KubeConfigOptions::default(),
        )
        .await;
        kube::Client::try_from(config.unwrap()).unwrap()
    })
}

impl World {
    /// For tests that keep to their own namespace.
    pub fn shared() -> Arc<Self> {
        static SHARED: LazyLock<Arc<World>> = LazyLock::new(World::own);
        SHARED.clone()
    }

    /// For tests that stop the operator or count its requests.
    pub fn own() -> Arc<Self> {
        Self::own_with(&[])
    }

    /// The operator gets these further arguments.
    pub fn own_with(args: &[&str]) -> Arc<Self> {
        Self::start(Build::of_working_tree(), args)
    }

    /// With the chart, the operator and the command line of the released commit.
    #[cfg(any(feature = "upgrade-tests", feature = "aws-tests"))]
    #[allow(dead_code, reason = "under aws-tests only the benchmark uses it")]
    pub fn released() -> Arc<Self> {
        let folder = std::env::var("RELEASED")
            .expect("RELEASED must name the folder that scripts/build-released prints");
        let folder = Path::new(&folder);
        Self::start(Build { joomiz: folder.join("joomiz"), chart: folder.join("chart") }, &[])
    }

    /// Upgrades to the working tree's chart, and starts its operator in place of the one that ran.
    #[cfg(feature = "upgrade-tests")]
    pub fn upgrade(&self) {
        *self.build.lock().unwrap() = Build::of_working_tree();
        self.install(&[]).ok();
        self.start_operator();
    }

    /// The binary of the operator and of the command line.
    pub fn binary(&self) -> PathBuf {
        self.build.lock().unwrap().joomiz.clone()
    }

    fn start(build: Build, args: &[&str]) -> Arc<Self> {
        let control_plane = Script::start("control-plane");
        let client = client(&control_plane.dir.join("admin.kubeconfig"));
        let world = Self {
            client,
            operator: Mutex::default(),
            operator_args: args.iter().map(ToString::to_string).collect(),
            dir: control_plane.dir.clone(),
            control_plane: Mutex::new(control_plane),
            build: Mutex::new(build),
        };
        world.install(&[]).ok();
        for kind in world.build.lock().unwrap().chart.join("files/crds").read_dir().unwrap() {
            let kind = kind.unwrap().path().file_stem().unwrap().display().to_string();
            eventually(|| {
                world.request(Method::GET, &format!("/apis/joomiz.io/v1alpha1/{kind}"), &Value::Null)
            });
        }
        let token =
            world.kubectl(&["-n", "joomiz-system", "create", "token", "joomiz", "--duration=24h"], "").ok();
        world
            .write_kubeconfig("operator", |config| config["users"][0]["user"]["token"] = token.trim().into());
        world.start_operator();
        Arc::new(world)
    }

    /// Installs or upgrades the chart. No Pod runs, so its operator is ours to start.
    pub fn install(&self, args: &[&str]) -> Output {
        let chart = self.build.lock().unwrap().chart.clone();
        let install = [
            "upgrade",
            "--install",
            "joomiz",
            chart.to_str().unwrap(),
            "-n",
            "joomiz-system",
            "--create-namespace",
        ];
        self.helm(&[&install[..], &["--set", "identityServiceAccounts={things,aws-test}"], args].concat())
    }

    pub fn helm(&self, args: &[&str]) -> Output {
        run(self.tool("helm").args(args), "")
    }

    /// A program that talks to this cluster as its administrator.
    pub fn tool(&self, name: &str) -> Command {
        let mut command = Command::new(tool(name));
        command.env_clear().env("KUBECONFIG", self.file("admin.kubeconfig")).env("HOME", self.file(""));
        command
    }

    /// Writes `<name>.kubeconfig`, as an edited copy of the administrator's.
    pub fn write_kubeconfig(&self, name: &str, edit: impl FnOnce(&mut Value)) -> PathBuf {
        let mut config =
            serde_yaml::from_str(&std::fs::read_to_string(self.file("admin.kubeconfig")).unwrap()).unwrap();
        edit(&mut config);
        let path = self.file(&format!("{name}.kubeconfig"));
        std::fs::write(&path, config.to_string()).unwrap();
        path
    }

    /// `stop` or `start`.
    pub fn order_api_server(&self, order: &str) {
        self.control_plane.lock().unwrap().order(order);
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.dir.join(name)
    }

    /// An operator with the rights of the chart's service account, as if in the Pod of this name.
    pub fn spawn_operator(&self, pod: &str, args: &[&str]) -> Daemon {
        let mut command = Command::new(self.binary());
        command
            .env_clear()
            .args(["operator", "--listen", "127.0.0.1:0", "--kubeconfig"])
            .arg(self.file("operator.kubeconfig"));
        command
            .args(args)
            .env("TMPDIR", self.file(""))
            .env("JOOMIZ_POD", pod)
            .env("OPERATORS_OWN", super::SECRET);
        provider_folders().iter().for_each(|folder| _ = command.arg("--provider-dir").arg(folder));
        Daemon::start(&mut command, &self.file(&format!("{pod}.log")))
    }

    /// Returns the process's id at once.
    pub fn launch_operator(&self) -> u32 {
        let mut operator = self.operator.lock().unwrap();
        drop(operator.take());
        operator
            .insert(self.spawn_operator(
                "operator",
                &self.operator_args.iter().map(String::as_str).collect::<Vec<_>>(),
            ))
            .id()
    }

    pub fn start_operator(&self) {
        self.launch_operator();
        until("the operator is ready", || self.probe("/readyz").0 == 200);
    }

    pub fn with_operator<T>(&self, action: impl FnOnce(&mut Daemon) -> T) -> T {
        action(self.operator.lock().unwrap_or_else(|poisoned| poisoned.into_inner()).as_mut().unwrap())
    }

    /// Returns the exit code.
    pub fn stop_operator(&self, signal: &str) -> Option<i32> {
        self.with_operator(|operator| operator.signal(signal));
        self.with_operator(Daemon::wait)
    }

    pub fn log(&self) -> String {
        self.with_operator(|operator| operator.log())
    }

    pub fn probe(&self, path: &str) -> (u16, String) {
        self.with_operator(|operator| operator.probe(path))
    }

    pub fn refreshes(&self) -> u64 {
        self.with_operator(|operator| operator.metric("joomiz_refreshes_total")) as u64
    }

    /// Each request of the operator, as `verb uri`, by the API server's own account.
    pub fn audit(&self) -> Vec<String> {
        let log = std::fs::read_to_string(self.file("audit.log")).unwrap();
        let entries = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        entries
            .map(|it| format!("{} {}", it["verb"].as_str().unwrap(), it["requestURI"].as_str().unwrap()))
            .collect()
    }

    pub fn kubectl(&self, args: &[&str], input: &str) -> Output {
        run(self.tool("kubectl").args(args), input)
    }

    pub fn joomiz_command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(self.binary());
        command.env_clear().args(args).arg("--kubeconfig").arg(self.file("admin.kubeconfig"));
        command
    }

    pub fn joomiz(&self, args: &[&str]) -> Output {
        run(&mut self.joomiz_command(args), "")
    }

    pub fn request(&self, method: Method, path: &str, body: &Value) -> Result<Value, String> {
        let content_type =
            if method == Method::PATCH { "application/merge-patch+json" } else { "application/json" };
        let request = Request::builder().method(method).uri(path).header(header::CONTENT_TYPE, content_type);
        let request = request.body(if body.is_null() { Vec::new() } else { body.to_string().into_bytes() });
        let text = RUNTIME
            .block_on(self.client.request_text(request.unwrap()))
            .map_err(|error| error.to_string())?;
        let mut json = serde_json::Deserializer::from_str(&text);
        json.disable_recursion_limit();
        Ok(serde::Deserialize::deserialize(&mut json).unwrap())
    }

    pub fn get(&self, path: &str) -> Result<Value, String> {
        self.request(Method::GET, path, &Value::Null)
    }

    /// Waits until the condition Ready of one of our objects is up to date, and has `part` in its message.
    #[track_caller]
    pub fn ready_message(&self, path: &str, part: &str) -> String {
        eventually(|| {
            let object = self.get(&format!("/apis/joomiz.io/v1alpha1/{path}"))?;
            let status = &object["status"];
            super::assert_lacks(status.to_string(), super::SECRET);
            let message = status["conditions"][0]["message"].as_str().filter(|it| it.contains(part));
            let current =
                message.filter(|_| status["observedGeneration"] == object["metadata"]["generation"]);
            current.map(str::to_owned).ok_or_else(|| status.to_string())
        })
    }

    #[track_caller]
    pub fn create(&self, collection: &str, object: &Value) {
        self.request(Method::POST, collection, object).unwrap();
    }

    #[track_caller]
    pub fn patch(&self, path: &str, patch: &Value) {
        self.request(Method::PATCH, path, patch).unwrap();
    }

    #[track_caller]
    pub fn delete(&self, path: &str) {
        self.request(Method::DELETE, path, &Value::Null).unwrap();
    }

    /// Creates a Secret, or sets these keys in it.
    pub fn put_secret(&self, namespace: &str, name: &str, data: Value) {
        let (collection, secret) = (
            format!("/api/v1/namespaces/{namespace}/secrets"),
            json!({"metadata": {"name": name}, "stringData": data}),
        );
        if self.request(Method::POST, &collection, &secret).is_err() {
            self.patch(&format!("{collection}/{name}"), &secret);
        }
    }
}
