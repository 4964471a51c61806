//! Loops, conditions and formulas, from the plan through the apply.

use crate::testing::cloud::SECRET;
use crate::testing::rig::Rig;
use crate::value::value;

fn looped(keys: &str, rest: &str) -> String {
    format!(
        "resources:\n  net: {{type: keyed/thing, for-each: {keys}, settings: {{name: '${{{{ each.key }}}}'}}}}\n{rest}"
    )
}

/// The changes, then what is left out; or else the errors.
async fn planned(rig: &mut Rig, file: &str) -> String {
    let plan = match rig.plan(file).await.plan {
        Ok(plan) => plan,
        Err(errors) => return errors.iter().map(|it| &*it.message).collect::<Vec<_>>().join("\n"),
    };
    let changes = plan.changes.iter().map(|(id, it)| format!("{:?} {id}", it.step.action()));
    let omitted = [("held back", &plan.held_back), ("held", &plan.held), ("deferred", &plan.deferred)];
    let omitted =
        omitted.into_iter().flat_map(|(state, all)| all.keys().map(move |id| format!("{state} {id}")));
    changes.chain(omitted).collect::<Vec<_>>().join(", ").replace('"', "")
}

#[tokio::test]
async fn a_name_alone_means_all_its_instances() {
    let mut rig = Rig::after(&looped("[a, b]", "")).await;
    let renamed = |keys| looped(keys, "moved: [{from: net, to: lan}]").replace("  net:", "  lan:");
    for (file, expected) in [
        (looped("[b, c]", ""), "Delete net[a], Create net[c]"),
        (looped("[a, b], enabled: false", ""), "Delete net[a], Delete net[b]"),
        (renamed("[a, b]"), "Move lan[a], Move lan[b]"),
        (renamed("[a]"), "Move lan[a], Delete net[b]"),
        ("resources: {}\nremoved: [{from: net, destroy: false}]".to_owned(), "Forget net[a], Forget net[b]"),
        (looped("[a]", r#"removed: [{from: 'net["b"]', destroy: false}]"#), "Forget net[b]"),
        (
            looped(
                "[a]",
                "  one: {type: keyed/thing, settings: {name: b}}\nmoved: [{from: 'net[b]', to: one}]",
            ),
            "Move one",
        ),
    ] {
        assert_eq!(planned(&mut rig, &file).await, expected, "{file}");
    }
    rig.held.insert("net".to_owned());
    assert_eq!(planned(&mut rig, &looped("[b, c]", "")).await, "held net[a], held net[c]");
}

#[tokio::test]
async fn a_resource_becomes_an_instance_by_a_move_and_a_lost_key_is_protected() {
    let mut rig = Rig::after("resources: {net: {type: keyed/thing, settings: {name: a}}}").await;
    let file = looped("[a, b], lifecycle: {prevent-destroy: true}", "moved: [{from: net, to: 'net[a]'}]");
    assert_eq!(planned(&mut rig, &file).await, "Move net[a], Create net[b]");
    rig.apply(&file).await;
    assert_eq!(planned(&mut rig, &file).await, "");
    assert!(planned(&mut rig, &looped("[a]", "")).await.contains("recorded with prevent-destroy"));
}

#[tokio::test]
async fn linked_loops_depend_pair_by_pair() {
    let hosts = "  host: {type: keyed/thing, for-each: '${{ resources.net }}', settings: {note: '${{ upper(each.value.outputs.id) }}'}}";
    let rig = Rig::after(&looped("[a, b]", hosts)).await;
    let entry = |id: &str| &rig.record.resources[id];
    let host = &entry(r#"host["b"]"#).intended;
    assert_eq!(Vec::from_iter(host.traits.depends_on.iter().map(|id| &**id)), [r#"net["b"]"#]);
    assert_eq!(*host.config.field("note"), value!(entry(r#"net["b"]"#).object.external_id.to_uppercase()));
}

#[tokio::test]
async fn keys_that_an_apply_brings_are_deferred_and_keep_their_instances() {
    let file = |zone: &str| {
        let rest = format!(
            "  root: {{type: keyed/thing, settings: {{zone: {zone}}}}}\n  user: {{type: keyed/thing, depends-on: [net]}}\n\
             outputs: {{KEYS: '${{{{ keys(resources.net) }}}}'}}"
        );
        looped("['${{ resources.root.outputs.id }}']", &rest)
    };
    let mut rig = Rig::after("resources: {}").await;
    assert_eq!(planned(&mut rig, &file("x")).await, "Create root, deferred net, deferred user");
    rig.apply(&file("x")).await;
    assert_eq!(planned(&mut rig, &file("x")).await, "Create net[t1], Create user");
    rig.apply(&file("x")).await;
    let outputs = rig.record.outputs.clone();
    assert_eq!(planned(&mut rig, &file("y")).await, "Replace root, deferred net, deferred net[t1]");
    rig.apply(&file("y")).await;
    assert_eq!(rig.record.outputs, outputs);
    assert_eq!(planned(&mut rig, &file("y")).await, "Delete net[t1], Create net[t4]");
}

#[tokio::test]
async fn known_keys_with_unknown_values_are_planned_at_once() {
    let file = r#"resources:
  root: {type: keyed/thing}
  net:
    type: keyed/thing
    for-each: '${{ zipmap(["a", "b"], [resources.root.outputs.id, resources.root.outputs.password]) }}'
    settings: {note: "${{ each.value }}"}
"#;
    let mut rig = Rig::after(file).await;
    assert_eq!(planned(&mut rig, file).await, "");
    let note = |id: &str| rig.record.resources[id].intended.config.field("note").clone();
    assert_eq!(note(r#"net["a"]"#), value!("t1"));
    assert!(note(r#"net["b"]"#).is_sensitive());
}

#[tokio::test]
async fn a_secret_is_no_key_and_stays_hidden_through_functions() {
    let mut rig = Rig::after("resources: {}").await;
    for keys in [
        "['${{ secrets.app.key }}']",
        "'${{ {(secrets.app.key) = 1} }}'",
        "[a], enabled: '${{ secrets.app.key != \"\" }}'",
    ] {
        let errors = planned(&mut rig, &looped(keys, "")).await;
        assert!(errors.contains("since ids show everywhere") && !errors.contains(SECRET), "{keys}: {errors}");
    }
    let file = |note: &str| {
        format!("resources: {{it: {{type: keyed/thing, settings: {{note: '${{{{ {note} }}}}'}}}}}}")
    };
    assert_eq!(
        planned(&mut rig, &file("tonumber(secrets.app.key)")).await,
        "tonumber: this text is not a number"
    );
    rig.apply(&file("strrev(secrets.app.key)")).await;
    assert!(rig.record.resources["it"].object.settings.field("note").is_sensitive());
}

#[tokio::test]
async fn an_apply_has_the_files_and_the_caught_errors_of_its_plan() {
    let mut rig = Rig::after("resources: {}").await;
    rig.folder = [("it.tftpl", "${id} ${size}"), ("other", "unused")].into_iter().collect();
    let file = r#"resources:
  root: {type: keyed/thing}
  it:
    type: keyed/thing
    settings:
      note: '${{ templatefile("it.tftpl", {id = resources.root.outputs.id, size = try(secrets.app.size, vars.size)}) }}'
"#;
    let plan = rig.plan(file).await.plan.unwrap();
    let goal = &plan.changes["it"].step.to().unwrap().config;
    assert_eq!(Vec::from_iter(goal.formulas()[0].1.folder.iter().flat_map(|it| it.paths())), ["it.tftpl"]);
    rig.apply(file).await;
    assert_eq!(*rig.record.resources["it"].intended.config.field("note"), value!("t1 20"));
}

#[tokio::test]
async fn real_text_stays_hidden_through_functions() {
    let file = r#"resources:
  root: {type: keyed/thing, settings: {name: ours}, lifecycle: {ignore-changes: all}}
"#;
    let mut rig = Rig::after(file).await;
    rig.change_by_hand("root", "note", value!("typed by hand"));
    let copy = "  copy: {type: keyed/thing, settings: {note: '${{ upper(resources.root.settings.note) }}'}}";
    let planned = rig.plan(&format!("{file}{copy}")).await;
    assert!(rig.text(&planned, crate::plan::Detail::Public).contains("note: (real text)"));
    assert!(rig.text(&planned, crate::plan::Detail::Full).contains("TYPED BY HAND"));
}

#[tokio::test]
async fn errors_name_their_instances_and_protection_can_be_an_expression() {
    let mut rig = Rig::after("resources: {}").await;
    let sized = "resources:\n  net: {type: keyed/thing, for-each: {a: 1, b: x, c: y}, settings: {size: '${{ each.value }}'}}";
    assert_eq!(planned(&mut rig, sized).await, r#"net["b"], net["c"]: expected a number, but this is text"#);

    let protected = |keys: &str| {
        looped(&format!(r#"{keys}, lifecycle: {{prevent-destroy: '${{{{ each.key == "a" }}}}'}}"#), "")
    };
    rig.apply(&protected("[a, b]")).await;
    assert_eq!(planned(&mut rig, &protected("[a]")).await, "Delete net[b]");
    assert!(planned(&mut rig, &protected("[b]")).await.contains("recorded with prevent-destroy"));
}

#[tokio::test]
async fn a_move_does_not_start_the_dependents_of_what_is_not_ready() {
    let file = |id: &str, rest: &str| {
        format!(
            "resources:\n  {id}: {{type: keyed/thing, settings: {{size: 1}}, lifecycle: {{ready-when: self.settings.size == 1}}}}\n{rest}"
        )
    };
    let mut rig = Rig::after(&file("a", "")).await;
    std::sync::Arc::make_mut(rig.record.resources.get_mut("a").unwrap()).is_unready = true;
    let moved = file("n", "  b: {type: keyed/thing, depends-on: [n]}\nmoved: [{from: a, to: n}]");
    assert_eq!(planned(&mut rig, &moved.replace("== 1", "== 2")).await, "Move n, held back b");
    assert_eq!(planned(&mut rig, &moved).await, "Create b, Move n");
}
