"""The arena on two cores under hostile load, stopped and continued now and then. See ./run soak."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from harness import Server, example, wait_until

SAMPLES = 20


def main(seconds):
    with Server("arena", "--cores", "2", "--rooms", "150", "--creatures", "100000") as server:
        process = Path(f"/proc/{server.process.pid}")

        def descriptors():
            return len(os.listdir(process / "fd"))

        time.sleep(1)
        at_start = descriptors()
        bots = subprocess.Popen([example("bots"), "--port", str(server.port), "--count", "2000", "--hostile", "300",
                                 "--seconds", str(seconds), "--least-share", "50"])
        megabytes = []
        for sample in range(SAMPLES - 1):
            pause = min(3, seconds / SAMPLES / 2) if sample % 2 else 0
            time.sleep(seconds / SAMPLES - pause)
            megabytes.append(int((process / "statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") >> 20)
            print(f"{megabytes[-1]:5} MiB  {descriptors():5} descriptors", flush=True)
            server.process.send_signal(signal.SIGSTOP)
            time.sleep(pause)
            server.process.send_signal(signal.SIGCONT)

        assert bots.wait() == 0, "the well-behaved bots were not served"
        half = SAMPLES // 2
        assert max(megabytes[half:]) <= 1.25 * max(megabytes[:half]), "memory has not levelled off"
        wait_until(lambda: descriptors() == at_start)
        print(f"memory levelled off, and the descriptors are back at {at_start}")


main(int(sys.argv[1]))
