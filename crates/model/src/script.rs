//! A model that reads its replies from a file.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use serde::Deserialize;
use serde_json::{Map, Value};
use toprope_protocol::{Error, ErrorCode};

use crate::Delta;
use crate::decode::{Call, Draft};

const MAX_BYTES: u64 = 64 << 20;
const FORM: &str =
    r#"Write one reply a line, as in {"text": "Looking.", "calls": [{"tool": "bash", "input": {"command": "ls"}}]}."#;

pub(crate) struct Script {
    path: PathBuf,
    replies: Vec<Line>,
    next: AtomicUsize,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Line {
    #[serde(default)]
    text: String,
    #[serde(default)]
    calls: Vec<LineCall>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LineCall {
    tool: String,
    #[serde(default)]
    input: Map<String, Value>,
}

impl Script {
    pub fn load(path: &Path) -> Result<Self, Error> {
        let fail = |why: String, hint| {
            Error::new(ErrorCode::UnresolvedModel, format!("The script {} {why}.", path.display()), hint)
        };
        let text = read(path).map_err(|error| {
            fail(format!("cannot be read: {error}"), "After `script/`, give the path of a JSON Lines file in UTF-8.")
        })?;
        let lines = text.trim_start_matches('\u{feff}').lines().zip(1..).filter(|(line, _)| !line.trim().is_empty());
        let parse = |(line, number): (&str, usize)| {
            serde_json::from_str(line).map_err(|error| {
                let why = error.to_string().replace(" at line 1 column ", " at column ");
                fail(format!("has a bad reply on line {number}: {why}"), FORM)
            })
        };
        let replies = lines.map(parse).collect::<Result<Vec<Line>, _>>()?;
        if replies.is_empty() {
            return Err(fail("has no replies".to_owned(), FORM));
        }
        Ok(Self { path: path.to_owned(), replies, next: AtomicUsize::new(0) })
    }

    pub fn next(&self, on_delta: &mut dyn FnMut(Delta<'_>)) -> Result<Draft, Error> {
        let line = self.replies.get(self.next.fetch_add(1, Ordering::Relaxed)).ok_or_else(|| {
            Error::new(
                ErrorCode::InvalidRequest,
                format!("The script {} has no reply left: all {} are used.", self.path.display(), self.replies.len()),
                r#"End it with a reply that calls no tool, such as {"text": "Done."}."#,
            )
        })?;
        let mut draft = Draft::default();
        draft.text(0, &line.text, on_delta);
        for (key, call) in (1..).zip(&line.calls) {
            let arguments = Value::Object(call.input.clone()).to_string();
            draft.set_call(key, Call { name: call.tool.clone(), arguments, ..Call::default() });
        }
        Ok(draft)
    }
}

fn read(path: &Path) -> std::io::Result<String> {
    // Opening a pipe would wait for a writer.
    let metadata = std::fs::metadata(path)?;
    if !metadata.is_file() || metadata.len() > MAX_BYTES {
        return Err(std::io::Error::other("it is not a regular file of at most 64 MiB"));
    }
    let mut text = String::new();
    std::fs::File::open(path)?.take(MAX_BYTES).read_to_string(&mut text)?;
    Ok(text)
}
