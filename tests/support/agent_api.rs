//! A model's step, in the wire format of whichever agent asked for it.

use serde_json::{Value, json};

use super::{Call, Response};

pub enum Move {
    Say(String),
    /// A tool's name and its input.
    Use(&'static str, Value),
}

fn stream(events: &[Value], is_named: bool) -> Response {
    let name =
        |event: &Value| if is_named { format!("event: {}\n", event["type"].as_str().unwrap()) } else { String::new() };
    let body: String = events.iter().map(|event| format!("{}data: {event}\n\n", name(event))).collect();
    Response::new(200, body.into()).header("content-type", "text/event-stream")
}

/// Every request is billed at 100 tokens read and 10 written.
pub fn answer(call: &Call, step: impl FnOnce() -> Move) -> Response {
    let path = call.path.split('?').next().unwrap();
    let id = format!("call_{}", call.number);
    match path.rsplit(['/', ':']).next().unwrap() {
        // Codex tries a WebSocket first, and this makes it fall back at once.
        _ if call.headers.contains_key("upgrade") => Response::error(426, "no"),
        "messages" => messages(step(), &id),
        "responses" => responses(step(), &id),
        "completions" => completions(step(), &id),
        "streamGenerateContent" => {
            let part = match step() {
                Move::Say(text) => json!({"text": text}),
                Move::Use(name, args) => json!({"functionCall": {"name": name, "args": args}}),
            };
            let candidate = json!({"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"});
            let usage = json!({"promptTokenCount": 100, "candidatesTokenCount": 10, "totalTokenCount": 110});
            stream(&[json!({"candidates": [candidate], "usageMetadata": usage})], false)
        }
        _ => Response::error(404, "no"),
    }
}

fn messages(step: Move, id: &str) -> Response {
    let (block, delta, stop) = match step {
        Move::Say(text) => {
            (json!({"type": "text", "text": ""}), json!({"type": "text_delta", "text": text}), "end_turn")
        }
        Move::Use(name, input) => (
            json!({"type": "tool_use", "id": id, "name": name, "input": {}}),
            json!({"type": "input_json_delta", "partial_json": input.to_string()}),
            "tool_use",
        ),
    };
    let usage = json!({"input_tokens": 100, "output_tokens": 10});
    let message =
        json!({"id": id, "type": "message", "role": "assistant", "model": "m", "content": [], "usage": usage});
    let events = [
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}),
        json!({"type": "message_stop"}),
    ];
    stream(&events, true)
}

fn responses(step: Move, id: &str) -> Response {
    let item = match step {
        Move::Say(text) => {
            json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]})
        }
        Move::Use(name, input) => {
            json!({"type": "function_call", "call_id": id, "name": name, "arguments": input.to_string()})
        }
    };
    let usage = json!({"input_tokens": 100, "output_tokens": 10, "total_tokens": 110});
    let events = [
        json!({"type": "response.created", "response": {"id": id}}),
        json!({"type": "response.output_item.done", "item": item}),
        json!({"type": "response.completed", "response": {"id": id, "usage": usage}}),
    ];
    stream(&events, true)
}

fn completions(step: Move, id: &str) -> Response {
    let (message, finish) = match step {
        Move::Say(text) => (json!({"role": "assistant", "content": text}), "stop"),
        Move::Use(name, input) => {
            let call =
                json!({"id": id, "type": "function", "function": {"name": name, "arguments": input.to_string()}});
            (json!({"role": "assistant", "content": null, "tool_calls": [call]}), "tool_calls")
        }
    };
    let choice = json!({"index": 0, "message": message, "finish_reason": finish});
    let usage = json!({"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110});
    let body =
        json!({"id": id, "object": "chat.completion", "created": 0, "model": "m", "choices": [choice], "usage": usage});
    Response::new(200, body).header("content-type", "application/json")
}
