//! What a route takes and gives, as its handler's signature states it.
//!
//! `/openapi.json` is made from these contracts, and so is the list of query parameters that a route accepts.

use std::marker::PhantomData;

use schemars::{JsonSchema, Schema, SchemaGenerator};

#[derive(Default)]
pub(crate) struct Contract {
    pub(crate) is_read: bool,
    /// The variable segments of the path, in order. The route's path gives them their names.
    pub(crate) segments: Vec<Parameter>,
    pub(crate) query: Vec<Parameter>,
    pub(crate) headers: Vec<Parameter>,
    pub(crate) body: Option<Media>,
    pub(crate) answer: Option<Media>,
    /// Whether a denial has the form of the answer, and not that of an error.
    pub(crate) is_deniable: bool,
}

type MakeSchema = fn(&mut SchemaGenerator) -> Schema;

pub(crate) struct Parameter {
    pub(crate) name: &'static str,
    pub(crate) description: &'static str,
    pub(crate) schema: MakeSchema,
}

impl Parameter {
    pub(crate) fn of<T: JsonSchema>(name: &'static str, description: &'static str) -> Self {
        Self { name, description, schema: SchemaGenerator::subschema_for::<T> }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Media {
    pub(crate) media_type: &'static str,
    pub(crate) schema: MakeSchema,
}

impl Media {
    /// Content that has no schema.
    pub(crate) const fn opaque(media_type: &'static str) -> Option<Self> {
        Some(Self { media_type, schema: |_| Schema::default() })
    }
}

/// What a body or an answer holds. Every type with a schema travels as JSON.
pub(crate) trait Content {
    const MEDIA: Option<Media>;
    const IS_DENIABLE: bool = false;
}

impl<T: JsonSchema> Content for T {
    const MEDIA: Option<Media> =
        Some(Media { media_type: "application/json", schema: SchemaGenerator::subschema_for::<T> });
}

pub(crate) enum NoContent {}

impl Content for NoContent {
    const MEDIA: Option<Media> = None;
}

pub(crate) enum PlainText {}

impl Content for PlainText {
    const MEDIA: Option<Media> =
        Some(Media { media_type: "text/plain", schema: SchemaGenerator::subschema_for::<String> });
}

/// An answer that is a `T` whether the request is granted or denied.
pub(crate) struct Deniable<T>(PhantomData<T>);

impl<T: JsonSchema> Content for Deniable<T> {
    const MEDIA: Option<Media> = T::MEDIA;
    const IS_DENIABLE: bool = true;
}

/// An argument or a result of a handler, which adds its part to the contract.
pub(crate) trait Describe {
    fn describe(_: &mut Contract) {}
}

impl Describe for axum::http::HeaderMap {}
impl Describe for axum::http::Uri {}

impl<T: Describe, E> Describe for Result<T, E> {
    fn describe(contract: &mut Contract) {
        T::describe(contract);
    }
}

/// A handler whose arguments and result all describe themselves.
pub(crate) trait Signature<Arguments> {
    fn describe(contract: &mut Contract);
}

macro_rules! signatures {
    ($(($($argument:ident),*)),+) => {
        $(impl<F, R, $($argument: Describe),*> Signature<($($argument,)*)> for F
        where
            F: FnOnce($($argument),*) -> R,
            R: Future<Output: Describe>,
        {
            fn describe(contract: &mut Contract) {
                $($argument::describe(contract);)*
                R::Output::describe(contract);
            }
        })+
    };
}
signatures!((), (A), (A, B), (A, B, C), (A, B, C, D), (A, B, C, D, E), (A, B, C, D, E, G));
