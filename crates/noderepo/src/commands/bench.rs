//! `bench`.

use bench::Setup;
use serde_json::{Map, json};

use super::process::stop_signal;
use crate::arguments::Bench;
use crate::output::Output;
use crate::problem::Problem;

pub(super) async fn run(Bench { hosts, window, silence, folder }: Bench, output: &Output) -> Result<(), Problem> {
    let program = super::process::own_program()?;
    let length = |flag, span: types::Span| {
        let remedy = || Problem::new(format!("--{flag} must be a time, such as 30s"));
        span.duration().filter(|it| !it.is_zero()).ok_or_else(remedy)
    };
    let window = length("window", window)?;
    let silence = length("silence", silence)?;
    let setup = Setup { program, folder: folder.unwrap_or_else(std::env::temp_dir), hosts, window, silence };
    if cfg!(debug_assertions) {
        output.note("this is a debug build, which is many times slower than a release");
    }
    let mut figures = Map::new();
    let mut note = |name: &str, figure: bench::Figure| match output.json {
        true => drop(figures.insert(name.into(), json!(figure))),
        false => drop(output.show(&(), |()| format!("{name:43} {figure}"))),
    };
    tokio::select! {
        outcome = bench::run(&setup, &mut note) => outcome.map_err(Problem::new)?,
        () = stop_signal(true)? => return Err(Problem::new("the benchmark was stopped")),
    }
    if output.json {
        output.show(&figures, |_| String::new());
    }
    Ok(())
}
