//! Estimates from a model's GGUF header whether it fits in the GPUs' memory.

pub mod budget;
mod command;
pub mod estimate;
pub mod gguf;
pub mod hangs;
mod hub;
pub mod model;
pub mod requirements;

pub use command::Fit;
