#pragma once

#include <string>

#include <cotick/cotick.hpp>

namespace arena {

/// Serves the page, `/metrics` and players on WebSockets. With the two PEM files, all of it over TLS.
cotick::task<> serve_web(cotick::listener door, cotick::serve_options options, const std::string& certificate,
                         const std::string& key);

}  // namespace arena
