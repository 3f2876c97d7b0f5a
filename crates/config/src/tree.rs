//! Paths into JSON values.

use serde_json::{Map, Value};

/// The names that lead to a value. An array's element is named by its index.
pub(crate) type Key = Vec<String>;

pub(crate) fn key(names: &[&str]) -> Key {
    names.iter().map(|&name| name.to_owned()).collect()
}

/// A key in a form that slice patterns can match.
pub(crate) fn names(key: &[String]) -> Vec<&str> {
    key.iter().map(String::as_str).collect()
}

pub(crate) fn child(key: &[String], name: &str) -> Key {
    key.iter().cloned().chain([name.to_owned()]).collect()
}

/// A key as people write it. Odd names are quoted, so that no two keys look alike and none moves a terminal's cursor.
pub(crate) fn dotted(key: &[String]) -> String {
    let is_plain = |name: &str| name.chars().all(|c| c.is_alphanumeric() || "_-$*".contains(c));
    let shown = key.iter().map(|name| if is_plain(name) { name.clone() } else { format!("{name:?}") });
    shown.collect::<Vec<_>>().join(".")
}

pub(crate) fn get(value: &Value, key: impl IntoIterator<Item = impl AsRef<str>>) -> Option<&Value> {
    key.into_iter().try_fold(value, |value, name| value.get(name.as_ref()))
}

/// The entries of the object at a key. None if there is no object.
pub(crate) fn entries<'a>(value: &'a Value, key: &[&str]) -> impl Iterator<Item = (&'a String, &'a Value)> + use<'a> {
    get(value, key).and_then(Value::as_object).into_iter().flatten()
}

/// Removes the value at a key, or the array that the key leads into, and says whether there was one.
pub(crate) fn remove(value: &mut Value, key: &[String]) -> bool {
    let (Some(object), [name, rest @ ..]) = (value.as_object_mut(), key) else { return false };
    match object.get_mut(name) {
        Some(inner) if inner.is_object() && !rest.is_empty() => remove(inner, rest),
        _ => object.shift_remove(name).is_some(),
    }
}

/// An object that holds only `value`, at `key`.
pub(crate) fn nested(key: &[String], value: Value) -> Value {
    key.iter().rev().fold(value, |inner, name| Value::Object(Map::from_iter([(name.clone(), inner)])))
}

/// Objects merge by key; other values replace.
pub(crate) fn merge(lower: &mut Value, higher: &Value) {
    match (lower, higher) {
        (Value::Object(lower), Value::Object(higher)) => {
            for (name, value) in higher {
                merge(lower.entry(name).or_insert(Value::Null), value);
            }
        }
        (lower, higher) => *lower = higher.clone(),
    }
}

/// The values in an object, going into each non-empty object whose key `opens`.
pub(crate) fn leaves(value: &Value, opens: fn(&[String]) -> bool) -> Vec<(Key, &Value)> {
    fn walk<'a>(value: &'a Value, at: &[String], opens: fn(&[String]) -> bool, found: &mut Vec<(Key, &'a Value)>) {
        for (name, inner) in entries(value, &[]) {
            let key = child(at, name);
            if inner.as_object().is_some_and(|object| !object.is_empty()) && opens(&key) {
                walk(inner, &key, opens, found);
            } else {
                found.push((key, inner));
            }
        }
    }
    let mut found = Vec::new();
    walk(value, &[], opens, &mut found);
    found
}
