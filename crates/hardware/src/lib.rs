//! The hardware catalog, machine detection and failure diagnosis, for the generator and the launcher.

pub mod arch;
mod catalog;
pub mod compiler;
pub mod condition;
pub mod cpu;
pub mod detect;
pub mod diagnose;
pub mod failure;
pub mod gpu;
pub mod gtt;
pub mod machine;
pub mod quirk;
pub mod size;
pub mod userland;
pub mod variables;
pub mod version;
