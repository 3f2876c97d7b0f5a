//! Server-sent events, from bytes in any pieces. Only `data` matters: each format names its events there too.
//!
//! The `sse-stream` crate fails on an unknown field or a line with no colon, which the standard says to ignore, and
//! it buffers a line without limit.

#[derive(Default)]
pub(crate) struct Parser {
    line: Vec<u8>,
    data: Option<String>,
    after_cr: bool,
}

impl Parser {
    /// Takes bytes, and gives the data of each event that they complete.
    pub fn push(&mut self, bytes: &[u8]) -> Vec<String> {
        let mut events = Vec::new();
        for piece in bytes.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')) {
            let after_cr = std::mem::replace(&mut self.after_cr, piece.ends_with(b"\r"));
            match piece {
                b"\n" if after_cr => {}
                [line @ .., b'\n' | b'\r'] => {
                    self.line.extend_from_slice(line);
                    events.extend(self.end_line());
                }
                _ => self.line.extend_from_slice(piece),
            }
        }
        events
    }

    /// The event that the stream ended in the middle of. Some servers leave out the last blank line.
    pub fn finish(mut self) -> Option<String> {
        self.end_line().or(self.data)
    }

    /// The bytes held for an event that is not complete yet.
    pub fn held(&self) -> usize {
        self.line.len() + self.data.as_ref().map_or(0, String::len)
    }

    fn end_line(&mut self) -> Option<String> {
        if self.line.is_empty() {
            return self.data.take();
        }
        let line = String::from_utf8_lossy(&self.line);
        let (field, value) = line.split_once(':').unwrap_or((&line, ""));
        if field.trim_start_matches('\u{feff}') == "data" {
            let value = value.strip_prefix(' ').unwrap_or(value);
            match &mut self.data {
                Some(data) => data.extend(["\n", value]),
                None => self.data = Some(value.to_owned()),
            }
        }
        self.line.clear();
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_is_read_the_same_in_pieces_of_any_size() {
        let stream = "\u{feff}data: 汉\n\n: comment\r\ndata:a\r\ndata\r\ndata:  b\r\n\r\nodd\nnew: field\nevent: x\r\rdata: c\r\rdata: d";
        for size in 1..stream.len() {
            let mut parser = Parser::default();
            let mut events: Vec<String> = stream.as_bytes().chunks(size).flat_map(|piece| parser.push(piece)).collect();
            events.extend(parser.finish());
            assert_eq!(events, ["汉", "a\n\n b", "c", "d"], "in pieces of {size}");
        }
    }
}
