//! Noticing that the learner has saved their source, or has typed a key.
//!
//! It reads the files by path a few times a second and compares their contents. That works where
//! change notifications do not: on network and WSL drives, and with editors that save by renaming.

use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
use std::{fs, io, thread};

use super::checkout::rust_files;
use crate::cli::terminal::{Colour, Output};

pub const POLL: Duration = Duration::from_millis(200);

/// What the learner wants next.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wish {
    /// They have saved, or typed `r`.
    Again,
    Hint,
    Quit,
}

pub struct Saves {
    paths: Vec<PathBuf>,
    seen: Vec<Vec<u8>>,
    keys: Receiver<String>,
}

impl Saves {
    /// Watches Rust files, and all those in folders.
    pub fn under(paths: Vec<PathBuf>) -> Self {
        let (typed, keys) = mpsc::channel();
        thread::spawn(move || {
            io::stdin().lines().map_while(io::Result::ok).try_for_each(|line| typed.send(line))
        });
        Self { seen: contents(&paths), paths, keys }
    }

    /// Watches `paths` instead.
    pub fn move_to(&mut self, paths: Vec<PathBuf>) {
        (self.seen, self.paths) = (contents(&paths), paths);
    }

    /// `None` if nothing has happened since the last call.
    pub fn poll(&mut self) -> Option<Wish> {
        for key in self.keys.try_iter() {
            match key.trim().to_lowercase().as_str() {
                "q" | "quit" => return Some(Wish::Quit),
                "r" | "regrade" | "restart" => return Some(Wish::Again),
                "h" | "hint" => return Some(Wish::Hint),
                _ => {}
            }
        }
        // A file is missing or half written for a moment during a save, so let it settle.
        let mut wish = None;
        while let current = contents(&self.paths)
            && current != self.seen
        {
            (self.seen, wish) = (current, Some(Wish::Again));
            thread::sleep(POLL);
        }
        wish
    }

    /// Shows `prompt`, and waits for a wish.
    pub fn wait(&mut self, prompt: &str) -> Wish {
        Output::Stdout.line(Colour::Dim.paint(prompt));
        loop {
            match self.poll() {
                Some(wish) => return wish,
                None => thread::sleep(POLL),
            }
        }
    }
}

fn contents(paths: &[PathBuf]) -> Vec<Vec<u8>> {
    paths.iter().flat_map(|path| rust_files(path)).flat_map(fs::read).collect()
}
