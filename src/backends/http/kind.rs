//! One type of an HTTP provisioner, from its description.

use std::sync::Arc;

use jsonschema::Validator;
use jsonschema::paths::LocationSegment;
use serde_json::{Value as Json, json};

use super::protocol::{ObjectReply, TypeDescription};
use super::settings::sendable;
use crate::model::{HoldsData, Object, Problem, TypeSchema};
use crate::provisioner::Error;
use crate::value::{Fields, Marks, Path, PathStep, Shape, Value};

/// `$ref`s can recurse and multiply. Past this many parts, the rest of a schema takes any value.
const MOST_SHAPES: usize = 10_000;
const DEEPEST_SHAPE: usize = 32;

pub struct Kind {
    pub schema: Arc<TypeSchema>,
    pub replace_on: Vec<Path>,
    /// The default values of the top-level settings.
    pub defaults: Value,
    validator: Validator,
    sensitive_settings: Marks,
    sensitive_outputs: Marks,
}

impl Kind {
    pub fn new(description: TypeDescription) -> Result<Self, String> {
        let schema = description.settings.unwrap_or_else(|| json!({"type": "object"}));
        let validator = jsonschema::validator_for(&schema)
            .map_err(|e| format!("its settings are no JSON Schema: {e}"))?;
        let mut sensitive_settings = Marks::default();
        let mut sensitive_outputs = Marks::default();
        for path in paths("sensitive", description.sensitive)? {
            match path.split_first() {
                Some((PathStep::Key(side), rest)) if &**side == "settings" => sensitive_settings.add(rest),
                Some((PathStep::Key(side), rest)) if &**side == "outputs" => sensitive_outputs.add(rest),
                _ => {
                    sensitive_settings.add(&path);
                    sensitive_outputs.add(&path);
                }
            }
        }
        let properties = schema["properties"].as_object().into_iter().flatten();
        Ok(Self {
            defaults: Value::map(properties.map(|(key, property)| (key, property["default"].clone().into()))),
            replace_on: paths("replaceOn", description.replace_on)?,
            schema: Arc::new(TypeSchema {
                settings: Shaper { root: &schema, left: MOST_SHAPES }.shape(&schema, 0),
                holds_data: description.holds_data.map_or(HoldsData::Maybe, HoldsData::from),
                publishes_secrets: true,
                ..TypeSchema::default()
            }),
            validator,
            sensitive_settings,
            sensitive_outputs,
        })
    }

    /// What is still unknown is checked when the step is planned again.
    pub fn validate(&self, config: &Value) -> Result<(), Error> {
        let json = sendable(config);
        let problems = self.validator.iter_errors(&json).filter_map(|error| {
            let step = |segment| match segment {
                LocationSegment::Property(key) => PathStep::from(&*key),
                LocationSegment::Index(index) => PathStep::from(index),
            };
            let path: Path = error.instance_path().iter().map(step).collect();
            let is_known = config.get(&path).is_none_or(|value| value.is_known());
            if !is_known {
                return None;
            }
            Some(Problem::new(path, error.masked_with("the value").to_string()))
        });
        let problems: Vec<_> = problems.take(100).collect();
        if problems.is_empty() { Ok(()) } else { Err(Error::Rejected(problems)) }
    }

    pub fn marked(&self, settings: Value) -> Value {
        self.sensitive_settings.put_on(settings)
    }

    pub fn secret_outputs(&self) -> Vec<String> {
        self.sensitive_outputs.keys().map(str::to_owned).collect()
    }

    /// Many services return a secret only once, so a sensitive value that a reply lacks is kept from `earlier`.
    pub fn object(&self, reply: ObjectReply, earlier: Option<&Object>) -> Object {
        let completed = |given: serde_json::Map<String, Json>, earlier: Option<&Value>| {
            let secrets =
                earlier.into_iter().flat_map(Value::entries).filter(|(_, value)| value.is_sensitive());
            let given = given
                .into_iter()
                .filter(|(_, value)| !value.is_null())
                .map(|(key, value)| (key, value.into()));
            Value::map(secrets.map(|(key, value)| (key.clone(), value.clone())).chain(given))
        };
        let outputs = completed(reply.outputs.unwrap_or_default(), earlier.map(|it| &it.outputs));
        Object {
            external_id: reply.external_id,
            settings: self.marked(completed(reply.settings, earlier.map(|it| &it.settings))),
            outputs: self.sensitive_outputs.put_on(outputs),
            state: None,
        }
    }
}

fn paths(field: &str, texts: Option<Vec<String>>) -> Result<Vec<Path>, String> {
    let parse = |text: String| text.parse().map_err(|error| format!("in its {field}, {error}"));
    texts.into_iter().flatten().map(parse).collect()
}

struct Shaper<'a> {
    root: &'a Json,
    left: usize,
}

impl Shaper<'_> {
    fn shape(&mut self, schema: &Json, depth: usize) -> Shape {
        if self.left == 0 || depth > DEEPEST_SHAPE {
            return Shape::Any;
        }
        self.left -= 1;
        if let Some(target) = schema["$ref"].as_str().and_then(|it| self.root.pointer(it.strip_prefix('#')?))
        {
            return self.shape(target, depth + 1);
        }
        // A value that may also be null has the shape of its other choice.
        let choices = |key: &str| schema[key].as_array().into_iter().flatten();
        let variants: Vec<_> =
            choices("anyOf").chain(choices("oneOf")).filter(|it| it["type"] != "null").collect();
        let types: Vec<_> = choices("type")
            .chain([&schema["type"]])
            .filter_map(Json::as_str)
            .filter(|it| *it != "null")
            .collect();
        match (types.as_slice(), variants.as_slice()) {
            ([], [only]) => self.shape(only, depth + 1),
            (["string"], _) => Shape::Text,
            (["integer" | "number"], _) => Shape::Number,
            (["boolean"], _) => Shape::Bool,
            (["array"], _) => {
                let item = Box::new(self.shape(&schema["items"], depth + 1));
                if schema["uniqueItems"] == true { Shape::Set(item) } else { Shape::List(item) }
            }
            (["object"], _) => self.map(schema, depth),
            ([], _) if schema["properties"].is_object() => self.map(schema, depth),
            ([], _) if choices("enum").next().is_some() && choices("enum").all(Json::is_string) => {
                Shape::Text
            }
            _ => Shape::Any,
        }
    }

    fn map(&mut self, schema: &Json, depth: usize) -> Shape {
        let properties = schema["properties"].as_object();
        let has_more =
            ["patternProperties", "allOf", "anyOf", "oneOf", "if"].iter().any(|key| !schema[key].is_null());
        Shape::Map(Box::new(Fields {
            named: properties
                .into_iter()
                .flatten()
                .map(|(key, it)| (key.clone(), self.shape(it, depth + 1)))
                .collect(),
            required: schema["required"]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(|it| Some(it.as_str()?.to_owned()))
                .collect(),
            others: match &schema["additionalProperties"] {
                _ if has_more => Some(Shape::Any),
                Json::Bool(false) => None,
                // Stricter than JSON Schema: beside listed properties, another key is most likely a typo.
                Json::Null if properties.is_some() => None,
                others => Some(self.shape(others, depth + 1)),
            },
            ..Fields::default()
        }))
    }
}
