//! Each fault of the disk does what it says.

use std::io::{self, ErrorKind, Write};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::fault_tests::outcomes;
use super::{self as sim, Fault, Host, Simulation};
use crate::store::fs::{self, File};

/// What the file `name` holds after `write` and a crash.
fn after_a_crash(name: &str, write: fn() -> io::Result<()>) -> io::Result<String> {
    let (name, kept) = (name.to_owned(), Arc::new(Mutex::new(None)));
    let theirs = Arc::clone(&kept);
    let server = sim::host("server", move || {
        let contents = fs::read(&name).map(|bytes| bytes.escape_ascii().to_string());
        let is_first = theirs.lock().unwrap().replace(contents).is_none();
        if is_first { write() } else { Ok(()) }
    });
    server.crash();
    server.start();
    kept.lock().unwrap().take().unwrap()
}

fn texts<const N: usize>(texts: [&str; N]) -> Vec<Result<String, ErrorKind>> {
    texts.map(|text| Ok(text.to_owned())).into()
}

#[test]
fn a_crash_keeps_the_synced_bytes_and_any_start_of_the_others() {
    let scenario = || {
        after_a_crash("log", || {
            let mut file = File::create("log")?;
            file.append(b"safe").and_then(|()| file.sync()).and_then(|()| fs::sync_folder("."))?;
            file.append(b"1234")
        })
    };
    assert_eq!(outcomes(&[], 1, scenario), texts(["safe"]));
    let torn = ["safe", "safe1", "safe12", "safe123", "safe1234", r"safe\x00\x00\x00\x00"];
    assert_eq!(outcomes(&[Fault::TornWrite], 1, scenario), texts(torn));
}

#[test]
fn a_name_is_lost_with_its_folder_although_a_file_comes_back_in_that_place() {
    Simulation::new().depth(0).check(|| {
        let server = sim::host("server", || {
            if !fs::exists("data")? {
                crate::store::replace_file("data", b"old")?;
            }
            fs::remove_file("data").and_then(|()| fs::create_dir_all("data"))?;
            assert!(!fs::exists("data/log")?, "a new folder has a file in it");
            Ok(crate::store::replace_file("data/log", b"new")?)
        });
        server.wait();
        server.crash();
        server.start();
        server.wait();
        Ok(())
    });
}

#[test]
fn a_name_may_be_lost_until_its_folder_is_synced() {
    let created = || after_a_crash("new", || File::create("new")?.sync());
    assert_eq!(
        outcomes(&[Fault::TornWrite], 1, created),
        [Ok("".into()), Err(ErrorKind::NotFound)]
    );

    let renamed_with_no_sync = || {
        after_a_crash("scores", || {
            crate::store::replace_file("scores", b"old")?;
            File::create("draft")?.append(b"n")?;
            fs::rename("draft", "scores")
        })
    };
    assert_eq!(
        outcomes(&[Fault::TornWrite], 2, renamed_with_no_sync),
        texts(["", r"\x00", "n", "old"])
    );
}

#[test]
fn a_sync_that_is_tried_again_succeeds_without_the_bytes() {
    let retried = || {
        after_a_crash("log", || {
            let mut file = File::create("log")?;
            file.append(b"ab")?;
            file.sync().or_else(|_| file.sync())?;
            fs::sync_folder(".").or_else(|_| fs::sync_folder("."))
        })
    };
    assert_eq!(outcomes(&[Fault::FailedSync], 1, retried), texts([r"\x00\x00", "ab"]));
}

#[test]
fn a_full_disk_may_keep_half_of_a_write() {
    let written = outcomes(&[Fault::FullDisk], 1, || {
        let outcome = File::create("log")?.append(b"abcd").map_err(|error| error.kind());
        Ok((fs::read("log")?.len(), outcome))
    });
    let full = Err(ErrorKind::StorageFull);
    assert_eq!(
        written,
        [Ok((0, full)), Ok((2, full)), Ok((4, Ok(()))), Err(ErrorKind::StorageFull)]
    );
}

#[test]
fn a_kill_can_come_between_emptying_a_file_and_writing_it() {
    let lengths = outcomes(&[Fault::Kill], 1, || {
        let shortest = Arc::new(Mutex::new(usize::MAX));
        let theirs = Arc::clone(&shortest);
        sim::host("server", move || {
            if !fs::exists("scores")? {
                crate::store::replace_file("scores", b"old")?;
            }
            let length = fs::read("scores")?.len();
            theirs.lock().map(|mut shortest| *shortest = length.min(*shortest)).unwrap();
            File::create("scores")?.append(b"new")
        });
        sim::sleep(Duration::from_secs(2));
        Ok(*shortest.lock().unwrap())
    });
    assert_eq!(lengths, [Ok(0), Ok(3)]);
}

#[test]
fn a_crash_keeps_any_set_of_a_files_unsynced_blocks() {
    let kept = outcomes(&[Fault::TornWrite], 1, || {
        let contents = after_a_crash("log", || {
            let mut file = File::create("log")?;
            fs::sync_folder(".")?;
            b"abc".iter().try_for_each(|&letter| file.write_all(&[letter; 512]))
        })?;
        Ok("abc".chars().filter(|it| contents.contains(&it.to_string().repeat(512))).collect())
    });
    assert_eq!(kept, texts(["", "a", "ab", "abc", "ac", "b", "bc", "c"]));
}

#[test]
fn a_cut_and_a_write_behind_it_reach_the_disk_in_either_order() {
    let kept = outcomes(&[Fault::TornWrite], 1, || {
        after_a_crash("log", || {
            crate::store::replace_file("log", b"old")?;
            File::create("log")?.append(b"N")
        })
    });
    assert_eq!(kept, texts(["", "N", "Nld", r"\x00", "old"]));
}

#[test]
fn every_call_that_needs_space_or_a_descriptor_can_find_none() {
    use crate::sys::{Listener, Poller};
    type Call = fn(&mut File) -> io::Result<()>;
    let needs_space: [Call; 7] = [
        |_| File::create("new").map(drop),
        |_| fs::create_dir_all("folder"),
        |_| fs::rename("file", "other"),
        |_| fs::sync_folder("."),
        |file| file.append(b"ab"),
        |file| file.set_len(9),
        |file| file.sync(),
    ];
    let needs_a_descriptor: [Call; 5] = [
        |_| File::open_or_create("file").map(drop),
        |_| fs::read("file").map(drop),
        |_| fs::sync_folder("."),
        |_| Listener::bind(([0, 0, 0, 0], 1).into()).map(drop),
        |_| Poller::new().map(drop),
    ];
    Simulation::new().depth(0).check(move || {
        let mut file = File::create("file")?;
        let needs =
            [(Fault::NoDescriptors, &needs_a_descriptor[..]), (Fault::FullDisk, &needs_space)];
        for (fault, calls) in needs {
            for (number, call) in calls.iter().enumerate() {
                Host::current().inject(fault);
                assert!(call(&mut file).is_err(), "{fault} does not strike call {number}");
                call(&mut file)?;
            }
        }
        Ok(())
    });
}
