#pragma once

// What the client needs to know about particular commands.

#include <cstdint>
#include <span>
#include <vector>

#include "redis/protocol.hpp"

namespace cotick::redis {

using words = std::span<const std::string_view>;

/// What a command would do to a connection that tasks share.
enum class conduct : std::uint8_t { plain, blocks, not_one_reply, changes_connection };

conduct conduct_of(words command);

/// The command that undoes a blocking pop, given its reply. It views the reply, and is empty if nothing was taken.
std::vector<std::string_view> undoing_of(words command, const reply& popped);

}  // namespace cotick::redis
