//! Stands in for [`std::sync::atomic`].
//!
//! Another thread may run before each operation, and also after one that publishes. Without the
//! second, nobody could see a slot that was announced before it was written. An operation may also
//! see an older store than the newest, where the orderings allow it and at the price of a preemption.

use std::sync::atomic as real;
pub use std::sync::atomic::{Ordering, compiler_fence};
use std::{fmt, ptr};

use super::hook::{Atomic, Request, Update, hook};
use super::identity::Identity;
use super::trace::Value;

/// As [`std::sync::atomic::fence`].
#[inline]
#[track_caller]
pub fn fence(order: Ordering) {
    real::fence(order);
    if let Some(hook) = hook() {
        hook.fence(order);
    }
}

/// What an atomic can hold.
trait Bits {
    fn into_bits(self) -> u64;
    fn from_bits(bits: u64) -> Self;
    fn value(self) -> Value;
}

macro_rules! updates {
    ($value:ty: $($method:ident $update:ident)*) => {$(
        /// As `std`'s method of this name.
        #[inline]
        #[track_caller]
        pub fn $method(&self, value: $value, order: Ordering) -> $value {
            let Some(hook) = self.id.hook() else { return self.real.$method(value, order) };
            let request = Request::Update(Update::$update, value.into_bits(), order);
            let (Ok(bits) | Err(bits)) = hook.atomic(self, request);
            Bits::from_bits(bits)
        }
    )*};
}

macro_rules! exchange {
    ($(#[$doc:meta])* $method:ident, $value:ty, $is_weak:literal) => {
        $(#[$doc])*
        #[inline]
        #[track_caller]
        pub fn $method(
            &self,
            current: $value,
            new: $value,
            success: Ordering,
            failure: Ordering,
        ) -> Result<$value, $value> {
            let Some(hook) = self.id.hook() else {
                return self.real.$method(current, new, success, failure);
            };
            let (current, new) = (current.into_bits(), new.into_bits());
            let request = Request::Exchange { current, new, success, failure, is_weak: $is_weak };
            hook.atomic(self, request).map(Bits::from_bits).map_err(Bits::from_bits)
        }
    };
}

macro_rules! atomic {
    ($name:ident $(<$t:ident>)?, $value:ty, $sample:expr, $($update:ident)*) => {
        #[doc = concat!("As [`std::sync::atomic::", stringify!($name), "`].\n\n```")]
        #[doc = concat!("use strandline::explore::atomic::{", stringify!($name), ", Ordering};\n")]
        #[doc = concat!("let atomic = ", stringify!($name), "::default();")]
        #[doc = concat!("atomic.store(", $sample, ", Ordering::Release);")]
        #[doc = concat!("assert_eq!(atomic.load(Ordering::Acquire), ", $sample, ");\n```")]
        #[repr(C)]
        pub struct $name $(<$t>)? {
            id: Identity,
            real: real::$name $(<$t>)?,
        }

        impl $(<$t>)? $name $(<$t>)? {
            /// An atomic that holds `value`.
            #[inline]
            pub const fn new(value: $value) -> Self {
                Self { id: Identity, real: real::$name::new(value) }
            }

            /// The value, with no need for an atomic access.
            #[inline]
            pub fn get_mut(&mut self) -> &mut $value {
                self.id.reset();
                self.real.get_mut()
            }

            /// Gives up the atomic for its value.
            #[inline]
            pub const fn into_inner(mut self) -> $value {
                // A `const fn` may not run the identity's destructor.
                let real = std::mem::replace(&mut self.real, real::$name::new(Self::ZERO));
                std::mem::forget(self);
                real.into_inner()
            }

            /// As `std`'s method of this name.
            #[inline]
            #[track_caller]
            pub fn load(&self, order: Ordering) -> $value {
                let Some(hook) = self.id.hook() else { return self.real.load(order) };
                let (Ok(bits) | Err(bits)) = hook.atomic(self, Request::Load(order));
                Bits::from_bits(bits)
            }

            /// As `std`'s method of this name.
            #[inline]
            #[track_caller]
            pub fn store(&self, value: $value, order: Ordering) {
                let Some(hook) = self.id.hook() else { return self.real.store(value, order) };
                let _ = hook.atomic(self, Request::Store(value.into_bits(), order));
            }

            exchange! {
                /// As `std`'s method of this name.
                compare_exchange, $value, false
            }

            exchange! {
                /// As `std`'s method of this name. It can fail for no reason wherever a wait can
                /// [end for none](super::Explorer::spurious_wakeups).
                compare_exchange_weak, $value, true
            }

            /// As `std`'s method of this name: a load, then an exchange until one succeeds.
            #[track_caller]
            pub fn fetch_update<F: FnMut($value) -> Option<$value>>(
                &self,
                set_order: Ordering,
                fetch_order: Ordering,
                mut update: F,
            ) -> Result<$value, $value> {
                let mut seen = self.load(fetch_order);
                while let Some(new) = update(seen) {
                    match self.compare_exchange(seen, new, set_order, fetch_order) {
                        Ok(previous) => return Ok(previous),
                        Err(now) => seen = now,
                    }
                }
                Err(seen)
            }

            updates!($value: swap Swap $($update)*);
        }

        // Relaxed: no other explored thread is running. Inline, so that only what is used is built.
        impl $(<$t>)? Atomic for $name $(<$t>)? {
            #[inline]
            fn address(&self) -> usize {
                self.id.address()
            }

            #[inline]
            fn value(&self, bits: u64) -> Value {
                <$value>::from_bits(bits).value()
            }

            #[inline]
            fn get(&self) -> u64 {
                self.real.load(Ordering::Relaxed).into_bits()
            }

            #[inline]
            fn set(&self, bits: u64) {
                self.real.store(Bits::from_bits(bits), Ordering::Relaxed);
            }
        }

        impl $(<$t>)? Default for $name $(<$t>)? {
            #[inline]
            fn default() -> Self {
                Self::new(Self::ZERO)
            }
        }

        impl $(<$t>)? From<$value> for $name $(<$t>)? {
            #[inline]
            fn from(value: $value) -> Self {
                Self::new(value)
            }
        }

        impl $(<$t>)? fmt::Debug for $name $(<$t>)? {
            #[inline]
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.real.fmt(f)
            }
        }
    };
}

macro_rules! bits {
    ($name:ident $(<$t:ident>)?, $value:ty, $zero:expr, $into:expr, $from:expr, $show:expr) => {
        impl $(<$t>)? $name $(<$t>)? {
            const ZERO: $value = $zero;
        }

        impl $(<$t>)? Bits for $value {
            #[inline]
            fn into_bits(self) -> u64 {
                $into(self) as u64
            }

            #[inline]
            fn from_bits(bits: u64) -> Self {
                $from(bits)
            }

            #[inline]
            fn value(self) -> Value {
                $show(self)
            }
        }
    };
}

macro_rules! integers {
    ($kind:ident: $($name:ident $value:ty),*) => {$(
        bits!($name, $value, 0, |n| n, |bits| bits as $value, |n| Value::$kind(n as _));
        atomic!(
            $name, $value, "7",
            fetch_and And fetch_nand Nand fetch_or Or fetch_xor Xor
            fetch_add Add fetch_sub Sub fetch_max Max fetch_min Min
        );
    )*};
}

integers!(Unsigned: AtomicU8 u8, AtomicU16 u16, AtomicU32 u32, AtomicU64 u64, AtomicUsize usize);
integers!(Signed: AtomicI8 i8, AtomicI16 i16, AtomicI32 i32, AtomicI64 i64, AtomicIsize isize);

bits!(AtomicBool, bool, false, u8::from, |bits| bits & 1 == 1, Value::Bool);
atomic!(AtomicBool, bool, "true", fetch_and And fetch_nand Nand fetch_or Or fetch_xor Xor);

bits!(
    AtomicPtr<T>,
    *mut T,
    ptr::null_mut(),
    <*mut T>::expose_provenance,
    |bits| ptr::with_exposed_provenance_mut(bits as usize),
    |pointer: *mut T| if pointer.is_null() { Value::Null } else { Value::Pointer(pointer.addr()) }
);
atomic!(AtomicPtr<T>, *mut T, "std::ptr::dangling_mut::<u8>()",);
