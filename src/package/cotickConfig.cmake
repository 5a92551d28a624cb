# The pkg-config file beside this package already lists what cotick was built with.
if(TARGET cotick::cotick)
  return()
endif()

include(CMakeFindDependencyMacro)
find_dependency(PkgConfig)

set(_cotick_search_path "$ENV{PKG_CONFIG_PATH}")
set(ENV{PKG_CONFIG_PATH} "${CMAKE_CURRENT_LIST_DIR}/../../pkgconfig:${_cotick_search_path}")
pkg_check_modules(_cotick REQUIRED QUIET IMPORTED_TARGET cotick)
set(ENV{PKG_CONFIG_PATH} "${_cotick_search_path}")

add_library(cotick::cotick INTERFACE IMPORTED)
target_link_libraries(cotick::cotick INTERFACE PkgConfig::_cotick)
target_compile_features(cotick::cotick INTERFACE cxx_std_20)
