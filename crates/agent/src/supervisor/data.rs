//! Keeping the zone's record of a node's data folder true, and wiping the folder.

use std::io;
use std::rc::Rc;
use std::time::Duration;

use api::zone_v1::{AssignedNode, Condition, Dropping, LogArchive, NodeRequest};
use tokio::time::Instant;
use types::{Copies, Folder, FolderReport};

use super::{Supervisor, TickResult, settled_if};
use crate::archive;
use crate::calls::Freshness;
use crate::files::run_blocking;
use crate::health::{examine, unhealthy};
use crate::launch::Launch;
use crate::link::Link;
use crate::runtime::{NotReady, Runtime};
use crate::store::Subfolder;

/// The time for which a wipe waits for an archive that does not work. The logs are kept on the host in any case.
const ARCHIVE_TIMEOUT: Duration = Duration::from_mins(10);

impl<R: Runtime, L: Link> Supervisor<'_, R, L> {
    /// Tells the zone what has become of the folder, if that is news, and says whether the node's data is lost.
    pub(super) async fn check_folder(&self, node: &AssignedNode) -> io::Result<bool> {
        let Some(recorded) = node.data.map(|data| data.folder) else { return Ok(false) };
        let report = self.folder.inspect(node)?;
        let is_being_refilled = node.is_held || node.snapshot.as_ref().is_some_and(|order| order.is_restore);
        if recorded.after(report) != recorded && !is_being_refilled {
            let _ = self.link.ask(node, NodeRequest::HasFolder { folder: report }).await;
        }
        Ok(recorded.after(report).is_lost())
    }

    pub(super) fn lost(&self, node: &AssignedNode) -> Condition {
        let folder = self.folder.subfolder(Subfolder::Data);
        let hostname = &node.member.hostname;
        if let Some(mark) = self.folder.hand_over().filter(|_| self.folder.is_handed_over()) {
            let newer = if mark.target.is_empty() { "NODE" } else { &mark.target };
            let remedy = format!(
                "`noderepo data` lists the copy that took its place; take that back with `noderepo recover {newer}`. \
                 If it is gone, go on from this one with `noderepo recover {hostname}`"
            );
            let fault = "it was relocated after the backup that the zone is restored from";
            return Condition { status_message: Some(remedy), ..unhealthy(fault.into()) };
        }
        let remedy = format!("Put {} back, or fill it and run `noderepo recover {hostname}`", folder.display());
        let fault = "its data folder is gone, or is not the one that it ran on";
        Condition { status_message: Some(remedy), ..unhealthy(fault.into()) }
    }

    /// A service with the only copy may empty its folder while it is healthy. A service with peers would be refilled
    /// from them, or would empty them, so its empty folder always counts as lost.
    pub(super) async fn allow_for_emptying(&mut self, launch: &Rc<Launch>) -> io::Result<()> {
        let Some(data) = launch.node.data else { return self.folder.disown_data() };
        if data.copies <= Some(Copies::ONE)
            && self.folder.is_emptied()?
            && self.runtime.find(&self.folder).await?.is_some()
            && examine(&mut self.calls, launch, Freshness::Latest).await.fault.is_none()
        {
            self.folder.accept_emptiness()?;
        }
        Ok(())
    }

    /// Makes the data folder, and has the zone record its id. Nothing may write there until that has succeeded.
    pub(super) async fn register_folder(&self, node: &AssignedNode) -> io::Result<Result<(), NotReady>> {
        let Some(recorded) = node.data.map(|data| data.folder) else {
            return self.folder.make(&[Subfolder::Data]).map(Ok);
        };
        let id = match self.folder.inspect(node)? {
            report if recorded.after(report).is_lost() => return Ok(Err(NotReady::DataLost)),
            FolderReport::Present(id) if recorded == Folder::Present(id) => return Ok(Ok(())),
            FolderReport::Present(id) => id,
            FolderReport::Absent | FolderReport::Missing => {
                self.folder.make(&[Subfolder::Data])?;
                self.folder.claim_data(node)?
            }
        };
        Ok(self
            .link
            .ask(node, NodeRequest::HasFolder { folder: FolderReport::Present(id) })
            .await
            .map_err(NotReady::Zone))
    }

    /// Wipes the node. Data that the order does not name is set aside, and is then reported as a stray.
    pub(super) async fn wipe(&mut self, node: &AssignedNode) -> io::Result<TickResult> {
        if let Some(archive) = node.archive.clone().filter(|_| !self.has_uploaded_logs) {
            self.upload_logs(node, archive).await?;
            self.has_uploaded_logs = true;
            // The zone may have withdrawn its order during the upload.
            return Ok(TickResult::Busy);
        }
        let folder = self.folder.clone();
        let hostname = node.member.hostname.clone();
        if folder.has_other_data_than(node.data.map(|data| data.folder))? {
            folder.set_aside(node)?;
            tracing::warn!(node = %hostname, "its folder is not the one that was to be wiped, and is kept");
        } else {
            run_blocking(&*self.folder.disk, move || folder.wipe(hostname.as_str())).await??;
            tracing::info!(node = %node.member.hostname, "wiped");
        }
        self.archive_failing_since = None;
        self.link.set_condition(&node.member.id, None);
        Ok(settled_if(self.link.ask(node, NodeRequest::Wiped).await.is_ok()))
    }

    async fn upload_logs(&mut self, node: &AssignedNode, archive: LogArchive) -> io::Result<()> {
        let folder = self.folder.clone();
        run_blocking(&*self.folder.disk, move || archive::upload(&folder, &archive)).await?.or_else(|error| {
            if self.archive_failing_since.get_or_insert_with(Instant::now).elapsed() < ARCHIVE_TIMEOUT {
                return Err(io::Error::other(format!("its logs are to be uploaded first, but {error}")));
            }
            tracing::warn!(node = %node.member.hostname, %error, "its logs are kept only on this host");
            Ok(())
        })
    }

    /// Drops the node's data. The whole cluster stops, so the gate is not asked. No node starts until all have dropped
    /// their data, or the others would refill it.
    pub(super) async fn drop_data(&mut self, node: &AssignedNode, stage: Dropping) -> io::Result<()> {
        let status_message = Some("it waits for the rest of its cluster to drop their data".into());
        let condition = Condition { status_message, safe_to_stop: true, ..Condition::default() };
        self.link.set_condition(&node.member.id, Some(condition));
        self.stop(node).await?;
        if stage == Dropping::Asked {
            let folder = self.folder.clone();
            run_blocking(&*self.folder.disk, move || folder.drop_data()).await??;
            self.claim_new_data(node)?;
            let _ = self.link.ask(node, NodeRequest::Dropping { stage }).await;
        }
        Ok(())
    }

    /// After the zone has had the data dropped or restored, whatever is there is the node's.
    pub(super) fn claim_new_data(&self, node: &AssignedNode) -> io::Result<()> {
        self.folder.make(&[Subfolder::Data])?;
        node.data.map_or(Ok(()), |_| self.folder.claim_data(node).map(drop))
    }
}
