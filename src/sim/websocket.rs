//! A blocking WebSocket client, for scenarios (chapter 20).

use std::io::{self, ErrorKind, Read, Write};
use std::mem;
use std::net::SocketAddr;

use super::frames::{BINARY, CLOSE, Frame, PING, PONG, TEXT, head_length, masked};
use super::tcp::{TcpStream, peer_has_closed};

/// A run must repeat itself, so these are not random. The first two are RFC 6455's example.
const KEY: &str = "dGhlIHNhbXBsZSBub25jZQ==";
const ACCEPT: &str = "s3pPLMBiTxaQ9kYGzzhZRbK+xOo=";
const MASK: [u8; 4] = *b"mask";

/// A simulated WebSocket connection that blocks. While it waits for a message, it answers pings.
///
/// ```
/// use strandline::net::{Handler, NetworkService, Session};
/// use strandline::sim::{self, Simulation, WebSocketClient};
/// use strandline::web::WebSocket;
///
/// struct Echo;
///
/// impl Handler for Echo {
///     fn on_frame(&mut self, session: &mut Session, message: &[u8]) {
///         session.send(message);
///     }
/// }
///
/// Simulation::new().seeds(0..10).check(|| {
///     let server = sim::host("server", || {
///         let service = NetworkService::builder().threads(1).start()?;
///         service.listen("0.0.0.0:80", WebSocket::server(), || Echo)?;
///         service.run_until_signal()
///     });
///     let mut client = WebSocketClient::connect(server.addr(80), "/")?;
///     client.send_text("hello")?;
///     assert_eq!(client.read_message()?, b"hello");
///     client.close(1000)
/// });
/// ```
#[derive(Debug)]
pub struct WebSocketClient {
    stream: TcpStream,
    /// Half a frame, and half a message, which a timeout must not lose.
    input: Vec<u8>,
    message: Vec<u8>,
    has_sent_close: bool,
    close_code: Option<u16>,
}

impl WebSocketClient {
    /// Connects, and asks for a WebSocket at `target`, such as `/chat?room=1`.
    #[track_caller]
    pub fn connect(to: SocketAddr, target: &str) -> io::Result<Self> {
        Self::upgrade(TcpStream::connect(to)?, target, &[])
    }

    /// Asks for a WebSocket on `stream`, with more header `fields`, such as an `Origin`. A refusal
    /// is `ConnectionRefused`, with the server's status line.
    #[track_caller]
    pub fn upgrade(
        mut stream: TcpStream,
        target: &str,
        fields: &[(&str, &str)],
    ) -> io::Result<Self> {
        let host = stream.peer_addr()?;
        let fields: String =
            fields.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        write!(
            stream,
            "GET {target} HTTP/1.1\r\nHost: {host}\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\
             Sec-WebSocket-Key: {KEY}\r\nSec-WebSocket-Version: 13\r\n{fields}\r\n"
        )?;
        let (input, message) = Default::default();
        let mut client = Self { stream, input, message, has_sent_close: false, close_code: None };
        let head =
            client.take(|input| Some(input.drain(..head_length(input)?).collect::<Vec<_>>()))?;
        let head = String::from_utf8_lossy(&head);
        if !head.starts_with("HTTP/1.1 101") || !head.contains(ACCEPT) {
            let cause = format!("no WebSocket: {}", head.lines().next().unwrap_or_default());
            return Err(io::Error::new(ErrorKind::ConnectionRefused, cause));
        }
        Ok(client)
    }

    /// Sends a text message.
    #[track_caller]
    pub fn send_text(&mut self, text: &str) -> io::Result<()> {
        self.send(TEXT, text.as_bytes())
    }

    /// Sends a binary message.
    #[track_caller]
    pub fn send_binary(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.send(BINARY, bytes)
    }

    /// The next message, text or binary. Once the server has closed, it is `UnexpectedEof`.
    #[track_caller]
    pub fn read_message(&mut self) -> io::Result<Vec<u8>> {
        while self.close_code.is_none() {
            let frame = self.take(Frame::take)?;
            match frame.opcode {
                PING if !self.has_sent_close => self.send(PONG, &frame.payload)?,
                PING | PONG => {}
                CLOSE => {
                    self.close_code = Some(frame.close_code().unwrap_or(1005));
                    // The server need not wait for the answer.
                    let _ = self.send_close(frame.payload.get(..2).unwrap_or_default());
                }
                _ if frame.is_last => {
                    return Ok([mem::take(&mut self.message), frame.payload].concat());
                }
                _ => self.message.extend(frame.payload),
            }
        }
        Err(io::Error::new(ErrorKind::UnexpectedEof, "the server has closed the WebSocket"))
    }

    /// Sends a close frame with `code`. Messages can still be read, up to the server's answer.
    #[track_caller]
    pub fn close(&mut self, code: u16) -> io::Result<()> {
        self.send_close(&code.to_be_bytes())
    }

    /// The code of the server's close frame, once that has been read. A frame with none is 1005.
    pub fn close_code(&self) -> Option<u16> {
        self.close_code
    }

    /// The connection beneath, for its timeout or to send bytes of your own.
    pub fn stream(&mut self) -> &mut TcpStream {
        &mut self.stream
    }

    #[track_caller]
    fn send_close(&mut self, payload: &[u8]) -> io::Result<()> {
        if mem::replace(&mut self.has_sent_close, true) {
            Ok(())
        } else {
            self.send(CLOSE, payload)
        }
    }

    #[track_caller]
    fn send(&mut self, opcode: u8, payload: &[u8]) -> io::Result<()> {
        let length = (payload.len() as u64).to_be_bytes();
        let (short, long) = match payload.len() {
            ..126 => (length[7], &[][..]),
            126..0x1_0000 => (126, &length[6..]),
            _ => (127, &length[..]),
        };
        let mut frame = [&[0x80 | opcode, 0x80 | short], long, &MASK].concat();
        frame.extend(masked(payload, &MASK));
        self.stream.write_all(&frame)
    }

    /// Reads until `take` finds all that it wants in the input.
    #[track_caller]
    fn take<T>(&mut self, take: fn(&mut Vec<u8>) -> Option<T>) -> io::Result<T> {
        let mut buffer = [0; 8 << 10];
        loop {
            if let Some(whole) = take(&mut self.input) {
                return Ok(whole);
            }
            match self.stream.read(&mut buffer)? {
                0 => return Err(peer_has_closed()),
                count => self.input.extend(&buffer[..count]),
            }
        }
    }
}
