//! What a power cut leaves of a file's bytes, and of its name.

use std::collections::BTreeMap;

use super::disk::{Change, Disk, Inode, Node, folder_of};
use crate::contract::{generate, promise, promise_eq};

mod contents {
    use super::*;

    fn durable(inode: &Inode) -> String {
        inode.durable.escape_ascii().to_string()
    }

    fn synced(bytes: &[u8]) -> Inode {
        let mut inode = Inode::default();
        inode.write(0, bytes);
        inode.sync();
        inode
    }

    #[test]
    fn generated_writes_cuts_and_syncs_do_what_they_do_to_a_model() {
        generate(500, |case| {
            let mut inode = Inode::default();
            // Each cached byte with whether it is dirty, the disk's bytes, and the cut that it owes.
            let (mut cached, mut disk, mut cut) =
                (Vec::<(u8, bool)>::new(), Vec::new(), usize::MAX);
            while case.more(8) {
                let (at, bytes) = (case.below(7), vec![1 + case.below(9) as u8; case.below(4)]);
                let sentence = match case.below(6) {
                    0..3 => {
                        case.note(format_args!("write({at}, &{bytes:?})"));
                        inode.write(at, &bytes);
                        cached.resize(cached.len().max(at + bytes.len()), (0, true));
                        cached[at..].iter_mut().for_each(|byte| byte.1 = true);
                        cached[at..].iter_mut().zip(bytes).for_each(|(old, new)| old.0 = new);
                        "Puts `bytes` into the cache at `at`, and fills any gap before them with zeros. \
                         Every byte from `at` to the end of the file is then dirty."
                    }
                    3 => {
                        let clean = cached.iter().filter(|byte| !byte.1).count();
                        let count = case.below(cached.len() - clean + 1);
                        case.note(format_args!("write_back({count})"));
                        inode.write_back(count);
                        disk.truncate(std::mem::replace(&mut cut, usize::MAX));
                        // With no byte to copy the disk need not grow, and either length is right.
                        if count > 0 || inode.durable.len() > disk.len() {
                            disk.resize(disk.len().max(clean + count), 0);
                        }
                        for place in clean..clean + count {
                            (disk[place], cached[place].1) = (cached[place].0, false);
                        }
                        "Makes the cut that `set_len` has noted, if any, and then copies the first \
                         `count` dirty bytes to the disk, which makes them clean. Where the disk's copy \
                         has to grow, a gap is zeros."
                    }
                    4 => {
                        case.note("fail_sync()");
                        inode.fail_sync();
                        cached.iter_mut().for_each(|byte| byte.1 = false);
                        "What a failed sync does on Linux: nothing reaches the disk, programs can still \
                         read every byte, and none is dirty any more. So no later sync writes them."
                    }
                    _ => {
                        case.note(format_args!("set_len({at})"));
                        inode.set_len(at);
                        cached.resize(at, (0, true));
                        cut = cut.min(at);
                        continue;
                    }
                };
                promise_eq!(
                    inode.cached,
                    cached.iter().map(|byte| byte.0).collect::<Vec<_>>(),
                    sentence
                );
                promise_eq!(inode.dirty(), cached.iter().filter(|byte| byte.1).count(), sentence);
                promise_eq!(inode.durable, disk, sentence);
            }
        });
    }

    #[test]
    fn a_write_is_read_back_at_once_and_is_durable_only_after_a_sync() {
        let mut inode = synced(b"abc");
        inode.write(5, b"de");
        assert_eq!((&inode.cached[..], inode.dirty()), (&b"abc\0\0de"[..], 4));
        assert_eq!(durable(&inode), "abc");
        inode.sync();
        assert_eq!((durable(&inode).as_str(), inode.dirty()), (r"abc\x00\x00de", 0));
    }

    #[test]
    fn a_write_over_synced_bytes_needs_a_sync_of_its_own() {
        let mut inode = synced(b"abcd");
        inode.write(1, b"X");
        assert_eq!((&inode.cached[..], durable(&inode).as_str()), (&b"aXcd"[..], "abcd"));
        inode.sync();
        assert_eq!(durable(&inode), "aXcd");
    }

    #[test]
    fn a_torn_write_is_new_at_its_start_and_old_after_that() {
        let mut inode = synced(b"old old");
        inode.write(0, b"new new!");
        inode.write_back(3);
        assert_eq!((durable(&inode).as_str(), inode.dirty()), ("new old", 5));
    }

    #[test]
    fn a_cut_reaches_the_disk_once_with_the_next_sync() {
        let mut inode = synced(b"abcdef");
        inode.set_len(1);
        inode.write(1, b"X");
        assert_eq!(durable(&inode), "abcdef");
        inode.sync();
        assert_eq!(durable(&inode), "aX");
        inode.write(2, b"Y");
        inode.sync();
        assert_eq!(durable(&inode), "aXY");
    }

    #[test]
    fn what_a_failed_sync_skipped_is_durable_only_once_it_is_written_again() {
        let mut inode = synced(b"a");
        inode.write(1, b"b");
        inode.fail_sync();
        assert_eq!((&inode.cached[..], durable(&inode).as_str()), (&b"ab"[..], "a"));
        inode.write(2, b"c");
        inode.sync();
        assert_eq!(durable(&inode), r"a\x00c");
        inode.write(0, b"abc");
        inode.sync();
        assert_eq!(durable(&inode), "abc");
    }
}

mod names {
    use super::*;

    fn names(disk: &Disk) -> Vec<&str> {
        disk.names.keys().map(String::as_str).collect()
    }

    fn create_folder(disk: &mut Disk, name: &str) {
        disk.change(vec![(name.into(), Some(Node::Folder))]).unwrap();
    }

    fn rename(disk: &mut Disk, from: &str, to: &str) {
        disk.change(vec![(from.into(), None), (to.into(), disk.find(from))]).unwrap();
    }

    #[test]
    fn generated_changes_syncs_and_power_cuts_do_what_they_do_to_a_model() {
        generate(500, |case| {
            let mut disk = Disk::default();
            // The changes that are on the disk, and those that are not.
            let (mut durable, mut unsynced) = (Vec::<Change>::new(), Vec::<Change>::new());
            while case.more(12) {
                let [one, other] = [(); 2].map(|()| case.pick(&["x", "y", "a/x", "a/b/x", "c/x"]));
                let folder = case.pick(&["", "a", "a/b", "c"]);
                let change: Change = match case.below(7) {
                    0 | 1 => vec![(one.into(), Some(Node::File(case.below(3))))],
                    2 => vec![(folder.into(), Some(Node::Folder))],
                    3 | 4 => vec![(one.into(), None), (other.into(), disk.find(one))],
                    5 => {
                        case.note(format_args!("sync_folder({folder:?})"));
                        disk.sync_folder(folder);
                        let touches =
                            |it: &mut Change| it.iter().any(|(name, _)| folder_of(name) == folder);
                        durable.extend(unsynced.extract_if(.., touches));
                        promise!(
                            disk.unsynced == unsynced,
                            "Makes durable, in their order, the unsynced changes that touch a name directly in `folder`."
                        );
                        continue;
                    }
                    _ => {
                        let kept = case.below(unsynced.len() + 1);
                        case.note(format_args!("lose_power({kept})"));
                        disk.lose_power(kept);
                        let changes = durable.drain(..).chain(unsynced.drain(..).take(kept));
                        let all: BTreeMap<String, Option<Node>> = changes.flatten().collect();
                        let is_there = |name: &str| {
                            let folders = name.match_indices('/').map(|(end, _)| &name[..end]);
                            folders.chain([name]).all(|it| all.get(it).is_some_and(Option::is_some))
                        };
                        let left: Change =
                            all.clone().into_iter().filter(|(name, _)| is_there(name)).collect();
                        promise!(
                            disk.names
                                .clone()
                                .into_iter()
                                .map(|(name, node)| (name, Some(node)))
                                .eq(left.clone()),
                            "The power fails. The oldest `kept` unsynced changes reach the disk, and the \
                             others are lost. A name whose folder is lost goes too, for good."
                        );
                        durable.push(left);
                        continue;
                    }
                };
                if disk.change(change.clone()).is_ok() {
                    let shown: Vec<_> =
                        change.iter().map(|(name, node)| (name, node.is_some())).collect();
                    case.note(format_args!("change, to whether each name exists: {shown:?}"));
                    unsynced.push(change);
                }
            }
        });
    }

    #[test]
    fn a_sync_covers_the_names_directly_in_its_folder_and_no_others() {
        let mut disk = Disk::default();
        create_folder(&mut disk, "data");
        disk.create_file("data/log").unwrap();
        disk.sync_folder("");
        disk.create_file("late").unwrap();
        disk.lose_power(0);
        assert_eq!(names(&disk), ["data"]);
    }

    #[test]
    fn a_synced_name_is_lost_for_good_with_its_unsynced_folder() {
        let mut disk = Disk::default();
        create_folder(&mut disk, "data");
        disk.create_file("data/log").unwrap();
        disk.sync_folder("data");
        disk.lose_power(0);
        assert_eq!(names(&disk), [""; 0]);
        create_folder(&mut disk, "data");
        disk.lose_power(1);
        assert_eq!(names(&disk), ["data"]);
    }

    #[test]
    fn the_oldest_changes_are_kept_and_a_rename_is_kept_whole() {
        let after_keeping = |kept| {
            let mut disk = Disk::default();
            disk.create_file("draft").unwrap();
            rename(&mut disk, "draft", "scores");
            disk.lose_power(kept);
            // What the first power cut lost, a sync does not bring back.
            disk.sync_folder("");
            disk.lose_power(0);
            names(&disk).join(" ")
        };
        assert_eq!([0, 1, 2].map(after_keeping), ["", "draft", "scores"]);
    }

    #[test]
    fn a_change_that_has_been_synced_is_unsynced_no_longer() {
        let mut disk = Disk::default();
        disk.create_file("draft").unwrap();
        rename(&mut disk, "draft", "scores");
        disk.sync_folder("");
        assert!(disk.unsynced.is_empty());
        disk.lose_power(0);
        assert_eq!(names(&disk), ["scores"]);
    }

    /// Afterwards the cache shows just what the disk holds, nothing is dirty or unsynced, and no
    /// file is locked.
    #[test]
    fn after_a_power_cut_a_file_is_as_the_disk_had_it_clean_and_unlocked() {
        let mut disk = Disk::default();
        let file = disk.create_file("log").unwrap();
        disk.inodes[file].write(0, b"safe");
        disk.inodes[file].sync();
        disk.inodes[file].set_len(1);
        disk.inodes[file].write(1, b"and sound");
        disk.inodes[file].locked_by = Some(7);
        disk.lose_power(1);
        let inode = &mut disk.inodes[file];
        assert_eq!((&inode.cached[..], inode.dirty(), inode.locked_by), (&b"safe"[..], 0, None));
        inode.sync();
        assert_eq!(inode.durable, b"safe", "the cut that was lost has come back");
    }
}
