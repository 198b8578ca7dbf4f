//! The shortest series of moves after which a spare host could take a node.

use std::cmp::Reverse;
use std::sync::Arc;

use zone::{Amounts, Node};

use super::{Fleet, Host, wanted};
use crate::deployment::Move;

const SPARES: usize = 2;
const MOST_FROM_ONE_HOST: usize = 5;
const MOST_MOVES: usize = 10;
const MOST_STEPS: usize = 10_000;

/// A node and the host that it goes to. In a plan, each move has room once the moves before it are over.
type PlannedMove<'f, 'a> = (&'a Arc<Node>, &'f Host<'a>);

struct RoomSearch<'f, 'a> {
    fleet: &'f Fleet<'a>,
    /// The spares, and the hosts that room is being made on. Nothing is moved to these hosts.
    closed: Vec<&'f Host<'a>>,
    steps: usize,
}

impl<'a> Fleet<'a> {
    /// Finds the moves that make room for a node. The list is empty if there will be room once the nodes that are
    /// leaving have left.
    pub(crate) fn make_room_for(&self, node: &Node) -> Option<Vec<Move>> {
        let is_large_enough = |host: &&Host| {
            host.node.resources.amounts.covers(&wanted(node).amounts)
                && node.parent.as_ref() != Some(&host.node.hostname)
        };
        let mut spares =
            Vec::from_iter(self.hosts.iter().filter(|host| is_open(self, node, host, &[])).filter(is_large_enough));
        spares.sort_by_key(|host| Reverse(Some(room(host, &[])).map(|it| (it.memory_gb, it.disk_gb, it.vcpu))));
        spares.truncate(SPARES);
        let mut search = RoomSearch { fleet: self, closed: spares.clone(), steps: 0 };
        let plan = (0..=MOST_MOVES)
            .find_map(|most| spares.iter().find_map(|it| search.make_room(it, wanted(node).amounts, &[], most)))?;
        let named = |(node, to): PlannedMove| Move { node: node.hostname.clone(), to: to.node.hostname.clone() };
        Some(plan.into_iter().map(named).collect())
    }
}

fn is_leaving(node: &Node) -> bool {
    node.is_retired() || node.state == types::State::Inactive
}

fn is_same(a: &Host, b: &Host) -> bool {
    std::ptr::addr_eq(a, b)
}

fn room(host: &Host, plan: &[PlannedMove]) -> Amounts {
    let gone =
        host.children.iter().filter(|&&child| is_leaving(child) || plan.iter().any(|(it, _)| Arc::ptr_eq(it, child)));
    let come = plan.iter().filter(|(_, to)| is_same(to, host));
    host.room + gone.map(|node| node.resources.amounts).sum() - come.map(|(node, _)| wanted(node).amounts).sum()
}

fn is_open(fleet: &Fleet, node: &Node, host: &Host, plan: &[PlannedMove]) -> bool {
    let come = plan.iter().filter(|(_, to)| is_same(to, host)).map(|(node, _)| node);
    host.node.is_active()
        && host.is_staying()
        && fleet.objection(node, host.node, host.children.iter().chain(come)) == [None; 2]
}

impl<'f, 'a> RoomSearch<'f, 'a> {
    /// Extends a plan, to at most `most` moves, so that a host has room.
    fn make_room(
        &mut self,
        host: &'f Host<'a>,
        wanted: Amounts,
        plan: &[PlannedMove<'f, 'a>],
        most: usize,
    ) -> Option<Vec<PlannedMove<'f, 'a>>> {
        let zone = self.fleet.zone;
        let is_movable = |child: &&Arc<Node>| {
            child.is_serving()
                && child.cluster().is_some_and(|it| crate::data::is_movable(zone, it))
                && !plan.iter().any(|(it, _)| Arc::ptr_eq(it, child))
        };
        let movable = Vec::from_iter(host.children.iter().copied().filter(is_movable));
        self.closed.push(host);
        let found = self.send_away(host, wanted, &movable, plan, most, MOST_FROM_ONE_HOST);
        self.closed.pop();
        found
    }

    /// Tries each of `movable` as the next node to leave. Only the nodes after it in the list may follow.
    fn send_away(
        &mut self,
        host: &'f Host<'a>,
        needed: Amounts,
        movable: &[&'a Arc<Node>],
        plan: &[PlannedMove<'f, 'a>],
        most: usize,
        most_from_here: usize,
    ) -> Option<Vec<PlannedMove<'f, 'a>>> {
        let room = room(host, plan);
        if room.covers(&needed) {
            return Some(plan.into());
        }
        let is_in_reach = (room + movable.iter().map(|node| node.resources.amounts).sum()).covers(&needed);
        let fewer = most_from_here.checked_sub(1).filter(|_| is_in_reach && plan.len() < most)?;
        movable.iter().enumerate().find_map(|(position, node)| {
            let plan = self.find_place(node, plan, most)?;
            self.send_away(host, needed, movable.get(position + 1..)?, &plan, most, fewer)
        })
    }

    /// Extends a plan by a node's move, after any other moves that must make room for it.
    fn find_place(
        &mut self,
        node: &'a Arc<Node>,
        plan: &[PlannedMove<'f, 'a>],
        most: usize,
    ) -> Option<Vec<PlannedMove<'f, 'a>>> {
        self.steps += 1;
        let fleet = self.fleet;
        let wanted = wanted(node).amounts;
        let is_target = |host: &&Host| {
            let is_spare = fleet.zone.spare_hosts().any(|spare| *spare == host.node.hostname);
            host.addresses > 0
                && !self.closed.iter().any(|it| is_same(it, host))
                && is_open(fleet, node, host, plan)
                && !is_spare
        };
        let mut targets = fleet.hosts.iter().take_while(|_| self.steps <= MOST_STEPS);
        let (mut plan, to) = match targets.clone().filter(|host| room(host, plan).covers(&wanted)).find(is_target) {
            Some(to) => (plan.into(), to),
            None if plan.len() + 2 > most => return None,
            None => {
                let targets = Vec::from_iter(targets.by_ref().filter(is_target));
                targets.into_iter().find_map(|to| Some((self.make_room(to, wanted, plan, most - 1)?, to)))?
            }
        };
        plan.push((node, to));
        Some(plan)
    }
}
