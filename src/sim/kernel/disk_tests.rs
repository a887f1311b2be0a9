//! What a power cut leaves of a file's bytes, and of its name.

use super::disk::{Disk, Inode, Node};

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
