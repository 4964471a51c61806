//! The calls that no file can ask for, against real providers. `tests/e2e` has the rest.

use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::*;
use crate::model::{EnvironmentId, Expr};
use crate::provisioner::{Budget, Caller, Limits};
use crate::value::value;

async fn with_provider(
    name: &str,
    version: &str,
    paths: Paths,
    test: impl AsyncFnOnce(&Terraform, Call<'_>),
) {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/.tools/providers/plugins");
    let pool = Pool::new(Packages::new(vec![folder.into()], None), 1);
    let package = Package::new(&format!("hashicorp/{name}"), version, &[]).unwrap();
    let empty = Expr::Map(Default::default());
    let backend = Terraform::new(
        &pool,
        Setup { package, config: empty.clone(), env: empty, identity: None, paths },
        "",
    );
    let minute = Duration::from_secs(60);
    let budget = Budget::new(Limits {
        concurrency: 1,
        requests_per_second: 1000,
        read_timeout: minute,
        apply_timeout: minute,
    });
    let caller = Caller::background(EnvironmentId::new("team", "test"), CancellationToken::new());
    test(&backend, Call { caller: &caller, budget: &budget }).await;
}

#[tokio::test]
async fn an_imported_object_needs_no_change() {
    let test = async |backend: &Terraform, call: Call<'_>| {
        let object = backend.import(call, "random_integer", "15,1,50").await.unwrap();
        assert_eq!(object.outputs.field("result"), &value!(15));

        let (id, key, config) = ("number".parse().unwrap(), Key::random(), value!({"min": 1, "max": 50}));
        let desired = Desired { id: &id, type_name: "random_integer", config: &config };
        let recorded = Recorded {
            id: &id,
            type_name: "random_integer",
            key: &key,
            config: &Value::Null,
            object: &object,
            is_unfinished: false,
        };
        let planned = backend.plan_update(call, desired, Current { recorded, real: &object }).await.unwrap();
        assert_eq!((planned.object, planned.changes_unseen), (object, false));
        assert!(backend.import(call, "random_integer", "nonsense").await.is_err());
    };
    with_provider("random", "3.9.0", Paths::default(), test).await;
}

#[tokio::test]
async fn a_data_source_is_read_within_the_sandbox() {
    let [open, closed] = ["open", "closed"].map(|text| {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        file
    });
    let test = async |backend: &Terraform, call: Call<'_>| {
        let read = async |file: &tempfile::NamedTempFile| {
            let (id, config) = ("file".parse().unwrap(), value!({"filename": file.path()}));
            backend
                .read_data(call, Desired { id: &id, type_name: "local_sensitive_file", config: &config })
                .await
        };
        assert_eq!(read(&open).await.unwrap().field("content"), &value!("open").sensitive());
        assert!(read(&closed).await.unwrap_err().explain(&[]).contains("permission denied"));
    };
    with_provider("local", "2.9.0", Paths { read: vec![open.path().into()], write: Vec::new() }, test).await;
}
