//! One table of a document whose keys belong to two structs.
//!
//! Serde's own `flatten` buffers the table, so it cannot refuse an unknown key and loses the line of a bad value.
//! [`Flat`] hands each key to its struct as the key is read, so errors are the same as for a single struct.

use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::{DeserializeSeed, Error, IntoDeserializer, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

/// A table with the keys of `Own` and the keys of `Shared`, which other tables have too.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Flat<Own, Shared> {
    #[serde(flatten)]
    pub own: Own,
    #[serde(flatten)]
    pub shared: Shared,
}

/// A struct of optional keys that can be read one key at a time. The macro `shared_keys` implements this trait.
pub trait SharedKeys: Default {
    const KEYS: &[&str];

    /// Reads the next value of `map` into the field named `key`.
    fn read<'de, A: MapAccess<'de>>(&mut self, key: &str, map: &mut A) -> Result<(), A::Error>;
}

/// Implements [`SharedKeys`]. The compiler refuses a list that leaves out a field.
macro_rules! shared_keys {
    ($type:ty: $($field:ident),+) => {
        impl $crate::flat::SharedKeys for $type {
            const KEYS: &[&str] = &[$(stringify!($field)),+];

            fn read<'de, A: serde::de::MapAccess<'de>>(&mut self, key: &str, map: &mut A) -> Result<(), A::Error> {
                let Self { $($field),+ } = self;
                $(if key == stringify!($field) {
                    *$field = map.next_value()?;
                })+
                Ok(())
            }
        }
    };
}
pub(crate) use shared_keys;

impl<Own, Shared> Deref for Flat<Own, Shared> {
    type Target = Own;

    fn deref(&self) -> &Own {
        &self.own
    }
}

impl<Own: JsonSchema, Shared: JsonSchema> JsonSchema for Flat<Own, Shared> {
    fn schema_name() -> Cow<'static, str> {
        Own::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut schema = Own::json_schema(generator);
        let shared = Shared::json_schema(generator);
        if let Some(properties) = schema.get_mut("properties").and_then(|it| it.as_object_mut()) {
            properties.extend(shared.get("properties").and_then(|it| it.as_object()).cloned().unwrap_or_default());
        }
        if let Some(required) = schema.get_mut("required").and_then(|it| it.as_array_mut()) {
            required.extend(shared.get("required").and_then(|it| it.as_array()).cloned().unwrap_or_default());
        }
        schema
    }
}

impl<'de, Own: Deserialize<'de>, Shared: SharedKeys> Deserialize<'de> for Flat<Own, Shared> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut shared = Shared::default();
        let own = Own::deserialize(Splitter { inner: deserializer, own_keys: &[], shared: &mut shared, seen: vec![] })?;
        Ok(Self { own, shared })
    }
}

/// Wraps a deserializer, then its visitor, then its map, so that `Own` never sees the keys of `Shared`.
struct Splitter<'a, Inner, Shared> {
    inner: Inner,
    own_keys: &'static [&'static str],
    shared: &'a mut Shared,
    /// The shared keys that have been read.
    seen: Vec<&'static str>,
}

impl<'de, D: Deserializer<'de>, Shared: SharedKeys> Deserializer<'de> for Splitter<'_, D, Shared> {
    type Error = D::Error;

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        own_keys: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, D::Error> {
        self.inner.deserialize_map(Splitter { inner: visitor, own_keys, shared: self.shared, seen: self.seen })
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        self.inner.deserialize_any(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

impl<'de, V: Visitor<'de>, Shared: SharedKeys> Visitor<'de> for Splitter<'_, V, Shared> {
    type Value = V::Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.inner.expecting(f)
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<V::Value, A::Error> {
        self.inner.visit_map(Splitter { inner: map, own_keys: self.own_keys, shared: self.shared, seen: self.seen })
    }
}

impl<'de, A: MapAccess<'de>, Shared: SharedKeys> MapAccess<'de> for Splitter<'_, A, Shared> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, A::Error> {
        while let Some(key) = self.inner.next_key_seed(KnownKey([self.own_keys, Shared::KEYS]))? {
            if !Shared::KEYS.contains(&key) {
                return seed.deserialize(key.into_deserializer()).map(Some);
            }
            if self.seen.contains(&key) {
                return Err(Error::duplicate_field(key));
            }
            self.seen.push(key);
            self.shared.read(key, &mut self.inner)?;
        }
        Ok(None)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        self.inner.next_value_seed(seed)
    }
}

/// Reads a key that must be in one of two lists. Any other key is refused in serde's usual words.
struct KnownKey([&'static [&'static str]; 2]);

impl<'de> DeserializeSeed<'de> for KnownKey {
    type Value = &'static str;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<&'static str, D::Error> {
        let given = String::deserialize(deserializer)?;
        self.0.into_iter().flatten().copied().find(|&key| key == given).ok_or_else(|| {
            Error::custom(format!("unknown field `{given}`, expected one of `{}`", self.0.concat().join("`, `")))
        })
    }
}
