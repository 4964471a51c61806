use crate::plan::Detail;
use crate::testing::cloud::SECRET;
use crate::testing::rig::Rig;

#[tokio::test(start_paused = true)]
async fn what_a_data_entry_computes_from_a_secret_is_sensitive() {
    let file = |note: &str| {
        format!(
            "data: {{it: {{type: keyed/thing, settings: {{note: '{note}'}}}}}}
resources: {{app: {{type: keyed/thing, settings: {{note: '${{{{ data.it.outputs.id }}}}', size: '${{{{ data.it.outputs.size }}}}'}}}}}}"
        )
    };
    let mut rig = Rig::after("resources: {}").await;
    let planned = rig.plan(&file("${{ secrets.app.key }}")).await;
    let text = rig.text(&planned, Detail::Full);
    assert!(text.contains("+ note: (sensitive)") && text.contains("+ size: 1"), "{text}");
    assert!(!text.contains(&SECRET.chars().rev().collect::<String>()));
    let planned = rig.plan(&file("nepo")).await;
    assert!(rig.text(&planned, Detail::Full).contains(r#"+ note: "open""#));
}
