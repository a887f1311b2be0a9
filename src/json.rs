//! As much JSON as a NATS client and the command need. This module is outside the API promise.

/// The value of the field `name` of `object`, as it is written.
pub fn field<'a>(object: &'a str, name: &str) -> Option<&'a str> {
    members(object).find(|member| member.0 == name).map(|member| member.1)
}

/// The fields of `object` whose names are plain strings, with their values as they are written.
pub fn members(object: &str) -> impl Iterator<Item = (&str, &str)> {
    let inside = object.strip_prefix('{').and_then(|rest| rest.strip_suffix('}'));
    split(inside.unwrap_or_default(), b',').into_iter().filter_map(|member| {
        match split(member, b':')[..] {
            [key, value] => Some((plain_string(key)?, value)),
            _ => None,
        }
    })
}

/// The elements of `array`, as they are written.
pub fn elements(array: &str) -> Option<Vec<&str>> {
    Some(split(array.strip_prefix('[')?.strip_suffix(']')?, b','))
}

/// What is between the quotes of `value`, if it is a string of visible ASCII with no escapes.
pub fn plain_string(value: &str) -> Option<&str> {
    let text = value.strip_prefix('"')?.strip_suffix('"')?;
    text.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\').then_some(text)
}

/// `text` as a JSON string, which is also safe on a terminal and inside a page's `<script>`.
pub fn quoted(text: &str) -> String {
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        '\n' => "\\n".to_owned(),
        _ if c.is_control() || c == '<' => format!("\\u{:04x}", u32::from(c)),
        _ => c.to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

/// Cuts `text` at each `separator` that is outside all strings and brackets, and trims the pieces.
fn split(text: &str, separator: u8) -> Vec<&str> {
    let (mut pieces, mut start, mut depth, mut in_string) = (Vec::new(), 0, 0, false);
    let mut bytes = text.bytes().enumerate();
    while let Some((at, byte)) = bytes.next() {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' if in_string => _ = bytes.next(),
            _ if in_string => {}
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth -= 1,
            _ if byte == separator && depth == 0 => {
                pieces.push(text[start..at].trim());
                start = at + 1;
            }
            _ => {}
        }
    }
    pieces.push(text[start..].trim());
    pieces
}
