//! What a drill has found.

use std::fmt;

use serde::Serialize;
use types::{ApplicationId, Hostname};

use crate::plan::Fault;

#[derive(Serialize)]
pub struct Report {
    pub application: ApplicationId,
    pub seed: u64,
    pub rounds: Vec<Round>,
    /// Why the drill could not go on after its last fault.
    pub failure: Option<String>,
    /// What was not tried, and why.
    pub notes: Vec<String>,
    pub writes_per_second: Vec<u32>,
}

/// One fault, until the application has recovered from it.
#[derive(Serialize)]
pub struct Round {
    pub fault: Fault,
    /// The node, host or cluster that was hit.
    pub victim: String,
    pub began_s: f64,
    pub seconds: f64,
    /// The writes since the round before this one.
    pub acknowledged: usize,
    /// The acknowledged writes, of any round, that were first missed after this one.
    pub lost: usize,
    /// The nodes that lack some of those writes.
    pub missing_on: Vec<Hostname>,
    /// The longest time in which a cluster acknowledged no write.
    pub longest_outage_s: f64,
}

impl Report {
    pub fn has_passed(&self) -> bool {
        self.lost() == 0 && self.failure.is_none()
    }

    pub fn lost(&self) -> usize {
        self.rounds.iter().map(|round| round.lost).sum()
    }

    pub fn acknowledged(&self) -> usize {
        self.rounds.iter().map(|round| round.acknowledged).sum()
    }

    pub fn longest_outage_s(&self) -> f64 {
        self.rounds.iter().map(|round| round.longest_outage_s).fold(0.0, f64::max)
    }
}

impl fmt::Display for Round {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let victim = &self.victim;
        match self.fault {
            Fault::Crash => write!(f, "{victim} crashes"),
            Fault::Freeze => write!(f, "{victim} freezes"),
            Fault::CutOff => write!(f, "{victim} is cut off"),
            Fault::PowerCycle => write!(f, "{victim} loses its power"),
            Fault::PowerCut => write!(f, "all hosts lose their power"),
            Fault::Blank => write!(f, "{victim} comes back blank"),
            Fault::Lose => write!(f, "{victim} is lost"),
            Fault::Isolate => write!(f, "{victim} is replaced and returns"),
            Fault::Move => write!(f, "{victim} is retired"),
            Fault::Resize => write!(f, "{victim} is resized"),
            Fault::Scale => write!(f, "{victim} grows and shrinks"),
            Fault::Restart => write!(f, "all nodes are restarted"),
        }
    }
}
