#pragma once

// Macros, so that #if can test them. The build checks that they match meson.build.
#define COTICK_VERSION_MAJOR 0
#define COTICK_VERSION_MINOR 1
#define COTICK_VERSION_PATCH 0
#define COTICK_VERSION "0.1.0"
