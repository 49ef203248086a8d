sources = files(
  'channel.cpp',
  'client.cpp',
  'content.cpp',
  'cri.cpp',
  'events.cpp',
  'lease.cpp',
  'records.cpp',
  'snapshots.cpp',
)
uses = [wire]
