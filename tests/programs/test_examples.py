"""The example programs, driven by clients that are not ours."""

import contextlib
import os
import signal
import socket
import subprocess
import threading
import time
import unittest

from harness import (BUILD, PATIENCE, WITHOUT_IO_URING, GateClient, Server, default_driver, example, wait_until,
                     with_driver)


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, **options)


class Examples(unittest.TestCase):
    def test_first_program_prints_three_doses(self):
        printed = run(example("first"), env=with_driver(default_driver()), check=True).stdout
        self.assertEqual([line.split()[-1] for line in printed.splitlines()], ["97", "94", "91"])

    def test_the_tutorials_server_plays_and_stops_on_a_signal(self):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            where = probe.getsockname()
        command = [BUILD / "tests/tutorial_server", str(where[1])]
        with subprocess.Popen(command, env=with_driver(default_driver())) as server, socket.socket() as client:
            self.addCleanup(server.kill)
            wait_until(lambda: client.connect_ex(where) == 0)
            client.settimeout(PATIENCE)
            client.sendall(b"knight\r\nattack\r\n")
            with client.makefile() as heard:
                lines = [heard.readline(), heard.readline()]
                server.send_signal(signal.SIGINT)
                heard.read()
            self.assertEqual(lines, ["knight joined\n", "knight hits the boss down to 90\n"])
            self.assertEqual(server.wait(PATIENCE), 0)

    def test_echo_returns_a_long_stream_to_a_slow_reader(self):
        sent = os.urandom(30 << 20)
        with Server("echo", "--cores", "2") as server, server.connect() as client:
            threading.Thread(target=lambda: (client.sendall(sent), client.shutdown(socket.SHUT_WR))).start()
            time.sleep(0.5)
            with client.makefile("rb") as stream:
                self.assertTrue(stream.read() == sent)

    def test_netcat_talks_to_message_echo(self):
        with Server("message_echo", "--framing", "LINE") as server:
            echoed = subprocess.check_output(["nc", "-N", "127.0.0.1", str(server.port)], input=b"one\r\n\ntwo")
        self.assertEqual(echoed, b"one\n\ntwo\n")

    def test_gate_clients_talk_to_message_echo(self):
        for framing, header in (("u16", ">H"), ("u32", ">I")):
            with Server("message_echo", "--framing", framing) as server:
                client = GateClient(server, header)
                for message in (b"", b"hello", os.urandom(65535)):
                    client.send(message)
                    self.assertEqual(client.receive(), message)

    def test_udp_echo(self):
        with Server("udp_echo") as server, socket.socket(type=socket.SOCK_DGRAM) as client:
            client.settimeout(PATIENCE)
            for message in (b"", os.urandom(60000)):
                client.sendto(message, ("127.0.0.1", server.port))
                self.assertEqual(client.recv(65536), message)

    def test_chat_relays_plain_text_and_says_goodbye(self):
        with Server("chat") as server, server.connect() as client, client.makefile("rw") as heard:
            client.sendall(b"\r\nfirst\r\n")
            self.assertEqual([heard.readline(), heard.readline()], ["What is your name?\n", "* first joined\n"])
            run("nc", "-N", "127.0.0.1", str(server.port), input="second\n\x1b[2Jhello\n")
            self.assertEqual([heard.readline() for _ in range(3)],
                             ["* second joined\n", "second: [2Jhello\n", "* second left\n"])
            server.process.send_signal(signal.SIGINT)
            self.assertEqual(heard.read(), "* the server is shutting down\n")
            self.assertEqual(server.process.wait(PATIENCE), 0)

    def test_a_talker_who_floods_chat_gets_no_reader_dropped(self):
        def flood(talker):
            with contextlib.suppress(OSError):
                talker.sendall(b"talker\n" + (b"x" * 999 + b"\n") * 100_000)

        with Server("chat") as server, contextlib.ExitStack() as stack:
            readers = [stack.enter_context(server.connect()) for _ in range(5)]
            for reader in readers:
                reader.sendall(b"reader\n")
            talker = stack.enter_context(server.connect())
            threading.Thread(target=flood, args=[talker]).start()
            stack.callback(talker.shutdown, socket.SHUT_RDWR)
            for _ in range(100):
                time.sleep(0.02)
                for reader in readers:
                    self.assertTrue(reader.recv(10_000))

    def test_joining_chatting_and_leaving_without_end_sends_the_others_little(self):
        with Server("arena", "--creatures", "0") as server:
            bystander = GateClient(server)
            bystander.send(b"join\tbystander\t0")
            for _ in range(1000):
                pest = GateClient(server)
                pest.send(b"join\tpest\t0")
                pest.send(b"say\t" + b"x" * 1000)
                pest.await_message(b"welcome")
                pest.stream.close()
            bystander.send(b"mark\tend")
            heard = list(iter(bystander.receive, b"mark\tend"))
            self.assertLess(sum(message.startswith(b"chat") for message in heard), 100)

    def test_mistakes_give_one_clear_line(self):
        with Server("echo", "--cores", "2") as server:
            mistakes = {
                f"cannot listen on 127.0.0.1:{server.port}: Address already in use": ["--port", str(server.port)],
                "not a numeric IPv4 or IPv6 address": ["--host", "300.1.1.1"],
                "--port": ["--port", "70000"],
                "--colour": ["--colour"],
            }
            for program in (["echo"], ["echo", "--cores", "2"], ["arena"], ["chat"], ["message_echo"]):
                for complaint, flags in mistakes.items():
                    with self.subTest(program=program, flags=flags):
                        outcome = run(example(program[0]), *program[1:], *flags)
                        lines = [line for line in outcome.stderr.splitlines() if not line.startswith("cotick: ")]
                        self.assertEqual((outcome.returncode, len(lines)), (1, 1))
                        self.assertIn(complaint, lines[0])

    def test_nobody_is_kicked_for_the_servers_own_pause(self):
        with Server("arena") as server:
            client = GateClient(server)
            time.sleep(0.2)
            server.process.send_signal(signal.SIGSTOP)
            client.send(b"join\tpatient")
            time.sleep(5.2)  # Past the login deadline.
            server.process.send_signal(signal.SIGCONT)
            self.assertTrue(client.receive().startswith(b"welcome"))


class Drivers(unittest.TestCase):
    def test_arena_and_bots_fall_back_to_epoll_and_say_so_once(self):
        prefix = ["env", "-u", "COTICK_DRIVER", *WITHOUT_IO_URING]
        with Server("arena", "--cores", "2", prefix=prefix) as server:
            bots = run(*prefix, example("bots"), "--port", str(server.port), "--seconds", "2", "--least-share", "30")
            self.assertEqual(bots.returncode, 0, bots.stderr)
            self.assertEqual(server.errors().count("io_uring: Operation not permitted; using epoll instead"), 1)

    def test_a_forced_driver_that_cannot_start_is_an_error(self):
        for driver, complaint in (("io_uring", "cannot start io_uring"), ("kqueue", "must be io_uring or epoll")):
            outcome = run(*WITHOUT_IO_URING, example("echo"), env={**os.environ, "COTICK_DRIVER": driver})
            self.assertEqual(outcome.returncode, 1)
            self.assertIn(complaint, outcome.stderr)

    def test_bots_fail_when_they_are_not_served(self):
        with Server("udp_echo") as not_an_arena:
            self.assertEqual(run(example("bots"), "--port", str(not_an_arena.port), "--seconds", "1").returncode, 1)
