//! Fibers that all run on their host's kernel thread, for x86-64 Linux.
//!
//! To its code a thread is a stack, a few registers, and the `fs` register, which points to its
//! thread-locals. A new thread saves those and sleeps in the kernel. The host *borrows* them by
//! loading them, which takes nanoseconds, and gives them back when only the exit is left to do.
//! So thread-locals, `thread::current` and panics all work as on any thread.
//!
//! Invariant: a context's `stack` is not 0 exactly while no kernel thread runs it.

use std::arch::{asm, naked_asm, x86_64};
use std::cell::Cell;
use std::ffi::{c_int, c_long, c_ulong};
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicU32, AtomicUsize};
use std::sync::{Arc, LazyLock};
use std::thread::{self, Thread};
use std::{io, ptr};

const AT_HWCAP2: c_ulong = 26;
const HWCAP2_FSGSBASE: c_ulong = 2;
const SIG_BLOCK: c_int = 0;
const SYS_FUTEX: c_long = 202;
const FUTEX_WAIT_PRIVATE: c_int = 128;
const FUTEX_WAKE_PRIVATE: c_int = 129;

// The stages of a loan.
const STARTING: u32 = 0;
const LENT: u32 = 1;
const RETURNED: u32 = 2;

unsafe extern "C" {
    safe fn getauxval(kind: c_ulong) -> c_ulong;
    fn pthread_sigmask(how: c_int, set: *const [u64; 16], old: *mut [u64; 16]) -> c_int;
    fn syscall(number: c_long, ...) -> c_long;
}

pub(super) struct Context {
    /// Where its registers are saved. Relaxed: only the host's kernel thread takes it.
    stack: AtomicUsize,
    /// A futex. Acquire, to see the stack that the lender saved.
    loan: AtomicU32,
    /// The [`thread_pointer`] of its host.
    family: usize,
    /// Its own.
    thread: AtomicUsize,
}

/// Ends the loan when it is dropped.
struct Return(Arc<Context>, Option<Box<dyn FnOnce() -> Arc<Context> + Send>>);

thread_local! {
    /// Thread-locals go in the reverse order of their first use, so this is used first.
    static RETURN: Cell<Option<Return>> = const { Cell::new(None) };
}

/// Whether a program may set `fs`, and no sanitizer keeps its own account of the threads.
pub(super) fn is_possible() -> bool {
    static IS_POSSIBLE: LazyLock<bool> = LazyLock::new(|| {
        let sanitizer: usize;
        // SAFETY: this reads the address of a weak symbol, which is 0 if nothing defines it.
        unsafe {
            asm!(
                ".weak __sanitizer_set_report_path",
                "mov {}, qword ptr [rip + __sanitizer_set_report_path@GOTPCREL]",
                out(reg) sanitizer,
            );
        }
        // Valgrind passes on what the kernel allows, but leaves the instruction out of `cpuid`.
        #[allow(unused_unsafe)]
        // SAFETY: every x86-64 processor has `cpuid`.
        let is_known = unsafe { x86_64::__cpuid_count(7, 0) }.ebx & 1 != 0;
        sanitizer == 0 && is_known && getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE != 0
    });
    *IS_POSSIBLE
}

impl Context {
    pub fn host() -> Arc<Self> {
        let family = thread_pointer();
        Arc::new(Self { stack: 0.into(), loan: LENT.into(), family, thread: family.into() })
    }

    pub fn spawn(
        &self,
        builder: thread::Builder,
        body: Box<dyn FnOnce(Arc<Self>) + Send>,
        successor: Box<dyn FnOnce() -> Arc<Self> + Send>,
    ) -> io::Result<(Arc<Self>, Thread)> {
        let (stack, loan, thread) = (0.into(), STARTING.into(), 0.into());
        let context = Arc::new(Self { stack, loan, family: self.family, thread });
        let me = Arc::clone(&context);
        let handle = builder.spawn(move || {
            RETURN.take();
            me.thread.store(thread_pointer(), Relaxed);
            // SAFETY: the set is as large as a `sigset_t`. With signals blocked, nothing on this
            // kernel thread touches the stack or the thread-locals while they are lent.
            unsafe {
                pthread_sigmask(SIG_BLOCK, &[u64::MAX; 16], ptr::null_mut());
                lend(me.stack.as_ptr(), me.loan.as_ptr());
            }
            let _ = panic::catch_unwind(AssertUnwindSafe(|| body(Arc::clone(&me))));
            // Not before now, since `process::exit` drops thread-locals too.
            RETURN.set(Some(Return(me, Some(successor))));
        })?;
        Ok((context, handle.thread().clone()))
    }

    pub fn switch_to(&self, next: &Self) {
        let stack = self.claim(next);
        // SAFETY: `claim` has checked that the caller is this context, and that `stack` is saved.
        unsafe { jump(self.stack.as_ptr(), stack, ptr::null_mut()) }
    }

    /// Takes the saved stack of `next`, once there is one.
    fn claim(&self, next: &Self) -> usize {
        while next.loan.load(Acquire) == STARTING {
            let (futex, no_timeout) = (next.loan.as_ptr(), ptr::null::<u8>());
            // SAFETY: the futex outlives the call.
            unsafe { syscall(SYS_FUTEX, futex, FUTEX_WAIT_PRIVATE, STARTING, no_timeout) };
        }
        let stack = next.stack.load(Relaxed);
        assert!(self.thread.load(Relaxed) == thread_pointer() && self.family == next.family);
        assert!(stack != 0 && next.loan.load(Relaxed) == LENT, "that fiber is running or gone");
        next.stack.store(0, Relaxed);
        stack
    }
}

impl Drop for Return {
    fn drop(&mut self) {
        let Some(successor) = self.1.take() else { return };
        let stack = self.0.claim(&successor());
        // SAFETY: as in `switch_to`. It is the lender's kernel thread that returns from this call.
        unsafe { jump(self.0.stack.as_ptr(), stack, self.0.loan.as_ptr()) }
    }
}

/// What `fs` points to, which tells the calling thread from all others.
fn thread_pointer() -> usize {
    let pointer;
    // SAFETY: the ABI has each thread keep this pointer in the first word that it points to.
    unsafe { asm!("mov {}, qword ptr fs:[0]", out(reg) pointer, options(nostack, readonly)) };
    pointer
}

/// Pushes what a call must preserve, and the thread pointer, and saves the stack pointer at `rdi`.
macro_rules! save {
    () => {
        "push rbp; push rbx; push r12; push r13; push r14; push r15; push qword ptr fs:[0]
         mov [rdi], rsp"
    };
}

/// Returns from the call that saved the current stack, whose thread pointer is popped already.
macro_rules! resume {
    () => {
        "pop r15; pop r14; pop r13; pop r12; pop rbx; pop rbp; ret"
    };
}

/// Saves the caller in `stack` and goes on as `next`. Unless `loan` is null, wakes its lender.
#[unsafe(naked)]
unsafe extern "C" fn jump(stack: *mut usize, next: usize, loan: *mut u32) {
    naked_asm!(
        save!(),
        "mov rsp, rsi; pop rax; wrfsbase rax",
        "test rdx, rdx; jz 2f",
        "mov rdi, rdx; mov dword ptr [rdi], {RETURNED}",
        "mov eax, {FUTEX}; mov esi, {WAKE}; mov edx, 1; syscall",
        "2:",
        resume!(),
        RETURNED = const RETURNED,
        FUTEX = const SYS_FUTEX,
        WAKE = const FUTEX_WAKE_PRIVATE,
    )
}

/// Saves the caller in `stack`, and sleeps, using no stack, until the loan is returned. Then it
/// goes on from wherever the borrower left off.
#[unsafe(naked)]
unsafe extern "C" fn lend(stack: *mut usize, loan: *mut u32) {
    naked_asm!(
        save!(),
        "mov rbx, rdi; mov rdi, rsi; mov dword ptr [rdi], {LENT}",
        "mov eax, {FUTEX}; mov esi, {WAKE}; mov edx, 1; syscall",
        "2: mov eax, {FUTEX}; mov esi, {WAIT}; mov edx, {LENT}; xor r10d, r10d; syscall",
        "cmp dword ptr [rdi], {LENT}; je 2b",
        "mov rsp, [rbx]; pop rax",
        resume!(),
        LENT = const LENT,
        FUTEX = const SYS_FUTEX,
        WAIT = const FUTEX_WAIT_PRIVATE,
        WAKE = const FUTEX_WAKE_PRIVATE,
    )
}
