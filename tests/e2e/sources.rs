//! Where providers come from, and how they are verified.

use std::io::Write;

use axum::http::{HeaderMap, StatusCode};
use axum::response::Redirect;
use axum::routing::get;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::supervision::{pet, random_program};
use crate::support::*;
use crate::terraform::{file, local};

const DISCOVERY: &str = r#"{"providers.v1": "/v1/providers/"}"#;

fn package() -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    let options = zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    zip.start_file("terraform-provider-random_v1.0.0", options).unwrap();
    zip.write_all(&std::fs::read(random_program()).unwrap()).unwrap();
    zip.finish().unwrap().into_inner()
}

fn platform() -> String {
    random_program().parent().unwrap().file_name().unwrap().display().to_string()
}

#[test]
fn a_provider_is_downloaded_from_a_registry_and_verified() {
    let package = package();
    let (right, wrong) = (hex::encode(Sha256::digest(&package)), "0".repeat(64));
    let release = |shasum: &str| get(json!({"download_url": "/package.zip", "shasum": shasum}).to_string());
    let routes = axum::Router::new()
        .route("/.well-known/terraform.json", get(r#"{"providers.v1": "/v1/providers/"}"#))
        .route("/v1/providers/acme/random/1.0.0/download/linux/{arch}", release(&right))
        .route("/v1/providers/acme/random/2.0.0/download/linux/{arch}", release(&wrong))
        .route("/package.zip", get(package));
    let source = format!("{}/acme/random", serve(routes).replace("http://", ""));

    let team =
        Team::new("registry").with_provider(json!({"source": source, "version": "1.0.0", "sha256": [right]}));
    team.environment("test", &pet()).sync();
    let cases = [
        (json!({"sha256": [wrong]}), "not among the pinned ones"),
        (json!({"sha256": null, "version": "2.0.0"}), "but the registry says 0000"),
        (json!({"version": "3.0.0"}), "404 Not Found"),
        (json!({"source": "acme/random"}), "it is in no --provider-dir"),
        (
            json!({"source": "hashicorp/random", "version": "3.9.0", "sha256": [wrong]}),
            "not among the pinned ones",
        ),
        (json!({"sha256": null, "config": {"colour": "red"}}), r#"unknown setting "colour""#),
    ];
    for (terraform, cause) in cases {
        team.edit_provisioner("random", json!({"terraform": terraform}));
        team.provisioner_says("random", cause);
    }
    team.world.delete("/apis/joomiz.io/v1alpha1/provisioners/registry-random");
}

#[test]
fn a_private_registry_gets_a_token_and_its_packages_host_doesnt() {
    let has_token = |headers: &HeaderMap| {
        headers.get("authorization").is_some_and(|it| *it == format!("Bearer {SECRET}"))
    };
    let package = package();
    let release = json!({"download_url": "package.zip", "shasum": hex::encode(Sha256::digest(&package))});
    let files = axum::Router::new().route("/files/release", get(release.to_string())).route(
        "/files/package.zip",
        get(
            async move |headers: HeaderMap| {
                if has_token(&headers) { Err(StatusCode::BAD_REQUEST) } else { Ok(package) }
            },
        ),
    );
    let elsewhere = format!("{}/files/release", serve(files));
    let guarded = async move |headers: HeaderMap| {
        if has_token(&headers) { Ok(Redirect::temporary(&elsewhere)) } else { Err(StatusCode::UNAUTHORIZED) }
    };
    let registry = axum::Router::new()
        .route("/.well-known/terraform.json", get(DISCOVERY))
        .route("/v1/providers/acme/random/1.0.0/download/linux/{arch}", get(guarded));
    let terraform = json!({"source": format!("{}/acme/random", serve(registry).replace("http://", "")), "version": "1.0.0"});
    let team = Team::new("private");
    assert_has(
        team.provisioner("random", json!({"category": "terraform", "terraform": terraform})),
        "401 Unauthorized",
    );
    team.world.put_secret("joomiz-system", "private", json!({"token": SECRET}));
    team.edit_provisioner(
        "random",
        json!({"terraform": {"tokenSecretRef": {"name": "private", "key": "token"}}}),
    );
    team.provisioner_says("random", "The backend answers.");
}

/// GnuPG made the files in `signed/`. Their package is empty, so it passes every check and then has no program.
#[test]
fn a_registrys_signature_is_checked() {
    let read = |name: &str| std::fs::read(in_project("tests/e2e/signed").join(name)).unwrap();
    let key = String::from_utf8(read("key.asc")).unwrap();
    let release = |sums: &str, shasum: &str| {
        let keys = json!({"gpg_public_keys": [{"ascii_armor": key}]});
        let release = json!({"download_url": "/package.zip", "shasum": shasum, "shasums_url": sums, "shasums_signature_url": "/sig", "signing_keys": keys});
        get(release.to_string())
    };
    let (signed, other) = (hex::encode(Sha256::digest(read("package.zip"))), "0".repeat(64));
    let routes = axum::Router::new()
        .route("/.well-known/terraform.json", get(DISCOVERY))
        .route("/v1/providers/acme/random/1.0.0/download/linux/{arch}", release("/sums", &signed))
        .route("/v1/providers/acme/random/2.0.0/download/linux/{arch}", release("/edited", &signed))
        .route("/v1/providers/acme/random/3.0.0/download/linux/{arch}", release("/sums", &other))
        .route("/sums", get(read("SHA256SUMS")))
        .route("/edited", get([read("SHA256SUMS"), b"more".to_vec()].concat()))
        .route("/sig", get(read("SHA256SUMS.sig")))
        .route("/package.zip", get(read("package.zip")));
    let terraform = json!({"source": format!("{}/acme/random", serve(routes).replace("http://", "")), "version": "1.0.0"});
    let team = Team::new("signed");
    assert_has(
        team.provisioner("random", json!({"category": "terraform", "terraform": terraform})),
        "holds no provider",
    );
    for (version, cause) in [("2.0.0", "not signed by any"), ("3.0.0", "not among the signed checksums")] {
        team.edit_provisioner("random", json!({"terraform": {"version": version}}));
        team.provisioner_says("random", cause);
    }
    team.world.delete("/apis/joomiz.io/v1alpha1/provisioners/signed-random");
}

#[test]
fn both_kinds_of_mirror_serve_packages_that_a_lock_files_hashes_pin() {
    let (mirror, package) = (tempfile::tempdir().unwrap(), package());
    let home = mirror.path().join("registry.example.com/acme/random");
    std::fs::create_dir_all(&home).unwrap();
    std::fs::write(home.join(format!("terraform-provider-random_1.0.0_{}.zip", platform())), &package)
        .unwrap();
    let required = json!({"random": {"source": "registry.example.com/acme/random", "version": "1.0.0"}});
    let project = tempfile::tempdir().unwrap();
    std::fs::write(
        project.path().join("main.tf.json"),
        json!({"terraform": {"required_providers": required}}).to_string(),
    )
    .unwrap();
    let mut tofu = std::process::Command::new(tool("tofu"));
    tofu.env_clear().env("HOME", project.path()).current_dir(&project);
    run(tofu.args(["providers", "lock", &format!("-fs-mirror={}", mirror.path().display())]), "").ok();
    let lock = std::fs::read_to_string(project.path().join(".terraform.lock.hcl")).unwrap();
    let h1 = lock.split('"').find(|part| part.starts_with("h1:")).unwrap();
    let zh = format!("zh:{}", hex::encode(Sha256::digest(&package)));

    let listing = json!({"archives": {platform(): {"url": "random.zip", "hashes": [h1]}}});
    let network = axum::Router::new()
        .route("/mirror/registry.example.com/acme/random/2.0.0.json", get(listing.to_string()))
        .route("/mirror/registry.example.com/acme/random/random.zip", get(package));
    let flags = [
        format!("--provider-dir={}", mirror.path().display()),
        format!("--provider-mirror={}/mirror/", serve(network)),
    ];
    let team = Team::within(World::own_with(&[&flags[0], &flags[1]]), "mirrored").with_provider(
        json!({"source": "registry.example.com/acme/random", "version": "1.0.0", "sha256": [h1]}),
    );
    team.environment("test", &pet()).sync();
    let wrong = format!("h1:{}=", "A".repeat(43));
    let cases: [(Value, &str); 2] = [
        (json!({"sha256": [wrong]}), "not among the pinned ones"),
        (json!({"sha256": [zh], "version": "2.0.0"}), "The backend answers."),
    ];
    for (terraform, message) in cases {
        team.edit_provisioner("random", json!({"terraform": terraform}));
        team.provisioner_says("random", message);
    }
}

#[test]
fn a_file_of_a_volume_stays_readable_after_its_rotation() {
    let (volume, disk) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let at = |name: &str| volume.path().join(name);
    let rotate = |version: &str| {
        std::fs::create_dir(at(version)).unwrap();
        std::fs::write(at(version).join("token"), version).unwrap();
        std::os::unix::fs::symlink(version, at("..next")).unwrap();
        std::fs::rename(at("..next"), at("..data")).unwrap();
    };
    rotate("first");
    std::os::unix::fs::symlink("..data/token", at("token")).unwrap();
    let mut provider = local(disk.path());
    provider["paths"]["read"] = json!([at("token")]);
    let copy = |name: &str| {
        file(json!({name: ["local_file", {"filename": disk.path().join(name), "source": at("token")}]}))
    };
    let environment = Team::new("projected").with_provider(provider).environment("test", &copy("a"));
    environment.sync();
    rotate("second");
    environment.edit_file(&copy("b"));
    environment.sync();
    assert_eq!(std::fs::read_to_string(disk.path().join("b")).unwrap(), "second");
}
