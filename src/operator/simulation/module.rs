//! The Terraform module that a file's resources may lie in.

use std::fmt::Write;

use serde_json::{Value as Json, json};

use crate::model::digest;

pub const SOURCE: &str = "git::https://example.com/things";

/// The name of its block, if the resource lies in the module.
pub fn block_of(id: &str) -> Option<&str> {
    id.strip_prefix("module.m.thing.")?.split('[').next()
}

#[derive(Default)]
pub struct Module {
    pub text: String,
    /// All that comes from outside of a block goes through the file, also from another block.
    inputs: serde_json::Map<String, Json>,
}

impl Module {
    /// `entry` is as a joomiz.yaml would have the resource.
    pub fn add(&mut self, id: &str, entry: &Json) {
        let name = block_of(id).unwrap();
        let (settings, lifecycle) = (&entry["settings"], &entry["lifecycle"]);
        let provider = entry["type"].as_str().unwrap().trim_end_matches("/thing");
        let is_enabled = entry.get("enabled").cloned().unwrap_or(json!(true));
        self.inputs.insert(name.to_owned(), json!({"note": settings["note"], "is_enabled": is_enabled}));
        let (count, enabled, first) = match id.ends_with("[0]") {
            true => (format!("count = var.{name}.is_enabled ? 1 : 0"), String::new(), "[0]"),
            false => (String::new(), format!("enabled = var.{name}.is_enabled"), ""),
        };
        write!(
            self.text,
            r#"
variable "{name}" {{ type = object({{ note = string, is_enabled = bool }}) }}
resource "thing" "{name}" {{
  {count}
  provider = {provider}
  name = {}
  size = {}
  zone = {}
  note = var.{name}.note
  lifecycle {{
    {enabled}
    create_before_destroy = {}
    prevent_destroy = {}
  }}
}}
output "{name}" {{ value = thing.{name}{first}.id }}
"#,
            settings["name"],
            settings["size"],
            settings["zone"],
            lifecycle["create-before-destroy"],
            lifecycle["prevent-destroy"],
        )
        .unwrap();
    }

    /// Each content has its own, so that a file says all that the promises have to know.
    pub fn tag(&self) -> String {
        digest(&self.text)[..8].to_owned()
    }

    pub fn call(&self) -> Json {
        json!({"source": format!("{SOURCE}?ref={}", self.tag()), "inputs": self.inputs})
    }
}
