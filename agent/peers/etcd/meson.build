sources = files('bolt.cpp', 'client.cpp', 'member_files.cpp', 'wal.cpp')
uses = [wire]
