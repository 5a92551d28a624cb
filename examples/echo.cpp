// Sends every byte back. Try it with: nc 127.0.0.1 7000

#include "common/endpoint.hpp"

using namespace cotick;

namespace {

task<> echo(tcp_stream peer) {
  while (auto bytes = co_await peer.read_some()) {
    // Waiting for room stops the reading too, so a slow reader holds the sender back and loses nothing.
    const result<> written = co_await peer.write(*bytes);
    if (!written) co_return;
  }
  co_await peer.flush();
}

}  // namespace

int main(int argc, char** argv) {
  flags command_line("A TCP echo server");
  endpoint where(command_line, 7000);
  int cores = 1;
  command_line.add("--cores", cores, 0, 1024, "How many loops to run; 0 means one for each CPU");

  return command_line.run(argc, argv, [&] {
    run_on_cores([&] { return serve(where.listen(), echo); },
                 {.count = static_cast<std::size_t>(cores), .loop = {.stop_on_signals = true}});
  });
}
