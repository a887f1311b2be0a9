//! Puts many wrong versions of a file into one build, since a build for each would take too long.
//!
//! Each function that a mistake changes becomes a `match` on an environment variable.

use std::ops::Range;

use super::outline;

/// Holds the number of the mistake that is to be made, counting from 1. With 0, none is made.
pub const VARIABLE: &str = "STRANDLINE_MISTAKE";

/// `original`, in which each function also has the bodies that it has in `versions`. Every line
/// keeps its number, so that a schedule points to the right places in the engine's file.
pub fn merge(original: &str, versions: &[String]) -> String {
    let chosen = format!(
        "static MISTAKE: std::sync::LazyLock<usize> = std::sync::LazyLock::new(|| \
         std::env::var({VARIABLE:?}).unwrap().parse().unwrap()); match *MISTAKE"
    );
    let versions: Vec<_> = versions.iter().map(|text| (text, bodies(text))).collect();
    let mut merged = original.to_owned();
    for (index, place) in bodies(original).into_iter().enumerate().rev() {
        let (right, mut arms) = (&original[place.clone()], String::new());
        for ((text, places), number) in versions.iter().zip(1..) {
            let body = places.get(index).map_or(right, |place| &text[place.clone()]);
            if body != right {
                let code = body.lines().filter(|line| !line.trim_start().starts_with("//"));
                arms += &format!("{number} => {}, ", code.collect::<String>());
            }
        }
        if !arms.is_empty() {
            merged.replace_range(place, &format!("{{ {chosen} {{ {arms}_ => {right} }} }}"));
        }
    }
    merged
}

/// Whether `version` differs from `original` only in the bodies of functions that are not `const`.
pub fn can_merge(original: &str, version: &str) -> bool {
    let without_bodies = |source: &str| {
        let mut rest = source.to_owned();
        bodies(source).into_iter().rev().for_each(|body| rest.replace_range(body, ""));
        rest
    };
    without_bodies(original) == without_bodies(version)
}

fn bodies(source: &str) -> Vec<Range<usize>> {
    let items = outline::items(source).into_iter();
    items.filter(|it| it.keyword == "fn" && !it.is_const).filter_map(|it| it.body).collect()
}
