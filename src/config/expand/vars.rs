//! The Environment's vars, checked against what the file declares.

use super::Expander;
use super::names::{fields, unknown};
use crate::expr::to_typed;
use crate::lang::{self, Node};
use crate::model::Problem;
use crate::value::text::{hint, mention};
use crate::value::{Path, Value};

impl Expander<'_> {
    pub(super) fn vars(&mut self) -> Node {
        let given = self.given.vars.as_ref();
        let Some(declared) = &self.module().declarations.vars else {
            let typed =
                |vars: &Value| if vars.is_null() { lang::Value::object([].into()) } else { to_typed(vars) };
            return given.map_or_else(unknown, |vars| Node::constant(typed(vars), 0));
        };
        let names = given.into_iter().flat_map(|vars| vars.entries().keys());
        for name in names.filter(|name| !declared.contains_key(*name)).take(20) {
            let hint = hint(name, declared.keys().map(String::as_str));
            let message = format!("spec.vars has {}, which the file doesn't declare{hint}", mention(name));
            self.refuse(Problem::new(Path::of(["vars"]), message));
        }
        let vars = declared.iter().map(|(name, var)| {
            let path = Path::of(["vars", name]);
            let default = var.default.as_ref().and_then(|written| {
                let plain = self.local(written, &path).as_constant()?.clone();
                let fitted = var.constraint.apply(&plain, &mut self.evaluator);
                fitted.map_err(|why| self.refuse(Problem::new(path.child("default"), why))).ok()
            });
            // `kubectl apply` drops a null, so one that is given has to count as left out.
            let value = match given.map(|vars| vars.field(name)) {
                Some(Value::Null) if var.default.is_none() => {
                    Err("is missing, and has no default".to_owned())
                }
                Some(Value::Null) | None => Ok(default),
                Some(value) => var
                    .constraint
                    .apply(&to_typed(value), &mut self.evaluator)
                    .map(Some)
                    .map_err(|why| format!("doesn't fit its type: {why}")),
            };
            let place = Path::of(["spec", "vars", name]);
            let value = value.map_err(|why| self.refuse(Problem::new(path, format!("{place} {why}"))));
            (lang::normal(name), value.ok().flatten().map_or_else(unknown, |value| Node::constant(value, 0)))
        });
        fields(vars.collect::<Vec<_>>())
    }
}
