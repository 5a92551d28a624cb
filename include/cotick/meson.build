configure_file(output: 'features.hpp', configuration: features, install_dir: get_option('includedir') / 'cotick')
