//! Runs real bundles: on software Vulkan, on the simulated and the emulated GPU, and with injected faults.

mod batch;
mod building;
mod deploy;
mod downloads;
mod faults;
mod flake;
mod guards;
mod launcher;
mod mock_hub;
mod pool;
mod protocol;
mod server;
mod service;
mod settings;
mod simulated;
mod static_checks;
mod support;
mod tools;
mod two_gpus;
mod verification;
