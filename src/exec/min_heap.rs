//! A min-heap with four children to a node (chapter 6).
//!
//! `std`'s `BinaryHeap` would do the same job. But once a heap outgrows the cache, a pop waits for
//! memory at every level, and this one has half the levels, with each node's children side by side.
//!
//! Invariant: no item is less than its parent.

const CHILDREN: usize = 4;

#[cfg(test)]
thread_local! {
    /// How many items this thread's heaps have popped, gone through in `retain`, or moved to shrink.
    pub(super) static VISITED: std::cell::Cell<usize> = const { std::cell::Cell::new(0) };
}

pub(super) struct MinHeap<T> {
    /// The children of the item at `i` start at `CHILDREN * i + 1`.
    items: Vec<T>,
}

impl<T: Ord> MinHeap<T> {
    pub(super) fn new() -> Self {
        Self { items: Vec::new() }
    }

    /// The least item.
    pub(super) fn peek(&self) -> Option<&T> {
        self.items.first()
    }

    pub(super) fn push(&mut self, item: T) {
        let mut index = self.items.len();
        self.items.push(item);
        while index > 0 {
            let parent = (index - 1) / CHILDREN;
            if self.items[parent] <= self.items[index] {
                break;
            }
            self.items.swap(parent, index);
            index = parent;
        }
    }

    /// Removes the least item.
    pub(super) fn pop(&mut self) -> Option<T> {
        self.peek()?;
        #[cfg(test)]
        VISITED.set(VISITED.get() + 1);
        let least = self.items.swap_remove(0);
        self.sink(0);
        Some(least)
    }

    /// Removes every item for which `keep` is false, in linear time.
    pub(super) fn retain(&mut self, keep: impl FnMut(&T) -> bool) {
        #[cfg(test)]
        VISITED.set(VISITED.get() + self.items.len());
        self.items.retain(keep);
        for parent in (0..self.items.len().div_ceil(CHILDREN)).rev() {
            self.sink(parent);
        }
    }

    pub(super) fn len(&self) -> usize {
        self.items.len()
    }

    pub(super) fn capacity(&self) -> usize {
        self.items.capacity()
    }

    pub(super) fn shrink_to(&mut self, capacity: usize) {
        #[cfg(test)]
        if capacity.max(self.len()) < self.capacity() {
            VISITED.set(VISITED.get() + self.items.len());
        }
        self.items.shrink_to(capacity);
    }

    /// Moves the item at `index` down until none of its children is less.
    fn sink(&mut self, mut index: usize) {
        loop {
            let first = CHILDREN * index + 1;
            let children = first..self.items.len().min(first + CHILDREN);
            match children.min_by_key(|&child| &self.items[child]) {
                Some(least) if self.items[least] < self.items[index] => {
                    self.items.swap(index, least);
                    index = least;
                }
                _ => return,
            }
        }
    }
}
