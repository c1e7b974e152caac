//! The exit codes that have a meaning beyond llama.cpp's 0 and 1. Those from 74 up are from sysexits.h.

/// The engine's command line or its configuration is malformed.
pub const USAGE: u8 = 2;
/// `EX_IOERR`: the GPU faulted during the run.
pub const GPU_FAULT: u8 = 74;
/// `EX_TEMPFAIL`: run the same command again after a reboot.
pub const REBOOT_REQUIRED: u8 = 75;
/// `EX_CONFIG`: the guard refused the run.
pub const REFUSED: u8 = 78;

#[cfg(test)]
pub(crate) const ALL: [(&str, u8); 4] =
    [("USAGE", USAGE), ("GPU_FAULT", GPU_FAULT), ("REBOOT_REQUIRED", REBOOT_REQUIRED), ("REFUSED", REFUSED)];
