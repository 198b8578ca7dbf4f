//! Hosts on which the real agent runs, with a simulated disk, runtime, clock and network beneath it.

mod disk;
mod installation;
mod task;

pub(crate) use self::disk::{DiskEvent, DiskEvents, MemoryDisk};
pub(crate) use self::installation::{
    AGENT_FOLDER, Cloned, Direction, Installation, Process, Program, REPLICA_FILE, Release, Seat, Start,
};
pub(crate) use self::task::Task;
