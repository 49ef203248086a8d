#include "peers/s3/bucket.h"

#include <fcntl.h>
#include <re2/re2.h>

#include "base/files.h"
#include "peers/s3/signature.h"

namespace podstage {
namespace {

constexpr std::size_t part_size = 8 * mib;  // S3 takes 10,000 parts.
constexpr int most_attempts = 3;

// S3's replies are flat enough for this.
Strings xml_elements(std::string_view text, std::string_view name) {
  const RE2 pattern(fmt::format("(?s)<{0}>(.*?)</{0}>", name));
  re2::StringPiece rest(text.data(), text.size());
  Strings found;
  for (std::string one; RE2::FindAndConsume(&rest, pattern, &one);) found.push_back(one);
  return found;
}

std::string xml_text(std::string_view text, std::string_view name) {
  const Strings found = xml_elements(text, name);
  std::string value = found.empty() ? "" : found.front();
  for (const auto& [entity, letter] :
       {std::pair{"&lt;", "<"}, {"&gt;", ">"}, {"&(quot|#34);", "\""}, {"&(apos|#39);", "'"}, {"&amp;", "&"}}) {
    if (contains(value, "&")) RE2::GlobalReplace(&value, entity, letter);
  }
  return value;
}

// Only the code: a server's message may quote the request, keys and all.
Failure s3_refusal(const HttpResponse& response) {
  static const std::map<std::string, std::string> remedies{
      {"NoSuchBucket", "create the bucket, or correct etcd-s3-bucket"},
      {"NoSuchKey", "`podstage etcd-snapshot list` shows the names"},
      {"InvalidAccessKeyId", "correct etcd-s3-access-key"},
      {"SignatureDoesNotMatch", "correct etcd-s3-secret-key"},
      {"AccessDenied", "check etcd-s3-access-key, and that it may list, read, write and delete in the bucket"},
      {"AuthorizationHeaderMalformed", "set etcd-s3-region to the region of the bucket"},
      {"PermanentRedirect", "set etcd-s3-region to the region of the bucket"},
      {"RequestTimeTooSkewed", "set this node's clock"}};
  const std::string code = xml_text(response.body, "Code").substr(0, 60);
  const auto remedy = remedies.find(code);
  return fail(
      ErrorKind::refused,
      fmt::format("S3 answers with HTTP status {}{}", response.status, code.empty() ? "" : fmt::format(", {:?}", code)),
      remedy != remedies.end() ? remedy->second : "check the etcd-s3 settings, and the log of the S3 server");
}

}  // namespace

std::string S3Bucket::url_of(const S3Settings& settings) {
  using enum S3Settings::Lookup;
  std::string host = settings.endpoint;
  if (host == "s3.amazonaws.com" && settings.region != "us-east-1")
    host = fmt::format("s3.{}.amazonaws.com", settings.region);
  const std::string usual_port = settings.insecure ? ":80" : ":443";
  if (host.ends_with(usual_port)) host.resize(host.size() - usual_port.size());
  // A certificate for *.<host> does not cover a bucket with a dot in its name.
  const bool needs_dns =
      (host.ends_with(".amazonaws.com") || host.ends_with(".aliyuncs.com")) && !contains(settings.bucket, ".");
  const bool by_dns = settings.lookup == dns || (settings.lookup == automatic && needs_dns);
  const std::string bucket = url_encode(settings.bucket);
  return fmt::format("{}://{}/", settings.insecure ? "http" : "https",
                     by_dns ? bucket + '.' + host : host + '/' + bucket);
}

std::string S3Bucket::key_of(const std::string& name) const {
  return settings_.folder.empty() ? name : settings_.folder + '/' + name;
}

std::string S3Bucket::location(const std::string& name) const {
  return fmt::format("s3://{}/{}", settings_.bucket, key_of(name));
}

Result<HttpResponse> S3Bucket::send(const std::string& key, HttpRequest request) const {
  Strings names = split(key, '/');
  for (std::string& name : names) name = url_encode(name);
  request.url = url_of(settings_) + join(names, "/") + request.url;
  request.tls = way_.tls;
  request.proxy = way_.proxy;
  request.timeout = settings_.timeout;
  if (!keys_.access_key.empty()) sign_for_s3(request, keys_, settings_.region, WallClock::now());
  for (int attempt = 1;; ++attempt) {
    auto response = http_->send(request, stop_);
    // S3 may begin to answer with 200, and then fail.
    if (response && response->ok() && !contains(response->body, "<Error>")) return response;
    const bool may_pass = response ? response->status >= 500 || response->ok()
                                   : response.error().kind == ErrorKind::unreachable && !request.sink;
    if (!may_pass || attempt == most_attempts) return response ? s3_refusal(*response) : fail(response.error());
    TRY(pause_for(std::chrono::milliseconds(300 * attempt), stop_));
  }
}

Result<std::vector<S3Object>> S3Bucket::list() const {
  const std::string prefix = key_of("");
  std::vector<S3Object> objects;
  std::string next;
  do {
    const std::string query =
        fmt::format("?{}delimiter=%2F&list-type=2&prefix={}",
                    next.empty() ? "" : "continuation-token=" + url_encode(next) + '&', url_encode(prefix));
    const std::string page = TRY(in_context("cannot list " + location(""), send("", {.url = query}))).body;
    for (const std::string& entry : xml_elements(page, "Contents")) {
      const std::string key = xml_text(entry, "Key");
      if (!key.starts_with(prefix) || key == prefix || key.find('/', prefix.size()) != std::string::npos) continue;
      objects.push_back({key.substr(prefix.size()), parse_integer<std::uint64_t>(xml_text(entry, "Size")).value_or(0),
                         parse_time(xml_text(entry, "LastModified")).value_or(WallClock::time_point{})});
    }
    const std::string before = std::exchange(next, xml_text(page, "NextContinuationToken"));
    if (next == before) break;
  } while (!next.empty());
  return objects;
}

Result<HttpHeaders> S3Bucket::headers_of(const std::string& name) const {
  return TRY(send(key_of(name), {.method = "HEAD"})).headers;
}

Result<> S3Bucket::download(const std::string& name, const std::function<Result<>(std::string_view)>& sink) const {
  const HttpRequest request{.sink = [&](const HttpResponse& /*head*/, std::string_view bytes) { return sink(bytes); }};
  TRY(in_context("cannot download " + location(name), send(key_of(name), request)));
  return {};
}

Result<> S3Bucket::upload_parts(const std::string& key, const fs::path& file, const std::string& upload) const {
  std::string part;
  std::string list;
  int number = 0;
  const auto send_part = [&]() -> Result<> {
    const HttpResponse response = TRY(send(key, {.method = "PUT",
                                                 .url = fmt::format("?partNumber={}&{}", ++number, upload),
                                                 .headers = {{"content-type", "application/octet-stream"}},
                                                 .body = std::exchange(part, {})}));
    list += fmt::format("<Part><PartNumber>{}</PartNumber><ETag>{}</ETag></Part>", number, response.header("etag"));
    return {};
  };
  TRY(read_pieces(TRY(open_file(file, O_RDONLY)), file, [&](std::string_view piece) {
    part.reserve(part_size);
    part += piece;
    return part.size() < part_size ? Result<>{} : send_part();
  }));
  if (!part.empty()) TRY(send_part());
  TRY(send(key, {.method = "POST",
                 .url = '?' + upload,
                 .headers = {{"content-type", "application/xml"}},
                 .body = fmt::format("<CompleteMultipartUpload>{}</CompleteMultipartUpload>", list)}));
  return {};
}

Result<> S3Bucket::upload(const std::string& name, const fs::path& file, const HttpHeaders& headers) const {
  const std::string key = key_of(name);
  const auto attempt = [&]() -> Result<> {
    if (const auto status = stat_path(file); !status || std::cmp_less_equal(status->st_size, part_size)) {
      std::string content = TRY(read_file(file, part_size));
      TRY(send(key, {.method = "PUT", .headers = headers, .body = std::move(content)}));
      return {};
    }
    const HttpResponse begun = TRY(send(key, {.method = "POST", .url = "?uploads=", .headers = headers}));
    const std::string upload = "uploadId=" + url_encode(xml_text(begun.body, "UploadId"));
    const Result<> sent = upload_parts(key, file, upload);
    if (!sent) std::ignore = send(key, {.method = "DELETE", .url = '?' + upload});  // S3 would keep the parts.
    return sent;
  };
  return in_context("cannot upload " + location(name), attempt());
}

Result<> S3Bucket::remove(const std::string& name) const {
  TRY(in_context("cannot delete " + location(name), send(key_of(name), {.method = "DELETE"})));
  return {};
}

}  // namespace podstage
