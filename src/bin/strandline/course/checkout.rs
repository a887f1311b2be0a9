//! The folder that holds the course: finding it, reading it, and naming its chapters.

use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use super::chapter::Chapter;
use super::edit::{self, Mistake};
use super::exercise;
use super::file::{File, Text};
use crate::cli::{Error, Result};

pub struct Checkout {
    pub root: PathBuf,
    /// In order.
    pub chapters: Vec<Chapter>,
}

impl Checkout {
    /// The checkout that this process runs in.
    pub fn here() -> Result<Self> {
        Self::around(&current_folder()?)
    }

    /// The checkout that `folder` is in, at any depth.
    pub fn around(folder: &Path) -> Result<Self> {
        let is_root = |folder: &&Path| {
            let manifest = read_text(&folder.join("Cargo.toml")).unwrap_or_default();
            manifest.contains("\nmine = []") && folder.join("exercises").is_dir()
        };
        let root = folder.ancestors().find(is_root).ok_or_else(|| {
            Error::failure(format!("{} is not inside a copy of the course", folder.display())).advise(
                "The exercises come with strandline's source. Clone its repository or unpack its \
                 archive,\n  and run this from any folder in it.",
            )
        })?;
        let mut checkout = Self { root: root.to_owned(), chapters: Vec::new() };
        for folder in names_in(&root.join("exercises"))? {
            let manifest = format!("exercises/{folder}/exercise.ini");
            // A learner's `03_job_queue copy` is not a second chapter 3.
            let plain = folder.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
            if plain && root.join(&manifest).is_file() {
                checkout.chapters.push(Chapter::parse(&folder, &checkout.read(&manifest)?)?);
            }
        }
        checkout.chapters.dedup_by_key(|chapter| chapter.number);
        Ok(checkout)
    }

    /// The chapter that `name` means: `3`, `03`, `ch03`, its folder, or a path in or to that.
    pub fn chapter(&self, name: &str) -> Option<&Chapter> {
        let is_meant = |chapter: &Chapter, word: &str| {
            let bare = word.strip_prefix("ch").unwrap_or(word);
            bare.parse() == Ok(chapter.number)
                || bare == chapter.folder
                || chapter.folder.split_once('_').is_some_and(|(_, topic)| topic == word)
                || chapter.files.iter().any(|file| file.name() == word)
        };
        let lower = name.trim().to_lowercase();
        let mut words = lower.trim_end_matches(".md").rsplit(['/', '\\']);
        let named = words.find_map(|word| self.chapters.iter().find(|it| is_meant(it, word)));
        named.or_else(|| self.chapter_here().filter(|_| name == "."))
    }

    /// The chapter whose folder this process runs in.
    pub fn chapter_here(&self) -> Option<&Chapter> {
        let folder = current_folder().ok()?;
        self.chapters.iter().find(|chapter| folder.ends_with(&chapter.folder))
    }

    /// Reads the file at `path` from the root.
    pub fn read(&self, path: &str) -> Result<String> {
        read_text(&self.root.join(path)).map_err(|why| Error::cannot(format!("read {path}"), &why))
    }

    /// Reads a file that has the form of a `mistakes.ini`.
    pub fn mistakes(&self, path: &str) -> Result<Vec<Mistake>> {
        edit::parse_mistakes(path, &self.read(path)?)
    }

    /// Reads the Rust files at or under `path`.
    pub fn sources(&self, path: &str) -> Result<Vec<Text>> {
        let mut texts = Vec::new();
        for found in rust_files(&self.root.join(path)) {
            let from_root = found.strip_prefix(&self.root).unwrap_or(&found);
            let path = from_root.to_string_lossy().replace('\\', "/");
            texts.push(Text { file: File::at(&path), text: self.read(&path)? });
        }
        Ok(texts)
    }

    /// The engine's own version of each of the chapter's files, for every system.
    pub fn references(&self, chapter: &Chapter) -> Result<Vec<Text>> {
        let read = |file: &File| {
            let text = exercise::without_anchors(&self.read(&file.reference)?);
            Ok(Text { file: file.clone(), text })
        };
        chapter.files.iter().map(read).collect()
    }

    /// The chapter's files as they are handed out, for every system.
    pub fn fresh(&self, chapter: &Chapter) -> Result<Vec<Text>> {
        exercise::generate(chapter, self.references(chapter)?)
            .map_err(|why| Error::failure(format!("{}: {why}", chapter.path("exercise.ini"))))
    }

    /// Writes a fresh exercise file. If that replaces anyone's work, returns where it has gone.
    pub fn hand_out(&self, path: &str, fresh: &str) -> Result<Option<String>> {
        if self.read(path).is_ok_and(|old| old == fresh) {
            return Ok(None);
        }
        let kept = self.keep_work(path)?;
        let written = fs::write(self.root.join(path), fresh);
        written.map_err(|why| Error::cannot(format!("write {path}"), &why))?;
        Ok(kept)
    }

    /// Takes away a file that is no longer part of its exercise. If that is anyone's work, returns
    /// where it has gone.
    pub fn retire(&self, path: &str) -> Result<Option<String>> {
        let kept = self.keep_work(path)?;
        match fs::remove_file(self.root.join(path)) {
            Err(why) if why.kind() != ErrorKind::NotFound => {
                Err(Error::cannot(format!("move {path}"), &why))
            }
            _ => Ok(kept),
        }
    }

    /// If the file at `path` is anyone's work, copies it and returns the copy's path.
    fn keep_work(&self, path: &str) -> Result<Option<String>> {
        match read_text(&self.root.join(path)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Ok(old) if exercise::is_untouched(&old) => Ok(None),
            _ => {
                self.keep(path).map(Some).map_err(|why| Error::cannot(format!("copy {path}"), &why))
            }
        }
    }

    /// Copies `queue.rs` to the first of `queue.kept-1.rs`, `queue.kept-2.rs`… that is free.
    fn keep(&self, path: &str) -> io::Result<String> {
        let work = fs::read(self.root.join(path))?;
        let mut number = 1;
        loop {
            let name = format!("{}.kept-{number}.rs", path.trim_end_matches(".rs"));
            match OpenOptions::new().write(true).create_new(true).open(self.root.join(&name)) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => number += 1,
                opened => {
                    let mut copy = opened?;
                    copy.write_all(&work)?;
                    return copy.sync_all().map(|()| name);
                }
            }
        }
    }
}

/// Where the file `name` of `chapter` is in `folder`. A student may hand in a whole checkout, its
/// `exercises` folder, or the bare files.
pub fn submitted(folder: &Path, chapter: &Chapter, name: &str) -> PathBuf {
    let places = [&chapter.path(name), &format!("{}/{name}", chapter.folder), name];
    let found = places.iter().map(|place| folder.join(place)).find(|path| path.is_file());
    found.unwrap_or_else(|| folder.join(chapter.path(name)))
}

/// A file's text, without a byte-order mark and with `\n` for line ends.
pub fn read_text(path: &Path) -> io::Result<String> {
    Ok(fs::read_to_string(path)?.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

/// What `folder` holds, in order, but for hidden files such as an editor's.
pub fn names_in(folder: &Path) -> Result<Vec<String>> {
    let listed = fs::read_dir(folder).and_then(|entries| {
        entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
    });
    let mut names: Vec<String> =
        listed.map_err(|why| Error::cannot(format!("read {}", folder.display()), &why))?;
    names.retain(|name| !name.starts_with('.'));
    names.sort();
    Ok(names)
}

/// The Rust files at or under `path`, in order.
pub fn rust_files(path: &Path) -> Vec<PathBuf> {
    match names_in(path) {
        Ok(names) => names.iter().flat_map(|name| rust_files(&path.join(name))).collect(),
        Err(_) if path.extension().is_some_and(|it| it == "rs") => vec![path.to_owned()],
        Err(_) => Vec::new(),
    }
}

fn current_folder() -> Result<PathBuf> {
    std::env::current_dir().map_err(|why| Error::cannot("tell which folder this is", &why))
}
