# Needs clang; `./dev test-deep fuzz` builds and runs it.
executable('fuzz', ['port.cpp', 'targets.cpp'], dependencies: agent, link_args: '-fsanitize=fuzzer', build_by_default: false)
