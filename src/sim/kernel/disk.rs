//! A host's disk, and the cache in front of it (chapter 20).
//!
//! This is plain data. Programs see the cache; a power cut leaves the disk. A file's bytes reach
//! the disk when the file is synced, and its name when its folder is.
//!
//! Invariant: whatever a successful sync covered survives every later power cut.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::mem;

/// What a name leads to.
#[derive(Clone, Copy, PartialEq)]
pub enum Node {
    Folder,
    File(usize),
}

// ANCHOR: inode
/// A file's contents, whatever its name is by now.
#[derive(Default)]
pub struct Inode {
    /// What a program reads.
    pub cached: Vec<u8>,
    /// What a power cut leaves.
    pub durable: Vec<u8>,
    /// The system believes that the disk has the cache's first `clean` bytes. The rest are *dirty*.
    clean: usize,
    /// The shortest length that the file has been cut to since it was last written back.
    truncated: Option<usize>,
    /// The process that holds its lock.
    pub locked_by: Option<usize>,
}
// ANCHOR_END: inode

impl Inode {
    // ANCHOR: write
    /// Puts `bytes` into the cache at `at`, and fills any gap before them with zeros. Every byte from
    /// `at` to the end of the file is then dirty.
    pub fn write(&mut self, at: usize, bytes: &[u8]) {
        self.clean = self.clean.min(at);
        self.cached.resize(self.cached.len().max(at + bytes.len()), 0);
        self.cached[at..at + bytes.len()].copy_from_slice(bytes);
    }

    /// Makes the cut that `set_len` has noted, if any, and then copies the first `count` dirty bytes
    /// to the disk, which makes them clean. Where the disk's copy has to grow, a gap is zeros.
    pub fn write_back(&mut self, count: usize) {
        let dirty = self.clean..self.clean + count;
        self.durable.truncate(self.truncated.take().unwrap_or(usize::MAX));
        self.durable.resize(self.durable.len().max(dirty.end), 0);
        self.durable[dirty.clone()].copy_from_slice(&self.cached[dirty]);
        self.clean += count;
    }

    /// What a failed sync does on Linux: nothing reaches the disk, programs can still read every
    /// byte, and none is dirty any more. So no later sync writes them. A noted cut is still to be made.
    pub fn fail_sync(&mut self) {
        self.clean = self.cached.len();
    }
    // ANCHOR_END: write

    pub fn set_len(&mut self, length: usize) {
        self.cached.resize(length, 0);
        self.clean = self.clean.min(length);
        self.truncated = Some(self.truncated.unwrap_or(length).min(length));
    }

    /// How many bytes the next sync will write.
    pub fn dirty(&self) -> usize {
        self.cached.len() - self.clean
    }

    pub fn sync(&mut self) {
        self.write_back(self.dirty());
    }
}

/// Names that change in one step, each with what it now leads to. A rename has two.
pub type Change = Vec<(String, Option<Node>)>;

/// Names are whole paths, parted by `/`. The root is `""`.
#[derive(Default)]
pub struct Disk {
    pub inodes: Vec<Inode>,
    /// What a program finds.
    pub names: BTreeMap<String, Node>,
    /// What a power cut leaves.
    durable_names: BTreeMap<String, Node>,
    /// The changes that lead from `durable_names` to `names`, oldest first.
    pub unsynced: Vec<Change>,
}

impl Disk {
    pub fn find(&self, name: &str) -> Option<Node> {
        if name.is_empty() { Some(Node::Folder) } else { self.names.get(name).copied() }
    }

    /// The number of the inode that `name` leads to.
    pub fn file(&self, name: &str) -> io::Result<usize> {
        match self.find(name).ok_or(ErrorKind::NotFound)? {
            Node::File(inode) => Ok(inode),
            Node::Folder => Err(ErrorKind::IsADirectory.into()),
        }
    }

    pub fn create_file(&mut self, name: &str) -> io::Result<usize> {
        let inode = self.inodes.len();
        self.change(vec![(name.into(), Some(Node::File(inode)))])?;
        self.inodes.push(Inode::default());
        Ok(inode)
    }

    pub fn change(&mut self, change: Change) -> io::Result<()> {
        for (name, _) in &change {
            if self.find(folder_of(name)).ok_or(ErrorKind::NotFound)? != Node::Folder {
                return Err(ErrorKind::NotADirectory.into());
            }
            if self.find(name) == Some(Node::Folder) {
                return Err(ErrorKind::IsADirectory.into());
            }
        }
        apply(&mut self.names, &change);
        self.unsynced.push(change);
        Ok(())
    }

    // ANCHOR: names
    /// Makes durable, in their order, the unsynced changes that touch a name directly in `folder`.
    pub fn sync_folder(&mut self, folder: &str) {
        let is_here = |change: &mut Change| change.iter().any(|one| folder_of(&one.0) == folder);
        for change in self.unsynced.extract_if(.., is_here) {
            apply(&mut self.durable_names, &change);
        }
    }

    /// The power fails. The oldest `kept` unsynced changes reach the disk, and the others are lost.
    /// A name whose folder is lost goes too, for good. Afterwards the cache shows just what the disk
    /// holds, nothing is dirty or unsynced, and no file is locked.
    pub fn lose_power(&mut self, kept: usize) {
        for change in mem::take(&mut self.unsynced).iter().take(kept) {
            apply(&mut self.durable_names, change);
        }
        self.names.clear();
        // A folder sorts before its contents, which are lost with it.
        for (name, node) in mem::take(&mut self.durable_names) {
            if self.find(folder_of(&name)) == Some(Node::Folder) {
                self.names.insert(name, node);
            }
        }
        self.durable_names = self.names.clone();
        for inode in &mut self.inodes {
            let durable = mem::take(&mut inode.durable);
            let (cached, clean) = (durable.clone(), durable.len());
            *inode = Inode { cached, durable, clean, ..Inode::default() };
        }
    }
    // ANCHOR_END: names
}

fn apply(names: &mut BTreeMap<String, Node>, change: &Change) {
    for (name, node) in change {
        match node {
            Some(node) => names.insert(name.clone(), *node),
            None => names.remove(name),
        };
    }
}

/// The folder that `name` is directly in.
pub fn folder_of(name: &str) -> &str {
    name.rsplit_once('/').map_or("", |(folder, _)| folder)
}
