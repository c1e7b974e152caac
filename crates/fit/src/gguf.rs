//! Parses a GGUF file's metadata and tensor infos, but not its tensor data.

use std::collections::BTreeMap;
use std::io::BufRead;
use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use oldiron_util::yaml;
use serde::Deserialize;

const MAX_HEADER_BYTES: u64 = 256 << 20;
/// Longer strings and arrays belong to the tokenizer, and are skipped.
const MAX_VALUE_LENGTH: u64 = 1024;
const MAX_ENTRIES: u64 = 1 << 18;
const GGUF_TYPE_STRING: u64 = 8;
const GGUF_TYPE_ARRAY: u64 = 9;
const TRUNCATED_MESSAGE: &str = "its header is truncated";

#[derive(Deserialize)]
struct TensorType {
    /// Elements per block.
    block_size: u32,
    /// Bytes per block.
    type_size: u32,
}

static TENSOR_TYPES: LazyLock<BTreeMap<u64, TensorType>> = LazyLock::new(|| {
    yaml::parse(include_str!("../catalog/tensor-types.yaml")).expect("the tests parse tensor-types.yaml")
});

pub struct TensorInfo {
    /// In ggml order: the row length comes first.
    pub dimensions: Vec<u64>,
    pub bytes: f64,
}

#[derive(Default)]
pub struct GgufHeader {
    pub architecture: String,
    /// Integer and boolean values and arrays. The keys have no `ARCHITECTURE.` prefix.
    pub integers: BTreeMap<String, Vec<u64>>,
    pub tensors: BTreeMap<String, TensorInfo>,
    /// In bytes.
    pub length: u64,
}

struct Reader<R> {
    stream: R,
    position: u64,
}

impl<R: BufRead> Reader<R> {
    fn advance(&mut self, bytes: u64) -> Result<()> {
        self.position = self.position.saturating_add(bytes);
        ensure!(self.position <= MAX_HEADER_BYTES, "its header is over 256 MiB");
        Ok(())
    }

    fn skip(&mut self, mut bytes: u64) -> Result<()> {
        self.advance(bytes)?;
        while bytes > 0 {
            let step = bytes.min(self.stream.fill_buf()?.len() as u64);
            ensure!(step > 0, TRUNCATED_MESSAGE);
            self.stream.consume(step as usize);
            bytes -= step;
        }
        Ok(())
    }

    fn read_integer(&mut self, width: u64) -> Result<u64> {
        let mut bytes = [0; 8];
        self.advance(width)?;
        self.stream.read_exact(&mut bytes[..width as usize]).context(TRUNCATED_MESSAGE)?;
        Ok(u64::from_le_bytes(bytes))
    }

    fn read_string(&mut self) -> Result<String> {
        let length = self.read_integer(8)?;
        ensure!(length <= MAX_VALUE_LENGTH, "its header has a name of {length} bytes");
        let mut text = vec![0; length as usize];
        self.advance(length)?;
        self.stream.read_exact(&mut text).context(TRUNCATED_MESSAGE)?;
        Ok(String::from_utf8_lossy(&text).into_owned())
    }

    /// Empty for a value that is skipped.
    fn read_value(&mut self, type_id: u64) -> Result<Vec<u64>> {
        let (type_id, count) =
            if type_id == GGUF_TYPE_ARRAY { (self.read_integer(4)?, self.read_integer(8)?) } else { (type_id, 1) };
        let (width, is_integer) = match type_id {
            0 | 1 | 7 => (1, true),
            2 | 3 => (2, true),
            4..=6 => (4, type_id != 6),
            10..=12 => (8, type_id != 12),
            GGUF_TYPE_STRING => {
                (0..count).try_for_each(|_| self.read_integer(8).and_then(|length| self.skip(length)))?;
                return Ok(Vec::new());
            }
            _ => bail!("its header has a value of the unknown type {type_id}"),
        };
        if is_integer && count <= MAX_VALUE_LENGTH {
            return (0..count).map(|_| self.read_integer(width)).collect();
        }
        self.skip(count.saturating_mul(width)).map(|()| Vec::new())
    }

    fn read_tensor_info(&mut self) -> Result<(String, TensorInfo)> {
        let (name, rank) = (self.read_string()?, self.read_integer(4)?);
        ensure!(rank <= 4, "its tensor {name} has {rank} dimensions");
        let dimensions = (0..rank).map(|_| self.read_integer(8)).collect::<Result<Vec<_>>>()?;
        let (type_id, _offset) = (self.read_integer(4)?, self.read_integer(8)?);
        let block =
            TENSOR_TYPES.get(&type_id).with_context(|| format!("its tensor {name} has the unknown type {type_id}"))?;
        let element_count: f64 = dimensions.iter().map(|length| *length as f64).product();
        Ok((
            name,
            TensorInfo { dimensions, bytes: element_count / f64::from(block.block_size) * f64::from(block.type_size) },
        ))
    }
}

impl GgufHeader {
    pub fn read(stream: impl BufRead) -> Result<Self> {
        let mut reader = Reader { stream, position: 0 };
        let is_gguf = reader.read_integer(4)?.to_le_bytes().starts_with(b"GGUF") && reader.read_integer(4)? >= 2;
        ensure!(is_gguf, "it is not a GGUF model");
        let (tensor_count, key_count) = (reader.read_integer(8)?, reader.read_integer(8)?);
        ensure!(tensor_count.max(key_count) <= MAX_ENTRIES, "its header has over {MAX_ENTRIES} keys or tensors");
        let (mut architecture, mut integers) = (String::new(), Vec::new());
        for _ in 0..key_count {
            match (reader.read_string()?, reader.read_integer(4)?) {
                (key, GGUF_TYPE_STRING) if key == "general.architecture" => architecture = reader.read_string()?,
                (key, type_id) => integers.push((key, reader.read_value(type_id)?)),
            }
        }
        let prefix = format!("{architecture}.");
        let integers = integers.into_iter().filter_map(|(key, value)| Some((key.strip_prefix(&prefix)?.into(), value)));
        let tensors = (0..tensor_count).map(|_| reader.read_tensor_info()).collect::<Result<_>>()?;
        Ok(Self { integers: integers.collect(), architecture, tensors, length: reader.position })
    }

    pub fn get_max_integer(&self, key: &str) -> Option<u64> {
        self.integers.get(key)?.iter().copied().max()
    }

    /// The value of `key` is a scalar for all layers, or an array with one element per layer.
    pub fn get_layer_integer(&self, key: &str, layer: u64) -> Option<u64> {
        let values = self.integers.get(key)?;
        values.get(layer as usize).or(values.first()).copied()
    }

    /// Whether it is a multimodal projector (mmproj), which encodes images or audio.
    pub fn is_projector(&self) -> bool {
        self.architecture == "clip"
    }
}
