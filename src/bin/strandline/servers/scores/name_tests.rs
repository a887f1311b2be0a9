//! Names that people have, and names that only pose as them.

use super::name::Name;

fn name(text: &str) -> Name {
    Name::new(text).unwrap()
}

#[test]
fn a_name_may_be_in_any_script_and_is_counted_in_characters() {
    for text in ["a", "x_Y-9", "Ольга", "勇者", "नमस्ते", "น้ำ", "Zoe\u{308}", &"ж".repeat(24)]
    {
        assert_eq!(name(text).to_string(), text);
    }
    for text in
        ["", "a b", "a.b", "a=b", "\u{301}a", "a\u{200b}", "a\x1b", "a'", "🙂", &"a".repeat(25)]
    {
        assert_eq!(Name::new(text), Err(Name::RULE), "{text:?}");
    }
    for (one, same) in [("Ada", "aDA"), ("Straße", "STRASSE"), ("ΟΔΟΣ", "οδος"), ("ÉVA", "éva")]
    {
        assert_eq!(name(one), name(same));
    }
    assert_ne!(name("éva"), name("eva"));
}

#[test]
fn a_name_may_have_the_punctuation_that_its_language_writes_inside_one() {
    for text in ["ジョン・スミス", "约翰·史密斯", "Gal·la", "ג׳ון", "བཀྲ་ཤིས"]
    {
        assert_eq!(name(text).to_string(), text);
    }
    for text in ["・", "・ジョン", "a··b"] {
        assert_eq!(Name::stored(text), None, "{text:?}");
    }
}

#[test]
fn a_joiner_is_allowed_where_it_is_spelling_and_makes_no_second_name() {
    for text in ["علی\u{200c}رضا", "ප්\u{200d}රියන්ත", "लक्\u{200d}ष्मी", "മോഹന്\u{200d}"]
    {
        assert_eq!(name(text).to_string(), text);
        assert_eq!(name(text), name(&text.replace(['\u{200c}', '\u{200d}'], "")));
    }
    for text in ["\u{200d}", "ad\u{200c}min", "\u{200c}علی", "علی\u{200c}", "ع\u{200c}\u{200c}ل"]
    {
        assert_eq!(Name::stored(text), None, "{text:?}");
    }
}

#[test]
fn scripts_may_be_mixed_only_as_languages_mix_them() {
    for text in ["Алиса_7", "山田たろうタロー", "DJ太郎", "金민수99", "ＡＢ子", "Nguyễn", "Марʼяна"]
    {
        assert!(Name::new(text).is_ok(), "{text}");
    }
    for text in
        ["\u{430}dmin", "B\u{3bf}b", "Oльга", "b\u{585}b", "ａdmin", "𝖺dmin", "aⅾmin", "कমल"]
    {
        assert!(Name::new(text).unwrap_err().contains("mix scripts"), "{text}");
        assert!(Name::stored(text).is_some(), "{text}");
    }
}

#[test]
fn a_new_name_has_nothing_invisible() {
    for text in ["\u{3164}", "\u{115f}", "\u{ffa0}", "admin\u{3164}", "a\u{fe0f}", "a\u{34f}b"] {
        assert!(Name::new(text).unwrap_err().contains("invisible"), "{text:?}");
        assert!(Name::stored(text).is_some(), "{text:?}");
    }
}
