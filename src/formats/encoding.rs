//! Turns a file as it was saved into UTF-8: unpacks gzip and zstd, decodes UTF-16, drops a byte order mark.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Result, anyhow, bail};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

/// Reviews pack to about a fifth.
const GREATEST_EXPANSION: u64 = 800;
const ALWAYS_UNPACKED_BYTES: u64 = 16 << 20;

pub type Stream = Box<dyn BufRead + Send>;
pub(crate) type Input = Box<dyn Read + Send>;

/// Bytes that are not valid UTF-8 pass through, so that the record which holds them is reported.
pub fn as_utf8(input: impl Read + Send + 'static, encoding: Option<&'static encoding_rs::Encoding>) -> Result<Stream> {
    let (mut start, mut input) = peek(Box::new(input))?;
    if matches!(start[..], [0x1f, 0x8b, ..] | [0x28, 0xb5, 0x2f, 0xfd]) {
        let packed_bytes = Arc::new(AtomicU64::new(0));
        let packed = Counted { input, bytes: packed_bytes.clone() };
        let input_of_kind: Input = if start[0] == 0x1f {
            Box::new(MultiGzDecoder::new(packed))
        } else {
            Box::new(zstd::Decoder::new(packed)?)
        };
        (start, input) = peek(Box::new(Unpacked { input: input_of_kind, bytes: 0, packed_bytes }))?;
    }
    let encoding = match start[..] {
        [b'P', b'K', 3, 4] | [0xd0, 0xcf, 0x11, 0xe0] | [b'P', b'A', b'R', b'1'] => {
            bail!("this is a zip archive, a workbook or a Parquet file, where text is needed; unpack or export it")
        }
        [b'O', b'b', b'j', 1] => bail!("this is an Avro file; export it as JSON Lines, CSV or Parquet"),
        [0xfd, b'7', b'z', b'X'] | [b'B', b'Z', b'h', b'1'..=b'9'] => {
            bail!("this is compressed with xz or bzip2; unpack it first, or use gzip or zstd")
        }
        [0xff, 0xfe, 0, 0] | [0, 0, 0xfe, 0xff] => bail!("this is UTF-32; save it as UTF-8"),
        [1..=255, 0, 1..=255, 0] => Some(encoding_rs::UTF_16LE),
        [0, 1..=255, 0, 1..=255] => Some(encoding_rs::UTF_16BE),
        _ => encoding,
    };
    let decoder = DecodeReaderBytesBuilder::new()
        .encoding(encoding)
        .utf8_passthru(true)
        .strip_bom(true)
        .bom_override(true)
        .build(input);
    Ok(Box::new(BufReader::with_capacity(1 << 16, decoder)))
}

struct Counted {
    input: Input,
    bytes: Arc<AtomicU64>,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.input.read(buffer).inspect(|&count| _ = self.bytes.fetch_add(count as u64, Relaxed))
    }
}

struct Unpacked {
    input: Input,
    bytes: u64,
    packed_bytes: Arc<AtomicU64>,
}

impl Read for Unpacked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.bytes > ALWAYS_UNPACKED_BYTES.max(GREATEST_EXPANSION * self.packed_bytes.load(Relaxed)) {
            return Err(io::Error::other(format!("the archive unpacks to over {GREATEST_EXPANSION} times its size")));
        }
        self.input.read(buffer).inspect(|&count| self.bytes += count as u64)
    }
}

/// The first four bytes, and the whole input.
pub(crate) fn peek(mut input: Input) -> io::Result<(Vec<u8>, Input)> {
    let mut start = Vec::new();
    input.by_ref().take(4).read_to_end(&mut start)?;
    Ok((start.clone(), Box::new(Cursor::new(start).chain(input))))
}

/// Reads a whole file, with every kind of line end as a newline.
pub fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    as_utf8(File::open(path)?, None)?.read_to_end(&mut bytes)?;
    let text = String::from_utf8(bytes).map_err(|error| {
        let line =
            1 + error.as_bytes()[..error.utf8_error().valid_up_to()].iter().filter(|&&byte| byte == b'\n').count();
        anyhow!("line {line} is not valid UTF-8; save the file as UTF-8")
    })?;
    Ok(if text.contains('\n') { text.replace("\r\n", "\n") } else { text.replace('\r', "\n") })
}
