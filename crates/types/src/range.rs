//! A value that may be given as a range.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{self, Deserializer, IntoDeserializer, SeqAccess};
use serde::{Deserialize, Serialize, Serializer};

/// A range, written `4` or `[4, 12]`. Both ends are included, and the low end is never above the high end.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Range<T> {
    min: T,
    max: T,
}

impl<T: Copy + Ord> Range<T> {
    pub const fn exactly(value: T) -> Self {
        Self { min: value, max: value }
    }

    /// The range between two values, in either order.
    pub fn between(a: T, b: T) -> Self {
        Self { min: a.min(b), max: a.max(b) }
    }

    pub fn min(self) -> T {
        self.min
    }

    pub fn max(self) -> T {
        self.max
    }

    pub fn contains(self, value: T) -> bool {
        self.nearest(value) == value
    }

    /// The value in this range that is closest to `value`.
    pub fn nearest(self, value: T) -> T {
        value.max(self.min).min(self.max)
    }
}

impl<T: fmt::Display + PartialEq> fmt::Display for Range<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.min == self.max { write!(f, "{}", self.min) } else { write!(f, "{} to {}", self.min, self.max) }
    }
}

impl<T: Serialize + PartialEq> Serialize for Range<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.min == self.max { self.min.serialize(serializer) } else { [&self.min, &self.max].serialize(serializer) }
    }
}

impl<'de, T: Deserialize<'de> + Copy + Ord + fmt::Display> Deserialize<'de> for Range<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(RangeVisitor(PhantomData))
    }
}

impl<T: JsonSchema> JsonSchema for Range<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("RangeOf_{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({"anyOf": [generator.subschema_for::<T>(), generator.subschema_for::<[T; 2]>()]})
    }
}

struct RangeVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de> + Copy + Ord + fmt::Display> de::Visitor<'de> for RangeVisitor<T> {
    type Value = Range<T>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a number without quotes or unit, or a range such as [4, 12]")
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Range<T>, E> {
        T::deserialize(number.into_deserializer()).map(Range::exactly)
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Range<T>, E> {
        T::deserialize(number.into_deserializer()).map(Range::exactly)
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Range<T>, E> {
        T::deserialize(number.into_deserializer()).map(Range::exactly)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut ends: A) -> Result<Range<T>, A::Error> {
        let (Some(min), Some(max), None) = (ends.next_element()?, ends.next_element()?, ends.next_element::<T>()?)
        else {
            return Err(de::Error::custom("a range has two numbers, such as [4, 12]"));
        };
        if min > max {
            return Err(de::Error::custom(format!("a range starts with its low end: write [{max}, {min}]")));
        }
        Ok(Range { min, max })
    }
}
