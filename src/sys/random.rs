//! The system's random source (chapter 22).

use super::simulated::simulator;

/// Sixteen bytes that nobody can guess. A simulation must repeat itself, so there they are only unique.
///
/// # Panics
///
/// If the system has no random source.
pub(crate) fn random_bytes() -> [u8; 16] {
    #[cfg(unix)]
    unsafe extern "C" {
        /// Returns zero if it has succeeded.
        #[link_name = "getentropy"]
        fn fill(buffer: *mut u8, length: usize) -> std::ffi::c_int;
    }
    #[cfg(windows)]
    #[link(name = "advapi32")]
    unsafe extern "system" {
        /// This is `RtlGenRandom`. It returns zero if it has failed.
        #[link_name = "SystemFunction036"]
        fn fill(buffer: *mut u8, length: u32) -> u8;
    }
    if let Some(simulator) = simulator() {
        return u128::from(simulator.unique_number()).to_be_bytes();
    }
    let mut bytes = [0; 16];
    // SAFETY: the buffer is as long as the call is told.
    let result = unsafe { fill(bytes.as_mut_ptr(), 16) };
    assert_eq!(result == 0, cfg!(unix), "the system has no random source");
    bytes
}
