//! The entry points: `ironctl`'s subcommands, and each of llama.cpp's tools.

mod batch;
mod bench;
pub mod cli;
mod doctor;
mod install;
mod internal;
mod output;
mod pool;
mod report;
mod service;
pub mod tool;
mod tune;
mod warm;
