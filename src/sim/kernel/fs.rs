//! The system calls on a simulated disk, and the faults that strike them (chapter 20).

use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Duration;

use super::Kernel;
use super::disk::{Change, Disk, Node};
use super::path::{Resolved, check_text};
use super::system::{SystemCalls, syscall};
use crate::explore::thread;
use crate::sim::Fault;
use crate::sim::entry::mix;
use crate::sys::simulated::{Files, OpenFile};

const SLOW_SYNCS: [Duration; 2] = [Duration::from_millis(10), Duration::from_secs(2)];

/// A file is held in memory, twice, so it cannot be longer than this.
const LONGEST_FILE: u64 = 1 << 30;

/// An open file on the calling host's disk.
#[derive(Debug)]
struct File {
    inode: usize,
    name: String,
}

impl OpenFile for File {
    fn write(&self, offset: Option<u64>, bytes: &[u8]) -> io::Result<usize> {
        syscall(|kernel| {
            let end = kernel.disk()?.inodes[self.inode].cached.len();
            let offset = offset.unwrap_or(end as u64);
            if bytes.is_empty() {
                return Ok(0);
            }
            check_length(offset.saturating_add(bytes.len() as u64))?;
            let room = kernel.inject(Fault::FullDisk, &[bytes.len() / 2, 0]);
            let count = room.unwrap_or(bytes.len());
            if count > 0 {
                kernel.disk()?.inodes[self.inode].write(offset as usize, &bytes[..count]);
                kernel.digest = mix(kernel.digest, &bytes[..count]);
                kernel.log(format!("writes {count} bytes to {}", self.name));
            }
            match room.map(|_| kernel.fail_for_space()) {
                Some(error) if count == 0 => Err(error),
                _ => Ok(count),
            }
        })
    }

    fn set_len(&self, length: u64) -> io::Result<()> {
        syscall(|kernel| {
            check_length(length)?;
            if length as usize > kernel.disk()?.inodes[self.inode].cached.len() {
                kernel.take_space()?;
            }
            kernel.disk()?.inodes[self.inode].set_len(length as usize);
            kernel.log(format!("cuts {} to {length} bytes", self.name));
            Ok(())
        })
    }

    fn sync(&self) -> io::Result<()> {
        wait_for_the_disk()?;
        syscall(|kernel| kernel.sync(Node::File(self.inode), &self.name))
    }

    fn set_locked(&self, locked: bool) -> io::Result<()> {
        syscall(|kernel| {
            let process = kernel.process;
            let holder = &mut kernel.disk()?.inodes[self.inode].locked_by;
            if locked && holder.is_some() {
                return Err(ErrorKind::WouldBlock.into());
            }
            *holder = locked.then_some(process);
            Ok(())
        })
    }

    fn has_its_name(&self) -> io::Result<bool> {
        syscall(|kernel| Ok(kernel.disk()?.find(&self.name) == Some(Node::File(self.inode))))
    }
}

impl Files for SystemCalls {
    fn open(&self, path: &Path, truncate: bool) -> io::Result<Box<dyn OpenFile>> {
        syscall(|kernel| {
            kernel.take_descriptor()?;
            let path = kernel.resolve(path)?;
            if path.ends_in_slash {
                return Err(ErrorKind::IsADirectory.into());
            }
            if path.look_up(kernel.disk()?)?.is_none() {
                kernel.take_space()?;
                kernel.disk()?.create_file(&path.name)?;
                kernel.log(format!("creates {}", path.name));
            }
            let inode = path.file(kernel.disk()?)?;
            if truncate && !kernel.disk()?.inodes[inode].cached.is_empty() {
                kernel.disk()?.inodes[inode].set_len(0);
                kernel.log(format!("empties {}", path.name));
            }
            Ok(Box::new(File { inode, name: path.name }) as Box<dyn OpenFile>)
        })
    }

    fn read_file(&self, path: &Path) -> io::Result<Vec<u8>> {
        syscall(|kernel| {
            kernel.take_descriptor()?;
            let (path, disk) = (kernel.resolve(path)?, kernel.disk()?);
            let bytes = disk.inodes[path.file(disk)?].cached.clone();
            kernel.log(format!("reads {} bytes from {}", bytes.len(), path.name));
            Ok(bytes)
        })
    }

    fn exists(&self, path: &Path) -> io::Result<bool> {
        match syscall(|kernel| kernel.resolve(path)?.find(kernel.disk()?)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            found => found.map(|_| true),
        }
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        syscall(|kernel| {
            check_text(to)?;
            let (from, to) = (kernel.resolve(from)?, kernel.resolve(to)?);
            let change = renaming(kernel.disk()?, &from, &to)?;
            if kernel.strikes(Fault::RefusedRename) {
                kernel.log_fault(Fault::RefusedRename, format!("{} keeps its name", from.name));
                return Err(ErrorKind::PermissionDenied.into());
            }
            kernel.take_space()?;
            let disk = kernel.disk()?;
            for (name, node) in &change {
                disk.names.remove(name);
                disk.names.extend(node.map(|node| (name.clone(), node)));
            }
            disk.unsynced.push(change);
            kernel.log(format!("renames {} to {}", from.name, to.name));
            Ok(())
        })
    }

    fn remove_file(&self, path: &Path) -> io::Result<()> {
        syscall(|kernel| {
            let path = kernel.resolve(path)?;
            path.file(kernel.disk()?)?;
            kernel.log(format!("removes {}", path.name));
            kernel.disk()?.change(vec![(path.name, None)])
        })
    }

    fn create_dir_all(&self, path: &Path) -> io::Result<()> {
        syscall(|kernel| kernel.create_folders(path))
    }

    fn sync_folder(&self, path: &Path) -> io::Result<()> {
        wait_for_the_disk()?;
        syscall(|kernel| {
            kernel.take_descriptor()?;
            let path = kernel.resolve(path)?;
            let node = path.find(kernel.disk()?)?;
            kernel.sync(node, &path.name)
        })
    }
}

#[track_caller]
fn wait_for_the_disk() -> io::Result<()> {
    let wait = syscall(|kernel| {
        let wait = kernel.inject(Fault::SlowSync, &SLOW_SYNCS);
        kernel.processes[kernel.process].disturbed |= wait.is_some();
        Ok(wait.inspect(|wait| kernel.log_fault(Fault::SlowSync, format!("it takes {wait:?}"))))
    })?;
    wait.into_iter().for_each(thread::sleep);
    Ok(())
}

fn check_length(length: u64) -> io::Result<()> {
    if length > LONGEST_FILE { Err(ErrorKind::FileTooLarge.into()) } else { Ok(()) }
}

/// The names that a rename changes, or why it is refused. A folder takes its contents along.
fn renaming(disk: &Disk, from: &Resolved, to: &Resolved) -> io::Result<Change> {
    if !from.ends_in_name || !to.ends_in_name {
        return Err(ErrorKind::ResourceBusy.into());
    }
    let (node, target) = (from.look_up(disk)?.ok_or(ErrorKind::NotFound)?, to.look_up(disk)?);
    let is_in =
        |name: &str, folder: &str| name.strip_prefix(folder).is_some_and(|it| it.starts_with('/'));
    let refusal = match (node, target) {
        (Node::File(_), _) if from.ends_in_slash || to.ends_in_slash => ErrorKind::NotADirectory,
        _ if is_in(&to.name, &from.name) => ErrorKind::InvalidInput,
        _ if is_in(&from.name, &to.name) => ErrorKind::DirectoryNotEmpty,
        _ if from.name == to.name => return Ok(Change::new()),
        (Node::File(_), Some(Node::Folder)) => ErrorKind::IsADirectory,
        (Node::Folder, Some(Node::File(_))) => ErrorKind::NotADirectory,
        _ if disk.names.keys().any(|name| is_in(name, &to.name)) => ErrorKind::DirectoryNotEmpty,
        _ => {
            let moved =
                disk.names.iter().filter(|(it, _)| **it == from.name || is_in(it, &from.name));
            let new_name = |old: &str| old.replacen(&from.name, &to.name, 1);
            return Ok(moved
                .flat_map(|(old, node)| [(old.clone(), None), (new_name(old), Some(*node))])
                .collect());
        }
    };
    Err(refusal.into())
}

impl Kernel {
    /// The calling host's disk, which a process that has ended can no longer touch.
    fn disk(&mut self) -> io::Result<&mut Disk> {
        self.check_alive()?;
        Ok(&mut self.hosts[self.host].disk)
    }

    fn resolve(&self, path: &Path) -> io::Result<Resolved> {
        Resolved::new(&self.hosts[self.host].disk, path)
    }

    /// The bytes of a file that a sync has put on the disk of `host`.
    pub fn synced_bytes(&self, host: usize, path: &Path) -> io::Result<Vec<u8>> {
        let disk = &self.hosts[host].disk;
        Ok(disk.inodes[Resolved::new(disk, path)?.file(disk)?].durable.clone())
    }

    fn take_space(&mut self) -> io::Result<()> {
        if self.strikes(Fault::FullDisk) { Err(self.fail_for_space()) } else { Ok(()) }
    }

    fn fail_for_space(&mut self) -> io::Error {
        self.fail_call(Fault::FullDisk, ErrorKind::StorageFull.into())
    }

    fn sync(&mut self, node: Node, name: &str) -> io::Result<()> {
        let label = if node == Node::Folder { format!("the folder {name}/") } else { name.into() };
        let outcome = if self.strikes(Fault::FailedSync) {
            let error = io::Error::other(format!("{label} is not on the disk"));
            Err(self.fail_call(Fault::FailedSync, error))
        } else {
            // A file system may find its blocks only when it writes them back.
            self.take_space()
        };
        match (node, &outcome) {
            (Node::File(inode), Ok(())) => self.disk()?.inodes[inode].sync(),
            (Node::File(inode), Err(_)) => self.disk()?.inodes[inode].fail_sync(),
            (Node::Folder, Ok(())) => self.disk()?.sync_folder(name),
            (Node::Folder, Err(_)) => {}
        }
        outcome.inspect(|()| self.log(format!("syncs {label}")))
    }

    /// Makes the folder, or if its parent is missing, that first.
    fn create_folders(&mut self, path: &Path) -> io::Result<()> {
        if path.as_os_str().is_empty() {
            return Ok(());
        }
        if self.resolve(path).is_err_and(|error| error.kind() == ErrorKind::NotFound) {
            self.create_folders(path.parent().unwrap_or(Path::new("")))?;
        }
        let path = self.resolve(path)?;
        match path.look_up(self.disk()?)? {
            Some(Node::Folder) => return Ok(()),
            Some(Node::File(_)) => return Err(ErrorKind::AlreadyExists.into()),
            None => self.take_space()?,
        }
        self.log(format!("creates the folder {}/", path.name));
        self.disk()?.change(vec![(path.name, Some(Node::Folder))])
    }
}
