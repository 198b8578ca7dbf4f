//! Application files with recipes and with files from disk, and what is said of their faults.

use serde_json::json;

use super::*;

const RECIPE: &str = r#"summary = "A store"
secrets = ["password"]
settings.cache_mb = { default = 64, range = [1, 1024], about = "The cache" }
settings.sync = { default = "always", choices = ["always", "never"], about = "When to sync" }
[cluster]
type = "content"
nodes = 3
run.command = ["serve", "--cache={{setting.cache_mb}}"]
run.health = { tcp = "client", interval = "5s" }
run.env = { SYNC = "{{ setting.sync }}", PASSWORD = "{{secret.password}}" }
run.files."serve.sh" = { from = "serve.sh", mode = "755" }
drill = { write = ["put"], read = ["list"] }
"#;

/// Expands a file whose cluster has these lines from line 3 on, beside the folder `store` with this recipe.
fn expanded(recipe: &str, lines: &str) -> Result<Value, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    std::fs::create_dir(path("store")).unwrap();
    std::fs::write(path("store/recipe.toml"), recipe).unwrap();
    std::fs::write(path("store/serve.sh"), "\u{feff}echo {{setting.sync}}\r\n").unwrap();
    std::fs::write(path("own.conf"), "port = {{port.client}}").unwrap();
    let source = Source::new(path("app").to_str().unwrap(), &format!("id = 'a.b.c'\n[clusters.db]\n{lines}"));
    let outcome = expand(source.toml("a file").unwrap(), &source);
    let shorten = |problem: Problem| problem.to_string().replace(&format!("{}/", folder.path().display()), "");
    outcome.map(|(document, _)| json!(document)).map_err(shorten)
}

#[test]
fn a_recipe_supplies_whatever_the_application_leaves_out() {
    let lines = "recipe = './store'\nnodes = 5\nsettings.cache_mb = 128\nrun.env.LEVEL = '{{setting.sync}}'\n\
                 run.health.command = ['ping']\nrun.files.'own.conf'.from = 'own.conf'";
    let document = expanded(RECIPE, lines).unwrap();
    let run = json!({
        "command": ["serve", "--cache=128"],
        "health": {"command": ["ping"], "interval": "5s"},
        "env": {"SYNC": "always", "LEVEL": "always", "PASSWORD": "{{secret.password}}"},
        "files": {"serve.sh": {"text": "echo always\n", "mode": "755"}, "own.conf": "port = {{port.client}}"},
    });
    assert_eq!(document["clusters"]["db"], json!({"type": "content", "nodes": 5, "run": run}));
    assert_eq!(document["generate_secrets"], json!(["password"]));
}

#[test]
fn a_mistake_in_the_application_is_shown_at_its_line() {
    for (line, expected) in [
        ("settings.cache = 1", "unknown setting 'cache'; did you mean 'cache_mb'?"),
        ("settings.cache_mb = 0", "takes a whole number from 1 to 1024, and not 0"),
        ("settings.cache_mb = '1'", "takes a whole number"),
        ("settings.sync = 'often'", "takes one of always, never"),
        ("nodse = 2", "unknown key 'nodse'; did you mean 'nodes'?"),
        ("keep_data = 'long'", "'long' is not a valid length of time"),
        ("run.files.a = { from = 'absent' }", "cannot read absent"),
        ("run.files.a = { from = 'own.conf', text = '' }", "either 'from' or 'text'"),
        ("run.files.a = { from = 'own.conf', mode = 755 }", "in quotes"),
        ("setting.sync = 'never'", "did you mean 'settings'?"),
        ("after = ['other']", "did you mean 'run.after'?"),
        ("nodes = [3, 6]", "runs at most 5 nodes"),
        ("nodes = 1", "runs at least 2 nodes"),
        ("drill.wirte = ['put']", "did you mean 'write'?"),
    ] {
        let problem =
            expanded(&format!("least_nodes = 2\nmost_nodes = 5\n{RECIPE}"), &format!("recipe = './store'\n{line}"))
                .unwrap_err();
        assert!(problem.starts_with("app, line 4: ") && problem.contains(expected), "{problem}");
    }
    assert!(
        expanded(RECIPE, "recipe = 'ectd'")
            .unwrap_err()
            .contains("line 3: unknown recipe 'ectd'; did you mean 'etcd'?")
    );
    assert!(expanded(RECIPE, "settings.a = 1").unwrap_err().contains("only a recipe has settings"));
}

#[test]
fn a_mistake_in_a_recipe_is_shown_in_its_own_file() {
    for (old, new, expected) in [
        ("nodes = 3", "node = 3", "recipe.toml, line 7: unknown key 'node'"),
        ("setting.cache_mb", "setting.cache", "recipe.toml, line 5: unknown setting 'cache'"),
        ("setting.cache_mb", "settings.cache_mb", "is not a placeholder; write setting.cache_mb"),
        ("from = \"serve.sh\"", "from = \"other.sh\"", "recipe.toml, line 11: cannot read"),
        ("summary", "summery", "recipe.toml, line 1: unknown key 'summery'"),
    ] {
        let problem = expanded(&RECIPE.replace(old, new), "recipe = './store'").unwrap_err();
        assert!(problem.contains(expected), "{problem}");
    }
}

#[test]
fn every_built_in_recipe_makes_a_cluster_by_itself_and_is_in_the_schema() {
    let schema = application_schema().unwrap();
    let recipes = Recipe::built_in().unwrap();
    assert_eq!(schema.pointer("/$defs/Cluster/allOf").unwrap().as_array().unwrap().len(), recipes.len());
    assert!(schema.pointer("/$defs/ConfigFile/anyOf/1/properties/from").is_some());
    for Recipe { name, .. } in recipes {
        let document = expanded("", &format!("recipe = '{name}'")).unwrap();
        assert!(document["clusters"]["db"]["run"]["command"].is_array(), "{name}");
    }
}
