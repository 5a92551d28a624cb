#pragma once

// What the client needs to know about particular commands.

#include <cstdint>
#include <optional>
#include <span>

#include "redis/protocol.hpp"

namespace cotick::redis {

using words = std::span<const std::string_view>;

/// Why the command may not go on a connection that tasks share. Nothing if it may.
std::error_code objection_to(words command);

bool blocks(words command);

/// The command that undoes a blocking pop, given its reply. Nothing if that left the server with all that it had.
std::optional<byte_buffer> undoing_of(words command, const reply& popped);

}  // namespace cotick::redis
