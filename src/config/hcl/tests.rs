use crate::config::{Blueprint, Expansion, Given};
use crate::lang::Folder;
use crate::model::EnvironmentId;
use crate::value::Value;

/// The first of the files is `main.tf` of the module that the joomiz.yaml calls.
fn expanded(main: &str, others: &[(&str, &str)]) -> Expansion {
    let files = [("m/main.tf", main)].into_iter().chain(others.iter().copied());
    Blueprint::parse("{resources: {}, modules: {m: {source: ./m}}}").expand(Given {
        environment: Some(EnvironmentId::new("shop", "test")),
        vars: Some(Value::Null),
        folder: Some(Folder::from_iter(files)),
        sources: Some(Default::default()),
        ..Given::default()
    })
}

fn errors(main: &str, others: &[(&str, &str)]) -> String {
    expanded(main, others).errors.iter().map(|it| format!("{it}\n")).collect()
}

#[test]
fn errors_in_reading_come_at_once_with_their_places() {
    let module = r#"
variable "a" { typ = string }
variable "a" { default = var.b }
locals { x = locl.y }
resource "thing" "one" {
  count    = 1
  for_each = {}
  name     = each.key
  lifecycle { ignore_changes = [upper("a")] }
}
resource "thing" "two" {
  dynamic "rule" { for_each = [] }
  depends_on = ["${thing.one}x"]
}
module "inner" { version = "1" }
output "o" { value = thing.onee }
moved {
  from = thing.a
  to   = module.b
}
"#;
    insta::assert_snapshot!(errors(module, &[]));
}

#[test]
fn errors_in_expanding_name_their_instance() {
    let module = r#"
module "inner" {
  source   = "./inner"
  for_each = {good = 1, bad = -1, worse = "x"}
  size     = each.value
  sise     = 1
}
module "outside" { source = "../../other" }
module "itself" { source = "./loop" }
locals {
  a = local.b
  b = local.a
}
resource "thing" "many" { count = 1.5 }
resource "thing" "run" {
  provisioner "local-exec" {}
}
data "terraform_remote_state" "old" {}
resource "thing" "rules" {
  dynamic "rule" {
    for_each = [1]
    content { port = var.none }
  }
}
output "guard" { value = nosuch(1) }
"#;
    let inner = r#"
variable "size" {
  type = number
  validation {
    condition     = var.size > 0
    error_message = "It is ${var.size}."
  }
}
"#;
    let others = [("m/inner/main.tf", inner), ("m/loop/main.tf", r#"module "again" { source = "./" }"#)];
    insta::assert_snapshot!(errors(module, &others));
}

#[test]
fn what_is_never_evaluated_is_no_error() {
    let module = r#"
resource "thing" "run" {
  count = 0
  provisioner "local-exec" {}
}
resource "thing" "rules" {
  size = true ? 1 : nosuch(1)
  dynamic "rule" {
    for_each = []
    content { port = var.none }
  }
}
"#;
    assert_eq!(errors(module, &[]), "");
}

#[test]
fn a_file_means_the_same_as_windows_saves_it() {
    let clean = "# A comment.\nresource \"thing\" \"a\" {\n  name = \"日本語\" // Another.\n  rule {\n    port = 1\n  }\n}\n";
    let saved = format!("\u{feff}{}", clean.trim_end().replace('\n', "\r\n"));
    let [clean, saved] = [clean, &saved].map(|text| expanded(text, &[]));
    assert_eq!((saved.errors.len(), saved.resources.len()), (0, 1));
    assert!(
        clean.resources.values().map(|it| &it.settings).eq(saved.resources.values().map(|it| &it.settings))
    );
}

#[test]
fn values_that_terraform_would_read_get_a_note() {
    let file = expanded("", &[("m/terraform.tfvars", "a = 1"), ("m/other.tfvars", "a = 2")]);
    assert_eq!(
        Vec::from_iter(&file.notes),
        ["terraform.tfvars is not read; give its values as the module's inputs"]
    );
}

#[test]
fn a_long_chain_of_locals_over_an_unknown_value_stays_small() {
    let step = |n: usize| format!("l{} = local.l{n} == \"\" ? local.l{n} : upper(local.l{n})\n", n + 1);
    let steps: String = (0..2000).map(step).collect();
    let module = format!(
        "resource \"thing\" \"a\" {{}}\nlocals {{\nl0 = thing.a.id\n{steps}}}\nresource \"thing\" \"b\" {{ name = local.l2000 }}"
    );
    let file = expanded(&module, &[]);
    assert_eq!(file.errors, []);
    let formulas = file.resources["module.m.thing.b"].settings.formulas();
    assert!(formulas[0].1.node.weight() < 8 << 20);
}
