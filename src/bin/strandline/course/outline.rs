//! Just enough of Rust's syntax to find the items of a file, and the bodies of its functions.

use std::ops::Range;

/// A function, type, constant or `impl` block.
#[derive(Debug)]
pub struct Item {
    /// `fn`, `struct`, `impl` and so on.
    pub keyword: &'static str,
    pub is_const: bool,
    name: String,
    /// The trait and type of the `impl` that it is, or is in.
    owners: Vec<String>,
    /// Its lines, with the comments and attributes above it.
    pub whole: Range<usize>,
    /// Its braces and what is between them.
    pub body: Option<Range<usize>>,
}

impl Item {
    /// Whether `name` or `Owner::name` means this item. A type's name means its `impl`s too.
    pub fn is_named(&self, name: &str) -> bool {
        let owned_by = |owner: &str| self.owners.iter().any(|known| known == owner);
        match name.split_once("::") {
            Some((owner, name)) => self.name == name && owned_by(owner),
            None if self.keyword == "impl" => owned_by(name),
            None => self.name == name,
        }
    }
}

/// The items of `source`, and those in its `impl`, `trait` and `mod` blocks.
pub fn items(source: &str) -> Vec<Item> {
    let mut found = Vec::new();
    collect(source, &code_only(source), 0..source.len(), &[], &mut found);
    found
}

/// `fn` comes before `const`, which may be part of it, and `impl` and `type` may be in its header.
const KEYWORDS: [&str; 10] =
    ["fn", "impl", "struct", "enum", "trait", "mod", "const", "static", "type", "use"];

fn collect(source: &str, code: &str, span: Range<usize>, owners: &[String], found: &mut Vec<Item>) {
    let mut at = span.start;
    while let Some(blanks) = code[at..span.end].find(|c: char| !c.is_whitespace()) {
        let first = at + blanks;
        let mut header = first;
        while code[header..span.end].starts_with("#[") {
            header = end_of(code, header..span.end, b"]");
            header = span.end - code[header..span.end].trim_start().len();
        }
        if code[header..span.end].starts_with("#!") {
            at = end_of(code, header..span.end, b"]");
            continue;
        }
        let before_block = code[header..span.end].split(['{', ';']).next().unwrap_or_default();
        let words = words_outside_brackets(before_block);
        let lead = words.iter().position(|word| KEYWORDS.contains(word)).unwrap_or(words.len());
        let is_const = words.get(lead) == Some(&"const");
        let function = words.iter().position(|&word| word == "fn");
        let lead = function.filter(|_| is_const && !before_block.contains('=')).unwrap_or(lead);
        let keyword = KEYWORDS.into_iter().find(|keyword| words.get(lead) == Some(keyword));
        let has_value = matches!(keyword, Some("const" | "static" | "type" | "use"));
        at = end_of(code, header..span.end, if has_value { b";" } else { b";}" });
        let Some(keyword) = keyword else { continue };

        let body = code[..at].ends_with('}').then(|| opening_brace(code, at)..at);
        let rest = words[lead + 1..].iter().take_while(|&&word| word != "where");
        let rest: Vec<String> = rest.map(|&word| word.to_owned()).collect();
        let name = rest.first().filter(|_| keyword != "impl").cloned().unwrap_or_default();
        let owners = if keyword == "impl" { &rest } else { owners };
        if let (Some(body), "impl" | "trait" | "mod") = (&body, keyword) {
            collect(source, code, body.start + 1..body.end - 1, &rest, found);
        }
        let line_end = source[at..].find('\n').map_or(source.len(), |length| at + length + 1);
        let whole = start_of_comments(source, first)..line_end;
        found.push(Item { keyword, is_const, name, owners: owners.to_vec(), whole, body });
    }
}

/// Just past the first of `enders` that leaves no bracket open, or the end of `span`.
fn end_of(code: &str, span: Range<usize>, enders: &[u8]) -> usize {
    let mut depth = 0;
    let last = code[span.clone()].bytes().position(|byte| {
        depth += i32::from(b"([{".contains(&byte)) - i32::from(b")]}".contains(&byte));
        depth == 0 && enders.contains(&byte)
    });
    last.map_or(span.end, |last| span.start + last + 1)
}

/// Where the block that ends at `end` begins.
fn opening_brace(code: &str, end: usize) -> usize {
    let mut depth = 0;
    let opens = |byte| {
        depth += i32::from(byte == b'}') - i32::from(byte == b'{');
        depth == 0
    };
    code[..end].bytes().rposition(opens).unwrap_or(end - 1).min(end.saturating_sub(2))
}

fn start_of_comments(source: &str, first: usize) -> usize {
    let mut start = source[..first].rfind('\n').map_or(0, |line_end| line_end + 1);
    for line in source[..start].split_inclusive('\n').rev() {
        if !line.trim_start().starts_with("//") || line.starts_with("//!") {
            break;
        }
        start -= line.len();
    }
    start
}

/// The words of an item's header, less its generics, parameters and visibility scope.
fn words_outside_brackets(header: &str) -> Vec<&str> {
    let mut depth = 0;
    let mut previous = "";
    let mut words = Vec::new();
    for token in tokens(header) {
        match token {
            "<" | "(" | "[" => depth += 1,
            ">" if previous == "-" => {}
            ">" | ")" | "]" => depth -= 1,
            word if depth == 0 && is_word(word) => words.push(word),
            _ => {}
        }
        previous = token;
    }
    words
}

/// The words and the marks of `code`. `::` is one mark, and every other is one character.
pub fn tokens(mut code: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        code = code.trim_start();
        let mark = if code.starts_with("::") { 2 } else { code.chars().next()?.len_utf8() };
        let word = code.find(|c| !is_word_part(c)).unwrap_or(code.len());
        let (token, rest) = code.split_at(word.max(mark));
        code = rest;
        Some(token)
    })
}

pub fn is_word(token: &str) -> bool {
    token.starts_with(is_word_part)
}

fn is_word_part(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// `source` with its comments and literals blanked. Every byte and line keeps its place.
pub fn code_only(source: &str) -> String {
    let mut code = String::with_capacity(source.len());
    while let Some(next) = source[code.len()..].chars().next() {
        let rest = &source[code.len()..];
        match comment_length(rest).or_else(|| literal_length(rest)) {
            Some(length) => {
                let blank = |byte| if byte == b'\n' { '\n' } else { ' ' };
                code.extend(rest[..length].bytes().map(blank));
            }
            None => code.push(next),
        }
    }
    code
}

fn comment_length(text: &str) -> Option<usize> {
    if text.starts_with("//") {
        return Some(text.find('\n').unwrap_or(text.len()));
    }
    text.strip_prefix("/*")?;
    let (mut depth, mut at) = (1, 2);
    while depth > 0 && at < text.len() {
        match text.as_bytes()[at..] {
            [b'/', b'*', ..] => (depth, at) = (depth + 1, at + 2),
            [b'*', b'/', ..] => (depth, at) = (depth - 1, at + 2),
            _ => at += 1,
        }
    }
    Some(at)
}

fn literal_length(text: &str) -> Option<usize> {
    if let Some(rest) = text.strip_prefix('r') {
        let content = rest.trim_start_matches('#').strip_prefix('"')?;
        let end = format!("\"{}", &rest[..rest.len() - content.len() - 1]);
        let after = content.split_once(&end).map_or("", |(_, after)| after);
        return Some(text.len() - after.len());
    }
    let mut characters = text.chars();
    let quote = characters.next().filter(|quote| ['"', '\''].contains(quote))?;
    let is_lifetime =
        quote == '\'' && !text.starts_with("'\\") && text.chars().nth(2) != Some('\'');
    if is_lifetime {
        return None;
    }
    while let Some(character) = characters.next().filter(|&character| character != quote) {
        if character == '\\' {
            characters.next();
        }
    }
    Some(text.len() - characters.as_str().len())
}
