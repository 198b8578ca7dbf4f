//! The keys of `[cloud]` that say how the provider is called, and what it sells.

use std::path::{Path, PathBuf};

use cloud::Exec;
use schemars::JsonSchema;
use serde::Deserialize;
use types::{ProviderKind, Span};

use super::overlay::Overlay;
use crate::problem::Problem;

#[derive(Default, Deserialize, JsonSchema)]
pub(super) struct ProviderKeys {
    /// A table of flavors. The path starts from the zone file's folder. Default: none.
    pub(super) catalog: Option<PathBuf>,
    /// The program of the provider `exec`, and its arguments. Required with `exec`.
    command: Option<Vec<String>>,
    /// The time that the program of `exec` has for one call. Default: 1m.
    timeout: Option<Span>,
}

pub(crate) enum Provider {
    None,
    Simulated,
    Local,
    Exec(Exec),
    Aws,
}

impl ProviderKeys {
    /// The provider that the file names. `folder` is the zone file's folder.
    pub(super) fn provider(&self, file: &Overlay, folder: &Path) -> Result<Provider, Problem> {
        match file.get(&["cloud", "provider"])? {
            ProviderKind::None if self.command.is_some() || self.timeout.is_some() => {
                Err(file.refuse("cloud", "command", "this goes with provider = \"exec\""))
            }
            ProviderKind::None => Ok(Provider::None),
            ProviderKind::Simulated => Ok(Provider::Simulated),
            ProviderKind::Local => Ok(Provider::Local),
            ProviderKind::Exec => self.exec(file, folder).map(Provider::Exec),
            ProviderKind::Aws => Ok(Provider::Aws),
        }
    }

    fn exec(&self, file: &Overlay, folder: &Path) -> Result<Exec, Problem> {
        let Some((program, arguments)) = self.command.as_deref().and_then(<[_]>::split_first) else {
            let remedy = "say what to run, as in command = [\"./provider\", \"--region\", \"north\"]";
            return Err(file.refuse("cloud", "provider", remedy));
        };
        let timeout = self.timeout.unwrap_or(Span::from_mins(1)).duration().filter(|timeout| !timeout.is_zero());
        let folder = std::path::absolute(folder.join(".")).unwrap_or_else(|_| folder.into());
        let remedy = "there is no such program; its path starts from this file's folder";
        file.require(!program.contains('/') || folder.join(program).is_file(), "cloud", "command", remedy)?;
        Ok(Exec {
            // As in a shell, a name without a slash is looked for in PATH.
            program: if program.contains('/') { folder.join(program) } else { program.into() },
            arguments: arguments.into(),
            folder,
            timeout: timeout
                .ok_or_else(|| file.refuse("cloud", "timeout", "a call must end some time; give at least 1s"))?,
        })
    }
}
