//! The figures of docs/performance.md. Run it with `make bench`, which names the optimized binary.

mod approvals;
mod checks;
mod fleet;
mod latency;
mod modules;
mod observe;
mod released;
mod scale;
mod soak;
#[allow(dead_code, unused_imports, reason = "the tests use more of it")]
#[path = "../../tests/e2e/support/mod.rs"]
mod support;
mod tenants;
mod ui;
mod usage;
mod versus;

const PARTS: [(&str, fn()); 15] = [
    ("postgres", versus::postgres),
    ("local", versus::local),
    ("aws", versus::aws),
    ("module", modules::check),
    ("shared-module", modules::shared),
    ("released", released::run),
    ("latency", latency::run),
    ("scale", scale::run),
    ("loops", scale::loops),
    ("observe", observe::run),
    ("tenants", tenants::run),
    ("fleet", fleet::run),
    ("ui", ui::run),
    ("soak-local", soak::local),
    ("soak-aws", soak::aws),
];

fn main() {
    let asked: Vec<_> = std::env::args().skip(1).filter(|it| !it.starts_with('-')).collect();
    assert!(
        asked.iter().all(|it| PARTS.iter().any(|(name, _)| name == it)),
        "the parts are {:?}",
        PARTS.map(|it| it.0)
    );
    usage::assert_that_ended_threads_count();
    println!("Measuring {}", support::JOOMIZ);
    for (name, run) in
        PARTS.into_iter().filter(|(name, _)| asked.is_empty() || asked.iter().any(|it| it == name))
    {
        println!("\n{name}");
        run();
    }
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap())
}
