//! Which types convert to which, and the one type that several values can all take.

use std::collections::HashSet;

use super::types::Type;

/// Whether some value of `from` can become one of `to`.
pub fn can_convert(from: &Type, to: &Type) -> bool {
    match (from, to) {
        _ if from == to => true,
        (Type::Any, _) | (_, Type::Any) => true,
        (Type::Text, other) | (other, Type::Text) => other.is_primitive(),
        (Type::Object(have), Type::Object(wanted)) => {
            wanted.iter().all(|(key, to)| have.get(key).is_some_and(|from| can_convert(from, to)))
        }
        (Type::Map(element), Type::Object(_)) => to.parts().all(|to| can_convert(element, to)),
        (Type::Tuple(a), Type::Tuple(b)) => {
            a.len() == b.len() && a.iter().zip(b.iter()).all(|(from, to)| can_convert(from, to))
        }
        (_, Type::List(element) | Type::Set(element)) if from.is_sequence() => {
            element_for(from, element).is_some()
        }
        (_, Type::Map(element)) if from.is_mapping() => element_for(from, element).is_some(),
        _ => false,
    }
}

/// The type that the parts of `from` take in a collection of `wanted`.
pub fn element_for(from: &Type, wanted: &Type) -> Option<Type> {
    let mut element = wanted.clone();
    if *wanted == Type::Any && from.parts().next().is_some() {
        element = unify(from.parts())?;
        if element == Type::Any && from.is_sequence() && from.parts().any(|part| *part != Type::Any) {
            return None;
        }
    }
    from.parts().all(|part| can_convert(part, &element)).then_some(element)
}

pub fn unify<'a>(types: impl IntoIterator<Item = &'a Type>) -> Option<Type> {
    let mut seen = HashSet::new();
    let mut last = None;
    let is_new = |ty: &&'a Type| last.replace(*ty) != Some(*ty) && seen.insert(*ty);
    let types: Vec<&Type> = types.into_iter().filter(is_new).collect();
    let typed: Vec<&Type> = types.iter().copied().filter(|ty| **ty != Type::Any).collect();
    let has = |test: fn(&Type) -> bool| typed.iter().any(|ty| test(ty));
    let all = |test: fn(&Type) -> bool| typed.iter().all(|ty| test(ty));
    match typed[..] {
        _ if types.len() <= 1 => types.first().copied().cloned(),
        [first, ..] if !first.is_primitive() && typed.iter().all(|ty| ty.has_kind_of(first)) => {
            if typed.len() < types.len() { Some(Type::Any) } else { of_one_kind(first, &typed) }
        }
        _ if all(Type::is_ordered) || all(Type::is_mapping) => {
            as_collections(&types).or_else(|| widest(&types))
        }
        _ if has(|ty| matches!(ty, Type::Tuple(_))) && has(|ty| matches!(ty, Type::Object(_))) => None,
        _ => widest(&types),
    }
}

fn of_one_kind(first: &Type, types: &[&Type]) -> Option<Type> {
    if first.element().is_some() || !types.iter().all(|ty| ty.has_layout_of(first)) {
        return collection_of(first, types);
    }
    let mut columns: Vec<_> = types.iter().map(|ty| ty.parts()).collect();
    let parts =
        first.parts().map(|_| unify(columns.iter_mut().filter_map(Iterator::next).collect::<Vec<_>>()));
    let parts: Vec<Type> = parts.collect::<Option<_>>()?;
    let unified = match first {
        Type::Object(fields) => Type::object(fields.keys().cloned().zip(parts)),
        _ => Type::tuple(parts),
    };
    if all_convert(types, &unified) { Some(unified) } else { collection_of(first, types) }
}

fn collection_of(kind: &Type, types: &[&Type]) -> Option<Type> {
    let parts: Vec<_> = types.iter().flat_map(|ty| ty.parts()).collect();
    Some(kind.with_element(unify(parts)?)).filter(|unified| all_convert(types, unified))
}

/// For tuples among lists, or objects among maps.
fn as_collections(types: &[&Type]) -> Option<Type> {
    let (fixed, mut others): (Vec<&Type>, Vec<_>) = types.iter().partition(|ty| ty.fixed_length().is_some());
    let together = collection_of(fixed.first()?, &fixed)?;
    others.push(&together);
    unify(others).filter(|unified| *unified != Type::Any)
}

/// The most general of the types to which all others convert.
fn widest(types: &[&Type]) -> Option<Type> {
    // Each candidate is tried against all types, and only the first few have a chance.
    const TRIED: usize = 16;
    let mut candidates = types.to_vec();
    candidates.sort_by_cached_key(|ty| narrowness(ty));
    let any = types.iter().copied().filter(|ty| **ty == Type::Any);
    candidates.into_iter().take(TRIED).chain(any).find(|candidate| all_convert(types, candidate)).cloned()
}

fn narrowness(ty: &Type) -> Vec<u8> {
    let own = match ty {
        Type::Text | Type::List(_) | Type::Map(_) => 0,
        Type::Bool | Type::Number | Type::Tuple(_) | Type::Object(_) => 1,
        Type::Set(_) => 2,
        Type::Any => 3,
    };
    [own].into_iter().chain(ty.element().into_iter().flat_map(narrowness)).collect()
}

fn all_convert(types: &[&Type], to: &Type) -> bool {
    types.iter().all(|from| can_convert(from, to))
}
