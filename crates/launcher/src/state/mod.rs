//! The state on disk: the bundle, its tuning, and this boot's records.

pub mod boot;
pub mod bundle;
pub mod directories;
pub mod tuning;
pub mod variables;
