//! The bit positions of the fields in each encoding.

use super::fields::*;
use super::opcodes::{self, Encoding, Opcode};
use crate::error::EmulationError;
use crate::generation::Generation;
use crate::{extract_bits, test_bit};

/// As `src0`, these select an extension dword with more fields.
const SDWA: OperandCode = 249;
const DPP: OperandCode = 250;
const SADDR_OFF: u32 = 0x7f;

fn get_scalar_code(word: u32, offset: u32, width: u32) -> OperandCode {
    extract_bits(word, offset, width) as OperandCode
}

fn get_vgpr_code(word: u32, offset: u32) -> OperandCode {
    V0 + get_scalar_code(word, offset, 8)
}

fn sign_extend(word: u32, width: u32) -> i64 {
    i64::from((word << (32 - width)) as i32 >> (32 - width))
}

struct Decoder {
    generation: Generation,
    first: u32,
    second: u32,
}

/// Decodes the instruction at the start of `code`.
pub fn decode(generation: Generation, code: &[u32]) -> Result<DecodedInstruction, EmulationError> {
    let first =
        *code.first().ok_or_else(|| EmulationError::unsupported("a shader that extends past the end of its buffer"))?;
    let decoder = Decoder { generation, first, second: code.get(1).copied().unwrap_or(0) };
    match first >> 26 {
        0b000000..=0b011111 => decoder.decode_vop12c(),
        0b100000..=0b101111 => decoder.decode_salu(),
        0b110000 | 0b110001 if decoder.has_gfx6_layout() => decoder.decode_smrd(),
        0b110000 => decoder.decode_smem(),
        0b110100 if extract_bits(first, 23, 3) == 0b111 && generation.get_arch().has_packed_f16 => {
            decoder.decode_vop3p()
        }
        0b110100 => decoder.decode_vop3(),
        0b110110 => decoder.decode_ds(),
        0b110111 => decoder.decode_flat(),
        0b111000 => decoder.decode_mubuf(),
        0b111010 => Err(EmulationError::unsupported("typed buffer instructions (MTBUF)")),
        0b111100 => Err(EmulationError::unsupported("image instructions (MIMG)")),
        _ => Err(EmulationError::unsupported(format!("the encoding of {first:#010x}"))),
    }
}

impl Decoder {
    /// GFX6 and GFX7 share one field layout, which GFX8 changed.
    fn has_gfx6_layout(&self) -> bool {
        match self.generation {
            Generation::Gfx6 | Generation::Gfx7 => true,
            Generation::Gfx8 | Generation::Gfx9 | Generation::Gfx906 => false,
        }
    }

    /// Whether an SDWA comparison can write an SGPR pair other than VCC.
    fn has_sdwa_sdst(&self) -> bool {
        match self.generation {
            Generation::Gfx6 | Generation::Gfx7 | Generation::Gfx8 => false,
            Generation::Gfx9 | Generation::Gfx906 => true,
        }
    }

    fn find_opcode(&self, encoding: Encoding, number: u32) -> Result<&'static Opcode, EmulationError> {
        opcodes::find_opcode(self.generation, encoding, number)
            .ok_or_else(|| EmulationError::unsupported(format!("the {encoding:?} opcode {number:#x}")))
    }

    fn build_instruction(
        &self,
        opcode: &'static Opcode,
        has_second_dword: bool,
        fields: Fields,
    ) -> Result<DecodedInstruction, EmulationError> {
        Ok(DecodedInstruction { opcode, dword_count: 1 + usize::from(has_second_dword), literal: self.second, fields })
    }

    fn decode_salu(&self) -> Result<DecodedInstruction, EmulationError> {
        let word = self.first;
        let (destination, a, b) =
            (get_scalar_code(word, 16, 7), get_scalar_code(word, 0, 8), get_scalar_code(word, 8, 8));
        let (encoding, number, sources) = match extract_bits(word, 23, 7) {
            0x7f => (Encoding::Sopp, extract_bits(word, 16, 7), [ZERO, LITERAL]),
            0x7e => (Encoding::Sopc, extract_bits(word, 16, 7), [a, b]),
            0x7d => (Encoding::Sop1, extract_bits(word, 8, 8), [a, destination]),
            0x60.. => (Encoding::Sopk, extract_bits(word, 23, 5), [destination, LITERAL]),
            number => (Encoding::Sop2, number, [a, b]),
        };
        let opcode = self.find_opcode(encoding, number)?;
        let fields = Fields::Scalar(ScalarFields { destination, sources });
        if matches!(encoding, Encoding::Sopp | Encoding::Sopk) {
            let literal = if opcode.name.ends_with("u32") { extract_bits(word, 0, 16) } else { word as i16 as u32 };
            return Ok(DecodedInstruction {
                opcode,
                dword_count: 1 + usize::from(opcode.name == "s_setreg_imm32_b32"),
                literal,
                fields,
            });
        }
        self.build_instruction(opcode, sources.contains(&LITERAL), fields)
    }

    fn decode_smrd(&self) -> Result<DecodedInstruction, EmulationError> {
        let word = self.first;
        let (is_immediate, offset) = (test_bit(word, 8), get_scalar_code(word, 0, 8));
        let is_literal = !is_immediate && offset == LITERAL;
        let dwords = if is_literal { self.second } else { u32::from(offset) * u32::from(is_immediate) };
        let fields = SmemFields {
            destination: get_scalar_code(word, 15, 7),
            base: 2 * get_scalar_code(word, 9, 6),
            offset_register: (!is_immediate && !is_literal).then_some(offset),
            offset: 4 * i64::from(dwords),
        };
        self.build_instruction(
            self.find_opcode(Encoding::Smem, extract_bits(word, 22, 5))?,
            is_literal,
            Fields::SmemLoad(fields),
        )
    }

    fn decode_smem(&self) -> Result<DecodedInstruction, EmulationError> {
        let Self { first, second, .. } = *self;
        let (is_immediate, soffset_enable) = (test_bit(first, 17), test_bit(first, 14));
        let fields = SmemFields {
            destination: get_scalar_code(first, 6, 7),
            base: 2 * get_scalar_code(first, 0, 6),
            offset_register: match soffset_enable {
                true => Some(get_scalar_code(second, 25, 7)),
                false => (!is_immediate).then_some(get_scalar_code(second, 0, 7)),
            },
            offset: if is_immediate { sign_extend(second, 21) } else { 0 },
        };
        self.build_instruction(
            self.find_opcode(Encoding::Smem, extract_bits(first, 18, 8))?,
            true,
            Fields::SmemLoad(fields),
        )
    }

    fn decode_vop12c(&self) -> Result<DecodedInstruction, EmulationError> {
        let word = self.first;
        let opcode = match extract_bits(word, 25, 6) {
            0x3f => self.find_opcode(Encoding::Vop1, extract_bits(word, 9, 8)),
            0x3e => self.find_opcode(Encoding::Vopc, extract_bits(word, 17, 8)),
            number => self.find_opcode(Encoding::Vop2, number),
        }?;
        let first_source = get_scalar_code(word, 0, 9);
        let codes = match opcode.name {
            "v_madmk_f32" | "v_madmk_f16" => [first_source, LITERAL, get_vgpr_code(word, 9)],
            "v_madak_f32" | "v_madak_f16" => [first_source, get_vgpr_code(word, 9), LITERAL],
            "v_readlane_b32" | "v_writelane_b32" => [first_source, get_scalar_code(word, 9, 8), VCC],
            _ => [first_source, get_vgpr_code(word, 9), VCC],
        };
        let sources = codes.map(|code| VectorSource { code, ..Default::default() });
        let mut fields =
            VectorFields { destination: get_vgpr_code(word, 17), sdst: VCC, sources, ..Default::default() };
        match first_source {
            SDWA => self.read_sdwa(opcode, &mut fields),
            DPP => self.read_dpp(&mut fields),
            _ => {}
        }
        self.build_instruction(
            opcode,
            codes.contains(&LITERAL) || matches!(first_source, SDWA | DPP),
            Fields::Vector(fields),
        )
    }

    /// Sub-dword addressing (SDWA): the operands are bytes or words of registers.
    fn read_sdwa(&self, opcode: &Opcode, fields: &mut VectorFields) {
        let word = self.second;
        let decode_select = |select: u32, signed: bool| match select {
            0..=3 => SubdwordSelect { offset: 8 * select, width: 8, signed },
            4 | 5 => SubdwordSelect { signed, ..SubdwordSelect::word(select == 5) },
            _ => SubdwordSelect::DWORD,
        };
        fields.sources[0].code = get_vgpr_code(word, 0);
        for (source, position) in fields.sources.iter_mut().zip([16, 24]) {
            source.select = decode_select(extract_bits(word, position, 3), test_bit(word, position + 3));
            (source.negate, source.absolute) = (test_bit(word, position + 4), test_bit(word, position + 5));
            source.code -= if test_bit(word, position + 7) { V0 } else { 0 };
        }
        if opcode.encoding != Encoding::Vopc {
            fields.destination_select = decode_select(extract_bits(word, 8, 3), extract_bits(word, 11, 2) == 1);
            fields.preserves_unselected = extract_bits(word, 11, 2) == 2;
            (fields.clamp, fields.output_modifier) = (test_bit(word, 13), extract_bits(word, 14, 2));
        } else if self.has_sdwa_sdst() && test_bit(word, 15) {
            fields.sdst = get_scalar_code(word, 8, 7);
        }
    }

    fn read_dpp(&self, fields: &mut VectorFields) {
        let word = self.second;
        fields.sources[0].code = get_vgpr_code(word, 0);
        for (source, position) in fields.sources.iter_mut().zip([20, 22]) {
            (source.negate, source.absolute) = (test_bit(word, position), test_bit(word, position + 1));
        }
        let (bank_mask, row_mask) = (extract_bits(word, 24, 4), extract_bits(word, 28, 4));
        fields.dpp =
            Some(Dpp { dpp_ctrl: extract_bits(word, 8, 9), bound_ctrl: test_bit(word, 19), row_mask, bank_mask });
    }

    fn read_vop3_sources(&self) -> [VectorSource; 3] {
        [0, 1, 2].map(|index| VectorSource {
            code: get_scalar_code(self.second, 9 * index, 9),
            negate: test_bit(self.second, 29 + index),
            ..Default::default()
        })
    }

    fn decode_vop3(&self) -> Result<DecodedInstruction, EmulationError> {
        let word = self.first;
        let (number, vop1_base) = if self.has_gfx6_layout() {
            (extract_bits(word, 17, 9), 0x180)
        } else {
            (extract_bits(word, 16, 10), 0x140)
        };
        // VOPC, VOP2 and VOP1 opcodes also have VOP3 forms.
        let opcode = match number {
            ..0x100 => self.find_opcode(Encoding::Vopc, number),
            0x100..0x140 => self.find_opcode(Encoding::Vop2, number - 0x100),
            _ if (vop1_base..vop1_base + 0x80).contains(&number) => {
                self.find_opcode(Encoding::Vop1, number - vop1_base)
            }
            _ => self.find_opcode(Encoding::Vop3, number),
        }?;
        let mut fields = VectorFields {
            destination: get_vgpr_code(word, 0),
            sdst: get_scalar_code(word, 0, 8),
            sources: self.read_vop3_sources(),
            clamp: test_bit(word, 15) && !self.has_gfx6_layout(),
            output_modifier: extract_bits(self.second, 27, 2),
            ..Default::default()
        };
        if ["_co_", "64_u32", "64_i32", "div_scale"].iter().any(|part| opcode.name.contains(part)) {
            fields.sdst = get_scalar_code(word, 8, 7);
            return self.build_instruction(opcode, true, Fields::Vector(fields));
        }
        fields.clamp |= self.has_gfx6_layout() && test_bit(word, 11);
        let selects_high = |index: u32| test_bit(word, 11 + index) && self.generation.get_arch().has_op_sel;
        for (index, source) in (0..).zip(&mut fields.sources) {
            source.absolute = test_bit(word, 8 + index);
            source.select = if selects_high(index) { SubdwordSelect::word(true) } else { SubdwordSelect::DWORD };
        }
        if selects_high(3) {
            (fields.destination_select, fields.preserves_unselected) = (SubdwordSelect::word(true), true);
        }
        self.build_instruction(opcode, true, Fields::Vector(fields))
    }

    fn decode_vop3p(&self) -> Result<DecodedInstruction, EmulationError> {
        let Self { first, second, .. } = *self;
        let mut sources = self.read_vop3_sources();
        for (index, source) in (0..).zip(&mut sources) {
            source.select = SubdwordSelect::word(test_bit(first, 11 + index));
            source.op_sel_hi = if index == 2 { test_bit(first, 14) } else { test_bit(second, 27 + index) };
            source.neg_hi = test_bit(first, 8 + index);
        }
        let fields = VectorFields {
            destination: get_vgpr_code(first, 0),
            sources,
            clamp: test_bit(first, 15),
            ..Default::default()
        };
        self.build_instruction(
            self.find_opcode(Encoding::Vop3p, extract_bits(first, 16, 7))?,
            true,
            Fields::Vector(fields),
        )
    }

    fn decode_ds(&self) -> Result<DecodedInstruction, EmulationError> {
        let Self { first, second, .. } = *self;
        let gds_bit = if self.has_gfx6_layout() { 17 } else { 16 };
        let fields = DsFields {
            destination: get_vgpr_code(second, 24),
            address: get_vgpr_code(second, 0),
            data: [get_vgpr_code(second, 8), get_vgpr_code(second, 16)],
            offset: extract_bits(first, 0, 16),
            gds: test_bit(first, gds_bit),
        };
        self.build_instruction(
            self.find_opcode(Encoding::Ds, extract_bits(first, gds_bit + 1, 8))?,
            true,
            Fields::Lds(fields),
        )
    }

    fn decode_mubuf(&self) -> Result<DecodedInstruction, EmulationError> {
        let Self { first, second, .. } = *self;
        let fields = VmemFields {
            destination: get_vgpr_code(second, 8),
            data: get_vgpr_code(second, 8),
            address: get_vgpr_code(second, 0),
            addressing: Addressing::Buffer {
                descriptor: 4 * get_scalar_code(second, 16, 5),
                scalar_offset: get_scalar_code(second, 24, 8),
                offen: test_bit(first, 12),
                idxen: test_bit(first, 13),
                addr64: self.has_gfx6_layout() && test_bit(first, 15),
            },
            offset: extract_bits(first, 0, 12).into(),
            glc: test_bit(first, 14),
            to_lds: test_bit(first, 16),
        };
        self.build_instruction(
            self.find_opcode(Encoding::Mubuf, extract_bits(first, 18, 7))?,
            true,
            Fields::Memory(fields),
        )
    }

    fn decode_flat(&self) -> Result<DecodedInstruction, EmulationError> {
        let Self { first, second, .. } = *self;
        let base = (extract_bits(second, 16, 7) != SADDR_OFF).then_some(get_scalar_code(second, 16, 7));
        let fields = VmemFields {
            destination: get_vgpr_code(second, 24),
            data: get_vgpr_code(second, 8),
            address: get_vgpr_code(second, 0),
            addressing: match extract_bits(first, 14, 2) {
                1 => Addressing::Scratch { base },
                2 => Addressing::Global { base },
                _ => Addressing::Flat,
            },
            offset: sign_extend(first, 13),
            glc: test_bit(first, 16),
            to_lds: test_bit(first, 13),
        };
        self.build_instruction(
            self.find_opcode(Encoding::Flat, extract_bits(first, 18, 7))?,
            true,
            Fields::Memory(fields),
        )
    }
}
