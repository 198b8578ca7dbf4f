//! What goes wrong, and what owners and operators do meanwhile.

use std::slice::from_ref;
use std::time::Duration;

use rules::filter::Filter;
use rules::operations::{self, Overrides};
use rules::{lifecycle, primaries};
use tokio::task::spawn_local;
use tokio::time::{Instant, sleep, timeout};
use types::Span;

use super::machines::boot;
use super::operator::application;
use super::world::{HOSTS, Shared, Side, World, host_at};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Fault {
    /// The host reaches nothing, and nothing reaches it.
    Isolate,
    /// Some of the ways between the hosts and the server are cut, each in one direction.
    CutSome,
    /// The host's service falls behind, or keeps the others behind.
    Lag,
    /// Some of the replicas are slow to copy.
    Slow,
    /// The host and one other reach each other, and nothing else.
    Split,
    FreezeAgent,
    FreezeService,
    FreezeHost,
    KillAgent,
    Crash,
    CutPower,
    CutAllPower,
    FillDisk,
    StopServer,
    Restore,
    Switchover,
    Restart,
    Retire,
    Fail,
    Redeploy,
}

/// The faults, each with how often it is to be drawn.
const DECK: &[(Fault, usize)] = &[
    (Fault::Isolate, 3),
    (Fault::CutSome, 3),
    (Fault::Lag, 3),
    (Fault::Slow, 4),
    (Fault::Split, 2),
    (Fault::FreezeAgent, 3),
    (Fault::FreezeService, 1),
    (Fault::FreezeHost, 2),
    (Fault::KillAgent, 2),
    (Fault::Crash, 2),
    (Fault::CutPower, 3),
    (Fault::CutAllPower, 1),
    (Fault::FillDisk, 1),
    (Fault::StopServer, 1),
    (Fault::Restore, 1),
    (Fault::Switchover, 3),
    (Fault::Restart, 1),
    (Fault::Retire, 1),
    (Fault::Fail, 1),
    (Fault::Redeploy, 2),
];

impl World {
    fn primary_host(&self) -> Option<usize> {
        host_at(self.term()?.last_primary()?.address)
    }

    fn cut(&mut self, from: Side, to: Side, until: Instant) {
        self.cuts.entry((from, to)).and_modify(|end| *end = until.max(*end)).or_insert(until);
    }

    fn cut_both_ways(&mut self, one: Side, other: Side, until: Instant) {
        self.cut(one, other, until);
        self.cut(other, one, until);
    }

    fn stop_server(&mut self) {
        self.server.is_up = false;
        self.changes.notify_waiters();
    }

    fn start_server(&mut self) {
        if !self.server.is_up {
            self.server.next_clock_error = self.rng.range(0..=7_200_000) as i64 - 3_600_000;
            self.report.restarts += 1;
            match self.server.start(self.now()) {
                Ok(true) => self.changes.notify_waiters(),
                Ok(false) => self.violate("the journal gave back another zone than was committed"),
                Err(error) => self.violate(error),
            }
        }
    }

    /// Does what an owner or an operator asks for, which the zone is free to refuse.
    fn operate(&mut self, fault: Fault, host: usize) {
        let name = self.hosts.get(host).map(|machine| &machine.name);
        let Some(node) = self.nodes().into_iter().find(|node| node.parent.as_ref() == name) else { return };
        let node = &node.hostname;
        let to = self.rng.one_in(2).then_some(node);
        match fault {
            _ if !self.server.is_up => {}
            Fault::Switchover => drop(self.commit(|draft| primaries::request(draft, &application(), None, to, false))),
            Fault::Restart => {
                let filter = Filter { applications: Some([application()].into()), ..Filter::default() };
                self.apply(|draft| lifecycle::restart(draft, &filter));
            }
            Fault::Retire => drop(self.commit(|draft| operations::retire(draft, from_ref(node), true))),
            Fault::Fail if self.rng.one_in(2) => {
                drop(self.commit(|draft| operations::park(draft, from_ref(node), false, "")))
            }
            Fault::Fail => {
                drop(self.commit(|draft| operations::fail(draft, from_ref(node), &Overrides::default(), "")))
            }
            _ => self.redeploy(),
        }
    }

    fn redeploy(&mut self) {
        let before = self.wanted;
        match self.rng.range(1..=5) {
            1 => self.wanted.release += 1,
            2 => self.wanted.failover_after = Span::from_secs(self.rng.range(4..=20)),
            3 => self.wanted.synchronous = self.rng.range(u64::from(!self.history.may_lose)..=3) as u32,
            _ => self.wanted.nodes = self.rng.range(2..=5) as u32,
        }
        if self.deploy().is_err() {
            self.wanted = before;
        }
    }
}

async fn inject(shared: Shared, fault: Fault, host: usize, time: Duration) {
    let until = Instant::now() + time;
    let backup = begin(&mut shared.borrow_mut(), fault, host, until);
    sleep(time).await;
    let mut world = shared.borrow_mut();
    match fault {
        Fault::FreezeAgent | Fault::FreezeHost
            if world.hosts.get(host).is_some_and(|it| it.thaws_at <= Some(until)) =>
        {
            world.set_frozen(host, true, false);
        }
        Fault::FillDisk => world.hosts.get(host).into_iter().for_each(|machine| machine.disk.set_full(false)),
        Fault::StopServer => world.start_server(),
        Fault::KillAgent | Fault::CutPower | Fault::CutAllPower => {
            let is_frozen = world.hosts.get(host).is_some_and(|it| it.thaws_at > Some(until));
            drop(world);
            let hosts = if fault == Fault::CutAllPower { 0..HOSTS } else { host..host + usize::from(!is_frozen) };
            hosts.for_each(|host| boot(&shared, host));
        }
        Fault::Restore if let Some(backup) = backup => {
            world.note(format_args!("the zone is restored"));
            world.history.may_need_force = true;
            let now = world.now();
            world.server.restore(backup, now).unwrap_or_else(|error| world.violate(error));
            world.changes.notify_waiters();
            let pause = world.millis(1000..=30_000);
            drop(world);
            spawn_local(async move {
                sleep(pause).await;
                let mut world = shared.borrow_mut();
                world.server.is_up.then(|| world.apply(operations::resume));
            });
        }
        _ => {}
    }
}

/// Begins a fault, and gives a backup if the fault is to restore one.
fn begin(world: &mut World, fault: Fault, host: usize, until: Instant) -> Option<zone::Records> {
    world.note(format_args!("{fault:?} hits h{host} for {:?}", until - Instant::now()));
    world.report.faults += 1;
    let others = || (0..HOSTS).filter(move |&other| other != host);
    match fault {
        Fault::Isolate => {
            world.cut_both_ways(Side::Agent(host), Side::Server, until);
            others().for_each(|other| world.cut_both_ways(Side::Agent(host), Side::Agent(other), until));
            others().for_each(|other| world.cut_both_ways(Side::Service(host), Side::Service(other), until));
        }
        Fault::CutSome => {
            let kinds = [Side::Agent, Side::Service];
            let pairs = others().flat_map(|other| kinds.map(|side| (side(host), side(other))));
            for (near, far) in pairs.chain([(Side::Agent(host), Side::Server)]) {
                match world.rng.range(1..=6) {
                    1 => world.cut(near, far, until),
                    2 => world.cut(far, near, until),
                    3 => world.cut_both_ways(near, far, until),
                    _ => {}
                }
            }
        }
        Fault::Lag => others().for_each(|other| world.cut(Side::Service(other), Side::Service(host), until)),
        Fault::Slow => {
            let World { hosts, rng, .. } = world;
            hosts.iter_mut().filter(|_| rng.one_in(2)).for_each(|it| it.slow_until = it.slow_until.max(Some(until)));
        }
        Fault::Split => {
            let members = Vec::from_iter(others().filter(|&other| world.service_mut(other).is_some()));
            let partner = world.rng.pick(members)?;
            for near in [host, partner] {
                world.cut_both_ways(Side::Agent(near), Side::Server, until);
                for (far, side) in others()
                    .filter(|&far| far != partner)
                    .flat_map(|far| [Side::Agent, Side::Service].map(|side| (far, side)))
                {
                    world.cut_both_ways(side(near), side(far), until);
                }
            }
        }
        Fault::FreezeAgent => world.set_frozen(host, false, true),
        Fault::FreezeService | Fault::FreezeHost => {
            world.service_mut(host).into_iter().for_each(|it| it.frozen_until = until.max(it.frozen_until));
            if fault == Fault::FreezeHost {
                world.set_frozen(host, true, true);
                let machine = world.hosts.get_mut(host)?;
                machine.thaws_at = machine.thaws_at.max(Some(until));
            }
        }
        Fault::KillAgent => world.hosts.get_mut(host)?.agent = None,
        Fault::Crash => world.hosts.get_mut(host)?.service = None,
        Fault::CutPower => world.cut_power(host),
        Fault::CutAllPower => (0..HOSTS).for_each(|host| world.cut_power(host)),
        Fault::FillDisk => world.hosts.get(host)?.disk.set_full(true),
        Fault::StopServer => world.stop_server(),
        Fault::Restore => return Some(world.server.zone.records()),
        Fault::Switchover | Fault::Restart | Fault::Retire | Fault::Fail | Fault::Redeploy => {
            world.operate(fault, host)
        }
    }
    None
}

/// Injects one fault into a cluster in good order, and holds the zone to the longest pause in writes that it promises.
pub(super) async fn inject_one_alone(shared: &Shared) {
    let (fault, host, longest) = {
        let mut world = shared.borrow_mut();
        let primary = world.primary_host().unwrap_or_default();
        let has_spare_replica = world.wanted.nodes > world.wanted.synchronous + 1;
        let choices = [
            (Fault::StopServer, 1),
            (Fault::Switchover, 2),
            (Fault::Crash, 4),
            (Fault::CutPower, 10),
            (Fault::Isolate, 10),
        ];
        let (fault, longest) =
            world.rng.pick(choices.into_iter().take(if has_spare_replica { 5 } else { 3 })).unwrap_or(choices[0]);
        (fault, primary, Duration::from_secs(longest))
    };
    let time = Duration::from_secs(15);
    let injection = spawn_local(inject(shared.clone(), fault, host, time));
    if fault == Fault::StopServer {
        // The agents must go on by what they have stored.
        let pause = shared.borrow_mut().millis(0..=1000);
        (0..HOSTS).for_each(|host| drop(spawn_local(inject(shared.clone(), Fault::KillAgent, host, pause))));
    }
    while !injection.is_finished() {
        sleep(Duration::from_millis(200)).await;
        let mut world = shared.borrow_mut();
        // The clients leave out a write now and then.
        if world.elapsed().saturating_sub(world.history.acknowledged_at) > longest + Duration::from_secs(1) {
            world.violate(format_args!("writes have paused for over {longest:?} after nothing but {fault:?}"));
        }
    }
}

/// Returns, now and then, just after a primary has been chosen, since that is when a cluster can bear the least.
async fn await_new_primary(shared: &Shared) {
    let changes = shared.borrow().changes.clone();
    let led_since = || shared.borrow().term().filter(|term| term.primary().is_some()).map(|term| term.began);
    loop {
        let before = led_since();
        changes.notified().await;
        if led_since().is_some_and(|began| Some(began) != before) && shared.borrow_mut().rng.one_in(2) {
            let pause = shared.borrow_mut().millis(0..=500);
            return sleep(pause).await;
        }
    }
}

pub(super) async fn inject_many(shared: &Shared, time: Duration) {
    let began = Instant::now();
    let mut injections = Vec::new();
    shared.borrow_mut().has_faults = true;
    while began.elapsed() < time {
        let (fault, host, length, pause) = {
            let mut world = shared.borrow_mut();
            let members = Vec::from_iter((0..HOSTS).filter(|&host| world.service_mut(host).is_some()));
            let host = if world.rng.one_in(2) { world.primary_host() } else { world.rng.pick(members) };
            let longest = world.rng.pick([3000, 15_000, 15_000, 30_000, 90_000]).unwrap_or_default();
            let pause = world.rng.pick([1000, 12_000, 12_000, 25_000]).unwrap_or_default();
            let deck = DECK.iter().flat_map(|&(fault, count)| std::iter::repeat_n(fault, count));
            (world.rng.pick(deck), host, world.millis(0..=longest), world.millis(0..=pause))
        };
        injections
            .extend(fault.zip(host).map(|(fault, host)| spawn_local(inject(shared.clone(), fault, host, length))));
        let _ = timeout(pause, await_new_primary(shared)).await;
    }
    for injection in injections {
        let _ = injection.await;
    }
    shared.borrow_mut().has_faults = false;
    (0..HOSTS).for_each(|host| boot(shared, host));
    (0..HOSTS).for_each(|host| shared.borrow().set_frozen(host, true, false));
}
