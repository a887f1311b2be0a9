//! Decides what a power cut leaves of all that was not synced (chapter 20).
//!
//! A kernel writes its cache back whenever it likes, so blocks and cuts reach the disk in any order.
//! Changes to names go through a journal, and keep theirs.

use std::ops::Range;

use super::Kernel;
use super::disk::{Inode, Node};
use crate::sim::Fault;

/// A disk's sector: the least that it writes on its own.
const BLOCK: usize = 512;

/// The blocks of a longer write are kept or lost in this many groups.
const MOST_GROUPS: usize = 4;

impl Kernel {
    pub(super) fn lose_power(&mut self) {
        let changes = self.hosts[self.host].disk.unsynced.len();
        let kept = self.choose(Fault::TornWrite, changes + 1);
        if kept > 0 {
            let text = format!("the first {kept} of {changes} unsynced changes to names survive");
            self.log_fault(Fault::TornWrite, text);
        } else if changes > 0 {
            let names = self.hosts[self.host].disk.unsynced.iter().filter_map(|it| it.last());
            let names: Vec<&str> = names.map(|(name, _)| name.as_str()).collect();
            self.log(format!("loses the unsynced changes to the names {}", names.join(", ")));
        }
        (0..self.hosts[self.host].disk.inodes.len()).for_each(|inode| self.tear(inode));
        self.hosts[self.host].disk.lose_power(kept);
    }

    fn tear(&mut self, inode: usize) {
        let disk = &mut self.hosts[self.host].disk;
        let name = disk.names.iter().find(|(_, node)| **node == Node::File(inode));
        // It gets its old name back if the change is lost.
        let name = name.map_or("a file that has lost its name".into(), |(name, _)| name.clone());
        let (synced, dirty) = (disk.inodes[inode].durable.clone(), disk.inodes[inode].dirty());
        let mut distinct: Vec<(Vec<u8>, String)> = Vec::new();
        for (contents, what) in outcomes(&mut disk.inodes[inode]) {
            if contents != synced && distinct.iter().all(|(seen, _)| *seen != contents) {
                distinct.push((contents, what));
            }
        }
        let chosen = self.choose(Fault::TornWrite, distinct.len() + 1).checked_sub(1);
        let durable = match chosen.map(|chosen| distinct.swap_remove(chosen)) {
            Some((contents, what)) => {
                self.log_fault(Fault::TornWrite, format!("{name} keeps {what}"));
                contents
            }
            None if dirty > 0 => {
                self.log(format!("loses {dirty} unsynced bytes of {name}"));
                synced
            }
            None => synced,
        };
        self.hosts[self.host].disk.inodes[inode].durable = durable;
    }
}

/// What else than its synced contents a file may hold after a power cut, and how to say so.
fn outcomes(inode: &mut Inode) -> Vec<(Vec<u8>, String)> {
    let (dirty, uncut) = (inode.dirty(), inode.durable.clone());
    inode.write_back(0);
    let (cut, cached) = (&inode.durable, &inode.cached);
    let (start, end) = (cached.len() - dirty, cached.len());
    let with = |old: &[u8], length: usize, parts: &[Range<usize>]| {
        let mut contents = old.to_vec();
        contents.resize(old.len().max(length), 0);
        parts.iter().for_each(|part| contents[part.clone()].copy_from_slice(&cached[part.clone()]));
        contents
    };
    let first =
        |old, count| with(old, start + count, std::slice::from_ref(&(start..start + count)));

    let mut outcomes = Vec::new();
    for count in [dirty, dirty.saturating_sub(1), dirty / 2, dirty.min(1)] {
        if count > 0 {
            outcomes.push((first(cut, count), format!("{count} of its {dirty} unsynced bytes")));
        }
    }
    if cut.len() < uncut.len() {
        outcomes.push((cut.clone(), format!("its unsynced cut to {} bytes", cut.len())));
        outcomes.push((first(&uncut, dirty), "its unsynced bytes, but not its cut".into()));
    }
    if dirty > 0 {
        outcomes.push((with(cut, end, &[]), "its new length, with zeros for the new bytes".into()));
    }

    let blocks = (start / BLOCK..end.div_ceil(BLOCK))
        .map(|it| (it * BLOCK).max(start)..((it + 1) * BLOCK).min(end));
    let changed: Vec<_> =
        blocks.filter(|it| cut.get(it.clone()) != cached.get(it.clone())).collect();
    let groups: Vec<_> = changed.chunks(changed.len().div_ceil(MOST_GROUPS).max(1)).collect();
    for set in 1..(1 << groups.len()) - 1 {
        let kept = groups.iter().enumerate().filter(|(group, _)| set >> group & 1 == 1);
        let kept: Vec<&[Range<usize>]> = kept.map(|(_, blocks)| *blocks).collect();
        let spans: Vec<_> =
            kept.iter().map(|it| format!("{}..{}", it[0].start, it[it.len() - 1].end)).collect();
        let what = format!("only bytes {} of those that were not synced", spans.join(" and "));
        outcomes.push((with(cut, end, &kept.concat()), what));
    }
    outcomes
}
