//! From a path to a name on the simulated disk, by the rules of Linux's `path_resolution(7)`.
//!
//! A host's working directory is the root of its disk, and there are no links.

use std::io::{self, ErrorKind};
use std::path::{Component, Path, is_separator};

use super::disk::{Disk, Node, folder_of};

/// `NAME_MAX` and `PATH_MAX`, in bytes.
const LONGEST_NAME: usize = 255;
const LONGEST_PATH: usize = 4095;

/// A path whose folders all exist. Its last part need not.
pub struct Resolved {
    /// The same on every system.
    pub name: String,
    pub ends_in_slash: bool,
    /// Whether its last part is a name, and not the root, `.` or `..`.
    pub ends_in_name: bool,
    is_too_long: bool,
}

/// `std` refuses a path with a NUL before the system sees it.
pub fn check_text(path: &Path) -> io::Result<()> {
    let has_nul = path.as_os_str().as_encoded_bytes().contains(&0);
    if has_nul { Err(ErrorKind::InvalidInput.into()) } else { Ok(()) }
}

impl Resolved {
    pub fn new(disk: &Disk, path: &Path) -> io::Result<Self> {
        check_text(path)?;
        let drive = path.components().next().filter(|it| matches!(it, Component::Prefix(_)));
        let bytes =
            &path.as_os_str().as_encoded_bytes()[drive.map_or(0, |it| it.as_os_str().len())..];
        match bytes.len() {
            0 => return Err(ErrorKind::NotFound.into()),
            length if length > LONGEST_PATH => return Err(ErrorKind::InvalidFilename.into()),
            _ => {}
        }
        let is_slash = |byte: &u8| is_separator(char::from(*byte));
        let ends_in_slash = bytes.last().is_some_and(is_slash);
        let mut path =
            Self { name: String::new(), ends_in_slash, ends_in_name: false, is_too_long: false };
        for part in bytes.split(is_slash).filter(|part| !part.is_empty()) {
            if path.look_up(disk)?.ok_or(ErrorKind::NotFound)? != Node::Folder {
                return Err(ErrorKind::NotADirectory.into());
            }
            path.enter(part);
        }
        Ok(path)
    }

    fn enter(&mut self, part: &[u8]) {
        self.ends_in_name = !matches!(part, b"." | b"..");
        self.is_too_long = part.len() > LONGEST_NAME;
        if part == b".." {
            self.name.truncate(folder_of(&self.name).len());
        } else if self.ends_in_name {
            self.name += if self.name.is_empty() { "" } else { "/" };
            match str::from_utf8(part) {
                Ok(text) => self.name += text,
                // No path has a NUL, so this is no other file's name.
                Err(_) => self.name += &format!("\0{}", part.escape_ascii()),
            }
        }
    }

    /// What the name leads to, if anything.
    pub fn look_up(&self, disk: &Disk) -> io::Result<Option<Node>> {
        if self.is_too_long {
            Err(ErrorKind::InvalidFilename.into())
        } else {
            Ok(disk.find(&self.name))
        }
    }

    /// What the path leads to, which after a slash must be a folder.
    pub fn find(&self, disk: &Disk) -> io::Result<Node> {
        match self.look_up(disk)?.ok_or(ErrorKind::NotFound)? {
            Node::File(_) if self.ends_in_slash => Err(ErrorKind::NotADirectory.into()),
            node => Ok(node),
        }
    }

    /// The inode of the file that the path leads to.
    pub fn file(&self, disk: &Disk) -> io::Result<usize> {
        self.find(disk).and_then(|_| disk.file(&self.name))
    }
}
