//! What a zone relies on in a provider. Every provider is held to all of it.
//!
//! To try a program of your own, which will buy and destroy a few machines:
//!
//! ```sh
//! CONTRACT_PROGRAM=/path/to/it CONTRACT_FLAVOR=small cargo test -p cloud --test contract -- --ignored
//! ```

#![allow(clippy::indexing_slicing, clippy::panic, clippy::unwrap_used)]

#[macro_use]
mod suite;

use std::time::Duration;

use cloud::{Exec, Local, LocalSetup, Simulated};

use self::suite::{Trial, the};

impl Trial {
    fn exec(program: &str, flavor: &str) -> Self {
        Self::new(flavor, |folder| {
            let program = program.into();
            let folder = folder.into();
            Box::new(Exec { program, arguments: Vec::new(), folder, timeout: Duration::from_mins(1) })
        })
    }
}

hold_to_contract!(simulated, Trial::new("small", |_| Box::new(Simulated::default())));
// The agents here are a program that does nothing. The tests of `dev` run real agents.
hold_to_contract!(
    local,
    Trial::new("small", |folder| {
        let folder = folder.into();
        let program = "true".into();
        let server = the("127.0.0.1:1");
        Box::new(Local::open(LocalSetup { folder, program, server, enrolment_token: String::new() }).unwrap())
    })
);
hold_to_contract!(
    example,
    Trial::exec(concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/cloud/provider.py"), "small")
);
hold_to_contract!(
    your_own,
    Trial::exec(&std::env::var("CONTRACT_PROGRAM").unwrap(), &std::env::var("CONTRACT_FLAVOR").unwrap()),
    #[ignore = "it needs CONTRACT_PROGRAM and CONTRACT_FLAVOR"]
);
