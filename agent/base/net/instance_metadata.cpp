#include "base/net/instance_metadata.h"

namespace podstage {

std::optional<std::string> instance_metadata(std::string_view item, const Environment& environment) {
  std::string endpoint = value_of(environment, "AWS_EC2_METADATA_SERVICE_ENDPOINT");
  endpoint = endpoint.empty() ? "http://169.254.169.254" : endpoint.substr(0, endpoint.find_last_not_of('/') + 1);
  const auto ask = [&](std::string method, std::string_view path, HttpHeaders headers) -> std::optional<std::string> {
    const auto response = http_request({.method = std::move(method),
                                        .url = fmt::format("{}/latest/{}", endpoint, path),
                                        .headers = std::move(headers),
                                        .timeout = std::chrono::seconds(1)});
    if (!response || !response->ok() || trim(response->body).empty()) return std::nullopt;
    return std::string(trim(response->body));
  };
  HttpHeaders headers;
  if (const auto token = ask("PUT", "api/token", {{"X-aws-ec2-metadata-token-ttl-seconds", "60"}})) {
    headers["X-aws-ec2-metadata-token"] = *token;
  }
  return ask("GET", fmt::format("meta-data/{}", item), headers);
}

}  // namespace podstage
