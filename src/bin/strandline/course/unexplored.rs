//! Finds uses of `std`'s locks, atomics, threads and clock in a learner's file.
//!
//! The explorer cannot see inside them, so it would call racy code clean. This guards against a
//! habit or an editor's auto-import, not against somebody who means to get past it.

use std::collections::HashMap;

use super::outline::{code_only, is_word, tokens};

/// A path that the explorer cannot see into.
#[derive(Debug, PartialEq, Eq)]
pub struct Use {
    pub line: usize,
    pub path: String,
    /// What to write in its place.
    pub instead: String,
}

/// The first such path in `work` that `reference` does not use too.
pub fn first(work: &str, reference: &str) -> Option<Use> {
    let allowed: Vec<String> = std_paths(reference).into_iter().map(|(_, path)| path).collect();
    let mut own = std_paths(work).into_iter().filter(|(_, path)| !allowed.contains(path));
    own.find_map(|(line, path)| Some(Use { line, instead: replacement(&path)?, path }))
}

fn replacement(path: &str) -> Option<String> {
    let segments: Vec<&str> = path.split("::").skip(1).collect();
    let name = match segments[..] {
        ["sync", "atomic", "Ordering", ..] => return None,
        ["thread", "available_parallelism" | "panicking" | "Result"] => return None,
        ["thread", ..] => "thread",
        ["sync", "atomic", kind, ..] => &format!("atomic::{kind}"),
        ["sync", "mpsc" | "Barrier" | "*", ..] => "{Condvar, Mutex}",
        ["sync", name @ ("Mutex" | "MutexGuard" | "Condvar" | "RwLock"), ..] => name,
        ["sync", name @ ("RwLockReadGuard" | "RwLockWriteGuard"), ..] => name,
        ["time", "Instant" | "*", ..] => "Instant",
        ["hint", "spin_loop"] => "hint::spin_loop",
        _ => return None,
    };
    Some(format!("crate::sync::{name}"))
}

/// Every path into `std` or `core`, with its line. Imported names are followed to their source.
fn std_paths(source: &str) -> Vec<(usize, String)> {
    let code = code_only(source);
    let numbered =
        code.lines().zip(1..).flat_map(|(text, line)| tokens(text).map(move |t| (line, t)));
    let mut paths = Paths { tokens: numbered.collect(), at: 0, found: Vec::new() };
    let mut imports = HashMap::from([("std", "std".to_owned()), ("core", "std".to_owned())]);
    let mut resolved = Vec::new();
    while paths.at < paths.tokens.len() {
        let importing = paths.take("use");
        paths.take("::");
        paths.read(Vec::new());
        for Path { line, segments, alias } in paths.found.drain(..) {
            let Some(root) = imports.get(segments[0]) else { continue };
            let path = [&[root.as_str()], &segments[1..]].concat().join("::");
            if importing {
                imports.insert(alias, path.clone());
            }
            // A lone word outside an import may be a variable, and its import has been seen.
            if importing || segments.len() > 1 {
                resolved.push((line, path));
            }
        }
    }
    resolved
}

/// Reads paths, and the trees of them that imports are.
struct Paths<'a> {
    tokens: Vec<(usize, &'a str)>,
    at: usize,
    found: Vec<Path<'a>>,
}

struct Path<'a> {
    line: usize,
    segments: Vec<&'a str>,
    /// The name that it would be imported by.
    alias: &'a str,
}

impl<'a> Paths<'a> {
    fn take(&mut self, wanted: &str) -> bool {
        let found = self.tokens.get(self.at).is_some_and(|&(_, token)| token == wanted);
        self.at += usize::from(found);
        found
    }

    /// Reads what follows `segments` and a `::`. Takes at least one token, if any is left.
    fn read(&mut self, mut segments: Vec<&'a str>) {
        while let Some(&(line, token)) = self.tokens.get(self.at) {
            self.at += 1;
            let nested = !segments.is_empty();
            if token == "{" && nested {
                while self.at < self.tokens.len() && !self.take("}") {
                    self.read(segments.clone());
                    self.take(",");
                }
                return;
            }
            let is_segment = (is_word(token) || token == "*") && !(nested && token == "self");
            segments.extend(is_segment.then_some(token));
            if is_segment && self.take("::") {
                continue;
            }
            let Some(&last) = segments.last() else { return };
            let renamed = self.take("as").then(|| self.tokens.get(self.at)).flatten();
            self.at += usize::from(renamed.is_some());
            let alias = renamed.map_or(last, |&(_, name)| name);
            return self.found.push(Path { line, segments, alias });
        }
    }
}
