//! Runs small programs, assembled by `llvm-mc`, on the emulator without a driver.

mod assembler;
mod decoder;
mod dispatches;
mod estimates;
mod generations;
mod semantics;
mod test_gpu;
