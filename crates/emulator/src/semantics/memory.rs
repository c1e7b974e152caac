//! The semantics of MUBUF, FLAT and DS instructions. DS mnemonics name the same sizes differently.

/// The data that one lane transfers, and its position in a register.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Element {
    pub bytes: u32,
    pub signed: bool,
    /// For `d16` instructions, which use one half of a register: whether it is the high one.
    pub high_half: Option<bool>,
}

impl Element {
    pub fn get_register_count(self) -> usize {
        self.bytes.div_ceil(4) as usize
    }

    /// Returns a register's value after a load of `loaded` into it.
    #[inline(always)]
    pub fn merge_load(self, loaded: u32, old: u32) -> u32 {
        let unused_bits = 32 - 8 * self.bytes.min(4);
        let value = if self.signed { ((loaded << unused_bits) as i32 >> unused_bits) as u32 } else { loaded };
        match self.high_half {
            None => value,
            Some(false) => old & !0xffff | value & 0xffff,
            Some(true) => old & 0xffff | value << 16,
        }
    }

    /// Returns the register's store data, shifted to bit 0.
    pub fn extract_store(self, register: u32) -> u32 {
        if self.high_half == Some(true) { register >> 16 } else { register }
    }

    fn parse(name: &str) -> Option<Self> {
        let (size, high_half) = match name.split_once("_d16") {
            Some((size, rest)) => (size, Some(rest == "_hi")),
            None => (name, None),
        };
        let bytes = match size {
            "byte" | "ubyte" | "sbyte" | "b8" | "u8" | "i8" => 1,
            "short" | "ushort" | "sshort" | "b16" | "u16" | "i16" => 2,
            "dword" | "b32" => 4,
            "dwordx2" | "b64" => 8,
            "dwordx3" | "b96" => 12,
            "dwordx4" | "b128" => 16,
            _ => return None,
        };
        Some(Self { bytes, signed: matches!(size, "sbyte" | "sshort" | "i8" | "i16"), high_half })
    }
}

/// Computes the new value from the old value and the instruction's two operands.
pub type AtomicOp = fn(u32, u32, u32) -> u32;

#[derive(Clone, Copy)]
pub enum MemoryOp {
    Load(Element),
    Store(Element),
    Atomic(AtomicOp),
}

impl MemoryOp {
    pub fn get_size(self) -> u32 {
        match self {
            Self::Load(element) | Self::Store(element) => element.bytes,
            Self::Atomic(_) => 4,
        }
    }
}

fn find_atomic_op(name: &str) -> Option<AtomicOp> {
    Some(match name {
        "add" | "add_u32" => |old, a, _| old.wrapping_add(a),
        "sub" | "sub_u32" => |old, a, _| old.wrapping_sub(a),
        "umin" | "min_u32" => |old, a, _| old.min(a),
        "umax" | "max_u32" => |old, a, _| old.max(a),
        "smin" | "min_i32" => |old, a, _| (old as i32).min(a as i32) as u32,
        "smax" | "max_i32" => |old, a, _| (old as i32).max(a as i32) as u32,
        "and" | "and_b32" => |old, a, _| old & a,
        "or" | "or_b32" => |old, a, _| old | a,
        "xor" | "xor_b32" => |old, a, _| old ^ a,
        "swap" | "wrxchg_b32" => |_, a, _| a,
        "cmpswap" => |old, new, expected| if old == expected { new } else { old },
        "cmpst_b32" => |old, expected, new| if old == expected { new } else { old },
        "add_f32" => |old, a, _| (f32::from_bits(old) + f32::from_bits(a)).to_bits(),
        _ => return None,
    })
}

/// Parses a `buffer_` or `flat_` mnemonic.
pub fn parse_vmem(name: &str) -> Option<MemoryOp> {
    match name.split_once('_')?.1.split_once('_')? {
        ("load", size) => Element::parse(size).map(MemoryOp::Load),
        ("store", size) => Element::parse(size).map(MemoryOp::Store),
        ("atomic", name) => find_atomic_op(name).map(MemoryOp::Atomic),
        _ => None,
    }
}

/// Parses a `ds_` mnemonic. For a two-element form, also returns the offsets' stride in elements.
pub fn parse_ds(name: &str) -> Option<(MemoryOp, Option<u32>)> {
    let name = name.strip_prefix("ds_")?;
    let (stem, size) = name.split_once('_')?;
    let (stem, offset_stride) = match stem.split_once('2') {
        Some((stem, stride)) => (stem, Some(if stride == "st64" { 64 } else { 1 })),
        None => (stem, None),
    };
    let op = match stem {
        "read" => MemoryOp::Load(Element::parse(size)?),
        "write" => MemoryOp::Store(Element::parse(size)?),
        _ => MemoryOp::Atomic(find_atomic_op(&name.replace("_rtn", ""))?),
    };
    Some((op, offset_stride))
}
