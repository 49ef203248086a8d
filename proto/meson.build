grpc = [dependency('grpc++', include_type: 'system'), dependency('protobuf', include_type: 'system')]
protoc = [find_program('protoc'), '--proto_path=@CURRENT_SOURCE_DIR@', '--cpp_out=@OUTDIR@', '--grpc_out=@OUTDIR@']
protoc += '--plugin=protoc-gen-grpc=' + find_program('grpc_cpp_plugin').full_path()

generated_headers = []
generated_sources = []
foreach name : [
  'types', 'content', 'cri', 'diff', 'events', 'images', 'introspection', 'leases', 'snapshots', 'version',
  'etcd', 'raft',
]
  generated = custom_target(
    input: f'@name@.proto',
    output: [f'@name@.pb.h', f'@name@.grpc.pb.h', f'@name@.pb.cc', f'@name@.grpc.pb.cc'],
    command: [protoc, '@INPUT@'],
  )
  generated_headers += [generated[0], generated[1]]
  generated_sources += [generated[2], generated[3]]
endforeach

# Most of the generated code is for servers and asynchronous calls, so optimising it would only slow the build down.
stubs = static_library(
  'stubs',
  generated_headers + generated_sources,
  dependencies: grpc,
  cpp_args: '-U_FORTIFY_SOURCE',
  override_options: ['warning_level=0', 'optimization=0'],
)
wire = declare_dependency(sources: generated_headers, link_with: stubs, dependencies: grpc)
