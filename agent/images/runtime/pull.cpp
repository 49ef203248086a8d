#include "images/runtime/pull.h"

#include "base/process.h"
#include "config/host/node_config.h"
#include "images/registry/authorities.h"
#include "images/registry/pull.h"
#include "images/runtime/runtimes.h"

namespace podstage {
namespace {

// The service's; where it has none, those of the shell that runs a one-shot command. They reach no file.
Environment proxies_for_pull(const NodeConfig& config) {
  if (!config.proxies.empty()) return config.proxy_environment();
  Environment proxies;
  for (const char* name : {"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"}) {
    if (const char* value = std::getenv(name)) proxies.push_back({name, value});
  }
  return proxies;
}

}  // namespace

Result<> pull_runtime(const Root& root, const NodeConfig& config, const Registries& registries,
                      const Reporter& reporter, const std::stop_token& stop) {
  const Stopwatch watch;
  const Runtimes runtimes(root, config.layout());
  TRY(require_exec_mount(root / config.layout().runtimes()));
  const PullJob job{.root = root,
                    .image = config.runtime_image(),
                    .registries = registries,
                    .keychain = keychain_of(config),
                    .proxies = proxies_for_pull(config),
                    .authorities = system_authorities(root, overlay(process_environment(), config.environment)),
                    .folder = root / runtimes.download_folder(),
                    .reporter = reporter};
  const PulledImage pulled = TRY(pull_layers(job, stop));
  // Written before the unpacking, because no pass comes here once the runtime is complete.
  const ManagedFile list{.path = config.layout().images() / "runtime-image.txt",
                         .content = job.image.qualified() + "\n",
                         .mode = 0644,
                         .directory_mode = 0755};
  TRY(ensure_file(root, list));
  const RuntimeImage image{
      .reference = job.image.qualified(), .id = pulled.id, .source = pulled.source, .layers = pulled.layers};
  TRY(runtimes.unpack(config.runtime_id(), image, stop));
  reporter.info(
      event::runtime_unpacked,
      fmt::format("pulled the runtime from {} into {} in {}", pulled.source, config.runtime_folder(), watch.text()),
      {.image = image.reference});
  return {};
}

}  // namespace podstage
