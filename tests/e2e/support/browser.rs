//! Chromium, driven through WebDriver, and the `joomiz ui` that it talks to.

use std::process::Command;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Daemon, JOOMIZ, SECRET, User, assert_lacks, eventually, http, tool};

/// WebDriver's key for a reference to an element.
const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";

pub struct Ui {
    pub process: Daemon,
    pub origin: String,
    _home: TempDir,
}

impl User {
    pub fn ui(&self, args: &[&str]) -> Ui {
        let home = TempDir::new().unwrap();
        let mut command = Command::new(JOOMIZ);
        self.set_up(&mut command).args(["ui", "--no-open"]).args(args);
        let process = Daemon::start(&mut command, &home.path().join("log"));
        let origin = format!("http://{}", process.announced("http://").split('/').next().unwrap());
        Ui { process, origin, _home: home }
    }
}

impl Ui {
    /// The last that it has printed.
    pub fn token(&self) -> String {
        self.process.log().rsplit("#token=").next().unwrap().lines().next().unwrap().to_owned()
    }
}

pub struct Browser {
    session: String,
    _driver: Daemon,
    _home: TempDir,
}

impl Browser {
    pub fn start() -> Self {
        let home = TempDir::new().unwrap();
        let mut command = Command::new(tool("chromedriver"));
        command.env_clear().env("HOME", home.path()).env("TMPDIR", home.path());
        command.arg(format!("--port={}", super::free_port()));
        let driver = Daemon::start(&mut command, &home.path().join("log"));
        let port = driver.announced("started successfully on port ");
        let mut args = vec![
            "--headless",
            "--disable-gpu",
            "--disable-dev-shm-usage",
            "--disable-component-update",
            "--window-size=1280,900",
            // It ends with its driver, and finds no host but loopback.
            "--remote-debugging-pipe",
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ];
        // Chromium refuses to run its sandbox as root.
        if rustix::process::geteuid().is_root() {
            args.push("--no-sandbox");
        }
        let wishes = json!({
            "goog:chromeOptions": {"binary": tool("chromium"), "args": args},
            "goog:loggingPrefs": {"browser": "SEVERE"},
        });
        let session = format!("http://127.0.0.1:{}/session", port.trim_end_matches('.'));
        let mut browser = Self { session, _driver: driver, _home: home };
        let begun = browser.send("", json!({"capabilities": {"alwaysMatch": wishes}})).unwrap();
        browser.session += &format!("/{}", begun["sessionId"].as_str().unwrap());
        browser
    }

    /// A new browser that has been let in.
    pub fn at(ui: &Ui, path: &str) -> Self {
        let browser = Self::start();
        browser.enter(ui, path);
        browser
    }

    pub fn enter(&self, ui: &Ui, path: &str) {
        self.open(&format!("{}{path}#token={}", ui.origin, ui.token()));
        self.shows("header", "Joomiz");
    }

    fn send(&self, command: &str, body: Value) -> Result<Value, String> {
        let headers = [("content-type", "application/json")];
        let (code, text) = http("POST", &format!("{}{command}", self.session), &headers, body.to_string());
        let value = serde_json::from_str::<Value>(&text).unwrap()["value"].take();
        if code == 200 { Ok(value) } else { Err(value["message"].to_string()) }
    }

    pub fn open(&self, url: &str) {
        self.send("/url", json!({"url": url})).unwrap();
    }

    /// `script` is a function's body. A promise that it returns is waited for.
    #[track_caller]
    pub fn run(&self, script: &str, arguments: Value) -> Value {
        self.send("/execute/sync", json!({"script": script, "args": arguments})).unwrap()
    }

    /// The path and the query.
    pub fn place(&self) -> String {
        self.run("return location.pathname + location.search + location.hash", json!([]))
            .as_str()
            .unwrap()
            .to_owned()
    }

    /// Of each visible element that fits. No page may ever hold a secret.
    #[track_caller]
    pub fn texts(&self, selector: &str) -> Vec<String> {
        let script =
            "const all = [...document.querySelectorAll(arguments[0])].filter(it => it.checkVisibility());
            const text = it => (it.innerText ?? it.getAttribute('aria-label')).replace(/\\s+/g, ' ').trim();
            return [document.documentElement.outerHTML, all.map(text)]";
        let (page, texts): (String, _) = serde_json::from_value(self.run(script, json!([selector]))).unwrap();
        assert_lacks(page, SECRET);
        texts
    }

    /// Waits until one of the elements has `part`, and returns its text.
    #[track_caller]
    pub fn shows(&self, selector: &str, part: &str) -> String {
        eventually(|| {
            let found = self.texts(selector).into_iter().find(|text| text.contains(part));
            found.ok_or_else(|| format!("{part:?} in {selector}, of {:?}", self.texts("body")))
        })
    }

    #[track_caller]
    pub fn has(&self, selector: &str, count: usize) {
        eventually(|| match self.texts(selector).len() == count {
            true => Ok(()),
            false => Err(format!("{count} of {selector}, in {:?}", self.texts("body"))),
        });
    }

    #[track_caller]
    fn on(&self, selector: &str, command: &str, body: Value) {
        eventually(|| {
            let found = self.send("/element", json!({"using": "css selector", "value": selector}))?;
            self.send(&format!("/element/{}/{command}", found[ELEMENT].as_str().unwrap()), body.clone())
        });
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.on(&format!("{selector}:not(:disabled)"), "click", json!({}));
    }

    #[track_caller]
    pub fn type_into(&self, selector: &str, text: &str) {
        self.on(selector, "value", json!({"text": text}));
    }

    /// Each letter is a key for whatever has the focus.
    pub fn press(&self, keys: &str) {
        let both = |key| ["keyDown", "keyUp"].map(|type_| json!({"type": type_, "value": key}));
        let actions: Vec<_> = keys.chars().flat_map(both).collect();
        self.send("/actions", json!({"actions": [{"type": "key", "id": "keys", "actions": actions}]}))
            .unwrap();
    }

    pub fn emulate(&self, width: u32, colours: &str) {
        let order =
            |name, params| self.send("/goog/cdp/execute", json!({"cmd": name, "params": params})).unwrap();
        let screen = json!({"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": false});
        order("Emulation.setDeviceMetricsOverride", screen);
        order(
            "Emulation.setEmulatedMedia",
            json!({"features": [{"name": "prefers-color-scheme", "value": colours}]}),
        );
    }

    /// Checks that the view fits a phone, and that the console has no error. `SCREENSHOTS` names a folder for pictures.
    #[track_caller]
    pub fn look_over(&self, name: &str) {
        for (width, colours) in [(375, "dark"), (1280, "light")] {
            self.emulate(width, colours);
            if let Ok(folder) = std::env::var("SCREENSHOTS") {
                let (_, answer) = http("GET", &format!("{}/screenshot", self.session), &[], "");
                let picture = serde_json::from_str::<Value>(&answer).unwrap()["value"].take();
                let picture = STANDARD.decode(picture.as_str().unwrap()).unwrap();
                std::fs::write(format!("{folder}/{name}-{width}.png"), picture).unwrap();
            }
            let script = "return document.documentElement.scrollWidth - document.documentElement.clientWidth";
            assert_eq!(self.run(script, json!([])), 0, "{name} is wider than {width}");
        }
        assert_eq!(self.send("/se/log", json!({"type": "browser"})).unwrap(), json!([]));
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        http("DELETE", &self.session, &[], "");
    }
}
