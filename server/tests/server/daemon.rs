//! Starts a daemon on a port of its own, and talks to it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

pub const BOOKS: &str = r#"
{"id": "a", "title": "White whale", "text": "the white whale of the open sea", "price": 1.50}
{"id": "b", "title": "Sea tales", "text": "a whale and a squid", "shop": {"city": "Oslo", "open": true}}
{"id": "c", "title": "Home", "text": "the long way home by sea"}
"#;

/// It is killed when this is dropped.
pub struct Daemon {
    process: Child,
    pub client: Client,
    /// The lines that it has logged so far.
    pub log: Arc<Mutex<Vec<String>>>,
}

pub struct Client {
    pub address: String,
    authorization: Option<String>,
    agent: ureq::Agent,
}

impl Daemon {
    pub fn start(data: &Path) -> Self {
        Self::start_with(data, &[])
    }

    pub fn start_with(data: &Path, flags: &[&str]) -> Self {
        Self::launch(&mut Command::new(env!("CARGO_BIN_EXE_nostosd")), data, flags)
    }

    /// `command` runs the daemon with the arguments that are added to it.
    pub fn launch(command: &mut Command, data: &Path, flags: &[&str]) -> Self {
        let mut process = command
            .args(["--listen", "127.0.0.1:0", "--data"])
            .arg(data)
            .args(flags)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let lines = BufReader::new(process.stderr.take().unwrap()).lines().map_while(Result::ok);
        let logged = Arc::new(Mutex::new(Vec::new()));
        let kept = logged.clone();
        let mut log = lines.inspect(move |line| kept.lock().unwrap().push(line.clone()));
        let address =
            log.find_map(|line| Some(line.split_once("listening on http://")?.1.to_owned()));
        std::thread::spawn(move || log.for_each(|line| eprintln!("nostosd: {line}")));
        Self {
            process,
            client: Client::new(&address.expect("the daemon names its address")),
            log: logged,
        }
    }

    /// A daemon that serves [`BOOKS`] as `books`.
    pub fn with_books() -> (Self, TempDir) {
        Self::with_books_and(&[])
    }

    pub fn with_books_and(flags: &[&str]) -> (Self, TempDir) {
        let data = tempfile::tempdir().unwrap();
        build(&data.path().join("books"), BOOKS);
        (Self::start_with(data.path(), flags), data)
    }

    /// The admin key that the daemon printed. If it printed none, it has to have been stopped.
    pub fn printed_key(&mut self) -> Option<String> {
        let line = BufReader::new(self.process.stdout.take().unwrap()).lines().next()?.unwrap();
        Some(line.strip_prefix("admin key: ").unwrap().to_owned())
    }

    /// Where its peers reach it.
    pub fn peer(&self) -> String {
        let named =
            |line: &String| Some(line.split_once("peers reach this node at ")?.1.to_owned());
        self.log.lock().unwrap().iter().find_map(named).expect("a node names its address")
    }

    pub fn terminate(&mut self) -> ExitStatus {
        kill_process(Pid::from_child(&self.process), Signal::TERM).unwrap();
        self.wait()
    }

    pub fn wait(&mut self) -> ExitStatus {
        self.process.wait().unwrap()
    }
}

impl std::ops::Deref for Daemon {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

impl Client {
    pub fn new(address: &str) -> Self {
        let config = ureq::Agent::config_builder().proxy(None).http_status_as_error(false);
        let agent = config.timeout_global(Some(Duration::from_secs(60))).build().into();
        Self { address: address.to_owned(), authorization: None, agent }
    }

    pub fn with_key(&self, key: &str) -> Self {
        Self { authorization: Some(format!("ApiKey {key}")), ..Self::new(&self.address) }
    }

    /// Sends a request such as `GET /`, and returns the status and the body.
    pub fn try_send(&self, line: &str, body: &str) -> Result<(u16, String), ureq::Error> {
        let (method, path) = line.split_once(' ').unwrap();
        let request = ureq::http::Request::builder()
            .method(method)
            .uri(format!("http://{}{path}", self.address))
            .header("content-type", "application/json");
        let request =
            self.authorization.iter().fold(request, |r, key| r.header("authorization", key));
        let mut response = self.agent.run(request.body(body)?)?;
        let text = response.body_mut().with_config().read_to_string()?;
        Ok((response.status().as_u16(), text))
    }

    #[track_caller]
    pub fn text(&self, status: u16, line: &str, body: &str) -> String {
        let (found, text) = self.try_send(line, body).unwrap();
        assert_eq!(found, status, "{line} {body:.200} gave {text:.500}");
        text
    }

    #[track_caller]
    pub fn json(&self, status: u16, line: &str, body: &str) -> Value {
        serde_json::from_str(&self.text(status, line, body)).unwrap()
    }

    /// The ids that a search finds, with spaces between.
    #[track_caller]
    pub fn ids(&self, line: &str, body: &str) -> String {
        let reply = self.json(200, line, body);
        let hits = reply["hits"]["hits"].as_array().unwrap();
        hits.iter().map(|hit| hit["_id"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
    }

    /// Sends exactly this request line, these headers and this body, and returns the whole reply.
    pub fn raw(&self, line: &str, headers: &[&str], body: &[u8]) -> String {
        let mut head = format!("{line} HTTP/1.1\r\nconnection: close\r\n");
        head.extend(headers.iter().flat_map(|header| [header, "\r\n"]));
        if !body.is_empty() {
            head += &format!("content-length: {}\r\n", body.len());
        }
        let (mut stream, mut reply) = (TcpStream::connect(&self.address).unwrap(), String::new());
        stream.write_all(&[head.as_bytes(), b"\r\n", body].concat()).unwrap();
        stream.read_to_string(&mut reply).unwrap();
        reply
    }
}

pub fn build(folder: &Path, lines: &str) {
    let input = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&input, lines).unwrap();
    let summary = idxtool::build(folder, &[input.path().into()], idxtool::Options::default());
    assert_eq!(summary.unwrap().rejected, 0);
}
