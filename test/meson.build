# SPDX-License-Identifier: BSD-3-Clause
subdir('support')
subdir('conformance')
subdir('sim')
subdir('unit')
subdir('e2e')
subdir('embed')
subdir('fuzz')
subdir('guest')
