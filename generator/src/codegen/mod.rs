//! Renders the generated files from `templates/`.

pub mod arch_header;
pub mod cargo_workspace;
pub mod support_page;
pub mod template;
