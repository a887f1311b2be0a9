"""Starts nats-server, HAProxy and strandline on loopback, and ends what it has started."""

import os
import re
import socket
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
HTTP = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def wait_until(what: str, is_so: Callable[[], object]) -> None:
    deadline = time.monotonic() + 30
    while not is_so():
        assert time.monotonic() < deadline, f"waited 30 s for {what}"
        time.sleep(0.02)


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Program:
    """A process whose output goes to a file. It can be started again on the same ports."""

    def __init__(self, command: list[str], log: Path, env: dict[str, str]) -> None:
        self.command, self.log, self.env = command, log, env
        self.start()

    def start(self) -> None:
        with self.log.open("w") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log, env=os.environ | self.env)

    def output(self) -> str:
        return self.log.read_text()

    def wait_for(self, text: str, times: int = 1) -> None:
        wait_until(f"{text!r} in {self.log.name}", lambda: self.output().count(text) >= times)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


class Server:
    """One strandline server, with its ports."""

    def __init__(self, program: Program, port: int, metrics_port: int) -> None:
        self.program, self.port, self.metrics_port = program, port, metrics_port

    def metric(self, name: str) -> int:
        with HTTP.open(f"http://127.0.0.1:{self.metrics_port}/metrics", timeout=10) as answer:
            found = re.search(rf"^{name} (\d+)$", answer.read().decode(), re.MULTILINE)
        assert found, f"there is no metric {name}"
        return int(found[1])


class Site:
    """The programs of one check. If it fails, the end of each one's output is printed."""

    def __init__(self, strandline: str) -> None:
        self.strandline = strandline
        self.temporary = tempfile.TemporaryDirectory()
        self.folder = Path(self.temporary.name)
        self.programs: list[Program] = []
        self.reserved: list[socket.socket] = []

    def __enter__(self) -> "Site":
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        for program in self.programs if failure else []:
            print(f"---- {program.log.name}", *program.output().splitlines()[-15:], sep="\n")
        for program in self.programs:
            program.kill()
        for reserved in self.reserved:
            reserved.close()
        self.temporary.cleanup()

    def port(self) -> int:
        """A free port. It stays bound without listening, so that Linux gives it to nobody else."""
        reserved = socket.socket()
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        self.reserved.append(reserved)
        return int(reserved.getsockname()[1])

    def start(self, command: list[str], env: dict[str, str] | None = None) -> Program:
        log = self.folder / f"{len(self.programs)}-{Path(command[0]).name}.log"
        self.programs.append(Program(command, log, env or {}))
        return self.programs[-1]

    def nats(self, *flags: str) -> tuple[int, Program]:
        port = self.port()
        node = self.start(["nats-server", "--addr", "127.0.0.1", "--port", str(port), *flags])
        node.wait_for("Server is ready")
        return port, node

    def nats_cluster(self) -> dict[int, Program]:
        """Three nodes, by the port that clients use."""
        routes = [f"nats://127.0.0.1:{self.port()}" for _ in range(3)]
        flags = [("--cluster", own, "--routes", ",".join(routes[:n] or [own])) for n, own in enumerate(routes)]
        nodes = dict(self.nats("--cluster_name", "test", *own) for own in flags)
        for node in nodes.values():
            node.wait_for("Route connection created", 2)
        return nodes

    def server(self, *words: str, env: dict[str, str] | None = None) -> Server:
        port, metrics_port = self.port(), self.port()
        ports = ["--listen", str(port), "--metrics", str(metrics_port)]
        program = self.start([self.strandline, *words, *ports], env)
        program.wait_for("listening on")
        return Server(program, port, metrics_port)

    def certificate(self) -> str:
        """A file with a new certificate for 127.0.0.1, and its key."""
        path = str(self.folder / "site.pem")
        make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test"
        names = ["-addext", "subjectAltName=IP:127.0.0.1"]
        subprocess.run([*make.split(), *names, "-keyout", path, "-out", path], check=True, capture_output=True)
        return path

    def haproxy(self, servers: list[Server], certificate: str) -> tuple[int, Program]:
        """Runs the book's configuration."""
        port = self.port()
        env = {"PUBLIC": f"127.0.0.1:{port}", "CERTIFICATE": certificate}
        for number, server in enumerate(servers, 1):
            env[f"SERVER_{number}"] = f"127.0.0.1:{server.port}"
            env[f"METRICS_PORT_{number}"] = str(server.metrics_port)
        proxy = self.start(["haproxy", "-f", str(ROOT / "book/src/haproxy.cfg")], env)
        wait_until("HAProxy to listen", lambda: is_listening(port))
        return port, proxy
