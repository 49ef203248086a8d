#pragma once

#include "base/net/http.h"
#include "config/settings/snapshot_settings.h"
#include "peers/s3/keys.h"

namespace podstage {

struct S3Object {
  std::string name;
  std::uint64_t size = 0;
  WallClock::time_point modified;
};

// The folder of a bucket that the settings name. Names are relative to that folder.
class S3Bucket {
 public:
  // `way` has the proxy and the TLS settings.
  S3Bucket(S3Settings settings, S3Keys keys, HttpRequest way, std::stop_token stop)
      : settings_(std::move(settings)), keys_(std::move(keys)), way_(std::move(way)), stop_(std::move(stop)) {}

  // With a slash at the end.
  [[nodiscard]] static std::string url_of(const S3Settings& settings);

  [[nodiscard]] const S3Settings& settings() const { return settings_; }
  // s3://<bucket>/<folder>/<name>
  [[nodiscard]] std::string location(const std::string& name) const;

  // Without those in deeper folders.
  [[nodiscard]] Result<std::vector<S3Object>> list() const;
  [[nodiscard]] Result<HttpHeaders> headers_of(const std::string& name) const;
  [[nodiscard]] Result<> download(const std::string& name, const std::function<Result<>(std::string_view)>& sink) const;
  // In parts, so memory does not grow with the file. The object appears whole, or not at all.
  [[nodiscard]] Result<> upload(const std::string& name, const fs::path& file, const HttpHeaders& headers) const;
  // A missing one is fine.
  [[nodiscard]] Result<> remove(const std::string& name) const;

 private:
  [[nodiscard]] std::string key_of(const std::string& name) const;
  // `request.url` is the query alone.
  [[nodiscard]] Result<HttpResponse> send(const std::string& key, HttpRequest request) const;
  [[nodiscard]] Result<> upload_parts(const std::string& key, const fs::path& file, const std::string& upload) const;

  S3Settings settings_;
  S3Keys keys_;
  HttpRequest way_;
  std::stop_token stop_;
  std::shared_ptr<Http> http_ = make_persistent_http();
};

}  // namespace podstage
