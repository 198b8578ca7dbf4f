//! A port that a service listens on, and who may reach it.

use std::fmt;
use std::num::NonZeroU16;
use std::str::FromStr;

use ipnet::IpNet;
use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::ApplicationId;
use crate::text::{Invalid, text_form};

/// A port, which is written as a table or as its number alone.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(remote = "Self", deny_unknown_fields)]
pub struct Port {
    pub number: u16,
    /// Who may reach the port, besides the nodes of its own application.
    #[serde(default)]
    pub from: Vec<Visitors>,
}

#[derive(Clone, PartialEq, Eq)]
pub enum Visitors {
    Anyone,
    Application(ApplicationId),
    Network(IpNet),
}

impl From<u16> for Port {
    fn from(number: u16) -> Self {
        Self { number, from: Vec::new() }
    }
}

impl Serialize for Port {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.from.is_empty() { serializer.serialize_u16(self.number) } else { Self::serialize(self, serializer) }
    }
}

impl<'de> Deserialize<'de> for Port {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(PortVisitor)
    }
}

crate::text::schema!(Port, |generator| {"anyOf": [generator.subschema_for::<NonZeroU16>(), {
    "type": "object",
    "properties": {
        "number": {"description": "The port's number. Required.", "allOf": [generator.subschema_for::<NonZeroU16>()]},
        "from": {
            "description": "Who may reach the port: `anyone`, applications or networks. Default: only its own application.",
            "allOf": [generator.subschema_for::<Vec<Visitors>>()],
        },
    },
    "required": ["number"],
    "additionalProperties": false,
}]});

struct PortVisitor;

impl<'de> Visitor<'de> for PortVisitor {
    type Value = Port;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a port, such as 8080 or { number = 8080, from = [\"anyone\"] }")
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<Port, E> {
        let valid = u16::try_from(number).ok().and_then(NonZeroU16::new);
        let invalid = || E::custom(Invalid::new("port", &number.to_string(), "use a number from 1 to 65535"));
        valid.map(|number| number.get().into()).ok_or_else(invalid)
    }

    fn visit_u64<E: Error>(self, number: u64) -> Result<Port, E> {
        self.visit_i64(number.try_into().unwrap_or(i64::MAX))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Port, A::Error> {
        Port::deserialize(MapAccessDeserializer::new(map))
    }
}

impl FromStr for Visitors {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let network = text.parse::<IpNet>().or_else(|_| text.parse::<std::net::IpAddr>().map(IpNet::from));
        let remedy = "use anyone, an application such as shop.web.default, or a network such as 10.1.0.0/16";
        (text.eq_ignore_ascii_case("anyone").then_some(Self::Anyone))
            .or(network.ok().map(|network| Self::Network(network.trunc())))
            .or(text.parse().ok().map(Self::Application))
            .ok_or_else(|| Invalid::new("source of traffic", text, remedy))
    }
}

impl fmt::Display for Visitors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Anyone => f.pad("anyone"),
            Self::Application(id) => id.fmt(f),
            Self::Network(network) => network.fmt(f),
        }
    }
}

text_form!(Visitors, "source of traffic");
