use futures::future::join_all;
use tokio_util::sync::CancellationToken;

use super::*;
use crate::provisioner::{Admission, Call, Caller, Priority};

const SECOND: Duration = Duration::from_secs(1);

struct Always;

#[async_trait::async_trait]
impl Admission for Always {
    async fn admit(&self) -> bool {
        true
    }
}

fn budget(concurrency: usize, requests_per_second: u32) -> Arc<Budget> {
    Budget::new(
        Limits { concurrency, requests_per_second, read_timeout: 2 * SECOND, apply_timeout: 60 * SECOND },
        Box::new(|_, _, _| {}),
    )
}

/// When the request started, or when it was given up, in milliseconds.
async fn read(budget: &Arc<Budget>, name: &str, priority: Priority, takes: Duration) -> Result<u128, u128> {
    let (namespace, name) = name.split_once('/').unwrap_or(("team", name));
    let environment = EnvironmentId::new(namespace, name);
    let caller = Caller { priority, ..Caller::background(environment, CancellationToken::new()) };
    let asked = Instant::now();
    let request = async {
        let started = asked.elapsed().as_millis();
        tokio::time::sleep(takes).await;
        Ok(started)
    };
    Call { caller: &caller, budget, dependencies: &[] }
        .read(request)
        .await
        .map_err(|_| asked.elapsed().as_millis())
}

#[tokio::test(start_paused = true)]
async fn the_rate_holds_and_a_long_queue_is_no_failure() {
    let budget = budget(10, 5);
    let starts = join_all((0..100).map(|_| read(&budget, "a", Priority::Background, Duration::ZERO))).await;
    assert_eq!(starts, (0..100).map(|n| Ok(n * 200)).collect::<Vec<_>>());
}

#[tokio::test(start_paused = true)]
async fn approved_work_goes_first_and_the_rest_take_turns() {
    use Priority::{Approved, Background};
    let budget = budget(1, 1000);
    let asks = [
        ("big", Background),
        ("big", Background),
        ("big", Background),
        ("small", Background),
        ("go", Approved),
    ];
    let starts = join_all(asks.map(|(name, priority)| read(&budget, name, priority, SECOND))).await;
    assert_eq!(starts, [0, 2000, 4000, 3000, 1000].map(Ok));
}

#[tokio::test(start_paused = true)]
async fn an_overdue_change_may_answer_until_its_interruption_ends() {
    let budget = budget(1, 1000);
    let mut caller = Caller::background(EnvironmentId::new("team", "a"), CancellationToken::new());
    caller.admission = Some(Arc::new(Always));
    let change = async |takes: u32| {
        let asked = Instant::now();
        let request = async {
            tokio::time::sleep(takes * SECOND).await;
            Ok::<_, Error>(())
        };
        let interrupt = async { tokio::time::sleep(10 * SECOND).await };
        let answer = Call { caller: &caller, budget: &budget, dependencies: &[] }
            .change_or_interrupt(request, interrupt)
            .await;
        (answer.is_ok(), asked.elapsed().as_secs())
    };
    assert_eq!(change(59).await, (true, 59));
    assert_eq!(change(69).await, (true, 69));
    assert_eq!(change(3600).await, (false, 70));
    caller.stop.cancel();
    assert_eq!(change(1).await, (false, 0));
}

#[tokio::test(start_paused = true)]
async fn a_backend_that_hangs_fails_its_whole_queue_on_time() {
    let budget = budget(2, 1000);
    let ends = join_all((0..50).map(|_| read(&budget, "a", Priority::Background, 3600 * SECOND))).await;
    assert!(ends.iter().all(|end| matches!(end, Err(2000..=4000))), "{ends:?}");
}

/// Keeps sending changes that take this long each.
async fn keep_changing(budget: &Arc<Budget>, namespace: &str, takes: Duration) {
    let mut caller = Caller::background(EnvironmentId::new(namespace, "apply"), CancellationToken::new());
    caller.admission = Some(Arc::new(Always));
    let change = async || {
        tokio::time::sleep(takes).await;
        Ok::<_, Error>(())
    };
    while (Call { caller: &caller, budget, dependencies: &[] }).change(change()).await.is_ok() {}
}

/// What `work` gives, once `load` has run for a second.
async fn beside<T>(load: impl IntoIterator<Item = impl Future>, work: impl Future<Output = T>) -> T {
    tokio::select! {
        biased;
        _ = join_all(load) => panic!("the load has ended"),
        result = async { tokio::time::sleep(SECOND).await; work.await } => result,
    }
}

#[tokio::test(start_paused = true)]
async fn reads_keep_a_quarter_of_the_rate_at_any_setting() {
    for concurrency in [1, 2, 10] {
        let budget = budget(concurrency, 50);
        let polls = (0..60).map(|_| keep_changing(&budget, "busy", Duration::ZERO));
        let reads = join_all((0..10).map(|_| read(&budget, "small/a", Priority::Background, Duration::ZERO)));
        let starts = beside(polls, reads).await;
        assert!(matches!(starts[9], Ok(..=820)), "{concurrency}: {starts:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn long_changes_leave_a_place_to_reads() {
    for concurrency in [2, 3, 9, 10, 25] {
        let budget = budget(concurrency, 1000);
        let changes = ["a", "b"].repeat(30).into_iter().map(|it| keep_changing(&budget, it, 50 * SECOND));
        let read = read(&budget, "small/a", Priority::Background, Duration::ZERO);
        assert_eq!(beside(changes, read).await, Ok(0), "{concurrency}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_namespace_whose_requests_hang_leaves_places_to_others() {
    let budget = budget(10, 1000);
    let small = || read(&budget, "small/a", Priority::Background, Duration::ZERO);
    assert_eq!(small().await, Ok(0));
    let hanging = (0..50).map(|_| read(&budget, "stuck/a", Priority::Approved, 3600 * SECOND));
    assert_eq!(beside(hanging, small()).await, Ok(0));

    let changes = (0..50).map(|_| keep_changing(&budget, "stuck", 50 * SECOND));
    let environment = EnvironmentId::new("small", "a");
    let change = tokio::time::timeout(SECOND, budget.turn(Lane::Change, &environment));
    assert!(beside(changes, change).await.is_ok());
}

#[tokio::test(start_paused = true)]
async fn the_last_place_is_for_a_namespace_that_has_none() {
    let budget = budget(10, 1000);
    let names = ["one/a", "two/a", "three/a"].repeat(20);
    let hanging = names.iter().map(|name| read(&budget, name, Priority::Background, 3600 * SECOND));
    assert_eq!(beside(hanging, read(&budget, "small/a", Priority::Background, Duration::ZERO)).await, Ok(0));
}

#[tokio::test(start_paused = true)]
async fn many_environments_give_a_namespace_no_more_turns() {
    let budget = budget(1, 1000);
    let names = ["big/a", "big/b", "big/c", "big/d", "small/a"];
    let starts = join_all(names.map(|name| read(&budget, name, Priority::Background, SECOND))).await;
    assert_eq!(starts, [0, 1000, 3000, 4000, 2000].map(Ok));
}
