//! Recipes: folders of plain files that supply the rest of a cluster. The built-in ones are in `recipes/`.

mod expansion;
mod schema;
mod settings;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};
use serde::Deserialize;
use serde_json::{Map, Value};
use types::Slug;

pub(super) use self::expansion::{expand, needs_expansion};
pub(crate) use self::schema::application_schema;
use self::settings::Setting;
use super::source::Source;
use crate::problem::Problem;

static BUILT_IN: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../recipes");

const MANIFEST: &str = "recipe.toml";

pub(crate) struct Recipe {
    pub(crate) name: String,
    pub(crate) manifest: Manifest,
    folder: Folder,
    source: Source,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Manifest {
    pub(crate) summary: String,
    /// The secrets that are generated unless they are set.
    #[serde(default)]
    pub(crate) secrets: BTreeSet<Slug>,
    #[serde(default)]
    pub(crate) settings: BTreeMap<String, Setting>,
    /// The sizes of cluster that the recipe can run.
    least_nodes: Option<u32>,
    most_nodes: Option<u32>,
    cluster: Map<String, Value>,
}

/// The folder in which the paths in a recipe or an application file begin.
enum Folder {
    BuiltIn(&'static Dir<'static>),
    OnDisk(PathBuf),
}

impl Folder {
    fn read(&self, name: &str) -> Result<Source, Problem> {
        match self {
            Self::OnDisk(folder) => Source::read(&folder.join(name)),
            Self::BuiltIn(folder) => {
                let path = folder.path().join(name);
                let text = BUILT_IN.get_file(&path).and_then(|file| file.contents_utf8());
                let path = path.display().to_string();
                Ok(Source::new(&path, text.ok_or_else(|| Problem::new(format!("there is no {path}")))?))
            }
        }
    }
}

impl Recipe {
    pub(crate) fn built_in() -> Result<Vec<Self>, Problem> {
        built_in_names().into_iter().map(|name| Self::find(name, Path::new(""))).collect()
    }

    /// A name with a slash is the path of a folder, which begins at `base`. Any other names a built-in recipe.
    pub(crate) fn find(name: &str, base: &Path) -> Result<Self, Problem> {
        let folder = match BUILT_IN.dirs().find(|it| it.path().as_os_str().eq_ignore_ascii_case(name)) {
            Some(built_in) => Folder::BuiltIn(built_in),
            None if name.contains('/') || name == "." => Folder::OnDisk(base.join(name)),
            None => {
                let unknown = api::unknown_word("recipe", name, &built_in_names());
                return Err(Problem::new(format!("{unknown} (a folder of your own is named as in \"./my-recipe\")")));
            }
        };
        let source = folder.read(MANIFEST)?;
        Ok(Self { name: name.into(), manifest: source.toml("a recipe")?, folder, source })
    }

    /// The recipe's files, by name: its manifest, and those that the manifest names.
    pub(crate) fn files(&self) -> Result<BTreeMap<&str, String>, Problem> {
        let files = self.manifest.cluster.get("run").and_then(|run| run.get("files")?.as_object());
        let names = files.into_iter().flat_map(Map::values).filter_map(|file| file.get("from")?.as_str());
        names.chain([MANIFEST]).map(|name| Ok((name, self.folder.read(name)?.text))).collect()
    }
}

fn built_in_names() -> Vec<&'static str> {
    Vec::from_iter(BTreeSet::from_iter(BUILT_IN.dirs().filter_map(|folder| folder.path().to_str())))
}
