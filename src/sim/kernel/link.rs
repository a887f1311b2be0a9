//! The ways between hosts, which can be cut or slow in each direction (chapter 20).
//!
//! Nothing is lost on a link that is cut, as TCP sends it again.

use std::time::Duration;

use super::{Kernel, OUTAGES};
use crate::explore::directed;
use crate::sim::Fault;

impl Kernel {
    pub(super) fn can_pass(&self, from: usize, to: usize) -> bool {
        let link = self.links.get(&(from, to));
        let is_cut = link.is_some_and(|it| it.is_cut || directed::now() < it.cut_by_fault_until);
        !is_cut && !self.hosts[to].is_off
    }

    pub(super) fn can_talk(&self, one: usize, other: usize) -> bool {
        self.can_pass(one, other) && self.can_pass(other, one)
    }

    /// Stops what the current host sends to `other`, if `outward`, and what comes back, if `inward`.
    /// A fault's partition is `lasting` some time, and the scenario's until it is healed.
    pub fn partition(
        &mut self,
        other: usize,
        (outward, inward): (bool, bool),
        lasting: Option<Duration>,
    ) {
        let (host, name) = (self.host, &self.hosts[other].name);
        let time = lasting.map(|time| format!(" for {time:?}")).unwrap_or_default();
        let what = match (outward, inward) {
            (true, true) => "cut off from",
            (true, false) => "gets nothing through to",
            (false, _) => "hears nothing from",
        };
        self.log_fault(Fault::Partition, format!("{what} {name}{time}"));
        let ways = [outward.then_some((host, other)), inward.then_some((other, host))];
        for way in ways.into_iter().flatten() {
            let link = self.links.or_default(way);
            match lasting {
                Some(time) => link.cut_by_fault_until = directed::now() + time,
                None => link.is_cut = true,
            }
        }
        if let Some(time) = lasting {
            self.after(time, move |kernel| {
                kernel.host = host;
                kernel.announce_link(other);
            });
        }
    }

    /// May cut the current host off from `other`, in either direction or in both.
    pub(super) fn inject_partition(&mut self, other: usize) {
        let ways = [(true, true), (true, false), (false, true)];
        let variants = ways.map(|ways| OUTAGES.map(|time| (ways, time)));
        if other != self.host
            && self.can_talk(self.host, other)
            && let Some((ways, time)) = self.inject(Fault::Partition, variants.as_flattened())
        {
            self.partition(other, ways, Some(time));
        }
    }

    pub fn heal(&mut self, other: usize) {
        for way in [(self.host, other), (other, self.host)] {
            let link = self.links.or_default(way);
            (link.is_cut, link.cut_by_fault_until) = (false, Duration::ZERO);
        }
        self.announce_link(other);
    }

    fn announce_link(&mut self, other: usize) {
        if self.can_talk(self.host, other) {
            self.log(format!("can reach {} again", self.hosts[other].name));
        }
        self.deliver_all();
    }

    pub fn throttle(&mut self, other: usize, rate: usize) {
        let text = format!("{rate} bytes a second to and from {}", self.hosts[other].name);
        self.log_fault(Fault::SlowLine, text);
        for way in [(self.host, other), (other, self.host)] {
            self.links.or_default(way).rate = Some(rate);
        }
    }

    /// How many bytes a second `socket` may send to host `to`, if there is a limit.
    pub(super) fn rate(&self, socket: usize, to: usize) -> Option<usize> {
        let state = &self.sockets[socket];
        let slowed = (directed::now() < state.slowed.1).then_some(state.slowed.0);
        self.links.get(&(state.host, to)).and_then(|link| link.rate).into_iter().chain(slowed).min()
    }
}
