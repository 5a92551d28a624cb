"""Which contenders meet on which workloads."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Contender:
    label: str
    program: str
    flags: dict[str, int | str] = field(default_factory=dict)


@dataclass(frozen=True)
class Row:
    """One workload at one size. Ratios are to the first contender, on the first metric."""

    workload: str
    flags: dict[str, int]
    contenders: list[Contender]
    metrics: tuple[str, ...] = ("cpu_ns",)
    quick: bool = False

    @property
    def title(self) -> str:
        shown = {name: value for name, value in self.flags.items() if not name.endswith("-ms")}
        return " ".join([self.workload] + [f"{name}={value:,}" for name, value in shown.items()])


# These run as a server, and bench_load measures them from the other CPU.
SERVED = {"tcp_echo", "udp_echo", "tls_echo", "framed_echo", "framed_broadcast", "websocket_echo",
          "websocket_broadcast", "idle", "kick", "game", "everyday_game"}
ON_TWO_CPUS = {"call", "cores", "offload"}


def variant(label: str, program: str, name: str, **flags: int | str) -> Contender:
    return Contender(label, program, {"variant": name, **flags})


COTICK = Contender("cotick", "cotick")
ON_EPOLL = variant("cotick on epoll", "cotick", "epoll")
HEAPS = [variant("binary heap", "baseline", "binary"), variant("4-ary heap", "baseline", "quaternary")]
LINKED = variant("linked-list wheel", "baseline", "linked")
SCAN = variant("scan of every timer", "baseline", "scan")
EPOLL = Contender("bare epoll", "baseline")
ASIO = Contender("Asio", "asio")
LIBUV = Contender("libuv", "libuv")
LIBEV = Contender("libev", "libev")
BEAST = Contender("Boost.Beast", "beast")
PACED = Contender("cotick, paced", "cotick", {"paced": 1})
HEAP_SERVER = variant("epoll + binary heap", "baseline", "binary")
PACED_HEAP_SERVER = variant("epoll + binary heap, paced", "baseline", "binary", paced=1)

SLEEPER_METRICS = ("cpu_ns", "bytes_each", "allocations")
WITH_ALLOCATIONS = ("cpu_ns", "allocations")
GAME_METRICS = ("cpu_percent", "lateness_us_p50", "lateness_us_p99", "lateness_us_p999")
BRIEF = {"warm-up-ms": 100, "measure-ms": 300}
SHORT = {"warm-up-ms": 150, "measure-ms": 500}
GAME = {"size": 2000, "warm-up-ms": 500, "measure-ms": 1500}


def timer_rows() -> list[Row]:
    by_duration = variant("cotick, by duration", "cotick", "duration")
    return [
        Row("sleepers", {"size": 1000}, [COTICK, *HEAPS]),
        Row("sleepers", {"size": 100_000}, [COTICK, *HEAPS], quick=True),
        Row("sleepers", {"size": 1_000_000}, [COTICK, ON_EPOLL, *HEAPS, LINKED, SCAN, LIBEV, LIBUV, ASIO],
            SLEEPER_METRICS, quick=True),
        Row("sleepers", {"size": 10_000_000}, [COTICK, HEAPS[0]]),
        Row("sleepers", {"size": 300_000, "longest-delay": 1500}, [COTICK, *HEAPS]),
        Row("sleepers", {"size": 200_000}, [COTICK, variant("cotick, 2 KiB frames", "cotick", "large")]),
        Row("worst_tick", {"size": 1_000_000, "longest-delay": 6000}, [COTICK, HEAPS[0], LINKED],
            ("tick_us_max", "tick_us_p999", "tick_us_p50"), quick=True),
        Row("long_delays", {"size": 1_000_000, "longest-delay": 3_600_000}, [COTICK]),
        Row("stampede", {"size": 1_000_000}, [COTICK], ("round_trip_us_max",)),
        *(Row("restart", {"size": size, **BRIEF}, [COTICK, by_duration, LIBEV], WITH_ALLOCATIONS, quick=True)
          for size in (100_000, 1_000_000)),
        *(Row(name, {"size": size, **SHORT}, [COTICK], WITH_ALLOCATIONS)
          for name in ("repeating_timers", "tickers", "game_clocks") for size in (1000, 100_000)),
        Row("cores", {"size": 1_000_000, "longest-delay": 10},
            [variant("two cores", "cotick", "2"), variant("one core", "cotick", "1")], ("wall_ns",)),
    ]


def wait_rows() -> list[Row]:
    def ways(**labels: str) -> list[Contender]:
        return [variant(f"cotick, {label}", "cotick", name.replace("_", "-")) for name, label in labels.items()]

    usual = [
        *ways(bare="bare sleep", duration="whole-tick duration", clock_300="room clocks of 300",
              clock_12="room clocks of 12", timer="timer", ticker="ticker", within="within", nested="two calls deep",
              race="race"),
        HEAPS[0], variant("binary heap, two calls deep", "baseline", "nested"),
    ]
    others = ways(odd_duration="other duration", clock_scaled="room clocks at 1.5x", deep="five calls deep",
                  mixed="16 to 288 B of state", short_lived="a new task each wake")
    flags = {"longest-delay": 130, "warm-up-ms": 1400, "measure-ms": 600}
    return [
        *(Row("waits", {"size": size, **flags}, usual + others * (size == 300_000))
          for size in (100_000, 300_000, 1_000_000)),
        Row("worst_clock_tick", {"size": 1_000_000, "longest-delay": 6000},
            [*ways(steady="steady clocks", changing="changing clocks"), HEAPS[0]],
            ("tick_us_max", "tick_us_p999", "tick_us_p50")),
        Row("memory", {"size": 200},
            ways(fresh="one wave, live", waves="the same after three others", spike="one wave, ended",
                 scattered="one wave, 0.1% live"), ("resident_mib",)),
        Row("everyday_game", {**GAME, "entities": 300_000}, [COTICK, ON_EPOLL, HEAP_SERVER], GAME_METRICS, quick=True),
    ]


def task_rows() -> list[Row]:
    return [
        *(Row(name, {"size": size, **BRIEF}, [COTICK, ASIO], WITH_ALLOCATIONS, quick=size == sizes[0])
          for name, sizes in (("spawn", (100, 100_000)), ("channel", (1, 10_000)), ("within", (1, 10_000)))
          for size in sizes),
        *(Row("cancel", {"size": size, **BRIEF}, [COTICK, ASIO], quick=size == 1000) for size in (1000, 1_000_000)),
        Row("call", {"size": 64, **SHORT}, [COTICK, ASIO], WITH_ALLOCATIONS, quick=True),
        *(Row(name, {"size": size, **BRIEF}, [COTICK], WITH_ALLOCATIONS)
          for name in ("race", "all", "mutex", "semaphore", "event", "offload") for size in (8, 4000)),
    ]


def socket_rows() -> list[Row]:
    def as_framed(name: str) -> Contender:
        return Contender("cotick, plain framing", "cotick", {"workload": name})

    return [
        *(Row("tcp_echo", {"size": size, "bytes": length, **SHORT}, [COTICK, ON_EPOLL, EPOLL, LIBUV, ASIO],
              quick=(size, length) in ((1000, 64), (100, 16384)))
          for length in (64, 16384) for size in (1, 100, 1000, 8000)),
        Row("tcp_echo", {"size": 15_000, "bytes": 64, **SHORT}, [COTICK, EPOLL]),
        *(Row("udp_echo", {"size": 8, "pipeline": 8, "bytes": length, **SHORT},
              [COTICK, Contender("recvmmsg loop", "baseline")], quick=length == 64) for length in (64, 1200)),
        Row("game", {**GAME, "entities": 500_000},
            [COTICK, PACED, ON_EPOLL, variant("io_uring + binary heap", "cotick", "heap"), HEAP_SERVER,
             variant("epoll + 4-ary heap", "baseline", "quaternary"), PACED_HEAP_SERVER], GAME_METRICS, quick=True),
        Row("game", {**GAME, "entities": 0}, [COTICK, PACED, HEAP_SERVER, PACED_HEAP_SERVER], GAME_METRICS),
        *(Row("messages", {"bytes": length, **BRIEF}, [COTICK], WITH_ALLOCATIONS) for length in (64, 1 << 20)),
        Row("framed_echo", {"size": 10, "bytes": 8, "pipeline": 1000, **SHORT}, [COTICK]),
        Row("framed_broadcast", {"size": 10_000, "bytes": 256, **SHORT}, [COTICK]),
        Row("idle", {"size": 8000}, [COTICK], ("bytes_each",)),
        Row("kick", {"size": 10_000}, [COTICK, ON_EPOLL]),
        *(Row(f"websocket_{kind}", {"size": 100, "bytes": 256, **SHORT}, [COTICK, as_framed(f"framed_{kind}"), BEAST])
          for kind in ("echo", "broadcast")),
        *(Row("tls_echo", {"size": 100, "bytes": length, **SHORT}, [COTICK, ASIO]) for length in (256, 16384)),
        *(Row("redis", {"size": size, "bytes": 32, **SHORT}, [COTICK, Contender("hiredis on libev", "libev")])
          for size in (16, 1000)),
    ]


ROWS = timer_rows() + wait_rows() + task_rows() + socket_rows()
