use std::hint::black_box;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use futures::future::join_all;
use parking_lot::Mutex;

use super::*;

const MIB: usize = 1 << 20;

fn workload() -> Workload {
    Workload::new(Limits {
        time: Duration::from_millis(200),
        memory_of_a_file: 16 * MIB,
        memory_of_a_namespace: 20 * MIB,
        memory_of_all: 32 * MIB,
        ..Limits::default()
    })
}

fn allocate(mib: usize) -> Vec<Vec<u8>> {
    let block = |_| {
        checkpoint();
        black_box(Vec::with_capacity(MIB))
    };
    (0..mib).map(block).collect()
}

fn compute(time: Duration) {
    let end = meter::cpu_time() + time;
    while meter::cpu_time() < end {
        checkpoint();
    }
}

#[tokio::test]
async fn a_file_has_one_allowance_for_all_that_it_does() {
    let work = async {
        let memory = job(async {
            let first = bounded(async || allocate(10)).await.unwrap().unwrap();
            let second = bounded(async || allocate(10)).await.unwrap();
            (first.len(), second.map(|_| ()))
        });
        assert_eq!(memory.await, (10, Err(Overdraft::Memory(16 * MIB))));

        let part = || bounded(async || compute(Duration::from_millis(120)));
        let time = job(async { (part().await, part().await) });
        assert_eq!(time.await, (Ok(Ok(())), Ok(Err(Overdraft::Time(Duration::from_millis(200))))));

        let extended = job(async {
            extend(20);
            (part().await, part().await)
        });
        assert_eq!(extended.await, (Ok(Ok(())), Ok(Ok(()))));
    };
    workload().run(&"team".into(), Lane::Environments, work).await;
}

/// The test's runtime has one thread, so the flag can be set only if the loop has left that.
#[tokio::test]
async fn long_work_leaves_the_shared_threads() {
    let workload = Workload::new(Limits { time: Duration::from_secs(60), ..Limits::default() });
    let has_run = Arc::new(AtomicBool::new(false));
    let is_over = has_run.clone();
    let spin = async move {
        let spin = async || {
            while !is_over.load(Ordering::Relaxed) {
                checkpoint();
            }
        };
        job(bounded(spin)).await
    };
    let other = async move {
        tokio::time::sleep(Duration::from_millis(50)).await;
        has_run.store(true, Ordering::Relaxed);
    };
    let team = &"team".into();
    let (spun, ()) = tokio::join!(
        workload.run(team, Lane::Environments, spin),
        workload.run(team, Lane::Environments, other)
    );
    assert_eq!(spun, Ok(Ok(())));
}

#[tokio::test]
async fn a_namespace_with_many_tasks_keeps_no_other_waiting() {
    let workload = workload();
    let order = Arc::new(Mutex::new(Vec::new()));
    let spawn = |namespace: &'static str| {
        let order = order.clone();
        tokio::spawn(workload.run(&namespace.into(), Lane::Environments, async move {
            compute(Duration::from_millis(3));
            order.lock().push(namespace);
        }))
    };
    join_all(["big"; 20].into_iter().chain(["small"]).map(spawn)).await;
    assert_eq!(order.lock()[..2], ["big", "small"]);
}

#[tokio::test]
async fn files_that_dont_fit_together_take_turns() {
    let workload = workload();
    let running = Arc::new(AtomicUsize::new(0));
    let plan = |namespace: &str| {
        let running = running.clone();
        workload.run(&namespace.into(), Lane::Environments, async move {
            let attempt = async || {
                wait_for_memory().await;
                let _held = bounded(async || allocate(14)).await?.unwrap();
                let beside = running.fetch_add(1, Ordering::Relaxed);
                tokio::time::sleep(Duration::from_millis(20)).await;
                running.fetch_sub(1, Ordering::Relaxed);
                Ok::<_, Crowded>(beside)
            };
            loop {
                if let Ok(beside) = job(attempt()).await {
                    return beside;
                }
            }
        })
    };
    assert_eq!(join_all(["a"; 4].map(plan)).await, [0; 4]);
    let of_several = join_all(["a", "b", "c", "d", "e"].map(plan)).await;
    assert_eq!(of_several.into_iter().max(), Some(1));
}

#[tokio::test]
async fn outside_a_workload_nothing_is_bounded() {
    assert_eq!(job(bounded(async || allocate(300).len())).await, Ok(Ok(300)));
}
