//! What processes use, as Linux counts it.

use std::fs::{read_dir, read_to_string};

use crate::support::World;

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

/// User and system time in seconds: its own, and that of the children that it has waited for.
fn times(process: &str) -> (f64, f64) {
    const TICKS: f64 = 100.0;
    let stat = read_to_string(format!("/proc/{process}/stat")).unwrap();
    let fields: Vec<f64> =
        stat.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(4).map(|it| it.parse().unwrap()).collect();
    ((fields[0] + fields[1]) / TICKS, (fields[2] + fields[3]) / TICKS)
}

pub fn cpu_of_ended_children() -> f64 {
    times("self").1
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

    pub fn cpu(&self) -> f64 {
        family(self.0)
            .iter()
            .map(|process| times(&process.to_string()))
            .map(|(own, children)| own + children)
            .sum()
    }

    pub fn own_cpu(&self) -> f64 {
        times(&self.0.to_string()).0
    }

    pub fn mib(&self, field: &str) -> f64 {
        family(self.0).into_iter().map(|process| mib(process, field)).sum()
    }
}

pub fn percentile(mut samples: Vec<f64>, percent: usize) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[(samples.len() * percent).div_ceil(100) - 1]
}
