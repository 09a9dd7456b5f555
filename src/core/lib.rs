//! The nouns, the handling of text, and categories. Nothing here does I/O.

pub mod meaning;
pub mod review;
pub mod taxonomy;
pub mod text;

use sha2::{Digest, Sha256};

/// SHA-256, in hexadecimal.
pub fn checksum(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}
