//! Turns a file as it was saved into UTF-8: unpacks gzip, decodes UTF-16, drops a byte order mark.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::Path;

use anyhow::{Result, anyhow, bail};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

pub type Stream = Box<dyn BufRead + Send>;

/// Bytes that are not valid UTF-8 pass through, so that the record which holds them is reported.
pub fn as_utf8(input: impl Read + Send + 'static, encoding: Option<&'static encoding_rs::Encoding>) -> Result<Stream> {
    let (mut start, mut input) = peek(Box::new(input))?;
    if start.starts_with(&[0x1f, 0x8b]) {
        (start, input) = peek(Box::new(MultiGzDecoder::new(input)))?;
    }
    let encoding = match start[..] {
        [b'P', b'K', 3, 4] | [0xd0, 0xcf, 0x11, 0xe0] => {
            bail!("this is a zip archive or a workbook; unpack it, or save the sheet as CSV")
        }
        [b'P', b'A', b'R', b'1'] | [b'O', b'b', b'j', 1] => {
            bail!("this is a Parquet or Avro file; export it as JSON Lines or CSV")
        }
        [0x28, 0xb5, 0x2f, 0xfd] | [0xfd, b'7', b'z', b'X'] | [b'B', b'Z', b'h', b'1'..=b'9'] => {
            bail!("this is compressed with zstd, xz or bzip2; unpack it first, or use gzip")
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

fn peek(mut input: Box<dyn Read + Send>) -> io::Result<(Vec<u8>, Box<dyn Read + Send>)> {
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
