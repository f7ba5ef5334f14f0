//! A model server on loopback that answers with a closure, and keeps every request.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

#[derive(Clone, Debug)]
pub struct Call {
    /// Counts from 1, in the order of arrival.
    pub number: usize,
    pub at: Instant,
    pub path: String,
    pub headers: HashMap<String, String>,
    pub body: Value,
}

impl Call {
    fn message(&self, role: &str) -> &str {
        let found = self.body["messages"].as_array().and_then(|all| all.iter().find(|message| message["role"] == role));
        found.and_then(|message| message["content"].as_str()).unwrap_or_default()
    }

    pub fn system(&self) -> &str {
        self.message("system")
    }

    pub fn user(&self) -> &str {
        self.message("user")
    }

    /// Whether it wants JSON with this top-level key.
    pub fn asks_for(&self, key: &str) -> bool {
        self.body["response_format"]["json_schema"]["schema"]["properties"].get(key).is_some()
    }

    /// Whether it wants the name of the skill to load. A request for edits has that key too, for a whole new body.
    pub fn asks_for_a_choice(&self) -> bool {
        self.asks_for("skill") && !self.asks_for("edits")
    }

    pub fn is_rollout(&self) -> bool {
        self.body.get("response_format").is_none()
    }
}

pub struct Response {
    pub status: u16,
    pub headers: String,
    pub body: Value,
}

impl Response {
    pub fn new(status: u16, body: Value) -> Self {
        Self { status, headers: String::new(), body }
    }

    /// A chat completion, billed at four bytes a token.
    pub fn text(call: &Call, text: impl ToString) -> Self {
        let text = text.to_string();
        let read = call.system().len() + call.user().len();
        let usage = json!({"prompt_tokens": read / 4, "completion_tokens": text.len() / 4 + 1});
        Self::new(200, json!({"choices": [{"finish_reason": "stop", "message": {"content": text}}], "usage": usage}))
    }

    pub fn error(status: u16, message: &str) -> Self {
        Self::new(status, json!({"error": {"message": message}}))
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers += &format!("{name}: {value}\r\n");
        self
    }

    /// Sets the value at a JSON pointer whose parent is there.
    pub fn with(mut self, pointer: &str, value: impl Into<Value>) -> Self {
        let (parent, key) = pointer.rsplit_once('/').unwrap();
        self.body.pointer_mut(parent).unwrap()[key] = value.into();
        self
    }
}

type Handler = Arc<dyn Fn(&Call) -> Response + Send + Sync>;

pub struct Server {
    pub url: String,
    calls: Arc<Mutex<Vec<Call>>>,
    delay: Arc<Mutex<Duration>>,
}

impl Server {
    pub fn start(handler: impl Fn(&Call) -> Response + Send + Sync + 'static) -> Self {
        Self::listen(Arc::new(handler), None)
    }

    pub fn listen(handler: Handler, tls: Option<Arc<rustls::ServerConfig>>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("{}://{}", if tls.is_some() { "https" } else { "http" }, listener.local_addr().unwrap());
        let server = Self { url, calls: Arc::default(), delay: Arc::default() };
        let delay = server.delay.clone();
        let handler: Handler = Arc::new(move |call| {
            let usual = *delay.lock().unwrap();
            std::thread::sleep(usual.mul_f64(0.5 + (call.number * 37 % 101) as f64 / 100.0));
            handler(call)
        });
        let log = Arc::downgrade(&server.calls);
        std::thread::spawn(move || {
            for (stream, calls) in listener.incoming().flatten().map_while(|stream| Some((stream, log.upgrade()?))) {
                let handler = handler.clone();
                let tls = tls.clone().map(|tls| rustls::ServerConnection::new(tls).unwrap());
                stream.set_nodelay(true).unwrap();
                std::thread::spawn(move || match tls {
                    Some(tls) => converse(rustls::StreamOwned::new(tls, stream), &handler, &calls),
                    None => converse(stream, &handler, &calls),
                });
            }
        });
        server
    }

    /// From now on, each answer takes this long, give or take half.
    pub fn delay(&self, usual: Duration) {
        *self.delay.lock().unwrap() = usual;
    }

    pub fn calls(&self) -> Vec<Call> {
        self.calls.lock().unwrap().clone()
    }

    pub fn forget(&self) {
        self.calls.lock().unwrap().clear();
    }

    pub fn count(&self) -> usize {
        self.calls.lock().unwrap().len()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // One more connection wakes the listener, which then finds the log gone.
        self.calls = Arc::default();
        let _ = std::net::TcpStream::connect(self.url.split_once("://").unwrap().1);
    }
}

/// Serves one connection until the client hangs up.
fn converse(stream: impl Read + Write, handler: &Handler, calls: &Mutex<Vec<Call>>) -> Option<()> {
    let mut stream = BufReader::new(stream);
    loop {
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            stream.read_until(b'\n', &mut head).ok().filter(|read| *read > 0)?;
        }
        let mut fields = [httparse::EMPTY_HEADER; 64];
        let mut request = httparse::Request::new(&mut fields);
        request.parse(&head).ok()?;
        let field = |it: &httparse::Header| (it.name.to_lowercase(), String::from_utf8_lossy(it.value).into_owned());
        let headers: HashMap<String, String> = request.headers.iter().map(field).collect();
        let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
        stream.read_exact(&mut body).ok()?;
        let path = request.path?.to_owned();
        let body = serde_json::from_slice(&body).unwrap_or_default();
        let call = {
            let mut calls = calls.lock().unwrap();
            let call = Call { number: calls.len() + 1, at: Instant::now(), path, headers, body };
            calls.push(call.clone());
            call
        };
        let Response { status, headers, body } = handler(&call);
        let body =
            body.as_str().filter(|_| headers.contains("event-stream")).map_or_else(|| body.to_string(), Into::into);
        let reply = format!("HTTP/1.1 {status} -\r\ncontent-length: {}\r\n{headers}\r\n{body}", body.len());
        stream.get_mut().write_all(reply.as_bytes()).and_then(|()| stream.get_mut().flush()).ok()?;
    }
}
