//! joomiz.yaml as a JSON Schema, for editors.

use serde_json::{Value as Json, json};

use super::{Comparison, MAX_RESOURCES};

pub fn json_schema() -> Json {
    let id = json!({"type": "string", "pattern": "^[-_a-zA-Z0-9]{1,128}$"});
    let address = json!({"type": "string", "pattern": r"^([-_a-zA-Z0-9]{1,128}(\[.+\])?|module\..+)$"});
    let closed = |required: &[&str], properties: Json| json!({"type": "object", "required": required, "properties": properties, "additionalProperties": false});
    let by_id = |about: &str, entry: Json| json!({"description": about, "type": "object", "propertyNames": id, "maxProperties": MAX_RESOURCES, "additionalProperties": entry});
    let list = |about: &str, item: Json| json!({"description": about, "type": "array", "items": item});
    let switch = |about: &str| json!({"description": about, "type": "boolean"});
    let text = json!({"type": "string"});

    let data = closed(
        &["type"],
        json!({
            "type": {"description": "category/type, as `joomiz types` lists it.", "type": "string", "pattern": "^[-_a-zA-Z0-9]+/[-_a-zA-Z0-9]+$"},
            "settings": {"description": "The type's settings.", "type": ["object", "string", "null"]},
            "depends-on": list("Resources that are applied first. References imply this.", address.clone()),
            "for-each": {"description": "One instance for each key of a map, or each text of a list.", "type": ["string", "object", "array"]},
            "provisioner": {"description": "The name of a Provisioner, or of an entry of provisioners.", "type": "string"},
            "enabled": {"description": "False leaves it out.", "type": ["string", "boolean"]},
        }),
    );
    let mut resource = data.clone();
    resource["properties"]["lifecycle"] = closed(
        &[],
        json!({
            "prevent-destroy": switch("Fail any plan that would delete or replace it."),
            "ignore-changes": {
                "description": "Settings that are no drift, and whose real value updates keep.",
                "anyOf": [{"const": "all"}, {"type": "array", "items": text}],
            },
            "create-before-destroy": switch("In a replacement, delete the old object last."),
            "ready-when": {"description": "An expression over self. Dependents start only once it holds.", "type": "string"},
            "replace-triggered-by": list("References whose changed value replaces it.", text.clone()),
        }),
    );

    let mut module = closed(
        &["source"],
        json!({
            "source": {"description": "./folder, a registry's namespace/name/system, git::https://..., oci://... or an archive's address.", "type": "string"},
            "version": {"description": "For a registry: which versions will do, such as ~> 6.0.", "type": ["string", "number"]},
            "inputs": {"description": "The values of the module's variables.", "type": ["object", "null"]},
            "provisioners": {"description": "The Provisioner for each of its providers, where several could serve.", "type": "object", "additionalProperties": text},
            "lifecycle": closed(&[], json!({"prevent-destroy": {"description": "Protects all within.", "type": ["boolean", "string"]}})),
        }),
    );
    for key in ["depends-on", "for-each", "enabled"] {
        module["properties"][key] = data["properties"][key].clone();
    }
    let mut state = closed(
        &[],
        json!({
            "url": {"description": "s3://, gs://, az:// or https://, as an AllowedSource allows it.", "type": ["string", "null"]},
            "secretKeyRef": closed(&["name", "key"], json!({"name": {"type": ["string", "null"]}, "key": text})),
        }),
    );
    state["oneOf"] = json!([{"required": ["url"]}, {"required": ["secretKeyRef"]}]);
    let estate = closed(
        &["state"],
        json!({
            "state": state,
            "provisioners": {"description": "The Provisioner for each provider block, where several could serve.", "type": "object", "additionalProperties": text},
            "ignore-changes": list("Patterns such as aws_autoscaling_group.*.desired_capacity.", text.clone()),
        }),
    );
    let import = json!({"oneOf": [
        closed(&["to", "id"], json!({"to": address, "id": {"type": ["string", "number"]}})),
        closed(&["to", "state"], json!({"to": address, "from": text, "state": state})),
    ]});
    let mut check = closed(&["value"], json!({"value": {}, "message": text}));
    let comparisons = Comparison::ALL.map(Comparison::key);
    for key in &comparisons {
        check["properties"][key] = json!({});
    }
    check["anyOf"] = comparisons.iter().map(|key| json!({"required": [key]})).collect();

    let mut var = closed(
        &[],
        json!({
            "type": {"description": "A type as in Terraform, such as map(number).", "type": "string"},
            "default": {"description": "Without one, the Environment has to set the var."},
            "description": text,
        }),
    );
    var["type"] = json!(["object", "null"]);

    let mut file = closed(
        &["resources"],
        json!({
            "vars": {"description": "Declares and checks spec.vars.", "type": ["object", "null"], "additionalProperties": var},
            "locals": by_id("Values with a name, for use as locals.<name>.", json!({})),
            "environments": by_id("Other Environments with another name or namespace, for use as environments.<name>.outputs.", closed(&[], json!({"name": text, "namespace": text}))),
            "provisioners": by_id("Provisioners with provider settings of this file's own.", closed(&["use"], json!({"use": text, "config": {"type": ["object", "string", "null"]}}))),
            "resources": by_id("What the Environment should hold.", resource),
            "data": by_id("Read at every refresh, and never changed.", data),
            "modules": by_id("Terraform modules and folders with a joomiz.yaml, for use as modules.<name>.outputs.", module),
            "checks": by_id("What should hold. A failed check is a warning.", check),
            "observe": by_id("Terraform states whose objects are checked for drift, and never changed.", estate),
            "imports": list("Existing objects to take over, by their id or from a Terraform state.", import),
            "moved": list("Resources that have got another id.", closed(&["from", "to"], json!({"from": address, "to": address}))),
            "removed": list("Resources that have left the file.", closed(&["from", "destroy"], json!({"from": address, "destroy": switch("False keeps the real object.")}))),
            "outputs": {"description": "Keys and values for the outputs Secret.", "type": "object"},
        }),
    );
    file["$schema"] = json!("http://json-schema.org/draft-07/schema#");
    file["title"] = json!("joomiz.yaml");
    file["patternProperties"] = json!({"^x-": {"description": "A place for YAML anchors."}});
    file
}
