#include "arena/web.hpp"

#include <fmt/format.h>

#include <cotick/websocket/websocket.hpp>

#if COTICK_HAS_TLS
#include <cotick/tls/tls.hpp>
#endif

#include "arena/world.hpp"
#include "arena_page.hpp"

using namespace cotick;

namespace arena {
namespace {

task<http::response> answer(const http::request& asked) {
  http::response reply;
  if (asked.path == "/") {
    reply = {.content_type = "text/html; charset=utf-8", .body = page};
  } else if (asked.path == "/metrics") {
    const auto cores = co_await statistics_of_all_cores();
    reply = {.content_type = "text/plain; version=0.0.4", .body = to_prometheus(cores)};
  } else {
    reply = {.status = 404, .body = "not found\n"};
  }
  co_return reply;
}

task<> visit(tcp_stream stream) {
  static const websocket::server_options options{.on_http = answer};
  auto accepted = co_await websocket::accept(std::move(stream), options);
  if (accepted) co_await core_local<world>().greet(std::move(accepted->peer));
}

#if COTICK_HAS_TLS
/// Anyone can cause a failed handshake, and must not fill the disk with that.
struct complaints {
  rate_limit allowed{1, 10};
};

task<> visit_securely(tcp_stream stream, tls::context identity) {
  const address from = stream.peer_address();
  auto secured = co_await tls::accept(std::move(stream), std::move(identity));
  if (secured) co_return co_await visit(std::move(*secured));
  if (core_local<complaints>().allowed.try_take())
    fmt::print(stderr, "arena: {}: {}\n", from.to_string(), secured.error().message());
}
#endif

}  // namespace

task<> serve_web(listener door, serve_options options, const std::string& certificate, const std::string& key) {
  if (certificate.empty() && key.empty()) return serve(std::move(door), visit, options);
#if COTICK_HAS_TLS
  const auto handler = [identity = tls::context::server(certificate, key)](tcp_stream stream) {
    return visit_securely(std::move(stream), identity);
  };
  return serve(std::move(door), handler, options);
#else
  throw std::runtime_error("cotick was built without TLS");
#endif
}

}  // namespace arena
