"""Checks real servers with a real NATS cluster and HAProxy. `.ci/run cluster` installs what it needs.

    check.py STRANDLINE [--full] [CHECK...]

STRANDLINE is the built program. With --full, `deliveries` has 10,000 clients in place of 300.
"""

import itertools
import json
import os
import subprocess
import sys
import threading
import time
import urllib.parse
from concurrent.futures import ThreadPoolExecutor

from clients import FrameClient, SecureWebSocket, Target
from programs import ROOT, Server, Site, is_listening, wait_until

IS_FULL = "--full" in sys.argv
LOST = "strandline_relay_lost_total"


def fanouts(site: Site, nats_ports: list[int], *flags: str) -> list[Server]:
    """A server on each node. It is told of that node alone, and has to learn of the others."""
    return [site.server("serve", "fanout", "--nats", f"nats://127.0.0.1:{port}", *flags) for port in nats_ports]


def join_each(servers: list[Server]) -> list[FrameClient]:
    """A client on each server, once every one of them hears every other."""
    clients = [FrameClient(server.port) for server in servers]

    def all_hear_all() -> bool:
        for number, client in enumerate(clients):
            client.send(b"hello from %d" % number)
        return all(len({frame for _, frame in client.heard[:]}) == len(clients) for client in clients)

    wait_until("the servers to hear each other", all_hear_all)
    return clients


def deliveries(site: Site) -> str:
    servers = fanouts(site, list(site.nats_cluster()))
    clients, least, duration = (10_000, 1_000_000, "30s") if IS_FULL else (300, 3_000, "2s")
    addresses = ",".join(str(server.port) for server in servers)
    flags = ["--mode", "fanout", "--connections", str(clients), "--duration", duration, "--json"]
    bots = subprocess.run([site.strandline, "bots", addresses, *flags], stdout=subprocess.PIPE, check=True)
    report = json.loads(bots.stdout)
    assert report["connections"] == clients and report["frames_lost"] == 0, report
    assert report["frames"] >= least, report
    assert all(server.metric("strandline_relay_frames_total") > 0 for server in servers)
    return f"{report['frames']:,} deliveries among {clients:,} clients, none lost"


def large_frames(site: Site) -> str:
    port, _ = site.nats()
    ada, bob = join_each(fanouts(site, [port, port], "--max-frame", "8MiB"))
    frame = os.urandom(8 << 20)
    ada.send(frame)
    wait_until("the large frame", lambda: bob.heard[-1][1] == frame)
    return "a frame of 8 MiB crossed a broker whose max_payload is 1 MiB"


def refusals(site: Site) -> str:
    certificate = site.certificate()
    with_user, _ = site.nats("--user", "ada", "--pass", 's3cret,"x')
    with_token, _ = site.nats("--auth", "s3cret")
    with_tls, _ = site.nats("--tls", "--tlscert", certificate, "--tlskey", certificate)
    logins = [
        (f"nats://ada:s3cret%2C%22x@127.0.0.1:{with_user}", {}),
        (str(with_user), {"NATS_USER": "ada", "NATS_PASSWORD": 's3cret,"x'}),
        (str(with_token), {"NATS_TOKEN": "s3cret"}),
    ]
    for url, env in logins:
        site.server("serve", "fanout", "--nats", url, env=env).program.wait_for("linked to NATS")
    for port, cause in [(with_user, "Authorization Violation"), (with_tls, "demands TLS")]:
        url = f"nats://bob:s3cret@127.0.0.1:{port}"
        refused = site.start([site.strandline, "serve", "fanout", "--listen", "0", "--nats", url])
        assert refused.process.wait(30) == 1 and cause in refused.output()
    assert not any("s3cret" in program.output() for program in site.programs[3:])
    return "three ways to log in and two refusals, with no secret in any output"


def broker_crash(site: Site) -> str:
    nodes = site.nats_cluster()
    servers = fanouts(site, list(nodes))
    clients = join_each(servers)
    lost_before = [server.metric(LOST) for server in servers]
    sent = 1200
    for number in range(sent):
        if number == 200:
            next(iter(nodes.values())).kill()
        for sender, client in enumerate(clients):
            client.send(b"%d %d" % (sender, number))
        time.sleep(0.005)

    longest_pause, total_missed = 0.0, 0
    for server, client, before in zip(servers, clients, lost_before):
        missed = 0
        for sender in range(len(clients)):
            wait_until("the last frame", lambda: client.numbers_from(sender)[-1][1] == sent - 1)
            heard = client.numbers_from(sender)
            for (then, earlier), (now, later) in itertools.pairwise(heard):
                assert earlier < later, f"frame {later} came after frame {earlier}"
                longest_pause = max(longest_pause, now - then)
            missed += sent - len(heard)
        assert server.metric(LOST) - before == missed, f"{missed} frames were missed"
        total_missed += missed
    assert total_missed > 0 and longest_pause < 5, (total_missed, longest_pause)
    return f"delivery resumed within {longest_pause:.2f} s; {total_missed} frames missed, all counted"


def placement(site: Site) -> str:
    """The servers have no broker, so two clients hear each other only if they are on the same one."""
    servers = [site.server("serve", "fanout", "--websocket", "--proxy-protocol") for _ in range(3)]
    certificate = site.certificate()
    port, _ = site.haproxy(servers, certificate)
    cased = [(urllib.parse.quote(f"{word}{n}"), urllib.parse.quote(f" {word.upper()}{n}")) for word in ("é", "straße", "ольга") for n in range(4)]
    for spellings in [("", "lobby"), *((f"room{n}", f"ROO%4D{n}&name=ada") for n in range(20)), *cased]:
        ada, bob = (SecureWebSocket(port, room, certificate) for room in spellings)
        bob.send(b"hello")
        assert ada.receive() == b"hello"
    assert all(server.metric("strandline_sessions_opened_total") > 0 for server in servers)
    FrameClient(servers[0].port).send(b"this client has gone round the proxy")
    servers[0].program.wait_for("the PROXY protocol header is missing")
    return "33 rooms are spread over the servers, and each is on one however it is spelt"


def homes(site: Site) -> str:
    """As in `placement`. Each server leaves and returns, and each room's newcomer must meet its member."""
    servers = [site.server("serve", "fanout", "--websocket", "--proxy-protocol") for _ in range(3)]
    certificate = site.certificate()
    port, proxy = site.haproxy(servers, certificate)
    members = {f"room{n}": SecureWebSocket(port, f"room{n}", certificate) for n in range(30)}

    def greet_all(word: bytes) -> None:
        for room, member in members.items():
            newcomer = SecureWebSocket(port, room, certificate)
            newcomer.send(own := word + room.encode())
            while (message := member.receive()) != own:
                assert message is not None
            newcomer.socket.shutdown(2)

    for count, server in enumerate(servers, 1):
        server.program.process.terminate()
        wait_until("the server to stop listening", lambda: not is_listening(server.port))
        for room, member in members.items():
            member.send(own := b"still here %d " % count + room.encode())
            while (message := member.receive()) not in (own, None):
                pass
            if message is None:
                members[room] = SecureWebSocket(port, room, certificate)
        server.program.process.wait(30)
        proxy.wait_for("is DOWN", count)
        greet_all(b"away %d " % count)
        server.program.start()
        proxy.wait_for("is UP", count)
        greet_all(b"back %d " % count)
    return f"{len(members)} rooms each had one home while three servers left and came back"


def scores(site: Site) -> str:
    plain, _ = site.nats()
    site.server("play", "--data", str(site.folder / "plain"), "--nats", str(plain)).program.wait_for("no JetStream")
    flags = ["--nats", str(site.nats("-js", "--store_dir", str(site.folder))[0]), "--proxy-protocol", "--bots", "20"]
    servers = [site.server("play", "--data", str(site.folder / f"data{n}"), *flags) for n in range(3)]
    certificate = site.certificate()
    port, proxy = site.haproxy(servers, certificate)
    targets = [Target(port, f"room{n}", certificate) for n in range(9)]
    for count, server in enumerate(servers, 1):
        before = sum(target.times_sunk for target in targets)
        wait_until("more kills", lambda: sum(target.times_sunk for target in targets) >= before + 5)
        server.program.process.terminate()
        assert server.program.process.wait(30) == 0
        proxy.wait_for("is DOWN", count)
        server.program.start()
        proxy.wait_for("is UP", count)
    wait_until("scores that equal the kills", lambda: all(t.deaths_shown == t.times_sunk and t.joins > 1 for t in targets))
    for target in targets:
        target.is_over = True
        target.thread.join()
    return f"{sum(target.times_sunk for target in targets)} kills were shown, and each score followed its room"


def rolling_restart(site: Site) -> str:
    servers = fanouts(site, list(site.nats_cluster()), "--websocket", "--proxy-protocol")
    certificate = site.certificate()
    port, proxy = site.haproxy(servers, certificate)
    is_over = threading.Event()

    def talk(room: int) -> int:
        """Talks until the end, comes back whenever it is closed, and returns how often that was."""
        closes, client = 0, SecureWebSocket(port, f"room{room}", certificate)
        while not is_over.wait(0.1):
            client.send(own := b"%d" % room)
            while (message := client.receive()) not in (own, None):
                pass
            if message is None:
                closes, client = closes + 1, SecureWebSocket(port, f"room{room}", certificate)
        return closes

    rooms = 30
    with ThreadPoolExecutor(rooms) as pool:
        talkers = [pool.submit(talk, room) for room in range(rooms)]
        try:
            wait_until("the clients", lambda: sum(s.metric("strandline_sessions") for s in servers) == rooms)
            for count, server in enumerate(servers, 1):
                server.program.process.terminate()
                assert server.program.process.wait(30) == 0
                assert "cut off" not in server.program.output()
                proxy.wait_for("is DOWN", count)
                server.program.start()
                proxy.wait_for("is UP", count)
        finally:
            is_over.set()
    closes = [talker.result() for talker in talkers]
    assert min(closes) >= 1, closes
    return f"{rooms} wss:// clients were closed in order {sum(closes)} times, and never reset"


def game(site: Site) -> str:
    flags = ["--nats", str(site.nats()[0]), "--proxy-protocol", "--bots", "0"]
    servers = [site.server("play", "--data", str(site.folder / f"data{n}"), *flags) for n in range(3)]
    port, _ = site.haproxy(servers, site.certificate())
    subprocess.run(["node", ROOT / ".ci/browser/cluster.js", f"https://127.0.0.1:{port}"], check=True)
    assert sum(server.metric("strandline_relay_frames_total") for server in servers) > 0
    return "Chromium played over wss://, and its chat reached another server"


CHECKS = [deliveries, large_frames, refusals, broker_crash, placement, homes, scores, rolling_restart, game]

if __name__ == "__main__":
    strandline, *names = [word for word in sys.argv[1:] if word != "--full"]
    by_name = {check.__name__: check for check in CHECKS}
    for name in names or by_name:
        with Site(strandline) as site:
            print(f"{name}: {by_name[name](site)}", flush=True)
