//! Reading the keys of a TOML file over their defaults.
//!
//! The file is checked against its schema first, which refuses every unknown key. After that, several structs can each
//! take their own keys from one table, and ignore the others.

use schemars::Schema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use toml::Spanned;
use toml::de::{DeTable, DeValue, ValueDeserializer};

use crate::files::Source;
use crate::problem::Problem;

pub(super) struct Overlay<'a> {
    pub(super) source: &'a Source,
    root: Spanned<DeValue<'a>>,
}

impl<'a> Overlay<'a> {
    /// Parses a file, and refuses the keys that `schema` lacks. `schema` must have its subschemas inline.
    pub(super) fn new(source: &'a Source, what: &str, schema: &Schema) -> Result<Self, Problem> {
        let file = Self { source, root: as_value(source.toml_table(what)?) };
        file.check_keys(&file.root, schema.as_value())?;
        Ok(file)
    }

    fn check_keys(&self, value: &Spanned<DeValue>, schema: &Value) -> Result<(), Problem> {
        let known = schema.get("properties").and_then(Value::as_object);
        let Some(table) = value.get_ref().as_table() else {
            let message = format!("expected a table of keys and values, but found {}", value.get_ref().type_str());
            return if known.is_some() { Err(self.source.problem_at(value.span(), message)) } else { Ok(()) };
        };
        for (key, value) in table {
            let name: &str = key.get_ref();
            let inner = match known {
                Some(known) => Some(known.get(name).ok_or_else(|| {
                    let known = Vec::from_iter(known.keys().map(String::as_str));
                    self.source.problem_at(key.span(), api::unknown_word("key", name, &known))
                })?),
                None => schema.get("additionalProperties"),
            };
            inner.map_or(Ok(()), |inner| self.check_keys(value, inner))?;
        }
        Ok(())
    }

    fn find(&self, path: &[&str]) -> Option<&Spanned<DeValue<'a>>> {
        path.iter().try_fold(&self.root, |value, &key| value.get_ref().as_table()?.get(key))
    }

    pub(super) fn has(&self, table: &str, key: &str) -> bool {
        self.find(&[table, key]).is_some()
    }

    /// The table or key at `path`, or its type's default if the file leaves it out.
    pub(super) fn get<T: DeserializeOwned + Default>(&self, path: &[&str]) -> Result<T, Problem> {
        self.find(path).map_or(Ok(T::default()), |value| self.deserialize(value.clone()))
    }

    /// `defaults`, with each key replaced that the file has in `table`.
    pub(super) fn over<T: Serialize + DeserializeOwned>(&self, table: &str, defaults: &T) -> Result<T, Problem> {
        let text = toml::to_string(defaults).map_err(Problem::new)?;
        let mut merged = as_value(DeTable::parse(&text).map_err(Problem::new)?);
        self.find(&[table]).into_iter().for_each(|stated| merge(&mut merged, stated.clone()));
        self.deserialize(merged)
    }

    /// Each of the file's values keeps its place in the text, and defaults are valid, so an error has the right line.
    fn deserialize<T: DeserializeOwned>(&self, value: Spanned<DeValue>) -> Result<T, Problem> {
        T::deserialize(ValueDeserializer::from(value)).map_err(|error| self.source.toml_problem(&error))
    }

    /// Refuses the file, at the line of `key` in `table`.
    pub(super) fn refuse(&self, table: &str, key: &str, remedy: &str) -> Problem {
        self.source.problem_at(self.source.span_of_key(&[table, key]).unwrap_or_default(), remedy)
    }

    /// Refuses the file at the line of `key` in `table`, unless `is_valid`.
    pub(super) fn require(&self, is_valid: bool, table: &str, key: &str, remedy: &str) -> Result<(), Problem> {
        if is_valid { Ok(()) } else { Err(self.refuse(table, key, remedy)) }
    }
}

fn as_value(table: Spanned<DeTable>) -> Spanned<DeValue> {
    Spanned::new(table.span(), DeValue::Table(table.into_inner()))
}

fn merge<'a>(base: &mut Spanned<DeValue<'a>>, stated: Spanned<DeValue<'a>>) {
    let span = stated.span();
    match (base.get_mut(), stated.into_inner()) {
        (DeValue::Table(base), DeValue::Table(stated)) => {
            for (key, value) in stated {
                match base.get_mut(&key) {
                    Some(default) => merge(default, value),
                    None => drop(base.insert(key, value)),
                }
            }
        }
        (_, stated) => *base = Spanned::new(span, stated),
    }
}
