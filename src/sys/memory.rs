//! Giving freed memory back to the system (chapter 16).

/// Has the allocator hand back the pages that it holds free.
///
/// glibc's keeps a heap for each thread, and shrinks one only from its top. The allocators of the other
/// systems return free pages by themselves.
pub(crate) fn release_free_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        unsafe extern "C" {
            safe fn malloc_trim(keep: usize) -> std::ffi::c_int;
        }
        malloc_trim(0);
    }
}
