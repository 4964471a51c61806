//! The commands that need no operator, and the demo.

use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::support::*;

fn joomiz(args: &[&str], input: impl AsRef<[u8]>) -> Output {
    run(Command::new(JOOMIZ).env_clear().args(args), input)
}

#[test]
fn validate_takes_a_file_or_an_environment() {
    assert_has(
        joomiz(&["validate", "-"], example("postgres/joomiz.yaml")).ok(),
        "valid: 2 resources, 3 outputs",
    );
    let manifest = example("postgres/environment.yaml");
    let verdict = joomiz(&["validate", "-"], &manifest).ok();
    assert_eq!(
        joomiz(&["validate", "-"], format!("\u{feff}{}", manifest.replace('\n', "\r\n"))).ok(),
        verdict
    );

    let output = joomiz(
        &["validate", "-"],
        manifest.replace("20", "${{ vars.limit }}").replace("shop-db.", "shopdb."),
    );
    assert_eq!(output.code, Some(1));
    let expected = r#"-:13:29: "vars.limit" does not exist
-:15:21: there is no resource "shopdb"; did you mean "shop-db"?
error: - has 2 errors
"#;
    assert_eq!(output.stderr, expected);
}

#[test]
fn errors_name_their_cause_and_exit_with_1() {
    let cases: [(&[&str], &[u8], &str); 5] = [
        (&["validate", "no-such-file"], b"", "no-such-file: No such file"),
        (&["validate", "-"], b"\xff\xfer\0", "must be saved as UTF-8"),
        (&["validate", "/dev/zero"], b"", "larger than the limit of 1 MiB"),
        (&["valid"], b"", "unrecognized subcommand"),
        (&["operator", "--kubeconfig", "no-such-file"], b"", "no cluster to connect to"),
    ];
    for (args, input, cause) in cases {
        let output = joomiz(args, input);
        assert_eq!(output.code, Some(1));
        assert_has(output.stderr, cause);
    }
}

#[test]
fn the_schema_takes_every_example_and_refuses_a_typo() {
    let schema =
        jsonschema::validator_for(&serde_json::from_str(&joomiz(&["schema"], "").ok()).unwrap()).unwrap();
    let is_valid = |text: &str| schema.is_valid(&serde_yaml::from_str(text).unwrap());
    for path in [
        "lifecycle/environment.yaml",
        "checks/environment.yaml",
        "handover/3-release.yaml",
        "vault/environment.yaml",
    ] {
        assert!(is_valid(example_spec(path)["joomizYaml"].as_str().unwrap()), "{path}");
    }
    assert!(!is_valid("resources: {a: {type: b/c, lifecycle: {prevent_destroy: true}}}"));
}

#[test]
fn it_completes_in_a_shell_and_runs_as_a_kubectl_plugin() {
    assert_has(joomiz(&["completion", "bash"], "").ok(), "--detailed-exitcode");
    let folder = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(JOOMIZ, folder.path().join("kubectl-joomiz")).unwrap();
    let mut kubectl = Command::new(tool("kubectl"));
    kubectl.env_clear().env("PATH", folder.path()).args(["joomiz", "validate", "-"]);
    assert_has(run(&mut kubectl, "resources: {}").ok(), "valid: 0 resources");
}

#[test]
fn crds_prints_the_committed_definitions() {
    let kinds = [
        "environments",
        "previews",
        "provisioners",
        "allowedsources",
        "applypolicies",
        "notifiers",
        "historyentries",
    ];
    let committed =
        kinds.map(|name| std::fs::read_to_string(in_project(&format!("crds/{name}.yaml"))).unwrap());
    assert!(joomiz(&["crds"], "").ok() == committed.concat(), "run `make crds`");
    let in_chart = kinds.map(|name| {
        std::fs::read_to_string(in_project(&format!("charts/joomiz/files/crds/{name}.yaml"))).unwrap()
    });
    assert!(in_chart == committed, "run `make crds`");
}

#[test]
fn the_demo_tells_its_story_and_cleans_up_also_on_ctrl_c() {
    let scratch = tempfile::tempdir().unwrap();
    // As root, PostgreSQL runs as another user, who has to get in.
    std::fs::set_permissions(&scratch, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    // A background job inherits an ignored SIGINT, which no shell can trap.
    let mut demo = Command::new("env");
    demo.arg("--default-signal=INT").arg(in_project("scripts/demo"));
    demo.env("JOOMIZ", JOOMIZ).env("TMPDIR", scratch.path()).process_group(0);
    let log = tempfile::NamedTempFile::new().unwrap();
    let mut interrupted = Daemon::start(&mut demo, log.path());
    interrupted.announced("$ kubectl wait");
    interrupted.interrupt_group();
    assert_ne!(interrupted.wait(), Some(0));
    assert_eq!(scratch.path().read_dir().unwrap().count(), 0);

    let story = run(&mut demo, "").ok();
    assert_has(&story, "connection-limit: recorded 20, real 21");
    assert_has(story.rsplit_once("Approve the repair").unwrap().1, "InSync");
    assert_eq!(scratch.path().read_dir().unwrap().count(), 0);
}
