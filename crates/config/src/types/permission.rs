//! `permission`, read in the order in which it was written.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use toprope_protocol::{Action, PermissionMode, Rule};

use super::forms::Either;

/// The merged `permission`. Rules are not merged: see [`crate::Loaded::rule_layers`].
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Permission {
    pub mode: Option<PermissionMode>,
    #[serde(skip)]
    pub(crate) rules: Rules,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub(crate) struct Rules {
    #[serde(skip)]
    pub list: Vec<Rule>,
}

impl Rules {
    fn push(&mut self, permission: &str, patterns: Patterns) {
        let patterns = match patterns {
            Either::Short(action) => vec![("*".to_owned(), action)],
            Either::Long(Entries(patterns)) => patterns,
        };
        let rule = |(pattern, action)| Rule { permission: permission.to_owned(), pattern, action };
        self.list.extend(patterns.into_iter().map(rule));
    }
}

type Patterns = Either<Action, Entries<Action>>;

/// An object's entries, in order.
struct Entries<T>(Vec<(String, T)>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Entries<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct InOrder<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for InOrder<T> {
            type Value = Entries<T>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(Entries)
            }
        }

        deserializer.deserialize_map(InOrder(PhantomData))
    }
}

impl<'de> Deserialize<'de> for Rules {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut rules = Self::default();
        match Either::<Action, Entries<Patterns>>::deserialize(deserializer)? {
            Either::Short(action) => rules.push("*", Either::Short(action)),
            Either::Long(Entries(all)) => all.into_iter().for_each(|(name, patterns)| rules.push(&name, patterns)),
        }
        Ok(rules)
    }
}

/// The object form of the top-level key, where `mode` is not a permission's name.
struct WithMode(Permission);

impl<'de> Visitor<'de> for WithMode {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(name) = map.next_key::<String>()? {
            match name.as_str() {
                "mode" => self.0.mode = map.next_value()?,
                _ => self.0.rules.push(&name, map.next_value()?),
            }
        }
        Ok(self)
    }
}

impl<'de> Deserialize<'de> for WithMode {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Permission::default()))
    }
}

impl<'de> Deserialize<'de> for Permission {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(match Either::deserialize(deserializer)? {
            Either::Short(action) => {
                let mut permission = Self::default();
                permission.rules.push("*", Either::Short(action));
                permission
            }
            Either::Long(WithMode(permission)) => permission,
        })
    }
}

fn rules_schema(generator: &mut SchemaGenerator, properties: serde_json::Value) -> Schema {
    let action = generator.subschema_for::<Action>();
    let patterns = json_schema!({ "anyOf": [action, { "type": "object", "additionalProperties": action }] });
    json_schema!({ "anyOf": [action, { "type": "object", "properties": properties, "additionalProperties": patterns }] })
}

impl JsonSchema for Rules {
    fn schema_name() -> Cow<'static, str> {
        "Rules".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        rules_schema(generator, serde_json::json!({}))
    }
}

impl JsonSchema for Permission {
    fn schema_name() -> Cow<'static, str> {
        "Permission".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut mode = generator.subschema_for::<PermissionMode>();
        mode.insert("description".into(), "Hands the policy to the host, and skips the adjudicator.".into());
        rules_schema(generator, serde_json::json!({ "mode": mode }))
    }
}
