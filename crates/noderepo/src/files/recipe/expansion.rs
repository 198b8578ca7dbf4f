//! Turning an application file into the document that a server takes, which has no recipe and names no file on disk.

use std::collections::BTreeMap;

use api::zone_v1::Document;
use drill::Load;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use types::{ClusterId, Slug};

use super::settings::Values;
use super::{Folder, Recipe};
use crate::files::source::Source;
use crate::problem::Problem;

type Table = Map<String, Value>;

/// The keys of a cluster that only the command line knows.
const OWN_KEYS: [&str; 3] = ["recipe", "settings", "drill"];

/// Keys that are often written in a cluster's table, each with the key that is meant.
const SLIPS: [(&str, &str); 6] = [
    ("after", "run.after"),
    ("grants", "run.grants"),
    ("hooks", "run.hooks"),
    ("needs", "run.needs"),
    ("recipes", "recipe"),
    ("setting", "settings"),
];

pub(in crate::files) fn needs_expansion(tree: &Table) -> bool {
    let mut clusters = tree.get("clusters").and_then(Value::as_object).into_iter().flat_map(Map::values);
    clusters.any(|cluster| {
        let mut files = cluster.pointer("/run/files").and_then(Value::as_object).into_iter().flat_map(Map::values);
        let mut keys = OWN_KEYS.into_iter().chain(SLIPS.map(|(slip, _)| slip));
        keys.any(|key| cluster.get(key).is_some()) || files.any(|file| file.get("from").is_some())
    })
}

/// Returns the document, and the load with which each of its clusters is drilled.
pub(in crate::files) fn expand(
    mut tree: Table,
    source: &Source,
) -> Result<(Document, BTreeMap<ClusterId, Load>), Problem> {
    let mut loads = BTreeMap::new();
    let mut secrets = Vec::new();
    for (name, cluster) in tree.get_mut("clusters").and_then(Value::as_object_mut).into_iter().flatten() {
        let Some(cluster) = cluster.as_object_mut() else { continue };
        let place = Place { source, keys: vec!["clusters", name] };
        if let Some((slip, meant)) = SLIPS.into_iter().find(|(slip, _)| cluster.contains_key(*slip)) {
            return Err(place.below(slip).problem(format!("unknown key '{slip}'; did you mean '{meant}'?")));
        }
        read_files(cluster, &Folder::OnDisk(source.folder().into()), &place)?;
        secrets.extend(apply_recipe(cluster, &place)?);
        if let Some((load, id)) = cluster.remove("drill").zip(name.parse().ok()) {
            loads.insert(id, place.below("drill").read(load)?);
        }
    }
    let mut document: Document = Place { source, keys: Vec::new() }.read(tree.into())?;
    document.generate_secrets.extend(secrets);
    Ok((document, loads))
}

/// A table in a file, to which problems are tied.
struct Place<'a> {
    source: &'a Source,
    keys: Vec<&'a str>,
}

impl<'a> Place<'a> {
    fn below(&self, key: &'a str) -> Self {
        Self { source: self.source, keys: [&self.keys[..], &[key]].concat() }
    }

    fn problem(&self, message: impl ToString) -> Problem {
        let message = message.to_string();
        match self.source.span_of_key(&self.keys) {
            Some(span) => self.source.problem_at(span, message),
            None => self.source.problem(&format!("{}: {message}", self.keys.join("."))),
        }
    }

    fn read<T: DeserializeOwned>(&self, value: Value) -> Result<T, Problem> {
        serde_path_to_error::deserialize(value).map_err(|error| {
            let below = Vec::from_iter(error.path().iter().map(ToString::to_string));
            let keys = self.keys.iter().copied().chain(below.iter().map(String::as_str)).collect();
            Place { source: self.source, keys }.problem(api::in_plain_words(&error.inner().to_string()))
        })
    }
}

/// Puts the text of each file that is named by `from` in the place of that key.
fn read_files(cluster: &mut Table, folder: &Folder, place: &Place) -> Result<(), Problem> {
    let files = cluster.get_mut("run").and_then(|run| run.get_mut("files")?.as_object_mut());
    for (name, file) in files.into_iter().flatten() {
        let Some((path, file)) = file.as_object_mut().and_then(|file| Some((file.remove("from")?, file))) else {
            continue;
        };
        let place = place.below("run").below("files").below(name);
        if file.contains_key("text") {
            return Err(place.problem("a file has either 'from' or 'text'; leave one out"));
        }
        let path: String = place.below("from").read(path)?;
        file.insert("text".into(), folder.read(&path).map_err(|problem| place.problem(problem))?.text.into());
    }
    Ok(())
}

/// Gives a cluster each key of its recipe that it lacks, and returns the secrets that are to be generated.
fn apply_recipe(cluster: &mut Table, place: &Place) -> Result<Vec<Slug>, Problem> {
    let given = cluster.remove("settings");
    let Some(name) = cluster.remove("recipe") else {
        let unused = || place.below("settings").problem("only a recipe has settings; name one with the key 'recipe'");
        return if given.is_some() { Err(unused()) } else { Ok(Vec::new()) };
    };
    let name: String = place.below("recipe").read(name)?;
    let recipe =
        Recipe::find(&name, place.source.folder()).map_err(|problem| place.below("recipe").problem(problem))?;
    let given = given.map(|given| place.below("settings").read(given)).transpose()?.unwrap_or_default();
    let values = Values::new(&recipe.manifest.settings, given)
        .map_err(|(name, problem)| place.below("settings").below(&name).problem(problem))?;
    let mut supplied = recipe.cluster(&values)?;
    cluster.values_mut().try_for_each(|value| values.fill(value)).map_err(|problem| place.problem(problem))?;
    drop_other_probes(cluster, &mut supplied);
    supply(cluster, supplied);
    recipe.check_nodes(cluster, &place.below("nodes"))?;
    Ok(recipe.manifest.secrets.into_iter().collect())
}

impl Recipe {
    /// The keys that the recipe supplies. Its own mistakes are found here, so that they are shown in its file.
    fn cluster(&self, values: &Values) -> Result<Table, Problem> {
        let place = Place { source: &self.source, keys: vec!["cluster"] };
        let mut supplied = self.manifest.cluster.clone();
        read_files(&mut supplied, &self.folder, &place)?;
        supplied.values_mut().try_for_each(|value| values.fill(value)).map_err(|problem| place.problem(problem))?;
        let mut alone = supplied.clone();
        alone.remove("drill").map(|load| place.below("drill").read::<Load>(load)).transpose()?;
        place.read::<types::Flat<api::zone_v1::Cluster, types::DisruptionPolicy>>(alone.into()).map(|_| supplied)
    }

    pub(crate) fn check(&self) -> Result<(), Problem> {
        self.cluster(&Values::defaults(&self.manifest.settings)).map(drop)
    }

    fn check_nodes(&self, cluster: &Table, place: &Place) -> Result<(), Problem> {
        let Some(nodes) = cluster.get("nodes") else { return Ok(()) };
        let nodes: types::Range<u32> = place.read(nodes.clone())?;
        let refuse = |bound, count: u32| {
            let count = types::counted(count as usize, "node");
            Err(place.problem(format!("the recipe {} runs {bound} {count} in a cluster; change nodes", self.name)))
        };
        match (self.manifest.least_nodes, self.manifest.most_nodes) {
            (Some(least), _) if nodes.min() < least => refuse("at least", least),
            (_, Some(most)) if nodes.max() > most => refuse("at most", most),
            _ => Ok(()),
        }
    }
}

/// A health check has one probe, so an application's own replaces the recipe's.
fn drop_other_probes(own: &Table, supplied: &mut Table) {
    const PROBES: [&str; 3] = ["http", "tcp", "command"];
    let has_probe = PROBES.iter().any(|probe| own.get("run").and_then(|run| run.get("health")?.get(probe)).is_some());
    let health = supplied.get_mut("run").and_then(|run| run.get_mut("health")?.as_object_mut());
    health.filter(|_| has_probe).into_iter().for_each(|health| health.retain(|key, _| !PROBES.contains(&key.as_str())));
}

/// Tables are merged key by key. Any other value that the application has stands.
fn supply(own: &mut Table, supplied: Table) {
    for (key, value) in supplied {
        match (own.get_mut(&key), value) {
            (Some(Value::Object(own)), Value::Object(supplied)) => supply(own, supplied),
            (Some(_), _) => {}
            (None, value) => drop(own.insert(key, value)),
        }
    }
}
