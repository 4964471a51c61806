//! Where modules and whole Environments come from, and who may use them.

use std::io::Write;
use std::process::Command;
use std::sync::atomic::Ordering::Relaxed;

use axum::http::{HeaderMap, StatusCode};
use axum::response::Redirect;
use axum::routing::get;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::*;

fn module(word: &str) -> String {
    format!("resource \"terraform_data\" \"it\" {{ input = \"{word}\" }}\n")
}

fn calling(call: Value) -> String {
    json!({"resources": {}, "modules": {"app": call}}).to_string()
}

fn zip(path: &str, content: &str) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    zip.start_file(path, zip::write::SimpleFileOptions::default()).unwrap();
    zip.write_all(content.as_bytes()).unwrap();
    zip.finish().unwrap().into_inner()
}

fn tar_gz(files: &[(&str, &str)]) -> Vec<u8> {
    let mut tar = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), Default::default()));
    for (path, content) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        tar.append_data(&mut header, path, content.as_bytes()).unwrap();
    }
    tar.into_inner().unwrap().finish().unwrap()
}

fn digest(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}

/// As OpenTofu's documentation has it. Returns the manifest's digest.
fn push(host: &str, tag: &str, layer: &[u8]) -> String {
    let base = format!("http://{host}/v2/modules/app");
    let blob = |media_type: &str, bytes: &[u8]| {
        assert_eq!(
            http("POST", &format!("{base}/blobs/uploads/?digest={}", digest(bytes)), &[], bytes).0,
            201
        );
        json!({"mediaType": media_type, "digest": digest(bytes), "size": bytes.len()})
    };
    let media_type = "application/vnd.oci.image.manifest.v1+json";
    let manifest = json!({
        "schemaVersion": 2, "mediaType": media_type, "artifactType": "application/vnd.opentofu.modulepkg",
        "config": blob("application/vnd.oci.empty.v1+json", b"{}"), "layers": [blob("archive/zip", layer)],
    });
    let manifest = manifest.to_string();
    assert_eq!(
        http("PUT", &format!("{base}/manifests/{tag}"), &[("content-type", media_type)], &manifest).0,
        201
    );
    digest(manifest.as_bytes())
}

#[test]
fn every_kind_of_source_gives_its_module() {
    let team = Team::new("source-kinds");
    let [git, old] = [Git::start(), Git::start()];
    old.state.is_old.store(true, Relaxed);
    let [repository, of_old] = [&git, &old].map(|it| it.repository("terraform-null-app"));
    let mut commits = Vec::new();
    for repository in [&repository, &of_old] {
        for version in ["1.2.0", "1.10.0", "2.0.0", "2.1.0-rc1"] {
            commits
                .push(repository.commit(&[("main.tf", &module(version)), ("sub/main.tf", &module("sub"))]));
            repository.git(&["tag", "--annotate", "--message=Release", &format!("v{version}")]);
        }
    }
    let log = tempfile::NamedTempFile::new().unwrap();
    let oci = format!("127.0.0.1:{}", free_port());
    let server =
        Daemon::start(Command::new(tool("crane")).args(["registry", "serve", "--address", &oci]), log.path());
    server.announced("serving on port");
    let pinned = push(&oci, "v1", &zip("main.tf", &module("pinned")));
    push(&oci, "v1", &zip("main.tf", &module("pushed")));
    let archives = axum::Router::new()
        .route("/app.zip", get(zip("main.tf", &module("zipped"))))
        .route("/get", get(tar_gz(&[("app/main.tf", &module("packed"))])));
    let web = serve(archives);

    team.allow("all", json!({"urls": ["git::http://127.0.0.1:*/*", "127.0.0.1:*/acme/**", "oci://127.0.0.1:*/**", "http://127.0.0.1:*/*"]}));
    let environment = team.environment("test", "resources: {}");
    let registry = format!("{}/acme/app/null", git.host());
    let cases = [
        (json!({"source": repository.source}), "\"2.1.0-rc1\""),
        (json!({"source": format!("{}?ref=v1.2.0", repository.source)}), "\"1.2.0\""),
        (json!({"source": format!("{}?ref={}", repository.source, commits[1])}), "\"1.10.0\""),
        (json!({"source": format!("{}//sub?ref=main", repository.source)}), "\"sub\""),
        (json!({"source": format!("{}?ref=v2.0.0", of_old.source)}), "\"2.0.0\""),
        (json!({"source": format!("{}?ref=v9", repository.source)}), "no tag or branch \"v9\""),
        (json!({"source": registry, "version": "~> 1.2"}), "\"1.10.0\""),
        (json!({"source": registry}), "\"2.0.0\""),
        (json!({"source": format!("{registry}//sub"), "version": "1.2.0"}), "\"sub\""),
        (json!({"source": registry, "version": ">= 3"}), "the newest is"),
        (json!({"source": format!("oci://{oci}/modules/app?tag=v1")}), "\"pushed\""),
        (json!({"source": format!("oci://{oci}/modules/app?digest={pinned}")}), "\"pinned\""),
        (json!({"source": format!("{web}/app.zip")}), "\"zipped\""),
        (json!({"source": format!("{web}/get//app?archive=tar.gz")}), "\"packed\""),
        (json!({"source": format!("{web}/get//*?archive=tar.gz")}), "\"packed\""),
        (json!({"source": format!("{}?ref=tags/v1.2.0", repository.source)}), "\"1.2.0\""),
        (json!({"source": format!("{web}/none.zip")}), "404 Not Found"),
    ];
    for (call, expected) in cases {
        assert_has(environment.edit_file(&calling(call)).text(), expected);
    }
}

#[test]
fn only_what_is_allowed_is_fetched_and_a_login_goes_only_to_its_host() {
    let [private, other] = [Git::with_token(Some(SECRET)), Git::start()];
    let [outer, inner] = [private.repository("outer"), other.repository("inner")];
    inner.commit(&[("main.tf", &module("inner"))]);
    outer.commit(&[("main.tf", &format!("module \"inner\" {{\n  source = \"{}\"\n}}", inner.source))]);
    let team = Team::new("source-logins");
    let environment = team.environment("test", &calling(json!({"source": outer.source})));
    assert_has(environment.status().text(), "no AllowedSource lets namespace source-logins use");
    assert_eq!(private.state.requests.load(Relaxed), 0);

    team.world.put_secret("joomiz-system", "source-logins", json!({"token": format!("{SECRET}\n")}));
    let with_login = |urls: Value| json!({"urls": urls, "secretRef": {"name": "source-logins"}});
    assert_has(team.allow("wide", with_login(json!([outer.source, inner.source]))), "one host");
    team.allow("outer", with_login(json!([outer.source])));
    let status = environment.wait(|it| it.text().contains("/inner"));
    assert_eq!(status["plan"]["errors"][0]["file"], format!("{}//main.tf", outer.source));
    assert_eq!(other.state.requests.load(Relaxed), 0);
    // That server refuses any login.
    team.allow("inner", json!({"urls": [inner.source]}));
    assert_eq!(
        environment.reaches("ChangesPending").changes(),
        ["create module.app.module.inner.terraform_data.it"]
    );

    let has_login = |headers: HeaderMap| headers.contains_key("authorization");
    let storage = serve(axum::Router::new().route(
        "/it",
        get(async move |headers| {
            if has_login(headers) {
                Err(StatusCode::BAD_REQUEST)
            } else {
                Ok(zip("main.tf", &module("stored")))
            }
        }),
    ));
    let front = serve(axum::Router::new().route(
        "/it.zip",
        get(async move |headers| {
            if has_login(headers) {
                Ok(Redirect::temporary(&format!("{storage}/it")))
            } else {
                Err(StatusCode::UNAUTHORIZED)
            }
        }),
    ));
    team.allow("front", with_login(json!([format!("{front}/*")])));
    assert_has(
        environment.edit_file(&calling(json!({"source": format!("{front}/it.zip")}))).text(),
        "\"stored\"",
    );
    assert_lacks(environment.public_record(), SECRET);

    // Another namespace gets nothing from the cache.
    let outsider = Team::new("source-outsider");
    outsider.allow("outer", json!({"urls": [outer.source]}));
    assert_has(
        outsider.environment("test", &calling(json!({"source": outer.source}))).status().text(),
        "401",
    );
}

#[test]
fn a_vetted_module_uses_a_provisioner_that_its_namespace_may_not() {
    let git = Git::start();
    let [vetted, own] = ["vetted", "own"].map(|name| git.repository(name));
    let pet =
        "variable \"prefix\" { default = \"a\" }\nresource \"random_pet\" \"it\" { prefix = var.prefix }";
    vetted.commit(&[("main.tf", pet)]);
    own.commit(&[("main.tf", pet)]);
    let team = Team::new("source-grants");
    let nobody = json!({"matchLabels": {"nobody": "yes"}});
    let spec = json!({"category": "terraform", "allowImport": true, "namespaceSelector": nobody, "terraform": provider("random", json!({}))});
    team.provisioner("random", spec);
    team.allow("vetted", json!({"urls": [vetted.source], "provisioners": ["source-grants-random"]}));
    team.allow("own", json!({"urls": [own.source]}));
    let call = json!({"source": vetted.source, "inputs": {"prefix": "shop"}});
    let environment = team.environment("test", &calling(call.clone()));
    environment.sync();

    let with = |key: &str, value: Value| {
        let mut file = json!({"resources": {}, "modules": {"app": call}});
        file[key] = value;
        file.to_string()
    };
    let mut imported: Value =
        serde_json::from_str(&with("modules", json!({"app": call, "new": call}))).unwrap();
    imported["imports"] = json!([{"to": "module.new.random_pet.it", "id": "other"}]);
    let moved = |from: &str, to: &str| {
        json!({"resources": {}, "modules": {"new": call}, "moved": [{"from": from, "to": to}]}).to_string()
    };
    assert_eq!(
        environment.edit_file(&moved("module.app", "module.new")).changes(),
        ["move module.new.random_pet.it"]
    );
    let refused = [
        with("resources", json!({"raw": {"type": "terraform/random_pet"}})),
        with("modules", json!({"app": call, "mine": {"source": own.source}})),
        calling(json!({"source": own.source, "inputs": {"prefix": "other"}})),
        imported.to_string(),
        moved("module.app.random_pet.it", "module.new.random_pet.it"),
    ];
    for file in refused {
        let status = environment.edit_file(&file);
        assert_eq!(status["phase"], "Invalid", "{file}\n{}", status.text());
        assert_has(status.text(), "leaves it out");
    }
    assert_eq!(environment.edit_file("resources: {}").summary(), "-1");
    environment.sync();
}

#[test]
fn a_moved_tag_is_a_new_plan_and_a_source_that_is_away_stops_no_check_apply_or_destroy() {
    let (git, mock) = (Git::start(), Mock::start());
    let repository = git.repository("app");
    let release = |size: u32| {
        let things = json!({"a": {"type": "mock/queue", "settings": {"size": size}}, "b": {"type": "mock/queue", "settings": {"size": size}, "depends-on": ["a"]}});
        let commit = repository.commit(&[("joomiz.yaml", &json!({"resources": things}).to_string())]);
        repository.git(&["tag", "--force", "v1"]);
        commit
    };
    release(1);
    let team = Team::within(World::own(), "away").with_mock(&mock);
    team.allow("git", json!({"urls": [repository.source], "interval": "1s"}));
    let file = calling(json!({"source": format!("{}?ref=v1", repository.source)}));
    let environment = team.environment_with(
        "test",
        json!({"joomizYaml": file, "interval": "1h", "deletionPolicy": "DestroyOnApproval"}),
    );
    let first = environment.status();
    let commit = release(2);
    let second = environment.wait(|it| it["sources"][0]["revision"] == commit);
    assert_ne!(second["plan"]["revision"], first["plan"]["revision"]);
    assert_eq!(environment.approve(&first.plan_id())["approval"]["result"], "Rejected");

    git.state.is_away.store(true, Relaxed);
    let status = environment.wait(|it| it["sources"][0]["message"].is_string());
    assert_eq!(status.plan_id(), second.plan_id());
    assert_has(status.text(), "can't be fetched just now");
    mock.fail("create module.app.a", || Fault::Hang);
    environment.begin_apply();
    mock.receives("create module.app.a");
    team.world.stop_operator("KILL");
    mock.heal();
    team.world.start_operator();
    let status = environment.wait(|it| it["lastApply"]["result"] == "Succeeded" && it["phase"] == "Invalid");
    assert_has(status.text(), "503");
    mock.change_by_hand("module.app.b", |settings| settings["size"] = json!(9));
    assert_eq!(environment.refresh()["drift"]["count"], 1);
    environment.delete();
    let plan = environment.wait(|it| it.summary() == "-2").plan_id();
    environment.annotate("approve", Some(&plan));
    environment.vanishes();
}

#[test]
fn an_environment_comes_from_a_flux_source() {
    let team = Team::new("source-flux");
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let definition = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": "gitrepositories.source.toolkit.fluxcd.io"},
        "spec": {
            "group": "source.toolkit.fluxcd.io", "scope": "Namespaced", "names": {"kind": "GitRepository", "plural": "gitrepositories"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        },
    });
    team.kubectl(&["apply", "-f", "-"], &definition.to_string());
    team.kubectl(
        &["wait", "--for=condition=Established", "crd/gitrepositories.source.toolkit.fluxcd.io"],
        "",
    );
    let publish = |word: &str, is_intact: bool| {
        let file = calling(json!({"source": "../../modules/app"}));
        let bytes = tar_gz(&[("stages/dev/joomiz.yaml", &file), ("modules/app/main.tf", &module(word))]);
        let digest = digest(if is_intact { &bytes } else { b"other" });
        let url = serve(axum::Router::new().route("/it.tar.gz", get(bytes))) + "/it.tar.gz";
        let artifact = json!({"url": url, "revision": format!("main@sha1:{word}"), "digest": digest});
        let object = json!({"apiVersion": "source.toolkit.fluxcd.io/v1", "kind": "GitRepository", "metadata": {"name": "estate"}, "status": {"artifact": artifact}});
        team.kubectl(&["apply", "-f", "-"], &object.to_string());
    };
    let from = json!({"sourceRef": {"kind": "GitRepository", "name": "estate"}, "path": "./stages/dev"});
    let environment = team.environment_with("test", json!({"joomizYamlFrom": from, "interval": "1h"}));
    assert_has(environment.status().text(), "there is none in namespace source-flux");
    publish("first", true);
    assert_eq!(
        environment.refresh()["sources"][0],
        json!({"source": "GitRepository/estate", "revision": "main@sha1:first"})
    );
    environment.sync();
    publish("forged", false);
    assert_has(environment.refresh()["sources"][0]["message"].to_string(), "digest");
    publish("second", true);
    assert_has(environment.refresh().text(), r#""first" -> "second""#);
}
