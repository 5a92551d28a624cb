# What users build against: the headers, a pkg-config file and a CMake package.

left_out = []
foreach name, enabled : modules
  left_out += enabled ? [] : name
endforeach
install_subdir('../../include/cotick',
  install_dir: get_option('includedir'),
  exclude_directories: left_out,
  exclude_files: 'meson.build',
)

import('pkgconfig').generate(cotick_lib, description: 'A C++20 coroutine scheduler for game servers')

cmake_dir = get_option('libdir') / 'cmake' / 'cotick'
import('cmake').write_basic_package_version_file(
  name: 'cotick',
  version: meson.project_version(),
  compatibility: 'SameMinorVersion',
  install_dir: cmake_dir,
)
install_data('cotickConfig.cmake', install_dir: cmake_dir)
