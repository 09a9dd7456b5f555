//! Takes the start of a stream, to tell its format by, and gives the whole stream back.

use std::io::{self, BufReader, Cursor, Read};
use std::time::{Duration, Instant};

use anyhow::Result;
use aspectd_system::threads;
use crossbeam_channel::{Receiver, bounded};

use crate::encoding::Stream;

const SAMPLE_BYTES: usize = 1 << 16;
/// How long a pipe has to send more after its first line. The next may be hours away.
const PATIENCE: Duration = Duration::from_millis(200);

pub fn take(mut stream: Stream, is_file: bool) -> Result<(String, Stream)> {
    let mut sample = Vec::new();
    if is_file {
        stream.by_ref().take(SAMPLE_BYTES as u64).read_to_end(&mut sample)?;
    } else {
        let chunks = read_in_background(stream)?;
        let mut deadline = None;
        while sample.len() < SAMPLE_BYTES {
            let chunk = deadline.map_or_else(|| chunks.recv().ok(), |deadline| chunks.recv_deadline(deadline).ok());
            let Some(chunk) = chunk else { break };
            sample.extend(chunk?);
            deadline = deadline.or(sample.trim_ascii_start().contains(&b'\n').then(|| Instant::now() + PATIENCE));
        }
        stream = Box::new(BufReader::new(Chunks { chunks, current: Cursor::default() }));
    }
    Ok((String::from_utf8_lossy(&sample).into_owned(), Box::new(Cursor::new(sample).chain(stream))))
}

fn read_in_background(mut stream: Stream) -> Result<Receiver<io::Result<Vec<u8>>>> {
    let (sender, chunks) = bounded(1);
    threads::spawn("pipe", move || {
        loop {
            let chunk = stream.fill_buf().map(<[u8]>::to_vec);
            let length = chunk.as_ref().map_or(0, Vec::len);
            if sender.send(chunk).is_err() || length == 0 {
                return;
            }
            stream.consume(length);
        }
    })?;
    Ok(chunks)
}

struct Chunks {
    chunks: Receiver<io::Result<Vec<u8>>>,
    current: Cursor<Vec<u8>>,
}

impl Read for Chunks {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.current.position() == self.current.get_ref().len() as u64 {
            self.current = Cursor::new(self.chunks.recv().unwrap_or(Ok(Vec::new()))?);
        }
        self.current.read(buffer)
    }
}
