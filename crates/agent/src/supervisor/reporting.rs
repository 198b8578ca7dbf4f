//! Reporting a node's condition, without the node's secrets.

use api::zone_v1::{AssignedNode, Condition};
use types::Run;

use super::Supervisor;
use crate::link::Link;
use crate::runtime::Runtime;

const LINES_SHOWN: usize = 10;
const LONGEST_LINE: usize = 300;

impl<R: Runtime, L: Link> Supervisor<'_, R, L> {
    /// Sets the node's condition. The status message of an unhealthy node has the service's last output.
    pub(super) async fn report(&self, node: &AssignedNode, mut condition: Condition) {
        let warnings = [condition.status_message.take(), self.own_fault.clone(), self.runtime.warning(&self.folder)];
        condition.status_message = warnings.into_iter().flatten().reduce(|all, next| format!("{all}. Also, {next}"));
        if let Some(fault) = &condition.fault {
            let output = self.without_secrets(node, &self.runtime.last_output(&self.folder).await);
            let lines = output.lines().skip(output.lines().count().saturating_sub(LINES_SHOWN));
            let shown: String = lines.map(|line| format!("\n{line:.LONGEST_LINE$}")).collect();
            let output = (!shown.is_empty()).then(|| format!("Its last output:{shown}"));
            let parts = [Some(fault.clone()), condition.status_message, output];
            condition.status_message = Some(Vec::from_iter(parts.into_iter().flatten()).join(". "));
        }
        for text in [&mut condition.fault, &mut condition.status_message].into_iter().flatten() {
            *text = self.without_secrets(node, text);
        }
        condition.lease = node.run.as_ref().and_then(Run::lease_with_stop);
        self.link.set_condition(&node.member.id, Some(condition));
    }

    /// Masks secrets line by line, since a text may have only some lines of a key. The secrets that the service was
    /// started with are masked too, since they may have been replaced.
    pub(super) fn without_secrets(&self, node: &AssignedNode, text: &str) -> String {
        let known = self.known.as_ref().and_then(|known| known.started.as_ref());
        let stored = if known.is_none() { self.folder.running().unwrap_or_default() } else { None };
        let running = known.map(|it| &it.secrets).or(stored.as_ref().map(|it| &it.secrets));
        let secrets = node.secrets.values().chain(running.into_iter().flat_map(|secrets| secrets.values()));
        let reloaded = self.folder.reloaded_secrets();
        let secrets = secrets.chain(&reloaded);
        let mut lines =
            Vec::from_iter(secrets.flat_map(|it| it.0.lines()).map(str::trim).filter(|line| line.len() > 3));
        lines.sort_by_key(|line| std::cmp::Reverse(line.len()));
        lines.into_iter().fold(text.into(), |text: String, line| text.replace(line, "[secret]"))
    }
}
