//! Which image a node runs.

use types::{Image, NodeType, Version};
use zone::{Images, Node, Zone};

use crate::flags;

/// The image that the zone's settings give a node. A host counts as the nodes that it carries, so that it can fetch
/// their image ahead.
fn zones_own<'a>(images: &'a Images, node: &Node) -> Option<&'a Image> {
    let is_tenant = matches!(node.node_type, NodeType::Tenant | NodeType::Host);
    let for_gpus = images.tenant_gpu.as_ref().filter(|_| !node.resources.amounts.gpus.is_zero());
    for_gpus.or(images.tenant.as_ref()).filter(|_| is_tenant).or(images.default.as_ref())
}

/// The image that a node is to run, or `None` if the node has nothing to run.
pub fn wanted(zone: &Zone, node: &Node) -> Option<Image> {
    let cluster = node.cluster()?;
    let images = &zone.settings().images;
    let tagged = |image: &Image| image.tagged(&flags::image_tag(zone, node, cluster));
    let own = zones_own(images, node);
    let Some(named) = cluster.run.as_ref().and_then(|run| run.image.as_ref()) else { return own.map(tagged) };
    Some(match own.and_then(Image::registry).filter(|_| images.is_strict) {
        None => named.clone(),
        Some(trusted) if cluster.version == Version::default() => named.in_registry(trusted),
        Some(trusted) => tagged(&named.in_registry(trusted)),
    })
}

/// The image that a node says it runs. For a host, this is the image that goes with the host's version.
pub fn current(zone: &Zone, node: &Node) -> Option<Image> {
    match &node.status.version {
        Some(version) if node.is_host() => zones_own(&zone.settings().images, node).map(|image| image.tagged(version)),
        _ => node.status.image.clone(),
    }
}
