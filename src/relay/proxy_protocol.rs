//! The PROXY protocol: a header in which a proxy names the client that it connects for (chapter 24).

use std::io::{self, ErrorKind};
use std::mem;
use std::net::{IpAddr, SocketAddr};

use crate::net::{Transport, TransportIo};

const V1_SIGNATURE: &[u8] = b"PROXY ";
const V1_LONGEST: usize = 107;
const V2_SIGNATURE: &[u8] = b"\r\n\r\n\0\r\nQUIT\n";
const V2_FIXED_LEN: usize = 16;

/// A transport that reads a PROXY protocol header of version 1 or 2, so that
/// [`peer_addr`](crate::net::Session::peer_addr) is the client's address and not the proxy's.
///
/// A connection without a header is closed. Whoever can reach the port can claim any address, so let
/// only the proxy reach it. Add this transport first, beneath TLS or WebSocket.
///
/// ```
/// use std::io::{self, Write};
/// use strandline::net::{Handler, Lines, NetworkService, Session, SessionOptions};
/// use strandline::relay::ProxyProtocol;
///
/// struct WhoAmI;
///
/// impl Handler for WhoAmI {
///     fn on_frame(&mut self, session: &mut Session, _line: &[u8]) {
///         session.send(session.peer_addr().unwrap().to_string());
///         session.close();
///     }
/// }
///
/// let service = NetworkService::builder().start()?;
/// let options = SessionOptions::default().transport(ProxyProtocol::default);
/// let listener = service.listen_with("127.0.0.1:0", Lines::default(), options, || WhoAmI)?;
///
/// let mut proxy = std::net::TcpStream::connect(listener.local_addr())?;
/// proxy.write_all(b"PROXY TCP4 192.0.2.7 192.0.2.1 50000 443\r\nwho am I?\n")?;
/// assert_eq!(io::read_to_string(proxy)?, "192.0.2.7:50000\n");
/// # Ok::<(), io::Error>(())
/// ```
#[derive(Debug, Default)]
pub struct ProxyProtocol {
    /// The start of a header that has not come whole.
    partial: Vec<u8>,
    header: Option<Header>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Header {
    pub len: usize,
    /// `None` if the proxy connects for itself, or for a client that has no IP address.
    pub client: Option<SocketAddr>,
}

impl Transport for ProxyProtocol {
    fn receive(&mut self, bytes: &mut [u8], io: &mut TransportIo) -> io::Result<()> {
        if self.header.is_some() {
            io.deliver(bytes);
            return Ok(());
        }
        self.partial.extend_from_slice(bytes);
        self.header = parse(&self.partial)?;
        if let Some(header) = self.header {
            io.deliver(&mem::take(&mut self.partial)[header.len..]);
        }
        Ok(())
    }

    fn is_established(&self) -> bool {
        self.header.is_some()
    }

    fn peer_addr(&self) -> Option<SocketAddr> {
        self.header?.client
    }

    fn changes_output(&self) -> bool {
        false
    }

    fn buffered(&self) -> usize {
        self.partial.capacity()
    }
}

/// The header at the start of `input`, or `None` if more bytes are needed.
pub(super) fn parse(input: &[u8]) -> io::Result<Option<Header>> {
    let may_start_with = |signature: &[u8]| input.iter().zip(signature).all(|(a, b)| a == b);
    if may_start_with(V1_SIGNATURE) {
        parse_v1(input)
    } else if may_start_with(V2_SIGNATURE) {
        parse_v2(input)
    } else {
        Err(invalid("is missing: connect through the proxy, and have it send one"))
    }
}

fn parse_v1(input: &[u8]) -> io::Result<Option<Header>> {
    let start = &input[..input.len().min(V1_LONGEST)];
    let Some(end) = start.windows(2).position(|pair| pair == b"\r\n") else {
        let is_over = start.len() == V1_LONGEST || start.contains(&b'\n');
        return if is_over {
            Err(invalid("does not end in CRLF within 107 bytes"))
        } else {
            Ok(None)
        };
    };
    let line = String::from_utf8_lossy(&start[..end]);
    let client = match line.split(' ').collect::<Vec<_>>()[1..] {
        ["UNKNOWN", ..] => None,
        [family @ ("TCP4" | "TCP6"), client, server, client_port, server_port] => {
            v1_address(family, server, server_port)?;
            Some(v1_address(family, client, client_port)?)
        }
        _ => return Err(invalid("is not a family, two addresses and two ports")),
    };
    Ok(Some(Header { len: end + 2, client }))
}

fn v1_address(family: &str, ip: &str, port: &str) -> io::Result<SocketAddr> {
    let ip = ip.parse().ok().filter(|ip: &IpAddr| ip.is_ipv4() == (family == "TCP4"));
    // The protocol allows no sign and no leading zero.
    let port = port.parse().ok().filter(|number: &u16| number.to_string() == port);
    ip.zip(port).map(SocketAddr::from).ok_or_else(|| invalid("has an invalid address or port"))
}

fn parse_v2(input: &[u8]) -> io::Result<Option<Header>> {
    let Some((&[.., command, family, high, low], rest)) = input.split_first_chunk::<V2_FIXED_LEN>()
    else {
        return Ok(None);
    };
    let is_local = match command {
        0x20 => true,
        0x21 => false,
        _ => return Err(invalid("has an unknown version or command")),
    };
    if !is_local && (family >> 4 > 3 || family & 0xf > 2) {
        return Err(invalid("has an unknown address family"));
    }
    // Optional fields may follow the addresses. They are skipped.
    let Some(block) = rest.get(..u16::from_be_bytes([high, low]).into()) else { return Ok(None) };
    let client = match family {
        0x11 if !is_local => Some(v2_client::<4>(block)?),
        0x21 if !is_local => Some(v2_client::<16>(block)?),
        _ => None,
    };
    Ok(Some(Header { len: V2_FIXED_LEN + block.len(), client }))
}

/// `block` starts with the client's address and the server's, of `N` bytes each, and their ports.
fn v2_client<const N: usize>(block: &[u8]) -> io::Result<SocketAddr>
where
    IpAddr: From<[u8; N]>,
{
    match (block.first_chunk::<N>(), block.get(2 * N..)) {
        (Some(&ip), Some(&[high, low, _, _, ..])) => {
            Ok(SocketAddr::new(ip.into(), u16::from_be_bytes([high, low])))
        }
        _ => Err(invalid("is too short for its addresses")),
    }
}

fn invalid(fault: &str) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, format!("the PROXY protocol header {fault}"))
}
