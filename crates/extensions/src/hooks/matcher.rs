//! Which calls a hook applies to.

use regex::{Regex, RegexBuilder};

use crate::words::one_line;

/// Letter case never counts, so that `Bash` and `bash` guard the same calls.
pub(super) enum Matcher {
    All,
    Names(Vec<String>),
    /// Found anywhere in a name, as in Claude Code.
    Pattern(Regex),
}

impl Matcher {
    pub fn new(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if matches!(text, "" | "*") {
            return Ok(Self::All);
        }
        if text.chars().all(|c| c.is_alphanumeric() || "_-|, ".contains(c)) {
            return Ok(Self::Names(text.split(['|', ',']).map(|name| name.trim().to_owned()).collect()));
        }
        RegexBuilder::new(text).case_insensitive(true).build().map(Self::Pattern).map_err(|error| {
            let error = error.to_string();
            format!("its `matcher` is not a regular expression ({})", one_line(error.lines().last().unwrap_or(""), 200))
        })
    }

    pub fn matches(&self, names: &[String]) -> bool {
        names.iter().any(|name| match self {
            Self::All => true,
            Self::Names(wanted) => wanted.iter().any(|wanted| wanted.eq_ignore_ascii_case(name)),
            Self::Pattern(pattern) => pattern.is_match(name),
        })
    }
}
