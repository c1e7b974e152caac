//! The messages that the launcher and the engine exchange, all as JSON.
//!
//! The launcher sends one [`EngineConfig`]. The engine sends [`Event`]s, prints each probe's [`report`], and ends
//! with an [`exit_code`]. `engine/runtime/protocol.h` is generated from these types. After changing one, run
//! `UPDATE_HEADER=1 cargo test -p oldiron-protocol`.

mod config;
#[cfg(test)]
mod cpp_header;
mod event;
pub mod exit_code;
mod path;
pub mod report;

pub use self::config::{CONFIG_VARIABLE, ContextParams, EngineConfig, FlashAttention, Kernels};
pub use self::event::Event;
pub use self::path::Path;
