use std::collections::BTreeMap;

use crate::contract::generate;
use crate::vec_map::VecMap;

#[test]
fn generated_calls_give_what_a_tree_gives() {
    generate(500, |case| {
        let (mut map, mut tree) = (VecMap::new(), BTreeMap::new());
        while case.more(30) {
            let (key, value) = (case.below(8), case.below(100));
            match case.below(5) {
                0 => assert_eq!(map.insert(key, value), tree.insert(key, value)),
                1 => assert_eq!(map.get(&key), tree.get(&key)),
                2 => assert_eq!(map.remove(&key), tree.remove(&key)),
                3 => assert_eq!(map.or_default(key), tree.entry(key).or_default()),
                _ => assert_eq!(map.pop_last(), tree.pop_last()),
            }
            assert_eq!(*map, Vec::from_iter(tree.clone()));
        }
    });
}
