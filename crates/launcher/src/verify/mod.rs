//! Tests that the GPU computes correct results, and refuses a run if it does not.

pub mod check;
pub mod device;
pub mod failed_check;
pub mod fallback;
pub mod guard;
pub mod logits;
pub mod machine;
pub mod self_test;
pub mod text;
