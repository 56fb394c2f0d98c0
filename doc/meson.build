# SPDX-License-Identifier: BSD-3-Clause
install_man('man/ulnet.7')
if with_programs
  install_man('man/ulnet-perf.1', 'man/ulnetctl.8', 'man/ulnetd.8')
  install_man('man/ulnet-target.8', 'man/nbdkit-ulnet-plugin.1')
endif

custom_target(
  'man3',
  output: 'man3',
  depfile: 'man3.d',
  command: [
    find_program('../devtools/manpages.py'),
    meson.project_version(),
    meson.project_source_root() / 'lib/include/ulnet',
    '@OUTPUT@',
    '@DEPFILE@',
  ],
  install: true,
  install_dir: get_option('mandir'),
)

doc_dir = get_option('datadir') / 'doc/ulnet'
install_data('../LICENSE', '../CHANGELOG.md', '../CONTRIBUTING.md', '../README.md', install_dir: doc_dir)
install_subdir('.', install_dir: doc_dir / 'doc', exclude_files: 'meson.build', exclude_directories: 'man')
install_subdir('../config', install_dir: doc_dir)
install_subdir('../examples', install_dir: doc_dir, exclude_files: 'meson.build')
