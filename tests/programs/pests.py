"""Hostile peers and polite WebSocket players for the soak. Each talks only to the arena that it is given."""

import contextlib
import ctypes
import socket
import ssl
import struct
import time

from harness import PATIENCE

UPGRADE = (b"GET / HTTP/1.1\r\nHost: arena\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
           b"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n")
TEXT, FIRST_FRAGMENT, FRAGMENT, PING, PONG = 0x81, 0x02, 0x00, 0x89, 0x8a

TRUSTING = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
TRUSTING.check_hostname = False
TRUSTING.verify_mode = ssl.CERT_NONE


def frame(kind, payload=b"", claimed=None):
    """With a mask of zeros."""
    size = claimed or len(payload)
    length = bytes([0x80 | size]) if size < 126 else struct.pack(">BH" if size < 65536 else ">BQ",
                                                                 254 if size < 65536 else 255, size)
    return bytes([kind]) + length + bytes(4) + payload


def gate(message):
    return struct.pack(">H", len(message)) + message


def client_hello():
    wire = ssl.MemoryBIO()
    with contextlib.suppress(ssl.SSLWantReadError):
        TRUSTING.wrap_bio(ssl.MemoryBIO(), wire).do_handshake()
    return wire.read()


class Visitor:
    """Each public method is one visit. It ends by itself, or with an OSError when the arena drops it."""

    def __init__(self, arena, over):
        self.arena = arena
        self.secure = arena.url.startswith("https")
        self.over = over

    def _dial(self, port):
        return socket.create_connection(("127.0.0.1", port), PATIENCE)

    def _web(self):
        plain = self._dial(self.arena.web_port)
        return TRUSTING.wrap_socket(plain) if self.secure else plain

    def _join_on_the_web(self, name=b"pest"):
        peer = self._web()
        peer.sendall(UPGRADE + b"\r\n" + frame(TEXT, b"join\t" + name))
        return peer

    def _repeat(self, peer, burst, seconds=3):
        with peer:
            peer.settimeout(seconds)
            end = time.monotonic() + seconds
            while time.monotonic() < end and not self.over.is_set():
                peer.sendall(burst)

    def flood_pongs(self):
        self._repeat(self._join_on_the_web(), frame(PONG) * 10_000)

    def flood_pings(self):
        self._repeat(self._join_on_the_web(), frame(PING, b"ping") * 10_000)

    def flood_empty_fragments(self):
        peer = self._join_on_the_web()
        peer.sendall(frame(FIRST_FRAGMENT))
        self._repeat(peer, frame(FRAGMENT) * 10_000)

    def flood_tiny_records(self):
        self._repeat(self._join_on_the_web(), frame(PONG), seconds=1)
        self.over.wait(3)

    def flood_moves(self):
        peer = self._dial(self.arena.port)
        peer.sendall(gate(b"join\tpest"))
        self._repeat(peer, gate(b"move\t1\t0") * 10_000)

    def send_thousands_of_headers(self):
        with self._web() as peer:
            peer.sendall(UPGRADE + b"a:\r\n" * 4000 + b"\r\n")
            peer.recv(1)
        self.over.wait(0.02)

    def join_say_and_leave(self):
        with self._dial(self.arena.port) as peer:
            peer.sendall(gate(b"join\t" + b"n" * 64) + gate(b"say\t" + b"x" * 1000))
            peer.recv(1)
        self.over.wait(0.002)

    def hoard_unfinished_messages(self):
        with contextlib.ExitStack() as held:
            for _ in range(200):
                with contextlib.suppress(OSError):
                    peer = held.enter_context(self._join_on_the_web())
                    peer.sendall(frame(FIRST_FRAGMENT, bytes(1_000_000), claimed=1 << 20))
            self.over.wait(10)

    def vanish(self):
        so_attach_filter = 26
        drop_all = ctypes.create_string_buffer(struct.pack("HBBI", 6, 0, 0, 0))
        with self._dial(self.arena.port) as peer:
            peer.sendall(gate(b"join\tghost"))
            peer.recv(1)
            peer.setsockopt(socket.SOL_SOCKET, so_attach_filter, struct.pack("HP", 1, ctypes.addressof(drop_all)))
            self.over.wait(25)

    def reconnect_in_a_crowd(self):
        greeting = client_hello() if self.secure else UPGRADE + b"\r\n"
        with contextlib.ExitStack() as held:
            for peer in [held.enter_context(self._dial(self.arena.web_port)) for _ in range(2000)]:
                peer.sendall(greeting)
            self.over.wait(8)

    def play_politely(self):
        """Returns how many marks came back, each once and in order."""
        with self._join_on_the_web(b"polite") as peer, peer.makefile("rb") as heard:
            while heard.readline() != b"\r\n":
                pass
            count = 0
            while not self.over.wait(0.1):
                count += 1
                peer.sendall(frame(TEXT, b"mark\t%d" % count))
                while True:
                    size = heard.read(2)[1]
                    message = heard.read(size if size < 126 else struct.unpack(">H", heard.read(2))[0])
                    assert not message.startswith(b"bye"), message
                    if message.startswith(b"mark"):
                        break
                assert message == b"mark\t%d" % count, message
            return count


MISBEHAVIOURS = [Visitor.flood_pongs] * 40 + [
    Visitor.flood_pings, Visitor.flood_empty_fragments, Visitor.flood_tiny_records, Visitor.flood_moves,
    Visitor.send_thousands_of_headers, Visitor.join_say_and_leave, Visitor.hoard_unfinished_messages, Visitor.vanish,
    Visitor.reconnect_in_a_crowd]


def misbehave(visitor, visit):
    while not visitor.over.is_set():
        try:
            visit(visitor)
        except OSError:
            visitor.over.wait(0.1)
