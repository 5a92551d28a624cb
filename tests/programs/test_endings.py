"""How a whole process ends: its saves, its log, its threads and its exit status. The program is endings.cpp."""

import contextlib
import os
import re
import resource
import signal
import socket
import struct
import subprocess
import tempfile
import threading
import unittest
from unittest import mock

from harness import BUILD, PATIENCE, SANITIZED, on_each_driver, with_driver


@contextlib.contextmanager
def ending(scenario, driver, stderr=None):
    with subprocess.Popen([BUILD / "tests/endings", scenario], env=with_driver(driver), text=True,
                          stdout=subprocess.PIPE, stderr=stderr) as process:
        watchdog = threading.Timer(4 * PATIENCE, process.kill)
        watchdog.start()
        try:
            yield process
        finally:
            watchdog.cancel()
            process.kill()


class Endings(unittest.TestCase):
    def output_of(self, scenario, driver):
        with ending(scenario, driver) as process:
            printed = process.communicate(timeout=PATIENCE)[0]
            self.assertEqual(process.returncode, 0)
            return printed.splitlines()

    def terminate_with_players(self, scenario, driver, names):
        """Returns the exit status, what was printed after SIGTERM, and the log."""
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        if most < len(names) + 100:
            self.skipTest(f"the hard limit of {most} descriptors is too low")
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        with contextlib.ExitStack() as held:
            log = held.enter_context(tempfile.TemporaryFile("a+"))
            server = held.enter_context(ending(scenario, driver, log))
            first = server.stdout.readline()
            self.assertTrue(first.startswith(driver), first)
            where = ("127.0.0.1", int(first.rsplit(":", 1)[1]))
            for start in range(0, len(names), 500):
                arriving = names[start:start + 500]
                batch = [held.enter_context(socket.create_connection(where, PATIENCE)) for _ in arriving]
                for player, name in zip(batch, arriving):
                    # Closing with a reset leaves no port in TIME_WAIT for the next test.
                    player.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                    player.sendall(name.encode() + b"\n")
                for player in batch:
                    self.assertEqual(player.recv(100), b"welcome\n")
            server.send_signal(signal.SIGTERM)
            printed = server.communicate(timeout=PATIENCE)[0]
            log.seek(0)
            return server.returncode, printed.splitlines(), log.read()

    @on_each_driver
    def test_15000_players_are_all_saved_once_whatever_they_were_doing(self, driver):
        names = [f"{doing} {number}" for number in range(3750) for doing in ("reads", "sleeps", "moves", "throws")]
        status, printed, log = self.terminate_with_players("players", driver, names)
        self.assertEqual(status, 0, log[-2000:])
        self.assertTrue(sorted(printed) == sorted("saved " + name for name in names), f"{len(printed)} saved")

    @on_each_driver
    def test_with_a_database_that_hangs_the_process_fails_and_says_what_it_abandoned(self, driver):
        status, printed, log = self.terminate_with_players("hanging database", driver, ["reads"] * 200)
        self.assertEqual((status, printed), (1, []))
        thrown = log[log.index("endings: "):]
        saves = re.findall(r"(\d+) x task \S*( namespace\))?::save \(spawned at endings.cpp:\d+\)", thrown)
        self.assertEqual(sum(int(count) for count, _ in saves), 200, log)

    @on_each_driver
    def test_queued_offloads_all_run_before_statics_are_destroyed(self, driver):
        self.assertEqual(sorted(self.output_of("queued saves", driver)), sorted(f"saved {n}" for n in range(200)))

    @on_each_driver
    def test_a_log_reader_that_has_gone_or_stalls_harms_nothing(self, driver):
        for gone in (True, False):
            reading, writing = os.pipe()
            with open(reading) as reader, open(writing, "w") as writer:
                if gone:
                    reader.close()
                with ending("throwing tasks", driver, writer) as process:
                    self.assertGreater(int(process.stdout.readline().split()[1]), 1000)
                    process.send_signal(signal.SIGTERM)
                    self.assertEqual(process.wait(PATIENCE), 0)

    @on_each_driver
    def test_a_dead_resolver_holds_up_no_timeout_no_save_and_no_exit(self, driver):
        with ending("dead resolver", driver) as process:
            self.assertEqual([process.stdout.readline(), process.stdout.readline()], ["timed out\n", "saved knight\n"])
            process.send_signal(signal.SIGTERM)
            self.assertEqual(process.wait(PATIENCE), 0)

    @on_each_driver
    def test_a_busy_pool_holds_up_no_lookup(self, driver):
        self.assertEqual(self.output_of("busy pool", driver), ["connected"])

    # What the parent's threads held at the fork looks like a leak in the child.
    @mock.patch.dict(os.environ, LSAN_OPTIONS="detect_leaks=0")
    @on_each_driver
    def test_the_child_of_a_fork_can_resolve_offload_and_exit(self, driver):
        self.assertEqual(self.output_of("forks", driver), ["saved parent", "saved child", "status 0", "status 0"])

    @unittest.skipIf(SANITIZED, "UBSan opens a pipe to check a virtual call")
    @on_each_driver
    def test_without_descriptors_a_connect_gives_an_error_and_a_save_still_runs(self, driver):
        self.assertEqual(self.output_of("no descriptors", driver), ["saved knight", "Too many open files"])
