use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;
use crate::config::{Address, Blueprint, Fetched, Given};
use crate::lang::Folder;

/// Each source has the same module, with as many bytes beside it as its `ref` says. Without one it hangs.
struct Counter(Arc<AtomicUsize>);

#[async_trait::async_trait]
impl Fetcher for Counter {
    async fn fetch(&self, origin: &Origin, _: &Trust, _: &str, _: &Room) -> Result<Option<Content>, Error> {
        self.0.fetch_add(1, Ordering::Relaxed);
        let Origin::Remote(crate::config::Location::Git { reference, .. }, _) = origin else { panic!() };
        if reference.is_none() {
            std::future::pending::<()>().await;
        }
        let padding = "x".repeat(reference.as_ref().unwrap().parse()?);
        let folder =
            Folder::from_iter([("main.tf", r#"resource "terraform_data" "a" {}"#), ("more", &padding)]);
        let package = Arc::new(Package::new(folder));
        Ok(Some(Content { package, directory: ".".into(), revision: "1".into(), marker: "1".into() }))
    }
}

fn key(source: &str) -> Key {
    let Address { location, .. } = format!("git::https://example.com/{source}").parse().unwrap();
    let origin = Origin::Remote(location, Default::default());
    Key { origin, trust: Trust::default(), interval: Duration::from_secs(60) }
}

fn subscribe(cache: &Arc<Cache>, namespace: &str, source: &str) -> Subscription {
    cache.subscribe(key(source), &namespace.into(), &Arc::default())
}

#[tokio::test(start_paused = true)]
async fn a_thousand_environments_share_one_fetch_and_one_parsed_module() {
    let fetches = Arc::<AtomicUsize>::default();
    let cache = Cache::new(Counter(fetches.clone()), 1 << 20);
    let blueprint = Blueprint::parse("{resources: {}, modules: {a: {source: acme/a/null}}}");
    let request = blueprint.requests(&Given::default()).pop_first().unwrap();
    let mut all = Vec::new();
    for n in 0..1000 {
        let mut subscription = subscribe(&cache, &format!("team-{n}"), ["a?ref=1", "mirror?ref=1"][n % 2]);
        let package = subscription.state(None).await.content.unwrap().package.clone();
        let fetched = Fetched { package, directory: ".".into(), address: None };
        let given = Given { sources: Some([(request.clone(), Ok(fetched))].into()), ..Given::default() };
        all.push((subscription, blueprint.tree(&given).unwrap().modules[1].module.clone()));
    }
    assert_eq!(fetches.load(Ordering::Relaxed), 2);
    assert!(all.iter().all(|(_, module)| Arc::ptr_eq(module, &all[0].1)));

    let package = Arc::downgrade(&all[0].0.entry.state.borrow().content.as_ref().unwrap().package);
    drop(all);
    sleep(Duration::from_secs(61)).await;
    assert_eq!(package.strong_count(), 0);
}

#[tokio::test(start_paused = true)]
async fn sources_that_hang_hold_up_no_source_that_another_namespace_uses() {
    let cache = Cache::new(Counter(Arc::default()), 1 << 20);
    let wake = Arc::default();
    let mut both = ["a", "b"].map(|namespace| cache.subscribe(key("good?ref=1"), &namespace.into(), &wake));
    both[1].state(None).await;
    let mut hanging: Vec<_> = (0..40).map(|n| subscribe(&cache, "a", &format!("hangs-{n}"))).collect();
    sleep(Duration::from_secs(1)).await;
    let asked = Instant::now();
    assert_eq!(both[1].state(Some(asked)).await.error, None);
    assert!(asked.elapsed() <= SHORTEST_PAUSE);
    assert_eq!(hanging[39].state(None).await.error.unwrap(), "it is slow to answer");
    assert!(asked.elapsed() <= PATIENCE);
}

#[tokio::test(start_paused = true)]
async fn a_namespace_gets_half_of_the_memory() {
    let cache = Cache::new(Counter(Arc::default()), 100_000);
    let mut kept = Vec::new();
    for (namespace, bytes, fits) in
        [("a", 40_000, true), ("a", 40_001, false), ("b", 40_002, true), ("c", 40_003, false)]
    {
        let mut subscription = subscribe(&cache, namespace, &format!("a?ref={bytes}"));
        let State { content, error, .. } = subscription.state(None).await;
        assert_eq!(content.is_some(), fits, "{namespace} {bytes}");
        assert_eq!(error.is_some_and(|it| it.contains("--source-memory")), !fits);
        kept.push(subscription);
    }
}
