"""Starts the built programs for the tests beside this file. Meson passes the build folder in COTICK_BUILD."""

import ctypes
import os
import signal
import socket
import struct
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["COTICK_BUILD"])
CERTIFICATE = str(BUILD / "tests/certificate.pem")
TLS_FLAGS = ["--tls-certificate", CERTIFICATE, "--tls-key", str(BUILD / "tests/key.pem")]
WITHOUT_IO_URING = [str(BUILD / "tests/deny_io_uring")]
PATIENCE = 30


def example(name):
    return str(BUILD / "examples" / name)


def default_driver():
    """The driver that a program must get: io_uring, unless the kernel refuses one or COTICK_DRIVER says otherwise."""
    io_uring_setup = 425
    ring = ctypes.CDLL(None).syscall(io_uring_setup, 1, ctypes.create_string_buffer(120))
    if ring >= 0:
        os.close(ring)
    return os.environ.get("COTICK_DRIVER", "").lower() or ("io_uring" if ring >= 0 else "epoll")


def with_driver(name):
    """An environment in which a program runs on that driver or fails, and never falls back."""
    return {**os.environ, "COTICK_DRIVER": name}


DRIVERS = sorted({default_driver(), "epoll"})
SANITIZED = b"__asan_report" in Path(example("first")).read_bytes()


def on_each_driver(test):
    def run(self):
        for driver in DRIVERS:
            with self.subTest(driver):
                test(self, driver)
    return run


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def needs(*modules):
    features = (BUILD / "include/cotick/features.hpp").read_text()
    built = all(f"COTICK_HAS_{name.upper()} 1" in features for name in modules)
    return unittest.skipUnless(built, "built without " + " or ".join(modules))


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError("the awaited condition never held")
        time.sleep(0.05)
    return value


class Server:
    """An example server on a free port. Leaving the block checks that SIGTERM ends it with status 0."""

    def __init__(self, name, *flags, prefix=(), driver=None, port="0"):
        self.log = tempfile.TemporaryFile("a+")
        self.process = subprocess.Popen([*prefix, example(name), "--port", port, *flags],
                                        stdout=subprocess.PIPE, stderr=self.log, text=True,
                                        env=with_driver(driver or default_driver()))
        first = self.process.stdout.readline()
        assert first.startswith("listening on "), first + self.errors()
        self.port = int(first.rsplit(":", 1)[1])
        if "--web-port" in flags:
            self.url = self.process.stdout.readline().split()[-1]
            self.web_port = int(self.url.rsplit(":", 1)[1].strip("/"))

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        with self.log, self.process:
            self.process.send_signal(signal.SIGKILL if failure else signal.SIGTERM)
            assert self.process.wait(PATIENCE) == 0 or failure, self.errors()
            self.last_words = self.process.stdout.read()

    def errors(self):
        self.log.seek(0)
        return self.log.read()

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), PATIENCE)


class GateClient:
    """Speaks the framing of skynet's gate: a 2-byte big-endian length, then the bytes."""

    def __init__(self, server, header=">H"):
        self.header = struct.Struct(header)
        with server.connect() as connection:
            self.stream = connection.makefile("rwb")

    def send(self, message):
        self.stream.write(self.header.pack(len(message)) + message)
        self.stream.flush()

    def receive(self):
        return self.stream.read(*self.header.unpack(self.stream.read(self.header.size)))

    def await_message(self, start):
        deadline = time.monotonic() + PATIENCE
        while not (message := self.receive()).startswith(start):
            assert time.monotonic() < deadline, f"no message began with {start}"
            if message == b"ping":
                self.send(b"pong")
        return message
