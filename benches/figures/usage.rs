//! What processes use, as Linux counts it.

use std::ffi::{c_int, c_long};
use std::fs::{read_dir, read_to_string};

use crate::support::{World, until};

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
    let mut clock = 0;
    let mut time = Time::default();
    assert_eq!(clock_getcpuclockid(process as c_int, &mut clock), 0, "process {process} has ended");
    assert_eq!(clock_gettime(clock, &mut time), 0, "process {process} has ended");
    time.seconds as f64 + time.fraction as f64 / 1e9
}

/// In seconds and to the microsecond. It includes the processes that those children have waited for.
pub fn cpu_of_ended_children() -> f64 {
    const RUSAGE_CHILDREN: c_int = -1;
    let mut usage = ResourceUsage::default();
    assert_eq!(getrusage(RUSAGE_CHILDREN, &mut usage), 0);
    [usage.user, usage.system].iter().map(|time| time.seconds as f64 + time.fraction as f64 / 1e6).sum()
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
    let status = read_to_string(format!("/proc/{process}/status")).unwrap_or_default();
    let line =
        status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':')?.strip_suffix("kB"));
    line.map_or(0.0, |kib| kib.trim().parse::<f64>().unwrap() / 1024.0)
}

/// The operator with its providers.
pub struct Operator(pub u32);

impl Operator {
    pub fn of(world: &World) -> Self {
        Self(world.with_operator(|operator| operator.id()))
    }

    /// Leaves out providers that have ended, so compare two readings only of the same family.
    pub fn cpu(&self) -> f64 {
        family(self.0).into_iter().map(cpu).sum()
    }

    pub fn own_cpu(&self) -> f64 {
        cpu(self.0)
    }

    pub fn mib(&self, field: &str) -> f64 {
        family(self.0).into_iter().map(|process| mib(process, field)).sum()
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
