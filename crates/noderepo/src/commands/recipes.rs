//! `recipes`.

use std::path::Path;

use serde_json::{Value, json};

use crate::files::Recipe;
use crate::output::{Output, table};
use crate::problem::Problem;

pub(super) fn run(name: Option<&str>, copy_to: Option<&Path>, output: &Output) -> Result<(), Problem> {
    let Some(name) = name else { return list(output) };
    let recipe = Recipe::find(name, Path::new(""))?;
    recipe.check()?;
    match copy_to {
        Some(folder) => copy(&recipe, folder, output),
        None => show(&recipe, output),
    }
}

fn list(output: &Output) -> Result<(), Problem> {
    let recipes = Recipe::built_in()?;
    let entries = Value::from_iter(recipes.iter().map(|it| json!({"name": it.name, "summary": it.manifest.summary})));
    output.show(&json!({"recipes": entries}), |_| {
        let rows = recipes.iter().map(|recipe| [recipe.name.clone(), recipe.manifest.summary.clone()]);
        table(["RECIPE", "RUNS"], rows) + "\n`noderepo recipes NAME` shows a recipe's settings and files."
    });
    Ok(())
}

fn show(recipe: &Recipe, output: &Output) -> Result<(), Problem> {
    let Recipe { name, manifest, .. } = recipe;
    let files = recipe.files()?;
    let whole = json!({
        "name": name, "summary": manifest.summary, "settings": manifest.settings, "secrets": manifest.secrets, "files": files,
    });
    output.show(&whole, |_| {
        let settings = manifest.settings.iter().map(|(name, setting)| {
            format!("  {name} = {}\n    {}. It takes {}.\n", json!(setting.default), setting.about, setting.takes())
        });
        let files = files.iter().map(|(name, text)| format!("\n==> {name} <==\n{text}"));
        format!(
            "{name}: {}.\n\nSettings, with their defaults:\n{}",
            manifest.summary,
            String::from_iter(settings.chain(files))
        )
    });
    Ok(())
}

/// The folder must be new, so that nobody's own changes are overwritten.
fn copy(recipe: &Recipe, folder: &Path, output: &Output) -> Result<(), Problem> {
    let files = recipe.files()?;
    if let Some(name) = files.keys().find(|name| name.contains('/')) {
        return Err(Problem::new(format!("the recipe takes {name} from another folder; copy its files yourself")));
    }
    let written = std::fs::create_dir(folder)
        .and_then(|()| files.iter().try_for_each(|(name, text)| std::fs::write(folder.join(name), text)));
    written.map_err(|error| Problem::new(format!("cannot make {}: {error}; name a new folder", folder.display())))?;
    output.show(&json!({"folder": folder.to_str()}), |_| {
        format!(
            "The recipe is in {}. To use it, give that path as a cluster's `recipe`.",
            Path::new(".").join(folder).display()
        )
    });
    Ok(())
}
