#include "peers/s3/signature.h"

#include "base/crypto.h"

namespace podstage {

void sign_for_s3(HttpRequest& request, const S3Keys& keys, const std::string& region, WallClock::time_point now) {
  std::string time = format_time(now);
  std::erase_if(time, [](char letter) { return letter == '-' || letter == ':'; });
  const std::string rest = request.url.substr(request.url.find("//") + 2);
  const std::string target = rest.substr(rest.find('/'));
  const auto [path, query] = cut(target, '?').value_or(std::pair{std::string_view(target), std::string_view()});
  const std::string body_hash = sha256_hex(request.body);
  request.headers["host"] = rest.substr(0, rest.find('/'));
  request.headers["x-amz-content-sha256"] = body_hash;
  request.headers["x-amz-date"] = time;
  if (!keys.session_token.empty()) request.headers["x-amz-security-token"] = keys.session_token;

  Strings names;
  std::string lines;
  for (const auto& [name, value] : request.headers) {
    names.push_back(name);
    lines += fmt::format("{}:{}\n", name, value);
  }
  const std::string canonical =
      fmt::format("{}\n{}\n{}\n{}\n{}\n{}", request.method, path, query, lines, join(names, ";"), body_hash);
  const Strings scope{time.substr(0, 8), region, "s3", "aws4_request"};
  std::string key = "AWS4" + keys.secret_key;
  for (const std::string& part : scope) key = hmac_sha256(key, part);
  const std::string text = fmt::format("AWS4-HMAC-SHA256\n{}\n{}\n{}", time, join(scope, "/"), sha256_hex(canonical));
  request.headers["authorization"] =
      fmt::format("AWS4-HMAC-SHA256 Credential={}/{},SignedHeaders={},Signature={}", keys.access_key, join(scope, "/"),
                  join(names, ";"), to_hex(hmac_sha256(key, text)));
}

}  // namespace podstage
