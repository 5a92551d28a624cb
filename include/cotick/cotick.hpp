#pragma once

// All of the core. TLS, WebSocket and Redis have headers of their own.

#include <cotick/base/address.hpp>
#include <cotick/base/bytes.hpp>
#include <cotick/base/result.hpp>
#include <cotick/cores/cores.hpp>
#include <cotick/cores/offload.hpp>
#include <cotick/features.hpp>
#include <cotick/inspect/prometheus.hpp>
#include <cotick/loop/descriptor_watch.hpp>
#include <cotick/loop/run.hpp>
#include <cotick/loop/signals.hpp>
#include <cotick/net/audience.hpp>
#include <cotick/net/connect.hpp>
#include <cotick/net/connection.hpp>
#include <cotick/net/listener.hpp>
#include <cotick/net/move_to.hpp>
#include <cotick/net/serve.hpp>
#include <cotick/net/udp.hpp>
#include <cotick/sim/simulation.hpp>
#include <cotick/sync/channel.hpp>
#include <cotick/sync/event.hpp>
#include <cotick/sync/mutex.hpp>
#include <cotick/sync/semaphore.hpp>
#include <cotick/task/combine.hpp>
#include <cotick/task/dump.hpp>
#include <cotick/task/task_group.hpp>
#include <cotick/time/game_clock.hpp>
#include <cotick/time/sleep.hpp>
#include <cotick/time/ticker.hpp>
#include <cotick/time/timer.hpp>
#include <cotick/time/within.hpp>
#include <cotick/version.hpp>
#include <cotick/wheel/timing_wheel.hpp>
