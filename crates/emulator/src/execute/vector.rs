//! Executes VALU instructions: fetches the operands, applies the modifiers, and writes the result.

use super::cross_lane;
use super::scalar::Operand;
use super::wave::{Wave, expand_mask, map_lanes};
use crate::generation::WAVE_SIZE;
use crate::isa::{
    DecodedInstruction, Dpp, EXEC, Encoding, M0, OperandCode, SubdwordSelect, V0, VGPR_COUNT, VectorFields,
    VectorSource,
};
use crate::semantics::lanes::{DenormMode, Operands, Operation, Vgpr};
use crate::semantics::{OperandType, half, vector};
use crate::settings::Chip;
use crate::timing;

/// Temporaries after the wave's VGPRs: two per source, two for the result, and one for a packed result's low half.
const SOURCE_TEMPORARIES: usize = VGPR_COUNT;
const RESULT_TEMPORARY: usize = SOURCE_TEMPORARIES + 6;
const LOW_RESULT_TEMPORARY: usize = RESULT_TEMPORARY + 2;

#[derive(Clone, Copy)]
enum SourceKind {
    Absent,
    Vgpr(usize),
    Scalar(Operand),
    WideScalar(Operand),
    LaneMask(Operand),
    /// One half of each lane's mask of the lower-numbered lanes, for `v_mbcnt`.
    LowerLanesMask {
        shift: usize,
    },
}

#[derive(Clone, Copy)]
struct InputModifiers {
    select: SubdwordSelect,
    from_half: bool,
    abs_mask: u32,
    neg_mask: u32,
}

#[derive(Clone, Copy)]
struct Source {
    kind: SourceKind,
    modifiers: Option<InputModifiers>,
}

impl Source {
    fn bind(source: VectorSource, operand_type: OperandType, from_half: bool, literal: u32) -> Option<Self> {
        let operand = || Operand::bind(source.code, if from_half { OperandType::Half } else { operand_type }, literal);
        let kind = match operand_type {
            OperandType::Absent => return Some(Self { kind: SourceKind::Absent, modifiers: None }),
            _ if source.code >= V0 => SourceKind::Vgpr((source.code - V0).into()),
            OperandType::LaneMask => SourceKind::LaneMask(operand()?),
            _ if operand_type.is_wide() => SourceKind::WideScalar(operand()?),
            _ => SourceKind::Scalar(operand()?),
        };
        let sign = |is_set: bool| u32::from(is_set) << if operand_type == OperandType::Half { 15 } else { 31 };
        let modifiers = InputModifiers {
            select: source.select,
            from_half,
            abs_mask: sign(source.absolute),
            neg_mask: sign(source.negate),
        };
        let is_plain = source.select == SubdwordSelect::DWORD && !from_half && !source.absolute && !source.negate;
        Some(Self { kind, modifiers: (!is_plain).then_some(modifiers) })
    }

    /// Returns the index of the register that holds the operand: `temporary`, unless it is a VGPR with no modifiers.
    #[inline(always)]
    fn fetch(&self, wave: &mut Wave, temporary: usize, index: usize) -> usize {
        let register = match self.kind {
            SourceKind::Absent => return 0,
            SourceKind::Vgpr(register) => (register + index) % VGPR_COUNT,
            SourceKind::Scalar(operand) => {
                wave.vgprs.0[temporary] = [operand.read(wave) as u32; WAVE_SIZE];
                temporary
            }
            SourceKind::WideScalar(operand) => {
                let value = operand.read(wave);
                (wave.vgprs.0[temporary], wave.vgprs.0[temporary + 1]) =
                    ([value as u32; WAVE_SIZE], [(value >> 32) as u32; WAVE_SIZE]);
                temporary
            }
            SourceKind::LaneMask(operand) => {
                wave.vgprs.0[temporary] = expand_mask(operand.read(wave));
                temporary
            }
            SourceKind::LowerLanesMask { shift } => {
                wave.vgprs.0[temporary] = map_lanes(|lane| (((1u64 << lane) - 1) >> shift) as u32);
                temporary
            }
        };
        let Some(InputModifiers { select, from_half, abs_mask, neg_mask }) = self.modifiers else { return register };
        let mut values = wave.vgprs.0[register];
        if select != SubdwordSelect::DWORD {
            values = map_lanes(|lane| extend_selection(values[lane] >> select.offset, select));
        }
        if from_half {
            values = map_lanes(|lane| half::f16_to_f32(values[lane]).to_bits());
        }
        wave.vgprs.0[temporary] = map_lanes(|lane| values[lane] & !abs_mask ^ neg_mask);
        temporary
    }
}

#[inline(always)]
fn extend_selection(value: u32, select: SubdwordSelect) -> u32 {
    let unused_bits = 32 - select.width;
    if select.signed {
        ((value << unused_bits) as i32 >> unused_bits) as u32
    } else {
        value << unused_bits >> unused_bits
    }
}

/// `omod`, `clamp` and the conversions of a float result.
#[derive(Clone, Copy)]
struct OutputModifiers {
    factor: f32,
    clamp: bool,
    from_half: bool,
    to_half: bool,
}

impl OutputModifiers {
    #[inline(always)]
    fn apply(self, values: &mut Vgpr) {
        *values = map_lanes(|lane| {
            let value = self.factor
                * if self.from_half { half::f16_to_f32(values[lane]) } else { f32::from_bits(values[lane]) };
            // Clamping converts NaN to 0.
            let clamped = if value > 0.0 { value.min(1.0) } else { 0.0 };
            let value = if self.clamp { clamped } else { value };
            if self.to_half { half::f32_to_f16(value) } else { value.to_bits() }
        });
    }
}

/// The state that only the slow path needs.
struct SlowPath {
    /// A packed instruction runs a second time with these sources, for the high half.
    high_sources: Option<[Source; 3]>,
    output_modifiers: Option<OutputModifiers>,
    select: SubdwordSelect,
    preserves_unselected: bool,
    dpp: Option<Dpp>,
    /// Has the format of `Wave::gpr_index_mode`.
    gpr_index_mode: u32,
    writes_exec: bool,
}

pub struct ValuInstruction {
    operation: Operation,
    sources: [Source; 3],
    destination: OperandCode,
    sdst: OperandCode,
    flushes_denormals: bool,
    is_plain: bool,
    /// The operands, if no source needs `fetch`, which is the common case.
    direct_operands: Operands,
    needs_fetch: bool,
    pub slots: u64,
    slow_path: Box<SlowPath>,
}

/// With `op_sel`, these instructions preserve the high half of their destination. Other 16-bit results zero it.
fn preserves_high_half(decoded: &DecodedInstruction, result: OperandType, chip: &Chip) -> bool {
    let name = decoded.opcode.name;
    let supports_op_sel = decoded.opcode.encoding == Encoding::Vop3 && !name.contains("legacy");
    chip.generation.get_arch().has_op_sel
        && matches!(result, OperandType::Half | OperandType::Bits16)
        && (supports_op_sel || matches!(name, "v_mac_f16" | "v_madak_f16" | "v_madmk_f16"))
}

impl ValuInstruction {
    pub fn bind(decoded: &DecodedInstruction, mut fields: VectorFields, chip: &Chip) -> Option<Self> {
        let name = decoded.opcode.name;
        // A packed instruction runs its 16-bit form twice. A `mix` instruction runs the f32 form on converted sources.
        let (packed, mixed) = (name.strip_prefix("v_pk_"), name.split_once("_mix"));
        let base_name = match (packed, mixed) {
            (Some(rest), _) => format!("v_{rest}"),
            (_, Some((stem, _))) => format!("{stem}_f32"),
            _ => name.into(),
        };
        let mut operation = vector::find_operation(&base_name)?;
        let is_float = matches!(operation.result, OperandType::Float | OperandType::Half);
        if fields.clamp && !is_float && operation.result != OperandType::Absent {
            operation = vector::find_saturating(&base_name)?;
        }
        if name.starts_with("v_mac_") || name.starts_with("v_fmac_") {
            fields.sources[2] = VectorSource { code: fields.destination, ..Default::default() };
        }

        let mut sources = [Source { kind: SourceKind::Absent, modifiers: None }; 3];
        let mut high_sources = sources;
        for (index, (source, operand_type)) in fields.sources.into_iter().zip(operation.sources).enumerate() {
            let high = VectorSource { select: SubdwordSelect::word(source.op_sel_hi), negate: source.neg_hi, ..source };
            high_sources[index] = Source::bind(high, operand_type, false, decoded.literal)?;
            let low = match decoded.opcode.encoding {
                Encoding::Vop3p if mixed.is_some() => {
                    let select = if source.op_sel_hi { source.select } else { SubdwordSelect::DWORD };
                    VectorSource { select, absolute: source.neg_hi, ..source }
                }
                Encoding::Vop3p if packed.is_none() => {
                    let is_swizzled =
                        index < 2 && (source.select.offset > 0 || !source.op_sel_hi || source.negate || source.neg_hi);
                    (!is_swizzled).then_some(VectorSource { select: SubdwordSelect::DWORD, ..source })?
                }
                _ => source,
            };
            sources[index] = Source::bind(low, operand_type, mixed.is_some() && source.op_sel_hi, decoded.literal)?;
        }
        if let Some(half) = name.strip_prefix("v_mbcnt_") {
            sources[2] = Source {
                kind: SourceKind::LowerLanesMask { shift: if half.starts_with("hi") { 32 } else { 0 } },
                modifiers: None,
            };
        }

        let mix_half = mixed.and_then(|(_, rest)| rest.strip_suffix("_f16"));
        if let Some(half) = mix_half {
            (fields.destination_select, fields.preserves_unselected) = (SubdwordSelect::word(half == "hi"), true);
        } else if fields.destination_select == SubdwordSelect::DWORD
            && preserves_high_half(decoded, operation.result, chip)
        {
            (fields.destination_select, fields.preserves_unselected) = (SubdwordSelect::word(false), true);
        }
        let from_half = operation.result == OperandType::Half;
        let output_modifiers = OutputModifiers {
            factor: [1.0, 2.0, 4.0, 0.5][fields.output_modifier as usize],
            clamp: fields.clamp,
            from_half,
            to_half: from_half || mix_half.is_some(),
        };
        let slow_path = SlowPath {
            high_sources: packed.map(|_| high_sources),
            output_modifiers: (is_float && (fields.clamp || fields.output_modifier > 0 || mix_half.is_some()))
                .then_some(output_modifiers),
            select: fields.destination_select,
            preserves_unselected: fields.preserves_unselected,
            dpp: fields.dpp,
            gpr_index_mode: match name {
                "v_movrels_b32" => 0b0001,
                "v_movreld_b32" => 0b1000,
                "v_movrelsd_b32" => 0b1001,
                _ => 0,
            },
            writes_exec: name.starts_with("v_cmpx_"),
        };
        if let Some(dpp) = fields.dpp {
            cross_lane::get_dpp_source(dpp.dpp_ctrl, 0)?;
        }
        let registers = sources.map(|source| match source {
            Source { kind: SourceKind::Vgpr(register), modifiers: None } => Some(register),
            Source { kind: SourceKind::Absent, .. } => Some(0),
            _ => None,
        });
        Some(Self {
            direct_operands: Operands {
                sources: registers.map(Option::unwrap_or_default),
                result: (fields.destination - V0).into(),
                denorm_mode: DenormMode::FLUSHED,
            },
            needs_fetch: registers.contains(&None),
            sources,
            destination: fields.destination,
            sdst: fields.sdst,
            flushes_denormals: vector::flushes_denormals(name),
            is_plain: packed.is_none()
                && slow_path.output_modifiers.is_none()
                && slow_path.select == SubdwordSelect::DWORD
                && slow_path.dpp.is_none()
                && slow_path.gpr_index_mode == 0
                && !slow_path.writes_exec,
            slots: timing::get_issue_slots(name, chip),
            operation,
            slow_path: Box::new(slow_path),
        })
    }

    #[inline(always)]
    fn fetch_operands(&self, wave: &mut Wave, sources: &[Source; 3], gpr_index_mode: u32, result: usize) -> Operands {
        let index = usize::from(wave.read_sgpr(M0) as u8);
        let index = |operand: u32| if gpr_index_mode >> operand & 1 == 1 { index } else { 0 };
        Operands {
            sources: [
                sources[0].fetch(wave, SOURCE_TEMPORARIES, index(0)),
                sources[1].fetch(wave, SOURCE_TEMPORARIES + 2, index(1)),
                sources[2].fetch(wave, SOURCE_TEMPORARIES + 4, index(2)),
            ],
            result,
            denorm_mode: if self.flushes_denormals { DenormMode::FLUSHED } else { wave.denorm_mode },
        }
    }

    #[inline(always)]
    pub fn run(&self, wave: &mut Wave) {
        let exec = wave.get_exec();
        let lane_mask = if self.is_plain
            && wave.gpr_index_mode == 0
            && (exec == u64::MAX || self.operation.result == OperandType::Absent)
        {
            let mut operands = Operands {
                denorm_mode: if self.flushes_denormals { DenormMode::FLUSHED } else { wave.denorm_mode },
                ..self.direct_operands
            };
            if self.needs_fetch {
                operands = self.fetch_operands(wave, &self.sources, 0, operands.result);
            }
            (self.operation.execute)(&mut wave.vgprs, &operands)
        } else {
            self.run_slow_path(wave, exec)
        };
        if self.operation.writes_lane_mask {
            wave.write_sgpr_pair(self.sdst, lane_mask & exec);
        }
    }

    #[inline(always)]
    fn run_slow_path(&self, wave: &mut Wave, mut write_mask: u64) -> u64 {
        let SlowPath { high_sources, output_modifiers, select, preserves_unselected, dpp, gpr_index_mode, writes_exec } =
            &*self.slow_path;
        let gpr_index_mode = gpr_index_mode | wave.gpr_index_mode;
        let mut lane_mask = 0;
        for (sources, is_high) in [(Some(&self.sources), false), (high_sources.as_ref(), true)] {
            let Some(sources) = sources else { break };
            if is_high {
                wave.vgprs.0[LOW_RESULT_TEMPORARY] = wave.vgprs.0[RESULT_TEMPORARY];
            }
            let mut operands = self.fetch_operands(wave, sources, gpr_index_mode, RESULT_TEMPORARY);
            if let Some(dpp) = dpp {
                (wave.vgprs.0[SOURCE_TEMPORARIES], write_mask) =
                    cross_lane::apply_dpp(*dpp, &wave.vgprs.0[operands.sources[0]], write_mask);
                operands.sources[0] = SOURCE_TEMPORARIES;
            }
            lane_mask = (self.operation.execute)(&mut wave.vgprs, &operands) & write_mask;
            if let Some(output_modifiers) = output_modifiers {
                output_modifiers.apply(&mut wave.vgprs.0[RESULT_TEMPORARY]);
            }
        }
        if *writes_exec {
            wave.write_sgpr_pair(EXEC, lane_mask);
        }
        if self.operation.result == OperandType::Absent {
            return lane_mask;
        }

        let index = if gpr_index_mode & 0b1000 == 0 { 0 } else { OperandCode::from(wave.read_sgpr(M0) as u8) };
        let destination = V0 + (self.destination - V0 + index) % VGPR_COUNT as OperandCode;
        let mut result = wave.vgprs.0[RESULT_TEMPORARY];
        if high_sources.is_some() {
            result = map_lanes(|lane| wave.vgprs.0[LOW_RESULT_TEMPORARY][lane] | result[lane] << 16);
        } else if *select != SubdwordSelect::DWORD {
            let preserved_mask =
                if *preserves_unselected { !(u32::MAX >> (32 - select.width) << select.offset) } else { 0 };
            let old = wave.get_vgpr(destination);
            result =
                map_lanes(|lane| old[lane] & preserved_mask | extend_selection(result[lane], *select) << select.offset);
        }
        wave.write_vgpr(destination, write_mask, &result);
        if self.operation.result.is_wide() {
            let high = wave.vgprs.0[RESULT_TEMPORARY + 1];
            wave.write_vgpr(destination + 1, write_mask, &high);
        }
        lane_mask
    }
}
