//! Running the `init` hook of a new cluster.

use std::io;
use std::rc::Rc;

use api::zone_v1::{Condition, Init, NodeRequest};

use super::Supervisor;
use crate::calls::Freshness;
use crate::command::CommandError;
use crate::launch::Launch;
use crate::link::Link;
use crate::runtime::Runtime;

impl<R: Runtime, L: Link> Supervisor<'_, R, L> {
    /// No node counts as caught up until the zone knows that the hook has succeeded.
    pub(super) async fn initialise(&mut self, launch: &Rc<Launch>, condition: &mut Condition) -> io::Result<()> {
        let node = &launch.node;
        let Some(part) = node.init else { return Ok(()) };
        let mut message = "its cluster's init hook runs on the first node, once all nodes are up".into();
        let has_data = self.folder.has_served() && node.dropping.is_none();
        // A hook that has begun is seen through, whatever becomes of the other nodes meanwhile.
        let is_due = std::mem::take(&mut self.is_initialising) || (part == Init::Run && condition.fault.is_none());
        if is_due && !has_data && !self.folder.has_initialised() {
            match self.calls.ask(launch, &launch.run.hooks.init, Freshness::New).await {
                Ok(_) => self.folder.set_initialised(true)?,
                Err(error) if matches!(*error, CommandError::Unfinished) => {
                    self.is_initialising = true;
                    message = "its init hook is running".into();
                }
                Err(error) => message = format!("its init hook fails: {error}"),
            }
        }
        if has_data || self.folder.has_initialised() {
            let _ = self.link.ask(node, NodeRequest::Initialised).await;
        }
        condition.caught_up = false;
        condition.status_message = Some(message);
        Ok(())
    }
}
