//! The caller's share of planning: proposing a new state, and checking the provider's answer.

use super::schema::{Block, Member, Nesting};
use crate::value::{Value, differences, fits};

/// `config`, with the computed values that it leaves out carried over from `prior`. All are wire values.
pub fn proposed(block: &Block, prior: &Value, config: &Value) -> Value {
    if !matches!(config, Value::Map(_)) {
        return config.clone();
    }
    Value::map(block.0.iter().map(|(name, member)| {
        let prior = prior.field(name);
        let config = config.field(name);
        let value = match (&member.nested, config) {
            _ if member.write_only => Value::Null,
            (_, Value::Null) if member.computed && !was_written(member, prior) => prior.clone(),
            (None, _) | (_, Value::Null | Value::Unknown) => config.clone(),
            (Some((nesting, block)), _) => proposed_nested(*nesting, block, prior, config),
        };
        (name, value)
    }))
}

fn proposed_nested(nesting: Nesting, block: &Block, prior: &Value, config: &Value) -> Value {
    let mut unmatched: Vec<_> = prior.items().iter().collect();
    let mut counterpart = |index: usize, item: &Value| match nesting {
        // A set's elements have no identity, so each takes the first that it could have become.
        Nesting::Set => {
            unmatched.iter().position(|old| could_become(block, item, old)).map(|at| unmatched.remove(at))
        }
        _ => prior.items().get(index),
    };
    match nesting {
        Nesting::Single | Nesting::Group => proposed(block, prior, config),
        Nesting::Map => {
            Value::map(config.entries().iter().map(|(key, it)| (key, proposed(block, prior.field(key), it))))
        }
        Nesting::List | Nesting::Set => Value::List(
            (config.items().iter().enumerate())
                .map(|(index, item)| proposed(block, counterpart(index, item).unwrap_or(&Value::Null), item))
                .collect(),
        ),
    }
}

/// Whether `old` is `config` with only computed values added.
fn could_become(block: &Block, config: &Value, old: &Value) -> bool {
    block.0.iter().all(|(name, member)| {
        let config = config.field(name);
        let old = old.field(name);
        let filled =
            member.nested.as_ref().map(|(nesting, block)| proposed_nested(*nesting, block, old, config));
        member.computed && config.is_null()
            || differences(old, filled.as_ref().unwrap_or(config), &member.type_.shape()).is_empty()
    })
}

/// Whether nested attributes hold a value that only a file can have put there. Leaving them out
/// then means to remove them.
fn was_written(member: &Member, prior: &Value) -> bool {
    let Some((nesting, block)) = &member.nested else { return false };
    if !member.settable {
        return false;
    }
    let written = |object: &Value| {
        let is_written = |(name, member): (&String, &Member)| {
            !object.field(name).is_null() && (!member.computed || was_written(member, object.field(name)))
        };
        if block.0.iter().any(is_written) { Value::Unknown } else { Value::Null }
    };
    !nesting.each(prior, written).is_known()
}

/// The first attribute that a plan has neither as the file says nor as it was. The legacy SDK
/// can't keep to this rule, so its plans are not held to it.
pub fn overruled<'a>(block: &'a Block, prior: &Value, config: &Value, planned: &Value) -> Option<&'a str> {
    let is_overruled = |(name, member): &(&String, &Member)| {
        let [prior, config, planned] =
            [prior, config, planned].map(|object| member.type_.plain(object.field(name)));
        let shape = member.type_.shape();
        let is_free = member.nested.is_some() || member.write_only || member.computed && config.is_null();
        !is_free && !fits(&config, &planned, &shape) && !fits(&prior, &planned, &shape)
    };
    block.0.iter().find(is_overruled).map(|(name, _)| name.as_str())
}

/// The first attribute that an apply has left other than planned.
pub fn unfaithful<'a>(block: &'a Block, planned: &Value, applied: &Value) -> Option<&'a str> {
    let differs = |(name, member): &(&String, &Member)| {
        let [planned, applied] = [planned, applied].map(|object| member.type_.plain(object.field(name)));
        !fits(&planned, &applied, &member.type_.shape())
    };
    block.0.iter().find(differs).map(|(name, _)| name.as_str())
}

#[cfg(test)]
mod tests {
    use super::super::wire::Type;
    use super::*;
    use crate::value::value;

    fn member(computed: bool, nested: Option<(Nesting, Block)>) -> Member {
        let type_ = nested.as_ref().map_or(Type::Number, |(_, block)| Type::Set(Box::new(block.type_())));
        Member {
            type_,
            nested,
            required: false,
            settable: true,
            computed,
            sensitive: false,
            deprecated: false,
            write_only: false,
            blocks: None,
        }
    }

    fn rules(computed: bool) -> Block {
        let rule = Block([("port".into(), member(false, None)), ("id".into(), member(true, None))].into());
        Block(
            [
                ("rules".into(), member(computed, Some((Nesting::Set, rule)))),
                ("size".into(), member(false, None)),
            ]
            .into(),
        )
    }

    #[test]
    fn a_sets_elements_keep_their_computed_values_in_any_order() {
        let prior = value!({"size": 1, "rules": [{"port": 80, "id": 1}, {"port": 443, "id": 2}]});
        let config = value!({"rules": [{"port": 443}, {"port": 22}]});
        let expected = value!({"size": null, "rules": [{"port": 443, "id": 2}, {"port": 22, "id": null}]});
        assert_eq!(proposed(&rules(false), &prior, &config), expected);
    }

    #[test]
    fn computed_attributes_stay_unless_a_file_had_written_them() {
        let propose = |prior| proposed(&rules(true), &prior, &value!({})).field("rules").clone();
        assert_eq!(propose(value!({"rules": [{"id": 1}]})), value!([{"id": 1}]));
        assert_eq!(propose(value!({"rules": [{"id": 1, "port": 80}]})), Value::Null);
    }

    #[test]
    fn a_provider_may_neither_overrule_the_file_nor_stray_from_its_plan() {
        let block = rules(false);
        let [one, two, three] = [1, 2, 3].map(|size| value!({"size": size}));
        assert_eq!(overruled(&block, &one, &two, &one), None);
        assert_eq!(overruled(&block, &one, &two, &three), Some("size"));
        assert_eq!(unfaithful(&block, &Value::map([("size", Value::Unknown)]), &three), None);
        assert_eq!(unfaithful(&block, &two, &three), Some("size"));
    }
}
