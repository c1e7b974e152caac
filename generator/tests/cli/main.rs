//! The `oldiron` command, without building any bundle.

mod evidence;
#[cfg(feature = "nix")]
mod generate;
mod host_files;
#[cfg(feature = "nix")]
mod locking;
#[cfg(feature = "nix")]
mod nix_settings;
mod plans;
mod support;
