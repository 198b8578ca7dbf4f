//! Exact amounts.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, Sub};

use serde::de::{self, Deserializer};
use serde::{Deserialize, Serialize, Serializer};

use crate::text::Invalid;

/// An amount of a resource or of money, in millionths, so that sums are exact and never depend on their order.
///
/// Input is never negative, but differences can be. Arithmetic saturates.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Quantity(i64);

const UNIT: i64 = 1_000_000;

/// An exabyte of disk in GB, which is far above any one machine and far below overflow.
const LARGEST_INPUT: f64 = 1e9;

impl Quantity {
    pub const ZERO: Self = Self(0);

    pub const fn whole(units: u32) -> Self {
        Self(units as i64 * UNIT)
    }

    pub const fn hundredths(hundredths: u32) -> Self {
        Self(hundredths as i64 * (UNIT / 100))
    }

    pub const fn from_millionths(millionths: i64) -> Self {
        Self(millionths)
    }

    pub const fn millionths(self) -> i64 {
        self.0
    }

    /// The result of a calculation, to the nearest millionth.
    pub fn near(number: f64) -> Self {
        Self((number * UNIT as f64).round() as i64)
    }

    pub fn as_f64(self) -> f64 {
        self.0 as f64 / UNIT as f64
    }

    /// The whole units in this amount; none if it is negative.
    pub fn units(self) -> u32 {
        u32::try_from(self.0.max(0) / UNIT).unwrap_or(u32::MAX)
    }

    pub fn is_zero(self) -> bool {
        self.0 == 0
    }

    /// This amount, unless it is zero, which in a request means "not stated".
    pub fn stated(self) -> Option<Self> {
        (!self.is_zero()).then_some(self)
    }

    pub fn times(self, factor: Self) -> Self {
        self.share(factor, Self(UNIT))
    }

    /// This amount times `part / whole`; nothing if `whole` is zero.
    pub fn share(self, part: Self, whole: Self) -> Self {
        let exact = (i128::from(self.0) * i128::from(part.0)).checked_div(i128::from(whole.0)).unwrap_or(0);
        Self(exact.clamp(i64::MIN.into(), i64::MAX.into()) as i64)
    }

    /// This amount rounded to a number of decimals, with halves away from zero.
    pub fn rounded(self, decimals: u32) -> Self {
        let step = 10_i64.pow(6_u32.saturating_sub(decimals));
        Self(self.0.saturating_add(self.0.signum() * (step / 2)) / step * step)
    }
}

impl TryFrom<f64> for Quantity {
    type Error = Invalid;

    fn try_from(number: f64) -> Result<Self, Invalid> {
        if !(0.0..=LARGEST_INPUT).contains(&number) {
            return Err(Invalid::new("amount", &number.to_string(), "use a number from 0 to 1000000000"));
        }
        Ok(Self::near(number))
    }
}

impl Add for Quantity {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Sub for Quantity {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl Sum for Quantity {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, Add::add)
    }
}

impl fmt::Display for Quantity {
    /// Prints the shortest exact form, or uses the formatter's precision.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = f.precision().map_or(*self, |decimals| self.rounded(decimals as u32));
        fmt::Display::fmt(&shown.as_f64(), f)
    }
}

impl fmt::Debug for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for Quantity {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(self.as_f64())
    }
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_f64(NumberVisitor)
    }
}

crate::text::schema!(Quantity, |_| {"type": "number"});

struct NumberVisitor;

impl de::Visitor<'_> for NumberVisitor {
    type Value = Quantity;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a number, without quotes or unit")
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Quantity, E> {
        number.try_into().map_err(E::custom)
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Quantity, E> {
        self.visit_f64(number as f64)
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Quantity, E> {
        self.visit_f64(number as f64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums_are_exact() {
        let tenth = Quantity::try_from(0.1).unwrap();
        assert_eq!([tenth; 30].into_iter().sum::<Quantity>(), Quantity::whole(3));
    }

    #[test]
    fn halves_round_up_when_shown() {
        assert_eq!(format!("{0} {0:.1}", Quantity::hundredths(25)), "0.25 0.3");
    }

    #[test]
    fn only_sane_numbers_get_in() {
        for bad in [-1.0, f64::NAN, f64::INFINITY, 1e10] {
            assert!(Quantity::try_from(bad).is_err());
        }
    }
}
