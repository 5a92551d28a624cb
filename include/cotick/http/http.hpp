#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <cotick/base/address.hpp>

namespace cotick::http {

using header_list = std::vector<std::pair<std::string, std::string>>;

struct request {
  std::string method;
  std::string path;   ///< As sent, without the query. It is not percent-decoded.
  std::string query;  ///< What follows the `?`.
  header_list headers;
  address client = {};  ///< The `peer_address` of its stream.

  /// The first header of that name, in any letter case.
  std::optional<std::string_view> header(std::string_view name) const;
};

struct response {
  unsigned status = 200;
  std::string content_type = "text/plain; charset=utf-8";
  std::string body = {};
  header_list headers = {};  ///< Further ones, such as `Retry-After`.
};

}  // namespace cotick::http
