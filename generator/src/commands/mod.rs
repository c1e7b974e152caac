//! One module per subcommand. Only `main` imports them.

pub mod build;
pub mod deploy;
pub mod evidence;
pub mod fetch;
pub mod generate;
pub mod lock;
pub mod plan;
