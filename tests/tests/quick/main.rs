//! Runs the real launcher with a mock engine. It needs no Nix and no GPU.

mod batch;
mod deploy;
mod dispatch_record;
mod doctor;
mod downloads;
mod guard;
mod kernels;
mod launching;
mod limit;
mod models;
mod protocol;
mod released;
mod report;
mod service;
mod support;
mod tuning;
mod variables;
