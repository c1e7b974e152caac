//! Parses `opcodes.txt`.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde::de::value::{Error, StrDeserializer};

use crate::generation::Generation;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Encoding {
    Sop1,
    Sop2,
    Sopk,
    Sopc,
    Sopp,
    Smem,
    Vop1,
    Vop2,
    Vopc,
    Vop3,
    Vop3p,
    Ds,
    Mubuf,
    Flat,
}

#[derive(Debug)]
pub struct Opcode {
    pub name: &'static str,
    pub encoding: Encoding,
    numbers: Vec<Option<u32>>,
}

impl Opcode {
    pub fn get_number(&self, generation: Generation) -> Option<u32> {
        self.numbers[generation as usize]
    }
}

pub static OPCODES: LazyLock<Vec<Opcode>> = LazyLock::new(|| {
    let parse_row = |line: &'static str| {
        let mut columns = line.split_whitespace();
        let name = columns.next()?;
        let encoding = Encoding::deserialize(StrDeserializer::<Error>::new(columns.next()?)).ok()?;
        Some(Opcode { name, encoding, numbers: columns.map(|number| u32::from_str_radix(number, 16).ok()).collect() })
    };
    let rows = include_str!("opcodes.txt").lines().filter(|line| !line.starts_with('#'));
    rows.map(|line| parse_row(line).expect("opcodes.txt has a malformed row")).collect()
});

/// Keyed by the generation's column, the encoding and the opcode number.
static BY_NUMBER: LazyLock<FxHashMap<(usize, Encoding, u32), &'static Opcode>> = LazyLock::new(|| {
    let entries = |opcode: &'static Opcode| {
        let numbers = opcode.numbers.iter().enumerate();
        numbers.filter_map(move |(column, number)| Some(((column, opcode.encoding, (*number)?), opcode)))
    };
    OPCODES.iter().flat_map(entries).collect()
});

pub fn find_opcode(generation: Generation, encoding: Encoding, number: u32) -> Option<&'static Opcode> {
    BY_NUMBER.get(&(generation as usize, encoding, number)).copied()
}
