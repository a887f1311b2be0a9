//! What a power cut leaves of a file's bytes, and of its name.

use std::collections::BTreeMap;

use super::disk::{Change, Disk, Inode, Node, folder_of};
use crate::contract::{Case, generate, promise, promise_eq};

mod contents {
    use super::*;

    #[test]
    fn generated_writes_cuts_and_syncs_do_what_they_do_to_a_model() {
        generate(3000, |case| {
            let mut inode = Inode::default();
            // Each cached byte with whether it is dirty, the disk's bytes, and the cut that it owes.
            let (mut cached, mut disk, mut cut) =
                (Vec::<(u8, bool)>::new(), Vec::new(), usize::MAX);
            let mut cut_outlived_a_failure = false;
            while case.more(12) {
                let (at, bytes) = (case.below(7), case.list(2, |case| case.below(9) as u8));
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
                        if std::mem::take(&mut cut_outlived_a_failure) {
                            promise_eq!(inode.durable, disk, "A noted cut is still to be made.");
                        }
                        "Makes the cut that `set_len` has noted, if any, and then copies the first \
                         `count` dirty bytes to the disk, which makes them clean. Where the disk's copy \
                         has to grow, a gap is zeros."
                    }
                    4 => {
                        case.note("fail_sync()");
                        inode.fail_sync();
                        cut_outlived_a_failure = cut != usize::MAX;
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
}

mod names {
    use super::*;

    /// Some of these begin as a folder's name does, or sort between a folder and its contents.
    /// None is a folder's name too: released answers fail that case, so only `disk_fault_tests` has it.
    const FILES: [&str; 8] = ["x", "a/x", "a/b/x", "ab/x", "a.x", "a/y", "b/x", "a/b/c/x"];
    const FOLDERS: [&str; 6] = ["", "a", "a/b", "ab", "b", "a/b/c"];

    /// A file that may be synced, dirty, cut short or locked, or have had a sync fail.
    fn any_file(case: &mut Case) -> Inode {
        let mut file = Inode::default();
        while case.more(3) {
            match case.below(6) {
                0 | 1 => file.write(case.below(4), &[1 + case.below(9) as u8; 2]),
                2 => file.write_back(case.below(file.dirty() + 1)),
                3 => file.fail_sync(),
                4 => file.set_len(case.below(4)),
                _ => file.locked_by = Some(7),
            }
        }
        file
    }

    fn durable_bytes(disk: &Disk) -> Vec<Vec<u8>> {
        disk.inodes.iter().map(|file| file.durable.clone()).collect()
    }

    /// Checks each file that has a name after a power cut, before which the disk `held` these bytes.
    fn check_files(disk: &mut Disk, held: &[Vec<u8>]) {
        const SHOWS: &str = "Afterwards the cache shows just what the disk holds, nothing is dirty or \
            unsynced, and no file is locked.";
        promise!(disk.unsynced.is_empty(), SHOWS);
        for node in disk.names.values() {
            let &Node::File(number) = node else { continue };
            let (file, held) = (&mut disk.inodes[number], &held[number]);
            promise_eq!((&file.cached, file.dirty(), file.locked_by), (held, 0, None), SHOWS);
            // A cut that was lost must not come back.
            file.sync();
            promise_eq!(file.durable, *held, SHOWS);
        }
    }

    #[test]
    fn generated_changes_syncs_and_power_cuts_do_what_they_do_to_a_model() {
        generate(3000, |case| {
            let mut disk = Disk::default();
            // The changes that are on the disk, and those that are not.
            let (mut durable, mut unsynced) = (Vec::<Change>::new(), Vec::<Change>::new());
            while case.more(25) {
                let ([one, other], folder) =
                    ([(); 2].map(|()| case.pick(&FILES)), case.pick(&FOLDERS));
                let change: Change = match case.below(14) {
                    0..3 => {
                        disk.inodes.push(any_file(case));
                        vec![(one.into(), Some(Node::File(disk.inodes.len() - 1)))]
                    }
                    3..7 => vec![(folder.into(), Some(Node::Folder))],
                    7 => vec![(one.into(), None)],
                    8 | 9 => vec![(one.into(), None), (other.into(), disk.find(one))],
                    10..13 => {
                        case.note(format_args!("sync_folder({folder:?})"));
                        let before = (durable_bytes(&disk), disk.names.clone());
                        disk.sync_folder(folder);
                        let touches =
                            |it: &mut Change| it.iter().any(|(name, _)| folder_of(name) == folder);
                        durable.extend(unsynced.extract_if(.., touches));
                        promise!(
                            disk.unsynced == unsynced
                                && (durable_bytes(&disk), disk.names.clone()) == before,
                            "Makes durable, in their order, the unsynced changes that touch a name directly in `folder`."
                        );
                        continue;
                    }
                    _ => {
                        let kept = case.below(unsynced.len() + 1);
                        case.note(format_args!("lose_power({kept})"));
                        let held = durable_bytes(&disk);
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
                        check_files(&mut disk, &held);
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
}
