sources = files('members_test.cpp', 'snapshots_test.cpp', 'steps_test.cpp')
