//! One setting of a catalog type, and the way between its values and those of the base type.

use crate::api::{CatalogSetting, SettingType};
use crate::expr::infer_number;
use crate::value::text::{hint, mention};
use crate::value::{Path, Shape, Value};

const PLACEHOLDER: &str = "{}";

pub struct Mapping {
    pub to: Path,
    pub default: Value,
    type_: SettingType,
    minimum: Option<f64>,
    maximum: Option<f64>,
    form: Form,
}

enum Form {
    Same,
    /// Each small value, as text, with its base value.
    Table(Vec<(String, Value)>),
    Format {
        before: String,
        after: String,
    },
}

impl Mapping {
    pub fn new(setting: &CatalogSetting) -> Result<Self, String> {
        let form = match (&setting.values, &setting.format) {
            (None, None) => Form::Same,
            (Some(values), None) => Form::Table(
                values.iter().map(|(small, base)| (small.clone(), base.0.clone().into())).collect(),
            ),
            (None, Some(format)) => match format.split(PLACEHOLDER).collect::<Vec<_>>()[..] {
                [before, after] => Form::Format { before: before.to_owned(), after: after.to_owned() },
                _ => return Err("its format needs {} exactly once".to_owned()),
            },
            (Some(_), Some(_)) => return Err("it may have values or a format, but not both".to_owned()),
        };
        if let Form::Table(rows) = &form
            && rows.iter().enumerate().any(|(n, (_, base))| rows[..n].iter().any(|(_, other)| other == base))
        {
            return Err("two of its values stand for the same one, so drift couldn't be read back".to_owned());
        }
        let mut mapping = Self {
            to: setting.to.parse().map_err(|error| format!("in its `to`, {error}"))?,
            default: Value::Null,
            type_: setting.type_,
            minimum: setting.minimum,
            maximum: setting.maximum,
            form,
        };
        if let Some(default) = &setting.default {
            mapping.default = mapping
                .typed(&Value::from(default.0.clone()).reveal_as_text())
                .ok_or("its default is of another type")?;
            mapping.to_base(&mapping.default).map_err(|why| format!("its default is invalid: {why}"))?;
        }
        Ok(mapping)
    }

    pub fn shape(&self) -> Shape {
        match self.type_ {
            SettingType::Integer | SettingType::Number => Shape::Number,
            SettingType::String => Shape::Text,
            SettingType::Boolean => Shape::Bool,
        }
    }

    pub fn note(&self) -> Option<String> {
        let choices = match &self.form {
            Form::Table(rows) => {
                Some(rows.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", "))
            }
            _ => None,
        };
        let parts = [
            choices.map(|all| format!("one of {all}")),
            self.minimum.map(|least| format!("at least {least}")),
            self.maximum.map(|most| format!("at most {most}")),
            if self.default.is_null() {
                None
            } else {
                Some(format!("by default {}", self.default.reveal_as_text()))
            },
        ];
        Some(parts.into_iter().flatten().collect::<Vec<_>>().join("; ")).filter(|note| !note.is_empty())
    }

    fn typed(&self, text: &str) -> Option<Value> {
        match self.shape() {
            Shape::Number => infer_number(text),
            Shape::Bool => text.parse().ok().map(Value::Bool),
            _ => Some(text.into()),
        }
    }

    /// The error never quotes the value.
    pub fn to_base(&self, small: &Value) -> Result<Value, String> {
        if let Value::Number(number) = small.reveal() {
            let amount = number.as_f64().unwrap_or_default();
            match (self.minimum, self.maximum) {
                _ if self.type_ == SettingType::Integer && number.is_f64() => {
                    return Err("this must be a whole number".to_owned());
                }
                (Some(least), _) if amount < least => return Err(format!("this must be at least {least}")),
                (_, Some(most)) if amount > most => return Err(format!("this must be at most {most}")),
                _ => {}
            }
        }
        let text = small.reveal_as_text();
        let base = match &self.form {
            _ if !small.is_known() => Value::Unknown,
            Form::Same => small.reveal().clone(),
            Form::Format { before, after } => Value::Text(format!("{before}{text}{after}")),
            Form::Table(rows) => {
                rows.iter().find(|(name, _)| *name == text).map(|(_, base)| base.clone()).ok_or_else(
                    || {
                        let near = if small.is_sensitive() { "" } else { &text };
                        format!(
                            "the catalog doesn't offer this value{}",
                            hint(near, rows.iter().map(|(name, _)| name.as_str()))
                        )
                    },
                )?
            }
        };
        Ok(base.sensitive_if(small.is_sensitive()))
    }

    /// A base value that no small one stands for becomes a text that says so.
    pub fn to_small(&self, base: &Value) -> Value {
        let text = base.reveal_as_text();
        let small = match &self.form {
            _ if base.is_null() || !base.is_known() => return base.clone(),
            Form::Same => Some(text.as_str()),
            Form::Format { before, after } => {
                text.strip_prefix(before).and_then(|rest| rest.strip_suffix(after))
            }
            Form::Table(rows) => {
                rows.iter().find(|(_, other)| other.reveal_as_text() == text).map(|(name, _)| name.as_str())
            }
        };
        let outside = || Value::Text(format!("{text} (not in the catalog)"));
        small.and_then(|small| self.typed(small)).unwrap_or_else(outside).sensitive_if(base.is_sensitive())
    }
}

pub fn named(name: &str, fault: String) -> String {
    format!("{}: {fault}", mention(name))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::value::value;

    fn mapping(mut setting: serde_json::Value) -> Result<Mapping, String> {
        setting["to"] = json!("a.b");
        Mapping::new(&serde_json::from_value(setting).unwrap())
    }

    #[test]
    fn a_mapping_runs_both_ways() {
        let size = mapping(json!({"type": "integer", "minimum": 20, "format": "{}Gi"})).unwrap();
        assert_eq!(
            (size.to_base(&value!(20)), size.to_small(&value!("21Gi"))),
            (Ok(value!("20Gi")), value!(21))
        );
        assert_eq!(size.to_small(&value!("1Ti")), value!("1Ti (not in the catalog)"));
        assert_eq!(size.to_base(&value!(19)).unwrap_err(), "this must be at least 20");
        assert_eq!(size.to_base(&value!(20.5)).unwrap_err(), "this must be a whole number");

        let resilient = mapping(json!({"type": "boolean", "values": {"false": 1, "true": 3}})).unwrap();
        assert_eq!(
            (resilient.to_base(&value!(true)), resilient.to_small(&value!(1))),
            (Ok(value!(3)), value!(false))
        );
    }

    #[test]
    fn a_mapping_that_cant_run_back_is_refused() {
        let faulty = [
            json!({"type": "string", "values": {"a": "x", "b": "x"}}),
            json!({"type": "string", "values": {"a": "x"}, "default": "b"}),
            json!({"type": "integer", "format": "Gi"}),
        ];
        assert!(faulty.into_iter().all(|setting| mapping(setting).is_err()));
    }
}
