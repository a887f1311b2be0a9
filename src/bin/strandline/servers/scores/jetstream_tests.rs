//! The stored formats. `.ci/cluster/check.py` tries the rest against a real broker.

use std::fs;

use super::jetstream::{folder_id, subject, totals};
use super::name::Name;
use crate::scratch::Scratch;

#[test]
fn version_1_of_a_total_is_read() {
    let [room, player] = ["Lobby", "É"].map(|name| Name::new(name).unwrap());
    assert_eq!(subject(&room, &player, "*"), "strandline.scores.v1.4c4f424259.c389.*");
    for (data, right) in [("MSAy", (1, 2)), ("MTIgMw==", (12, 3)), ("MTIgMzQ=", (12, 34))] {
        assert_eq!(totals(&format!(r#"{{"message":{{"seq":1,"data":"{data}"}}}}"#)), Some(right));
    }
}

#[test]
fn a_folder_keeps_its_name_and_version_1_of_that_is_read() {
    let data = Scratch::new();
    assert_eq!(folder_id(&data), folder_id(&data));
    fs::write(data.join("folder-id.txt"), "strandline folder 1\r\n00c0ffee00c0ffee\r\n").unwrap();
    assert_eq!(folder_id(&data).unwrap(), "00c0ffee00c0ffee");
    fs::write(data.join("folder-id.txt"), "strandline folder 2\n").unwrap();
    assert!(folder_id(&data).unwrap_err().to_string().contains("folder-id.txt"));
}
