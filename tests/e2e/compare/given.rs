//! What `make compare` runs. docs/development.md has its variables.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use super::{Comparison, Providers, Side, Stop};
use crate::modules::write_to_a_file;
use crate::support::*;

const WITHOUT_A_SERVER: [&str; 7] = ["archive", "cloudinit", "local", "null", "random", "time", "tls"];

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|it| !it.is_empty())
}

fn json_in(name: &str) -> Option<Value> {
    variable(name).map(|text| serde_json::from_str(&text).unwrap_or_else(|error| panic!("{name}: {error}")))
}

/// Adds a tag, as somebody in the console would. Returns false for a type that it can't do that for.
fn tag(moto: &Moto, address: &str, attributes: &Value) -> bool {
    let text = |key: &str| attributes[key].as_str().unwrap_or_default();
    let is = |kind: &str| address.split('.').any(|part| part == kind);
    let iam = |action: &str, subject: &str| {
        format!("Action={action}&Version=2010-05-08&{subject}&Tags.member.1.Key=by&Tags.member.1.Value=hand")
    };
    let (service, method, path, body) = match text("arn").split(':').collect::<Vec<_>>()[..] {
        _ if attributes.get("tags").is_none() => return false,
        [_, _, "ec2", region, ..] if is("aws_vpc") || is("aws_security_group") => {
            let tags = format!("ResourceId.1={}&Tag.1.Key=by&Tag.1.Value=hand", text("id"));
            (
                format!("{region}/ec2"),
                "POST",
                String::new(),
                format!("Action=CreateTags&Version=2016-11-15&{tags}"),
            )
        }
        _ if is("aws_iam_role") => {
            ("iam".into(), "POST", String::new(), iam("TagRole", &format!("RoleName={}", text("name"))))
        }
        _ if is("aws_iam_user") => {
            ("iam".into(), "POST", String::new(), iam("TagUser", &format!("UserName={}", text("name"))))
        }
        _ if is("aws_iam_policy") => {
            ("iam".into(), "POST", String::new(), iam("TagPolicy", &format!("PolicyArn={}", text("arn"))))
        }
        _ if is("aws_s3_bucket") => {
            let tags = "<Tagging><TagSet><Tag><Key>by</Key><Value>hand</Value></Tag></TagSet></Tagging>";
            ("s3".into(), "PUT", format!("{}?tagging", text("bucket")), tags.to_owned())
        }
        _ => return false,
    };
    let content_type = if service == "s3" { "application/xml" } else { "application/x-www-form-urlencoded" };
    moto.call(&service, method, &format!("/{path}"), &[("Content-Type", content_type)], &body);
    true
}

fn all_steps(comparison: &mut Comparison, motos: &[Moto; 2]) -> Result<(), Stop> {
    let mut inputs = json_in("INPUTS").unwrap_or(json!({}));
    comparison.step("create", Some(&inputs))?;
    comparison.step("after it", Some(&inputs))?;
    comparison.take_next_files();
    inputs
        .as_object_mut()
        .unwrap()
        .extend(json_in("CHANGED").into_iter().flat_map(|it| it.as_object().cloned().unwrap()));
    if let Some(script) = variable("EDIT") {
        for folder in comparison.folders() {
            let files = folder.read_dir().unwrap().map(|it| it.unwrap().path());
            let files = files.filter(|it| it.extension().is_some_and(|it| it == "tf"));
            run(Command::new("sed").args(["-E", "-i", "-e", &script]).args(files), "").ok();
        }
    }
    comparison.step("changed input", Some(&inputs))?;
    let change = |side: Side, address: &str, attributes: &Value| {
        tag(&motos[side as usize], address, attributes)
            || write_to_a_file(comparison, side, address, attributes)
    };
    if comparison.by_hand(change) {
        comparison.step("change by hand", Some(&inputs))?;
    }
    comparison.step("destroy", None)
}

fn compare(team: Team, git: &Git, folder: &Path) -> bool {
    let root = folder.ancestors().find(|it| it.join(".git").exists() && !it.join("Cargo.toml").exists());
    let root = root.unwrap_or(folder);
    let motos = [(); 2].map(|()| Moto::seeded());
    let [tofu, joomiz] = motos.each_ref().map(|moto| {
        WITHOUT_A_SERVER
            .iter()
            .map(|name| provider(name, json!({})))
            .chain([moto.provider_by_env()])
            .collect()
    });
    let directory = folder.strip_prefix(root).unwrap();
    let mut comparison = Comparison::new(team, git, root, directory, &Providers { tofu, joomiz });
    let result = all_steps(&mut comparison, &motos);
    let steps: Vec<_> = comparison.steps.iter().map(|(name, changes)| format!("{name} {changes}")).collect();
    let agrees = comparison.differences.is_empty() && !matches!(result, Err(Stop::Joomiz(_)));
    let verdict = match result {
        _ if !agrees => "DIFFERS",
        Err(_) => "TOFU FAILS",
        Ok(()) => "AGREES",
    };
    println!("{verdict} {}: {}", folder.display(), steps.join(", "));
    for difference in &comparison.differences {
        println!("  {difference}");
    }
    match result {
        Err(Stop::Tofu(why)) => println!("  tofu itself stops there: {}", why.trim().replace('\n', "\n    ")),
        Err(Stop::Joomiz(why)) => println!("  Joomiz stops there: {}", why.trim().replace('\n', "\n    ")),
        Ok(()) => {}
    }
    agrees
}

#[test]
fn the_given_modules_agree_with_tofu() {
    let folders = variable("DIR").expect("DIR must name the folder of a module");
    let git = Git::start();
    for entry in variable("REGISTRY").into_iter().flat_map(|it| std::fs::read_dir(it).unwrap()) {
        git.link(&entry.unwrap().path().canonicalize().unwrap());
    }
    let mut differing = Vec::new();
    for (number, folder) in folders.split_whitespace().enumerate() {
        let folder = PathBuf::from(folder).canonicalize().unwrap_or_else(|error| panic!("{folder}: {error}"));
        let team =
            Team::within(World::own_with(&["--module-registry", git.host()]), &format!("compare-{number}"));
        if !compare(team, &git, &folder) {
            differing.push(folder);
        }
    }
    assert!(differing.is_empty(), "these differ: {differing:#?}");
}
