//! Forms that several keys share.

use std::fmt;
use std::marker::PhantomData;

use serde::de::value::{BoolDeserializer, MapAccessDeserializer, StrDeserializer};
use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

/// A plain value or an object. Unlike an untagged enum, it keeps the place and the wording of an error inside.
#[derive(schemars::JsonSchema)]
#[schemars(untagged, inline)]
pub(super) enum Either<Short, Long> {
    Short(Short),
    Long(Long),
}

impl<'de, Short: Deserialize<'de>, Long: Deserialize<'de>> Deserialize<'de> for Either<Short, Long> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Forms<Short, Long>(PhantomData<(Short, Long)>);

        impl<'de, Short: Deserialize<'de>, Long: Deserialize<'de>> Visitor<'de> for Forms<Short, Long> {
            type Value = Either<Short, Long>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("this key's short form, or an object")
            }

            fn visit_bool<E: de::Error>(self, value: bool) -> Result<Self::Value, E> {
                Short::deserialize(BoolDeserializer::new(value)).map(Either::Short)
            }

            fn visit_str<E: de::Error>(self, value: &str) -> Result<Self::Value, E> {
                Short::deserialize(StrDeserializer::new(value)).map(Either::Short)
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
                Long::deserialize(MapAccessDeserializer::new(map)).map(Either::Long)
            }
        }

        deserializer.deserialize_any(Forms(PhantomData))
    }
}

/// Reads a sum of money.
pub(super) fn amount<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
    match Option::deserialize(deserializer)? {
        Some(amount) if amount < 0.0 => Err(de::Error::custom("an amount cannot be negative")),
        amount => Ok(amount),
    }
}
