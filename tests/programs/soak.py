"""The arena on two cores among hostile peers, stopped and continued now and then. See ./run soak.

The time is split among the real drivers, each with plain WebSockets and with TLS.
"""

import os
import re
import resource
import signal
import subprocess
import sys
import threading
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pests
from harness import DRIVERS, TLS_FLAGS, Server, example, wait_until

SAMPLES = 20
BUDGET_MIB = 64
WEB_PLAYERS = 5


def counters(arena):
    """The metrics that show what was done about the hostile peers, summed over the cores."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}),
                                         urllib.request.HTTPSHandler(context=pests.TRUSTING))
    with direct.open(arena.url + "metrics") as response:
        found = re.findall(r'(?:reason="|cotick_)(\w+?)(?:"|_inputs_total\{.*)\} (\d+)', response.read().decode())
    return {name: sum(int(count) for other, count in found if other == name) for name, _ in found}


def watch(arena, seconds):
    """Returns samples of the resident memory, in MiB."""
    megabytes = []
    for sample in range(SAMPLES - 1):
        pause = min(3, seconds / SAMPLES / 2) if sample % 4 == 3 else 0
        time.sleep(seconds / SAMPLES - pause)
        pages = int(Path(f"/proc/{arena.process.pid}/statm").read_text().split()[1])
        megabytes.append(pages * os.sysconf("SC_PAGE_SIZE") >> 20)
        if pause:
            arena.process.send_signal(signal.SIGSTOP)
            time.sleep(pause)
            arena.process.send_signal(signal.SIGCONT)
    return megabytes


def soak(seconds, driver, web_flags):
    with Server("arena", "--cores", "2", "--rooms", "150", "--creatures", "100000", "--web-port", "0", *web_flags,
                "--buffer-budget", str(BUDGET_MIB), "--report-gaps", driver=driver) as arena:
        print(f"== {driver}, {arena.url.split(':')[0]}", flush=True)

        def descriptors():
            return len(os.listdir(f"/proc/{arena.process.pid}/fd"))

        time.sleep(1)
        at_start = descriptors()
        visitor = pests.Visitor(arena, threading.Event())
        command = [example("bots"), "--port", str(arena.port), "--count", "1000", "--hostile", "300",
                   "--seconds", str(seconds), "--least-share", "50"]
        with ThreadPoolExecutor(WEB_PLAYERS + len(pests.MISBEHAVIOURS)) as pool, subprocess.Popen(command) as bots:
            try:
                players = [pool.submit(visitor.play_politely) for _ in range(WEB_PLAYERS)]
                time.sleep(0.5)
                hostile = [pool.submit(pests.misbehave, visitor, visit) for visit in pests.MISBEHAVIOURS]
                megabytes = watch(arena, seconds)
            finally:
                visitor.over.set()
        assert bots.returncode == 0, "the well-behaved bots were not served"
        print(f"{WEB_PLAYERS} players on the web got {sum(each.result() for each in players)} marks back in order")
        for each in hostile:
            each.result()

        print("resident MiB:", *megabytes)
        print(", ".join(f"{name} {count}" for name, count in counters(arena).items() if count))
        half = SAMPLES // 2
        assert max(megabytes[half:]) <= 1.25 * max(megabytes[:half]), "memory has not levelled off"
        wait_until(lambda: descriptors() == at_start)
    print(arena.last_words, end="")
    assert all(int(held) <= BUDGET_MIB for held in re.findall(r"(\d+) MiB", arena.last_words)), "over the budget"


def main(seconds):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    for driver in DRIVERS:
        for web_flags in ([], TLS_FLAGS):
            soak(max(1, seconds // (2 * len(DRIVERS))), driver, web_flags)


main(int(sys.argv[1]))
