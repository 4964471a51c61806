//! What processes use, as Linux counts it.

use std::ffi::{c_int, c_long};
use std::fs::{read_dir, read_to_string};

use crate::support::{World, is_running, until};

/// The process and all that it has started.
pub fn family(process: u32) -> Vec<u32> {
    let lists = threads(process, "children");
    let children = lists.iter().flat_map(|list| list.split_whitespace()).map(|id| id.parse().unwrap());
    [process].into_iter().chain(children.flat_map(family)).collect()
}

fn threads(process: u32, file: &str) -> Vec<String> {
    let all = read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten();
    all.filter_map(|thread| read_to_string(thread.path().join(file)).ok()).collect()
}

/// `struct timespec` and `struct timeval`, whose fractions are nanoseconds and microseconds.
#[derive(Default)]
#[repr(C)]
struct Time {
    seconds: c_long,
    fraction: c_long,
}

/// `struct rusage`.
#[derive(Default)]
#[repr(C)]
struct ResourceUsage {
    user: Time,
    system: Time,
    counters: [c_long; 14],
}

unsafe extern "C" {
    safe fn clock_getcpuclockid(process: c_int, clock: &mut c_int) -> c_int;
    safe fn clock_gettime(clock: c_int, time: &mut Time) -> c_int;
    safe fn getrusage(who: c_int, usage: &mut ResourceUsage) -> c_int;
}

/// The user and system time of all its threads, in seconds and to the nanosecond. `/proc/PID/stat`
/// rounds to 10 ms, and `schedstat` is for one thread and vanishes with it.
fn cpu(process: u32) -> f64 {
    try_cpu(process).unwrap_or_else(|| panic!("process {process} has ended"))
}

fn try_cpu(process: u32) -> Option<f64> {
    let mut clock = 0;
    let mut time = Time::default();
    let is_read =
        clock_getcpuclockid(process as c_int, &mut clock) == 0 && clock_gettime(clock, &mut time) == 0;
    is_read.then(|| time.seconds as f64 + time.fraction as f64 / 1e9)
}

/// That of the children which the process has waited for, in seconds and to the hundredth.
fn cpu_of_the_ended(process: u32) -> f64 {
    let stat = read_to_string(format!("/proc/{process}/stat")).unwrap();
    let fields = stat.rsplit_once(") ").unwrap().1.split(' ');
    fields.skip(13).take(2).map(|ticks| ticks.parse::<f64>().unwrap() / 100.0).sum()
}

/// In seconds and to the microsecond. It includes the processes that those children have waited for.
pub fn cpu_of_ended_children() -> f64 {
    const RUSAGE_CHILDREN: c_int = -1;
    let mut usage = ResourceUsage::default();
    assert_eq!(getrusage(RUSAGE_CHILDREN, &mut usage), 0);
    [usage.user, usage.system].iter().map(|time| time.seconds as f64 + time.fraction as f64 / 1e6).sum()
}

/// Runs it, and returns the CPU that it has taken without its children.
pub fn own_cpu_of(command: &mut std::process::Command) -> f64 {
    let mut child = command.spawn().unwrap();
    // The clock of a process can be read until it is waited for.
    until("it has ended", || !is_running(child.id()));
    let seconds = cpu(child.id());
    assert!(child.wait().unwrap().success());
    seconds
}

/// The operator's threads come and go, and the manual doesn't say what becomes of their time.
pub fn assert_that_ended_threads_count() {
    let process = std::process::id();
    let goal = cpu(process) + 0.05;
    std::thread::spawn(move || while cpu(process) < goal {}).join().unwrap();
    until("the thread has ended", || threads(process, "stat").len() == 1);
    assert!(cpu(process) >= goal, "this kernel forgets the CPU time of ended threads");
}

/// `field` is VmRSS for the present memory, or VmHWM for the most so far.
pub fn mib(process: u32, field: &str) -> f64 {
    kib(&format!("/proc/{process}/status"), field) / 1024.0
}

fn kib(file: &str, field: &str) -> f64 {
    let text = read_to_string(file).unwrap_or_default();
    let line = text.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':')?.strip_suffix("kB"));
    line.map_or(0.0, |kib| kib.trim().parse().unwrap())
}

/// A series of the operator, without its prefix.
pub fn metric(world: &World, series: &str) -> f64 {
    world.with_operator(|operator| operator.metric(&format!("joomiz_{series}")))
}

/// The sum of all series that have this `name`, and `label` among their labels.
pub fn metrics(world: &World, name: &str, label: &str) -> f64 {
    let (_, all) = world.probe("/metrics");
    let lines =
        all.lines().filter(|line| line.starts_with(&format!("joomiz_{name}{{")) && line.contains(label));
    lines.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
}

/// The operator with its providers.
pub struct Operator(pub u32);

impl Operator {
    pub fn of(world: &World) -> Self {
        Self(world.with_operator(|operator| operator.id()))
    }

    /// With the providers that have ended.
    pub fn cpu(&self) -> f64 {
        loop {
            let ended = cpu_of_the_ended(self.0);
            let running: Option<f64> = family(self.0).into_iter().map(try_cpu).sum();
            if let Some(running) = running.filter(|_| cpu_of_the_ended(self.0) == ended) {
                return running + ended;
            }
        }
    }

    pub fn own_cpu(&self) -> f64 {
        cpu(self.0)
    }

    pub fn open_files(&self) -> usize {
        read_dir(format!("/proc/{}/fd", self.0)).unwrap().count()
    }

    pub fn mib(&self, field: &str) -> f64 {
        family(self.0).into_iter().map(|process| mib(process, field)).sum()
    }

    /// The present memory, in which a provider and its successor count the pages of their program once.
    pub fn proportional_mib(&self) -> f64 {
        let pss = |process| kib(&format!("/proc/{process}/smaps_rollup"), "Pss") / 1024.0;
        family(self.0).into_iter().map(pss).sum()
    }
}

pub fn percentile(mut samples: Vec<f64>, percent: usize) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[(samples.len() * percent).div_ceil(100) - 1]
}

/// The median of the runs, and their lowest and highest, such as `1.20 (1.17 to 1.31)`.
pub fn spread(runs: impl IntoIterator<Item = f64>, decimals: usize) -> String {
    let mut runs: Vec<f64> = runs.into_iter().collect();
    runs.sort_by(f64::total_cmp);
    let lowest = runs[0];
    let median = runs[runs.len() / 2];
    let highest = runs[runs.len() - 1];
    format!("{median:.decimals$} ({lowest:.decimals$} to {highest:.decimals$})")
}
