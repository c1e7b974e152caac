//! Decodes machine code into opcodes and fields. `semantics` defines what the instructions do.

mod decode;
mod fields;
mod opcodes;

pub use decode::decode;
pub use fields::*;
pub use opcodes::{Encoding, OPCODES, Opcode};
