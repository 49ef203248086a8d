# Linked statically, and without TLS: some forty shared libraries would double the time that podstage takes to start.
protobuf = dependency('protobuf-lite', static: true, include_type: 'system')
grpc = dependency('grpc_unsecure', static: true, include_type: 'system')
# Debian's grpc_unsecure.pc leaves these out.
grpc_needs = [dependency('zlib')]
foreach name : ['address_sorting', 'upb', 'cares']
  grpc_needs += meson.get_compiler('cpp').find_library(name, static: true)
endforeach

# Messages only. Methods are called by path, so there are no service stubs to compile.
messages = custom_target(
  input: ['containerd.proto', 'cri.proto'],
  output: ['containerd.pb.h', 'cri.pb.h', 'containerd.pb.cc', 'cri.pb.cc'],
  command: [find_program('protoc'), '--proto_path=@CURRENT_SOURCE_DIR@', '--cpp_out=@OUTDIR@', '@INPUT@'],
)
wire = declare_dependency(
  sources: [messages[0], messages[1]],
  link_with: static_library('wire', messages, dependencies: protobuf, override_options: ['warning_level=0', 'optimization=1']),
  dependencies: [protobuf, grpc, grpc_needs],
)
