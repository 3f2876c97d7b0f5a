//! Pictures for models that take them.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use toprope_protocol::Image;

use crate::{Call, Output};

/// This is 5 MiB in base64. A provider that refuses a larger image would refuse every later request with it.
const MAX_BYTES: usize = 3840 * 1024;

/// Goes by content, since a provider rejects an image whose type is misnamed.
pub(crate) fn media_type(content: &[u8]) -> Option<&'static str> {
    match content {
        [0x89, b'P', b'N', b'G', b'\r', b'\n', 0x1a, b'\n', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Some("image/gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
        _ => None,
    }
}

pub(crate) fn output(media_type: &str, content: &[u8], call: &Call) -> Result<Output, String> {
    if !call.images {
        return Err("it is an image, and this model takes none".to_owned());
    }
    if content.len() > MAX_BYTES {
        return Err(format!("it is an image of more than {} KiB; scale it down first", MAX_BYTES / 1024));
    }
    let images = vec![Image { media_type: media_type.to_owned(), base64: STANDARD.encode(content) }];
    Ok(Output { images, ..Output::ok(format!("[An image: {media_type}, {} bytes]", content.len())) })
}
