//! The course's commands, run on a course of two tiny chapters so that a build takes a moment.

mod miniature;
mod practice;
mod studying;

// These run Cargo. A program built for Wine has it only if `.ci/with-target` supplies it.
#[cfg(any(unix, target_env = "msvc", wine_cargo))]
mod grading;
