//! The engine as a whole, driven through its public types.

pub(crate) mod fixture;
pub(crate) mod stream;

mod broadcast_tests;
mod connector_tests;
mod control_tests;
mod ending_tests;
mod order_tests;
mod pressure_tests;
mod promise_tests;
mod room_tests;
mod session_tests;
mod stop_tests;
mod timeout_tests;
mod transport_tests;
