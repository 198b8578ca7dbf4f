//! No module of any crate is in a cycle with its siblings.
//!
//! A module depends on a sibling if it, or a module within it, names an item that is defined within that sibling.
//! Re-exports are followed to the definition. Test modules are left out.

#![allow(clippy::unwrap_used, clippy::indexing_slicing, reason = "this is a test")]

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use syn::visit::{self, Visit};
use syn::{Attribute, Item, ItemUse, UseTree};

/// The names from a crate's root down to a module or an item.
type Names = Vec<String>;

#[derive(Default)]
struct Module {
    imports: BTreeMap<String, Names>,
    globs: Vec<Names>,
    definitions: BTreeSet<String>,
    mentions: Vec<Names>,
}

#[derive(Default)]
struct Crate(BTreeMap<Names, Module>);

fn is_for_tests(attributes: &[Attribute]) -> bool {
    let is_test = |it: &Attribute| it.parse_args::<syn::Ident>().is_ok_and(|condition| condition == "test");
    attributes.iter().any(|it| it.path().is_ident("test") || (it.path().is_ident("cfg") && is_test(it)))
}

impl Module {
    fn import(&mut self, tree: &UseTree, prefix: &[String]) {
        let with = |name: &syn::Ident| -> Names {
            prefix.iter().cloned().chain((name != "self" || prefix.is_empty()).then(|| name.to_string())).collect()
        };
        let (path, alias): (Names, _) = match tree {
            UseTree::Path(path) => return self.import(&path.tree, &with(&path.ident)),
            UseTree::Group(group) => return group.items.iter().for_each(|tree| self.import(tree, prefix)),
            UseTree::Glob(_) => return self.globs.push(prefix.into()),
            UseTree::Name(name) => (with(&name.ident), None),
            UseTree::Rename(rename) => (with(&rename.ident), Some(rename.rename.to_string())),
        };
        self.imports.insert(alias.unwrap_or_else(|| path.last().unwrap().clone()), path.clone());
        self.mentions.push(path);
    }
}

impl Visit<'_> for Module {
    fn visit_item_use(&mut self, item: &ItemUse) {
        self.import(&item.tree, &[]);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.mentions.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        }
        visit::visit_path(self, path);
    }

    fn visit_visibility(&mut self, _: &syn::Visibility) {}
}

impl Crate {
    fn read_file(&mut self, name: Names, file: &Path, folder: &Path) {
        self.read(name, syn::parse_file(&std::fs::read_to_string(file).unwrap()).unwrap().items, folder);
    }

    fn read(&mut self, name: Names, items: Vec<Item>, folder: &Path) {
        let mut module = Module::default();
        for item in items {
            match item {
                Item::Mod(child) if is_for_tests(&child.attrs) => {}
                Item::Fn(function) if is_for_tests(&function.attrs) => {}
                Item::Mod(child) => {
                    let own = child.ident.to_string();
                    let (name, inner) = ([&name[..], std::slice::from_ref(&own)].concat(), folder.join(&own));
                    let files = [inner.join("mod.rs"), inner.with_extension("rs")];
                    match (child.content, files.iter().find(|file| file.exists())) {
                        (Some((_, items)), _) => self.read(name, items, &inner),
                        (None, file) => self.read_file(name, file.unwrap(), &inner),
                    }
                }
                item => {
                    module.definitions.extend(defined_name(&item));
                    module.visit_item(&item);
                }
            }
        }
        self.0.insert(name, module);
    }

    /// The module or item that a path in a module names, unless that is in another crate.
    fn resolve(&self, from: &[String], path: &[String], depth: u32) -> Option<Names> {
        let mut place = from.to_vec();
        for (position, name) in path.iter().enumerate() {
            let Some(module) = self.0.get(&place).filter(|_| depth < 20) else { break };
            let within = |place: &[String]| [place, std::slice::from_ref(name)].concat();
            let by_glob = || {
                let targets = module.globs.iter().filter_map(|glob| self.resolve(&place, glob, depth + 10));
                targets.into_iter().find(|it| self.0.get(it).is_some_and(|it| it.definitions.contains(name)))
            };
            place = match name.as_str() {
                "crate" => Vec::new(),
                "self" => place,
                "super" => place.split_last()?.1.to_vec(),
                _ if self.0.contains_key(&within(&place)) || module.definitions.contains(name) => within(&place),
                _ => match (module.imports.get(name), by_glob()) {
                    (Some(import), _) => self.resolve(&place, import, depth + 1)?,
                    (None, Some(target)) => within(&target),
                    (None, None) if position == 0 => return None,
                    (None, None) => within(&place),
                },
            };
        }
        Some(place)
    }

    /// The arrows between sibling modules, each with the items that it stands for.
    fn arrows(&self) -> BTreeMap<(Names, Names), BTreeSet<String>> {
        let mut arrows = BTreeMap::<_, BTreeSet<_>>::new();
        for (name, module) in &self.0 {
            for target in module.mentions.iter().filter_map(|path| self.resolve(name, path, 0)) {
                let shared = name.iter().zip(&target).take_while(|(a, b)| a == b).count();
                if shared < name.len() && shared < target.len() && self.0.contains_key(&target[..=shared]) {
                    let (user, used) = (name[shared..].join("::"), target[shared..].join("::"));
                    let ends = (name[..=shared].to_vec(), target[..=shared].to_vec());
                    arrows.entry(ends).or_default().insert(format!("{user} uses {used}"));
                }
            }
        }
        arrows
    }
}

fn defined_name(item: &Item) -> Option<String> {
    let name = match item {
        Item::Const(it) => &it.ident,
        Item::Enum(it) => &it.ident,
        Item::Fn(it) => &it.sig.ident,
        Item::Static(it) => &it.ident,
        Item::Struct(it) => &it.ident,
        Item::Trait(it) => &it.ident,
        Item::Type(it) => &it.ident,
        _ => return None,
    };
    Some(name.to_string())
}

/// A line for each arrow that is part of a cycle.
fn cycles(folder: &Path) -> Vec<String> {
    let (source, mut all) = (folder.join("src"), Crate::default());
    let root = ["lib.rs", "main.rs"].map(|name| source.join(name)).into_iter().find(|file| file.exists()).unwrap();
    all.read_file(Vec::new(), &root, &source);
    let arrows = all.arrows();
    let leads_back = |(from, to): &(Names, Names)| {
        let (mut reached, mut next) = (BTreeSet::new(), vec![to]);
        while let Some(module) = next.pop() {
            next.extend(arrows.keys().filter(|(a, b)| a == module && reached.insert(b)).map(|(_, b)| b));
        }
        reached.contains(from)
    };
    let show = |((from, to), uses): (&(Names, Names), &BTreeSet<String>)| {
        let name = folder.file_name().unwrap().display();
        format!("{name}: {} -> {}: {}", from.join("::"), to.join("::"), Vec::from_iter(uses.clone()).join(", "))
    };
    arrows.iter().filter(|(ends, _)| leads_back(ends)).map(show).collect()
}

#[test]
fn no_module_is_in_a_cycle_with_its_siblings() {
    let crates = PathBuf::from(std::env::var("CARGO_MANIFEST_DIR").unwrap()).join("..");
    let folders = BTreeSet::from_iter(std::fs::read_dir(crates).unwrap().map(|entry| entry.unwrap().path()));
    let found = Vec::from_iter(folders.iter().flat_map(|folder| cycles(folder)));
    assert!(found.is_empty(), "these arrows form cycles:\n{}", found.join("\n"));
}

#[test]
fn a_cycle_is_found_through_a_re_export() {
    let folder = tempfile::tempdir().unwrap();
    let source = "pub use b::B; mod a { pub struct A(crate::B); } mod b { use super::a::A; pub struct B; } mod c { use crate::B; }";
    std::fs::create_dir(folder.path().join("src")).unwrap();
    std::fs::write(folder.path().join("src/lib.rs"), source).unwrap();
    let found = Vec::from_iter(cycles(folder.path()).iter().map(|line| line.split_once(": ").unwrap().1.to_owned()));
    assert_eq!(found, ["a -> b: a uses b::B", "b -> a: b uses a::A"]);
}
