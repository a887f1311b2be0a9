//! What a name's rules need to know about Unicode, and `std` does not say (chapter 18).
//!
//! Which scripts may be mixed follows the "highly restrictive" level of Unicode's standard on
//! security, UTS #39. Scripts are told apart by their blocks, which is coarse but needs no large
//! table.

#[derive(Clone, Copy, PartialEq, Eq)]
enum Script {
    Latin,
    /// The wide Latin letters and digits that go with Chinese, Japanese and Korean.
    Fullwidth,
    Greek,
    Cyrillic,
    Armenian,
    Hebrew,
    Arabic,
    /// Devanagari to Sinhala, and then Thai and Lao. Each has a block of 128, and this is its
    /// number.
    Brahmic(u32),
    Han,
    Kana,
    Hangul,
    Bopomofo,
    /// All the rest count as one.
    Other,
}

/// `None` for what any script may use: ASCII digits, punctuation, joiners, and the common accents.
fn script(c: char) -> Option<Script> {
    Some(match u32::from(c) {
        0x2d | 0x30..=0x39 | 0x5f | 0x2b9..=0x36f | 0x1dc0..=0x1dff => return None,
        _ if is_joiner(c) || is_medial(c) => return None,
        0..=0x7f | 0xaa | 0xba | 0xc0..=0x2b8 | 0x1e00..=0x1eff => Script::Latin,
        0x2c60..=0x2c7f | 0xa720..=0xa7ff => Script::Latin,
        0xff10..=0xff5a => Script::Fullwidth,
        0x370..=0x3ff | 0x1f00..=0x1fff => Script::Greek,
        0x400..=0x52f | 0xa640..=0xa69f => Script::Cyrillic,
        0x530..=0x58f => Script::Armenian,
        0x590..=0x5ff | 0xfb1d..=0xfb4f => Script::Hebrew,
        0x600..=0x6ff | 0x750..=0x77f | 0x870..=0x8ff => Script::Arabic,
        code @ 0x900..=0xeff => Script::Brahmic(code / 128),
        0x3005..=0x3007 | 0x3400..=0x9fff | 0xf900..=0xfaff | 0x20000..=0x3ffff => Script::Han,
        0x3040..=0x30ff | 0x31f0..=0x31ff | 0xff66..=0xff9f => Script::Kana,
        0x1100..=0x11ff | 0x3130..=0x318f | 0xac00..=0xd7ff => Script::Hangul,
        0x3100..=0x312f | 0x31a0..=0x31bf => Script::Bopomofo,
        _ => Script::Other,
    })
}

/// Whether `text` has scripts that no language writes together. Japanese, Korean and Chinese each
/// use Han, a script of their own, and Latin.
pub fn mixes_scripts(text: &str) -> bool {
    use Script::{Bopomofo, Fullwidth, Han, Hangul, Kana, Latin};
    let scripts: Vec<Script> = text.chars().filter_map(script).collect();
    let all_in = |allowed: &[Script]| scripts.iter().all(|script| allowed.contains(script));
    let is_east_asian = |own| all_in(&[Han, own, Latin]) || all_in(&[Han, own, Fullwidth]);
    let is_single = scripts.windows(2).all(|pair| pair[0] == pair[1]);
    !is_single && ![Kana, Hangul, Bopomofo].into_iter().any(is_east_asian)
}

/// The zero-width non-joiner and joiner, which say whether two letters are drawn as one shape.
pub fn is_joiner(c: char) -> bool {
    c == '\u{200c}' || c == '\u{200d}'
}

/// Punctuation that some language writes inside a name, such as the dot in ジョン・スミス. These are
/// from the characters that Unicode's UAX #31 allows in the middle of an identifier.
pub fn is_medial(c: char) -> bool {
    matches!(c, '·' | '֊' | '׳' | '״' | '་' | '‧' | '゠' | '・' | '･')
}

/// Whether `c` is of a script in which joiners are part of the spelling, as in Persian and Sinhala.
pub fn uses_joiners(c: char) -> bool {
    matches!(script(c), Some(Script::Arabic | Script::Brahmic(_)))
}

/// The letters and marks that are drawn as nothing: fillers, blanks and variation selectors.
pub fn is_invisible(c: char) -> bool {
    matches!(
        u32::from(c),
        0x34f | 0x115f | 0x1160 | 0x17b4 | 0x17b5 | 0x180b..=0x180f | 0x3164 | 0xfe00..=0xfe0f
            | 0xffa0 | 0x13441 | 0x13442 | 0x16fe4 | 0xe0100..=0xe01ef
    )
}

/// An accent, tone mark or virama, without which Hindi or Thai cannot be spelt. `std` has no test
/// for them, but they are the characters that `escape_debug` escapes only at the start of a text.
pub fn is_mark(c: char) -> bool {
    c.escape_debug().len() > 1 && format!("a{c}").escape_debug().count() == 2
}
