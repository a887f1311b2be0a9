"""Clients that share no code with the servers that they check."""

import socket
import ssl
import struct
import threading
import time


class FrameClient:
    """Speaks length-prefixed frames, and keeps each that arrives with its time."""

    def __init__(self, port: int) -> None:
        self.socket = socket.create_connection(("127.0.0.1", port))
        self.heard: list[tuple[float, bytes]] = []
        threading.Thread(target=self.listen, daemon=True).start()

    def send(self, frame: bytes) -> None:
        self.socket.sendall(struct.pack(">I", len(frame)) + frame)

    def listen(self) -> None:
        with self.socket.makefile("rb") as stream:
            while header := stream.read(4):
                frame = stream.read(int.from_bytes(header, "big"))
                self.heard.append((time.monotonic(), frame))

    def numbers_from(self, sender: int) -> list[tuple[float, int]]:
        """The time and the number of each frame of the form `SENDER NUMBER`."""
        start = b"%d " % sender
        return [(at, int(frame.split()[1])) for at, frame in self.heard[:] if frame.startswith(start)]


class SecureWebSocket:
    """Enough of a wss:// client for short messages. Any end but a close handshake raises."""

    def __init__(self, port: int, room: str, certificate: str, headers: str = "") -> None:
        context = ssl.create_default_context(cafile=certificate)
        plain = socket.create_connection(("127.0.0.1", port), timeout=20)
        self.socket = context.wrap_socket(plain, server_hostname="127.0.0.1")
        self.stream = self.socket.makefile("rb")
        self.socket.sendall(
            f"GET /?room={room} HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nUpgrade: websocket\r\n"
            "Connection: Upgrade\r\nSec-WebSocket-Version: 13\r\n"
            f"Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n{headers}\r\n".encode()
        )
        status = self.stream.readline()
        assert b" 101 " in status, f"the upgrade was answered with {status!r}"
        while self.stream.readline().strip():
            pass

    def send(self, body: bytes, opcode: int = 1) -> None:
        self.socket.sendall(bytes([0x80 | opcode, 0x80 | len(body), 0, 0, 0, 0]) + body)

    def receive(self) -> bytes | None:
        """The next message, or None when the server has closed in order."""
        first, length = self.stream.read(2)
        body = self.stream.read(int.from_bytes(self.stream.read(2), "big") if length == 126 else length)
        if first & 0xF == 9:
            self.send(body, opcode=10)
            return self.receive()
        if first & 0xF != 8:
            return body
        self.send(body, opcode=8)
        assert self.stream.read() == b""
        self.stream.close()
        self.socket.close()
        return None


class Target:
    """A player who sits still to be sunk, comes back when it is closed, and notes what it is shown."""

    def __init__(self, port: int, room: str, certificate: str) -> None:
        self.times_sunk, self.deaths_shown, self.joins, self.is_over = 0, 0, 0, False
        self.thread = threading.Thread(target=self.play, args=(port, room, certificate), daemon=True)
        self.thread.start()

    def play(self, port: int, room: str, certificate: str) -> None:
        protocol = "Sec-WebSocket-Protocol: strandline.play.v1\r\n"
        while not self.is_over:
            client, slot, sequence = SecureWebSocket(port, f"{room}&name=Ada", certificate, protocol), -1, 0
            self.joins += 1
            while not self.is_over and (message := client.receive()) is not None:
                if message[0] == 1:
                    slot = message[1]
                elif message[0] == 2:
                    sequence += 1
                    client.send(struct.pack(">B4sH4x", 1, message[8:12], sequence % 2**16), opcode=2)
                elif message[:2] == bytes([3, slot % 256]):
                    self.deaths_shown = int.from_bytes(message[7:11], "big")
                elif message[0] == 5 and message[2] == slot:
                    self.times_sunk += 1
