//! The name of a player or a room (chapter 18).
//!
//! Invariant: a name is one word with no control character, so it needs no quoting in a line, a log
//! or a file.
//!
//! There are two rules. [`Name::stored`] is the rule of the stored formats, and can never be made
//! stricter. A new name must also pass [`Name::check_new`], so that it cannot pose as another.

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use super::writing_system::{
    is_invisible, is_joiner, is_mark, is_medial, mixes_scripts, uses_joiners,
};

/// Shown as it was typed, and compared without regard to letter case or joiners.
#[derive(Clone)]
pub struct Name {
    typed: Arc<str>,
    folded: Arc<str>,
}

impl Name {
    pub const RULE: &str = "a name is 1 to 24 letters, digits, _ or -";

    /// A name that anybody may take. The error is the reason, in words for the player.
    pub fn new(text: &str) -> Result<Self, &'static str> {
        let name = Self::stored(text).ok_or(Self::RULE)?;
        name.check_new().map(|()| name)
    }

    /// A name that may be in a log or a snapshot. `None` if `text` breaks the [rule](Self::RULE).
    pub fn stored(text: &str) -> Option<Self> {
        let chars: Vec<char> = text.chars().take(25).collect();
        let fits = |(index, &c): (usize, &char)| match index.checked_sub(1).map(|it| chars[it]) {
            // Malayalam may end a word with a joiner, after the mark that it modifies.
            Some(before) if is_joiner(c) => {
                uses_joiners(before)
                    && chars.get(index + 1).map_or(is_mark(before), |&after| uses_joiners(after))
            }
            Some(_) if is_mark(c) => true,
            Some(before) if is_medial(c) => !is_medial(before),
            _ => c.is_alphanumeric() || c == '_' || c == '-',
        };
        // Down and then up, so that ẞ, ß and SS all meet, and so do σ and ς. A joiner may not show,
        // so it must not make a different name.
        let fold = || text.replace(is_joiner, "").to_lowercase().to_uppercase().into();
        let valid = (1..=24).contains(&chars.len()) && chars.iter().enumerate().all(fits);
        valid.then(|| Self { typed: text.into(), folded: fold() })
    }

    /// As it was typed.
    pub fn as_str(&self) -> &str {
        &self.typed
    }

    /// As it is compared.
    pub fn folded(&self) -> &str {
        &self.folded
    }

    /// Refuses a name that could be mistaken for another, or for none.
    pub fn check_new(&self) -> Result<(), &'static str> {
        if self.typed.contains(is_invisible) || self.typed.starts_with(is_mark) {
            Err("a name may not have invisible letters")
        } else if mixes_scripts(&self.typed) {
            Err("a name may not mix scripts, such as Latin and Cyrillic")
        } else {
            Ok(())
        }
    }
}

impl Ord for Name {
    fn cmp(&self, other: &Self) -> Ordering {
        self.folded.cmp(&other.folded)
    }
}

impl PartialOrd for Name {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Name {
    fn eq(&self, other: &Self) -> bool {
        self.folded == other.folded
    }
}

impl Eq for Name {}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.typed)
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.typed.fmt(f)
    }
}
