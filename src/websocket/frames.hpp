#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include <cotick/websocket/websocket.hpp>

namespace cotick::websocket {

enum class role : std::uint8_t { server, client };

/// The framing of one connection that has shaken hands.
std::unique_ptr<framing> make_framing(role side);

/// Appends one whole frame. A client masks it.
void write_frame(role side, std::uint8_t opcode, std::string_view payload, byte_buffer& to);

void fill_randomly(std::span<std::uint8_t> bytes);
bool is_utf8(std::string_view text) noexcept;

}  // namespace cotick::websocket
