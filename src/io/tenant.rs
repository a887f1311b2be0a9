//! What a higher layer keeps in a context, and must give up when the context ends (chapter 23).
//!
//! Invariant: once a context has been cleared or dropped, its tenant has been evicted, even one that
//! came later.

use std::any::Any;
use std::sync::{Arc, Mutex};

pub(crate) trait Tenant: Any + Send + Sync {
    /// Drops all that it owns, now and from now on. It is called with no lock held.
    fn evict(self: Arc<Self>);
}

/// Its lock is `std`'s, since nothing that the explorer sees happens under it.
#[derive(Default)]
pub(super) struct Tenancy(Mutex<(Option<Arc<dyn Tenant>>, bool)>);

impl Tenancy {
    pub fn get<T: Tenant>(&self, make: impl FnOnce() -> Arc<T>) -> Arc<T> {
        let mut guard = self.0.lock().unwrap();
        let (tenant, has_ended) = &mut *guard;
        let comes_too_late = *has_ended && tenant.is_none();
        let tenant = Arc::clone(tenant.get_or_insert_with(|| make()));
        drop(guard);
        if comes_too_late {
            Arc::clone(&tenant).evict();
        }
        let tenant: Arc<dyn Any + Send + Sync> = tenant;
        tenant.downcast().expect("a context has one kind of tenant")
    }

    pub fn evict(&self) {
        let mut guard = self.0.lock().unwrap();
        guard.1 = true;
        let tenant = guard.0.clone();
        drop(guard);
        tenant.into_iter().for_each(Tenant::evict);
    }
}

impl Drop for Tenancy {
    fn drop(&mut self) {
        self.evict();
    }
}
