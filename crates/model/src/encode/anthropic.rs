//! Anthropic Messages requests.

use serde_json::{Value, json};

use super::{Content, Encoder, Outcome, Part, Setup, thinking_budget};
use crate::Endpoint;
use crate::presets::Quirk;

/// Makes the block that it is put into a cache breakpoint.
pub(crate) const BREAKPOINT: &str = r#","cache_control":{"type":"ephemeral"}"#;
/// How each user message ends: its last block, its content, and itself.
pub(crate) const AFTER_BREAKPOINT: &str = "}]}";

const DEFAULT_MAX_TOKENS: u64 = 8_192;
const SMALLEST_BUDGET: u64 = 1_024;

pub(super) struct Anthropic;

impl Encoder for Anthropic {
    fn list(&self) -> &'static str {
        "messages"
    }

    fn fields(&self, setup: &Setup<'_>) -> (Value, Option<Value>) {
        let Setup { endpoint, system, tools, .. } = setup;
        let max_tokens = endpoint.max_output.unwrap_or(DEFAULT_MAX_TOKENS);
        let mut body = json!({ "model": endpoint.model, "stream": true, "max_tokens": max_tokens });
        match (Thinking::of(&endpoint.model), setup.effort) {
            (Thinking::Budget, Some(effort)) if setup.quirks.contains(&Quirk::AdaptiveThinking) => {
                body["thinking"] = json!({ "type": "adaptive" });
                body["output_config"] = json!({ "effort": effort });
            }
            (Thinking::Budget, Some(effort)) => {
                // The budget is part of `max_tokens`, and must leave room for the answer.
                let budget = thinking_budget(effort).min(max_tokens / 4 * 3).max(SMALLEST_BUDGET);
                body["thinking"] = json!({ "type": "enabled", "budget_tokens": budget });
            }
            (Thinking::Budget | Thinking::Adaptive, None) => {}
            (Thinking::Adaptive | Thinking::Bound, effort) => {
                body["thinking"] = json!({ "type": "adaptive", "display": "summarized" });
                if let Some(effort) = effort {
                    body["output_config"] = json!({ "effort": effort });
                }
            }
        }
        // Compaction and new tools change what came before a block. Without this, each later request is refused.
        if beta(endpoint).is_some() {
            body["thinking"]["block_binding"] = json!({ "prefix_mismatch_behavior": "drop_block" });
        }
        if !tools.is_empty() {
            body["tools"] = tools
                .iter()
                .map(|tool| json!({ "name": tool.name, "description": tool.description, "input_schema": tool.parameters }))
                .collect();
        }
        // This breakpoint covers the tools too, and outlasts compaction.
        if !system.trim().is_empty() {
            body["system"] = json!([{ "type": "text", "text": system, "cache_control": { "type": "ephemeral" } }]);
        }
        (body, None)
    }

    fn user(&self, content: Content) -> Value {
        json!({ "role": "user", "content": blocks(content) })
    }

    fn assistant(&self, parts: Vec<Part<'_>>, _: &[Quirk]) -> Vec<Value> {
        let block = |part| match part {
            Part::Reasoning(block) => block.clone(),
            Part::Text { text, .. } => json!({ "type": "text", "text": text }),
            Part::Call { id, name, arguments, .. } => {
                json!({ "type": "tool_use", "id": id, "name": name, "input": arguments })
            }
        };
        vec![json!({ "role": "assistant", "content": parts.into_iter().map(block).collect::<Value>() })]
    }

    fn results(&self, outcomes: Vec<Outcome>, _: &[Quirk]) -> Vec<Value> {
        let block = |Outcome { id, content, is_error }| {
            let content = if content.images.is_empty() { content.text.into() } else { blocks(content) };
            json!({ "type": "tool_result", "tool_use_id": id, "is_error": is_error, "content": content })
        };
        vec![json!({ "role": "user", "content": outcomes.into_iter().map(block).collect::<Value>() })]
    }
}

fn blocks(Content { text, images }: Content) -> Value {
    let images = images.iter().map(|image| {
        json!({ "type": "image", "source": { "type": "base64", "media_type": image.media_type, "data": image.base64 } })
    });
    images.chain([json!({ "type": "text", "text": text })]).collect()
}

/// The `anthropic-beta` header that the endpoint's requests need.
pub(crate) fn beta(endpoint: &Endpoint) -> Option<&'static str> {
    let kind = endpoint.body_options.get("thinking").and_then(|thinking| thinking["type"].as_str());
    let is_bound = Thinking::of(&endpoint.model) == Thinking::Bound && kind.is_none_or(|kind| kind == "adaptive");
    is_bound.then_some("thinking-binding-controls-2026-08-01")
}

#[derive(Clone, Copy, PartialEq)]
enum Thinking {
    /// Takes a number of tokens: Claude before 4.6, and other makers' models behind this format.
    Budget,
    /// Takes an effort, and may refuse a budget.
    Adaptive,
    /// From Claude 5.1: thinks unasked, and a signature covers all that came before its block.
    Bound,
}

impl Thinking {
    fn of(model: &str) -> Self {
        let Some((_, name)) = model.split_once("claude") else { return Self::Budget };
        // A date does not fit in a byte, so it is not taken for a minor version.
        let mut numbers = name.split(['-', '.', '@']).filter_map(|part| part.parse::<u8>().ok());
        match numbers.next().map(|major| (major, numbers.next().unwrap_or(0))) {
            Some(version) if version < (4, 6) => Self::Budget,
            Some(version) if version >= (5, 1) => Self::Bound,
            _ => Self::Adaptive,
        }
    }
}
