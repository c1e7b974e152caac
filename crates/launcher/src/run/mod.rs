//! Resolves a run's settings, starts the engine and supervises it.

pub mod bench_flags;
pub mod cpu;
pub mod dispatch_record;
pub mod download;
pub mod engine_command;
pub mod environment;
pub mod exit_status;
pub mod kernel_log;
pub mod kernel_settings;
pub mod kernels;
pub mod memory;
pub mod model;
pub mod network;
pub mod programs;
pub mod run_limit;
pub mod settings;
pub mod supervisor;
pub mod user_options;
pub mod worker_flags;
