#pragma once

// What the client needs to know about particular commands.

#include <cstdint>
#include <optional>
#include <span>

#include "redis/protocol.hpp"

namespace cotick::redis {

using words = std::span<const std::string_view>;

/// What a command would do to a connection that tasks share.
enum class conduct : std::uint8_t { plain, blocks, not_one_reply, changes_connection };

conduct conduct_of(words command);

/// The command that undoes a blocking pop, given its reply. Nothing if that left the server with all that it had.
std::optional<byte_buffer> undoing_of(words command, const reply& popped);

}  // namespace cotick::redis
