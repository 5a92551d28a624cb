"""Runs one contender once, pinned, and checks that it did its work."""

import json
import os
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from table import ON_TWO_CPUS, SERVED, Contender, Row

Figures = dict[str, float]
Flags = dict[str, int | str]

CPUS = sorted(os.sched_getaffinity(0))
MEASURED_CPU, OTHER_CPU = {CPUS[-1]}, {CPUS[0]}
LEAST_WORK_SHARE = 0.9
SATURATED_PERCENT = 85


class RunFailed(Exception):
    pass


@contextmanager
def started(command: list[str], cpus: set[int]) -> Iterator["subprocess.Popen[str]"]:
    process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True,
                               preexec_fn=lambda: os.sched_setaffinity(0, cpus))
    with process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def redis_server() -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with started(["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""], OTHER_CPU) as server:
        assert server.stdout is not None
        if not any("Ready to accept" in line for line in server.stdout):
            raise RunFailed("redis-server did not start")
        yield port


class Runner:
    def __init__(self, programs: Path, certificates: Path) -> None:
        self.programs = programs
        self.certificates = certificates

    def has(self, contender: Contender) -> bool:
        return (self.programs / f"bench_{contender.program}").exists()

    def run(self, row: Row, contender: Contender, seed: int) -> Figures:
        flags: Flags = {"workload": row.workload, "seed": seed, **row.flags, **contender.flags}
        if row.workload == "tls_echo":
            flags["certificates"] = self.make_certificates()

        if row.workload in SERVED:
            figures = self.run_served(contender.program, flags)
        elif row.workload == "redis":
            with redis_server() as port:
                figures = self.figures_of(contender.program, {**flags, "port": port}, MEASURED_CPU)
        else:
            cpus = set(CPUS) if row.workload in ON_TWO_CPUS else MEASURED_CPU
            figures = self.figures_of(contender.program, flags, cpus)

        # One that falls behind at full load still has a true cost for each unit; the table marks it.
        if figures.get("work_share", 1) < LEAST_WORK_SHARE and figures["cpu_percent"] < SATURATED_PERCENT:
            raise RunFailed(f"it did only {figures['work_share']:.0%} of the work")
        return figures

    def run_served(self, program: str, flags: Flags) -> Figures:
        with started(self.command(program, flags), MEASURED_CPU) as server:
            assert server.stdout is not None
            port = server.stdout.readline().strip()
            if not port:
                raise RunFailed("the server did not start")
            time.sleep(0.1)  # Lets it finish spawning.
            return self.figures_of("load", {**flags, "port": port, "server-pid": server.pid}, OTHER_CPU)

    def figures_of(self, program: str, flags: Flags, cpus: set[int]) -> Figures:
        with started(self.command(program, flags), cpus) as process:
            output = process.communicate()[0]
        if process.returncode != 0:
            raise RunFailed(f"bench_{program} ended with status {process.returncode}")
        figures: Figures = json.loads(output)
        return figures

    def command(self, program: str, flags: Flags) -> list[str]:
        return [str(self.programs / f"bench_{program}")] + [f"--{name}={value}" for name, value in flags.items()]

    def make_certificates(self) -> str:
        if not (self.certificates / "key.pem").exists():
            subprocess.run("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost "
                           "-keyout key.pem -out certificate.pem".split(),
                           cwd=self.certificates, check=True, capture_output=True)
        return str(self.certificates)
