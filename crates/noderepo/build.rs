//! The built-in recipes are compiled in, and Cargo cannot see that by itself.

fn main() {
    println!("cargo::rerun-if-changed=../../recipes");
}
