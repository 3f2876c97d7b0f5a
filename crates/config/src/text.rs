//! Reading a text file that someone else saved.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// Reads UTF-8, or UTF-16 with a BOM. The BOM is removed, and bytes that are not text become U+FFFD.
///
/// Anything but a regular file is refused without being opened ([`io::ErrorKind::InvalidInput`]), and so is a file
/// of more than `max_bytes` ([`io::ErrorKind::FileTooLarge`]).
pub fn read_text(path: &Path, max_bytes: u64) -> io::Result<String> {
    Ok(decode(&read_bytes(path, max_bytes)?))
}

pub(crate) fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}

pub(crate) fn read_bytes(path: &Path, max_bytes: u64) -> io::Result<Vec<u8>> {
    let too_large = || io::Error::new(io::ErrorKind::FileTooLarge, format!("it is larger than {max_bytes} bytes"));
    let metadata = path.metadata()?;
    if !metadata.is_file() {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, "it is not a regular file"));
    }
    if metadata.len() > max_bytes {
        return Err(too_large());
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize);
    File::open(path)?.take(max_bytes.saturating_add(1)).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > max_bytes { Err(too_large()) } else { Ok(bytes) }
}
