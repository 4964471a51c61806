//! How long the page takes to become usable, once `joomiz ui` has fetched the objects.

use serde_json::json;

use crate::support::browser::Ui;
use crate::support::*;

const LOADS: usize = 15;

/// Loads the page anew each time. The median is from the navigation until a frame with `selector` has been drawn.
fn milliseconds(browser: &Browser, ui: &Ui, path: &str, selector: &str) -> f64 {
    const DRAWN: &str = "return new Promise(resolve => {
        const look = () => document.querySelector(arguments[0])
            ? requestAnimationFrame(() => setTimeout(() => resolve(performance.now())))
            : setTimeout(look, 1);
        look();
    })";
    browser.enter(ui, path);
    browser.shows(selector, "");
    let load = |_| {
        browser.open("about:blank");
        browser.open(&format!("{}{path}", ui.origin));
        browser.run(DRAWN, json!([selector])).as_f64().unwrap()
    };
    let mut times: Vec<_> = (0..LOADS).map(load).collect();
    times.sort_by(f64::total_cmp);
    times[LOADS / 2]
}

fn print(what: &str, [small, large]: [f64; 2]) {
    println!("  {what}: {small:.0} ms and {large:.0} ms, {:.2} times", large / small);
}

pub fn run() {
    let (world, mock, browser) = (World::own(), Mock::start(), Browser::start());
    let team = Team::within(world.clone(), "plans").with_mock(&mock);
    let file = |count| {
        let resource = |n| format!("  r{n}: {{type: mock/topic, settings: {{size: 1, note: number {n}}}}}\n");
        format!("resources:\n{}", (0..count).map(resource).collect::<String>())
    };
    let plans = [100, 5000].map(|count| team.environment(&format!("p{count}"), &file(count)));
    let waiting = team.environment("template", &file(10)).reaches("ChangesPending").clone();
    plans.iter().for_each(|it| _ = it.reaches("ChangesPending"));
    let ui = team.as_admin().ui(&["-n", "plans"]);
    let path = |it: &Environment| format!("/environments/plans/{}/plan", it.name);
    let times =
        plans.map(|it| milliseconds(&browser, &ui, &path(&it), "main:has(#change-r0) button.primary"));
    browser.shows(".pager", "of 5000");
    print("a plan of 100 changes and of 5,000", times);

    // They are copies of one real status, since an operator would compete with the browser.
    world.stop_operator("TERM");
    let times = [100, 10_000].map(|count| {
        let team = Team::within(world.clone(), &format!("fleet-{count}"));
        let copy = |number: usize| {
            let environment = team.environment(&format!("e{number}"), &file(10));
            let mut status = waiting.clone();
            status["plan"]["diff"] = format!("Plan p\n\nChanges:\n  + r{} (mock/topic)", number % 20).into();
            world.patch(&format!("{}/status", environment.path()), &json!({"status": status}));
        };
        std::thread::scope(|threads| {
            (0..4).for_each(|start| _ = threads.spawn(move || (start..count).step_by(4).for_each(copy)));
        });
        let ui = team.as_admin().ui(&["-n", &team.namespace]);
        let time = milliseconds(&browser, &ui, "/", "#environments li");
        browser.shows(".pager", &format!("of {count}"));
        time
    });
    print("a fleet of 100 and of 10,000", times);
}
