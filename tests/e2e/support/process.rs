//! Child processes, none of which outlives the tests.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use super::{eventually, in_project};

pub struct Output {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    #[track_caller]
    pub fn refused(self) -> String {
        assert!(matches!(self.code, Some(1..)), "this should have failed: {}", self.stdout);
        self.stderr
    }
}

pub fn run(command: &mut Command, input: impl AsRef<[u8]>) -> Output {
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // A program may refuse its input before it has read all of it.
    _ = child.stdin.take().unwrap().write_all(input.as_ref());
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Output { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

pub fn signal(process: u32, name: &str) {
    run(Command::new("sh").arg("-c").arg(format!("kill -{name} {process}")), "").ok();
}

pub fn is_running(process: u32) -> bool {
    std::fs::read_to_string(format!("/proc/{process}/status"))
        .is_ok_and(|status| !status.contains("State:\tZ"))
}

/// One of `scripts/`, which stops its servers and deletes `dir` when its standard input ends.
pub struct Script {
    pub dir: PathBuf,
    child: Child,
}

impl Script {
    pub fn start(name: &str) -> Self {
        let dir = std::env::temp_dir().join(format!("joomiz-test-{:016x}", rand::random::<u64>()));
        let mut command = Command::new(in_project("scripts").join(name));
        let child = command.arg(&dir).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut script = Self { dir, child };
        script.wait_until_ready();
        script
    }

    pub fn order(&mut self, line: &str) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{line}").unwrap();
        self.wait_until_ready();
    }

    fn wait_until_ready(&mut self) {
        let mut line = String::new();
        BufReader::new(self.child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        assert_eq!(line, "ready\n");
    }
}

impl Drop for Script {
    fn drop(&mut self) {
        _ = self.child.wait();
    }
}

/// A server that writes to a log.
pub struct Daemon {
    child: Child,
    /// Kills it if the tests end without dropping it.
    watchdog: Child,
    log: PathBuf,
}

impl Daemon {
    pub fn start(command: &mut Command, log: &Path) -> Self {
        let file = std::fs::File::create(log).unwrap();
        let child =
            command.stdin(Stdio::null()).stdout(file.try_clone().unwrap()).stderr(file).spawn().unwrap();
        let mut watchdog = Command::new("sh");
        let watchdog =
            watchdog.arg("-c").arg(format!("read _; kill -KILL {}", child.id())).stdin(Stdio::piped());
        Self { child, watchdog: watchdog.spawn().unwrap(), log: log.to_owned() }
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }

    /// The rest of the first line that has `marker`.
    pub fn announced(&self, marker: &str) -> String {
        eventually(|| {
            let log = self.log();
            let rest = log.split_once(marker).and_then(|(_, rest)| rest.split_once('\n'));
            rest.map(|(line, _)| line.to_owned()).ok_or(log.clone())
        })
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// For an operator.
    pub fn probe(&self, path: &str) -> (u16, String) {
        let address = self.announced("/metrics on ");
        super::http("GET", &format!("http://{}{path}", address.split('"').next().unwrap()), &[], "")
    }

    pub fn metric(&self, series: &str) -> f64 {
        let (_, metrics) = self.probe("/metrics");
        let value = metrics.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
        value.unwrap_or_else(|| panic!("no {series} in:\n{metrics}")).parse().unwrap()
    }

    /// The most memory that it has had.
    pub fn most_mib(&self) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        let kib = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB")).unwrap();
        kib.trim().parse::<u64>().unwrap() / 1024
    }

    pub fn signal(&self, name: &str) {
        signal(self.child.id(), name);
    }

    /// As Ctrl-C does, for a process that leads its group.
    pub fn interrupt_group(&self) {
        run(Command::new("bash").arg("-c").arg(format!("kill -INT -- -{}", self.child.id())), "").ok();
    }

    /// The ids of the processes that it has started and not reaped.
    pub fn children(&self) -> Vec<u32> {
        let parent = format!("PPid:\t{}\n", self.child.id());
        let ids = std::fs::read_dir("/proc")
            .unwrap()
            .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
        ids.filter(|id| {
            std::fs::read_to_string(format!("/proc/{id}/status")).is_ok_and(|status| status.contains(&parent))
        })
        .collect()
    }

    pub fn wait(&mut self) -> Option<i32> {
        eventually(|| self.child.try_wait().unwrap().ok_or_else(|| "it still runs".to_owned())).code()
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        for process in [&mut self.watchdog, &mut self.child] {
            _ = process.kill();
            _ = process.wait();
        }
    }
}
