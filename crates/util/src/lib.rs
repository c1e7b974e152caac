//! Helpers that depend on no GPU and no stored format.

pub mod home;
pub mod names;
pub mod stale;
pub mod yaml;
