//! The command line: flags and settings in, one call to a member, exit status out.
//! docs/architecture.md maps the members. Users rely on the commands, and not on this library.

mod commands;
mod logging;
mod program;
pub mod settings;

pub use program::main;
